"""Kernel matrices given in place of features.

Column 0 of the result is the row's position in the training matrix (0 for any other row), and the rest
are its kernel values against every training row. So a split or a fold only has to take rows.
"""

import numpy as np

from kernelcli.arrays import Floats, is_sparse, to_dense
from kernelcli.datasets.cells import FieldIndex, RawMatrix, Table
from kernelcli.datasets.columns.features import stack_columns, wants_no_target
from kernelcli.datasets.columns.numbers import NumberReader, looks_numeric
from kernelcli.datasets.dataset import Layout
from kernelcli.datasets.spec import DataSpec
from kernelcli.errors import InputError

_ASYMMETRY = 1e-5  # Relative to the largest entry: allows for float32, and for six printed digits.
_BAND_ROWS = 256
_MAX_FILLED_CELLS = 2_000_000_000


def kernel_points(table: Table, spec: DataSpec, layout: Layout | None) -> RawMatrix:
    """A table as a bare matrix. It has a target if one is named, or if there is one column too many."""
    index = FieldIndex(table.fields)
    references = {"weight": spec.weight, "group": spec.group}
    target = index.named(layout.target or "") if layout else None
    ignored = [index.named(name) if layout else index.require("ignore", name) for name in spec.ignore]
    extras = {}
    for key, reference in references.items():
        if reference and (field := index.named(reference) if layout else index.require(key, reference)):
            extras[reference.casefold()] = field
    if layout is None and spec.target and not wants_no_target(spec):
        target = index.require("target", spec.target)
    aside = {target, *ignored, *extras.values()}
    if table.header and not table.header[0]:
        aside.add(table.fields[0])
    fields = [field for field in table.fields if field not in aside]
    if target is None and len(fields) == (layout.n_inputs if layout else table.n_rows) + 1:
        target = FieldIndex(fields).usual_target()
        if target is None:
            worded = not looks_numeric(fields[0].texts()[0])
            first = worded or (layout is not None and layout.target == "column 1")
            target = fields[0 if first else -1]
        fields.remove(target)
    if not fields:
        raise InputError(f"{table.place.origin}: has no columns of kernel values")
    numbers = NumberReader(fields, spec, None, table.delimiter)
    x = stack_columns([numbers.require(field, "a kernel matrix holds only numbers") for field in fields])
    guesses = table.guesses | numbers.guesses
    return RawMatrix(
        format=table.format, place=table.place, x=x, labels=target, extras=extras, guesses=guesses
    )


def _dense(points: RawMatrix, width: int) -> Floats:
    """The matrix, with zeros for the values that LIBSVM rows leave off their ends."""
    if is_sparse(points.x) and points.n_rows * max(width, points.x.shape[1]) > _MAX_FILLED_CELLS:
        raise InputError(f"{points.place.origin}: is too large and too sparse to be a kernel matrix")
    x = to_dense(points.x)
    return np.pad(x, ((0, 0), (0, width - x.shape[1]))) if x.shape[1] < width else x


def training_kernel(points: RawMatrix) -> tuple[Floats, list[int] | None]:
    """The checked matrix behind its positions, and LIBSVM's serials unless they are just 1, 2, 3..."""
    origin, n_rows, serials = points.place.origin, points.n_rows, None
    if points.format == "libsvm":
        x = _dense(points, n_rows + 1)
        valid = (x[:, 0] >= 1) & (x[:, 0] < x.shape[1]) & (x[:, 0] == np.floor(x[:, 0]))
        if not valid.all():
            raise InputError(
                f"{points.place.row(int(valid.argmin()))}: a row of a precomputed kernel must start with "
                f"0:SERIAL, its own column number from 1 to {x.shape[1] - 1}"
            )
        order = x[:, 0].astype(np.int64)
        if x.shape[1] > n_rows + 1 or (order != np.arange(1, n_rows + 1)).any():
            serials = order.tolist()
        kernel = x[:, order]
    elif points.x.shape[1] != n_rows:
        raise InputError(
            f"{origin}: a precomputed kernel must be square, but this is {n_rows}×{points.x.shape[1]}; "
            "give one column for each training row"
        )
    else:
        kernel = _dense(points, n_rows)
    _check_symmetry(kernel, origin)
    return _behind(np.arange(1.0, n_rows + 1), kernel), serials


def _behind(positions: Floats, kernel: Floats) -> Floats:
    x = np.empty((len(kernel), kernel.shape[1] + 1))
    x[:, 0], x[:, 1:] = positions, kernel
    return x


@np.errstate(all="ignore")
def _check_symmetry(kernel: Floats, origin: str) -> None:
    tolerance = _ASYMMETRY * max(kernel.max(), -kernel.min())
    for start in range(0, len(kernel), _BAND_ROWS):
        band = slice(start, start + _BAND_ROWS)
        unequal = np.argwhere(np.abs(kernel[band] - kernel[:, band].T) > tolerance)
        if len(unequal):
            row, column = start + unequal[0, 0], unequal[0, 1]
            raise InputError(
                f"{origin}: the kernel matrix is not symmetric: row {row + 1}, column {column + 1} is "
                f"{kernel[row, column]:g} but row {column + 1}, column {row + 1} is {kernel[column, row]:g}; "
                "if that is rounding, average the matrix with its transpose"
            )


def new_kernel(points: RawMatrix, layout: Layout) -> Floats:
    n_rows, width = points.x.shape
    if points.format == "libsvm" and layout.serials:
        return _behind(np.zeros(n_rows), _dense(points, max(layout.serials) + 1)[:, layout.serials])
    width -= points.format == "libsvm"
    if width != layout.n_inputs:
        advice = " (write the last value even if it is 0)" if points.format == "libsvm" else ""
        raise InputError(
            f"{points.place.origin}: the kernel matrix is {n_rows}×{width}, but {n_rows}×{layout.n_inputs} "
            f"is needed: one column for each training row{advice}"
        )
    return _behind(np.zeros(n_rows), _dense(points, width)[:, -width:])
