"""Data input: from a file as people write it to the matrix that a model sees. See docs/data.md.

`loading` takes a table once through `readers`, `columns` and `prepare`. These stages never import one
another; they share the values of `cells`, `dataset` and `spec`, and the rules of `parsing`.
"""

from kernelcli.datasets.columns.targets import class_index
from kernelcli.datasets.dataset import Data, Dataset, Layout, dataset_of
from kernelcli.datasets.loading import load, load_new, parse_point
from kernelcli.datasets.prepare.folds import Fold
from kernelcli.datasets.prepare.preprocessing import Preprocessor
from kernelcli.datasets.prepare.splits import make_folds
from kernelcli.datasets.prepare.splitter import Splitter
from kernelcli.datasets.readers import binary_format
from kernelcli.datasets.spec import BUILTIN_SETS, PATH_KEYS, CvSpec, DataSpec, Task

__all__ = [
    "BUILTIN_SETS", "PATH_KEYS", "CvSpec", "Data", "DataSpec", "Dataset", "Fold", "Layout", "Preprocessor",
    "Splitter", "Task", "binary_format", "class_index", "dataset_of", "load", "load_new", "make_folds",
    "parse_point",
]  # fmt: skip
