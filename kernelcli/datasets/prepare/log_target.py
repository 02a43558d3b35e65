"""`target_transform: log`, under which a model is fitted to the logarithm of a regression target."""

import math

import numpy as np
from msgspec import structs

from kernelcli.datasets.dataset import Dataset
from kernelcli.datasets.spec import DataSpec
from kernelcli.system.arrays import Floats
from kernelcli.system.errors import SettingError
from kernelcli.system.wording import quoted

LARGEST_TARGET = 1e140  # The squares of larger targets may overflow when they are summed.
_LOG_LIMITS = math.log(np.finfo(np.float64).tiny), math.log(LARGEST_TARGET)


def on_model_scale(rows: Dataset, spec: DataSpec) -> Dataset:
    """Return training rows with the targets that a model is fitted to. Refuse targets that have no logarithm."""
    if not spec.logs_target:
        return rows
    key = "dataset.target_transform"
    if rows.y is None:
        raise SettingError(key, "log needs a target, and the data has none; name its column with --target")
    target = f"the target {quoted(rows.layout.target)}" if rows.layout.target else "the target"
    if rows.classes is not None:
        problem = f"log applies to a regression target, and {target} is read as classes"
        raise SettingError(key, f"{problem}; remove it, or for a numeric target, use --model svr")
    if len(wrong := np.flatnonzero(rows.y <= 0)):
        first = wrong[rows.row_numbers[wrong].argmin()]
        others = f", and is not above 0 in {len(wrong) - 1:,} more" if len(wrong) > 1 else ""
        problem = f"{target} is {rows.y[first]:g} in row {rows.row_numbers[first]}{others}"
        raise SettingError(key, f"log needs values above 0, but {problem}; correct that, or remove the key")
    return structs.replace(rows, y=np.log(rows.y))


def from_log(logarithms: Floats) -> Floats:
    """Return values in the target's own units, kept above 0 and small enough for their errors to be scored."""
    return np.exp(np.clip(logarithms, *_LOG_LIMITS))
