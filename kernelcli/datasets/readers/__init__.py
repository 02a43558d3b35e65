"""The first stage: bytes to cells. There is one reader a format, chosen by a file's content."""

import numpy as np

from kernelcli.datasets.cells import Cells, Field, Place, Raw, RawMatrix, Table
from kernelcli.datasets.dataset import Layout
from kernelcli.datasets.readers.arrays import cells_of, load_array, read_npy, read_npz
from kernelcli.datasets.readers.builtin import read_builtin
from kernelcli.datasets.readers.sheets import read_parquet, read_workbook
from kernelcli.datasets.readers.text import read_text, split_labels
from kernelcli.datasets.spec import BUILTIN_SETS, DataSpec
from kernelcli.errors import InputError, SettingError
from kernelcli.input_file import InputFile, TextFile
from kernelcli.wording import counted

_NPY_MAGIC = b"\x93NUMPY"
_MAGIC = {_NPY_MAGIC: "npy", b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1": "xlsx", b"PAR1\x15": "parquet"}
_WORKBOOK_MEMBERS = {"xl/workbook.xml", "xl/workbook.bin", "content.xml"}


def read_training(spec: DataSpec, seed: int, index_base: int | None) -> Raw:
    """`index_base` overrides the config's."""
    if spec.x is not None:
        return RawMatrix("inline", Place("inline"), np.array(spec.x, dtype=np.float64))
    if spec.train is None:
        raise InputError("no data is given; name a file or a built-in set with --dataset, or in the config")
    raw = _read(spec.train, spec, None, seed, index_base)
    if isinstance(raw, Table) and spec.names is not None:
        raw.rename(spec.names)
    return raw


def read_new(path: str, spec: DataSpec, layout: Layout, seed: int, index_base: int | None) -> Raw:
    """Test or prediction data. The training data's `layout` settles what the file leaves open."""
    raw = _read(path, spec, layout, seed, index_base)
    # Where both files have a header, the headers tell the order, whatever the columns were renamed to.
    lacks_header = layout.header is None or (isinstance(raw, Table) and raw.header is None)
    if isinstance(raw, Table) and lacks_header and spec.names and len(spec.names) == len(raw.fields):
        raw.rename(spec.names)
    return raw


def _read(path: str, spec: DataSpec, layout: Layout | None, seed: int, index_base: int | None) -> Raw:
    if path in BUILTIN_SETS:
        return read_builtin(path, spec, seed)
    file = InputFile(path, BUILTIN_SETS)
    if not file.size:
        raise InputError(f"{file.origin}: is empty, so it has no rows")
    raw: Raw
    match spec.format or _binary_format(file):
        case "npy":
            raw = read_npy(file)
        case "npz":
            raw = read_npz(file, [name for name in (spec.weight, spec.group) if name])
        case "xlsx":
            raw = read_workbook(file, spec, layout)
        case "parquet":
            raw = read_parquet(file)
        case _:
            raw = read_text(file, spec, layout, index_base)
    if not spec.format:
        raw.guesses = {"format": raw.format, **raw.guesses}
    return raw


def _binary_format(file: InputFile) -> str | None:
    if not file.members:
        return next((format for magic, format in _MAGIC.items() if file.head.startswith(magic)), None)
    if _WORKBOOK_MEMBERS.intersection(file.members):
        return "xlsx"
    if all(member.endswith(".npy") for member in file.members):
        return "npz"
    count = len(file.members)
    raise InputError(f"{file.origin}: is a zip archive of {count} files; unpack the one that holds the data")


def read_training_labels(spec: DataSpec, raw: Raw) -> Field | None:
    """The labels that the config gives apart from the data, if any."""
    if spec.y is None:
        return read_labels(spec.labels, raw.n_rows)
    if len(spec.y) != raw.n_rows:
        problem = f"has {len(spec.y)} labels for {raw.n_rows} rows of {raw.place.origin}"
        raise SettingError("dataset.y", problem)
    return Field("y", [str(label) for label in spec.y], Place("dataset.y"))


def read_labels(path: str | None, n_rows: int) -> Field | None:
    """A file of labels: a .npy vector, or text with one label a line or all of them on one line."""
    if path is None:
        return None
    file = InputFile(path, BUILTIN_SETS)
    cells: Cells
    if file.head.startswith(_NPY_MAGIC):
        cells = cells_of(load_array(file), file.origin)
    else:
        cells = split_labels(TextFile(file), n_rows)
    if len(cells) != n_rows:
        problem = f"has {counted(len(cells), 'label')} for {counted(n_rows, 'row')}"
        raise InputError(f"{file.origin}: {problem}; give one each")
    return Field("label", cells, Place(file.origin))
