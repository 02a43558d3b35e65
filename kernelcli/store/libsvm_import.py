"""A model from what svm-train and svm-scale wrote."""

import numpy as np
from msgspec import structs

from kernelcli.arrays import Floats, Ints, Matrix, is_sparse
from kernelcli.datasets import Layout, Preprocessor
from kernelcli.datasets.prepare.ranges import Ranges as TrainingRanges
from kernelcli.datasets.readers.libsvm import matrix_of_entries
from kernelcli.datasets.spec import Scale
from kernelcli.errors import InputError, warn
from kernelcli.kernels import Kernel
from kernelcli.models import Machine, TrainedModel
from kernelcli.models.fit import Fit, Part, SolverReport, plain_fit
from kernelcli.models.svm.base import SvmDetails
from kernelcli.models.svm.one_class import LABELS
from kernelcli.models.svm.one_vs_one import class_pairs
from kernelcli.models.svm.svc import sigmoids_of
from kernelcli.store.libsvm_format import KERNELS, MACHINES, LibsvmModel
from kernelcli.store.libsvm_range import Ranges

_ONE_CLASS_TOL = 1e-12  # svm-predict's inliers have f > 0, with no allowance for the solver's tolerance.


def from_libsvm(content: LibsvmModel, ranges: Ranges | None = None, width: int | None = None) -> TrainedModel:
    """`width` is the number of features, or of training rows for a precomputed kernel; the file has neither."""
    precomputed = content.kernel_type == "precomputed"
    if precomputed and ranges:
        raise InputError("--range: a precomputed kernel is never scaled; leave the option out")
    if content.unused:
        warn(f"left out {' and '.join(content.unused)}: only classifiers give probabilities here")
    settings: dict[str, object] = {"type": MACHINES[content.svm_type]}
    classes = labels = None
    if content.labels:
        classes = [str(label) for label in sorted(content.labels)]
        settings["probability"] = content.sigmoids is not None
        fit, labels = _classifier_fit(content)
    else:
        fit = _single_fit(np.arange(len(content.vectors)), content.coefficients, -content.rho)
    if content.svm_type == "one_class":
        classes = LABELS
        settings["tol"] = _ONE_CLASS_TOL
    if ranges and ranges.target:
        if classes:
            raise InputError("--range: scales the labels (svm-scale -y), which suits only regression")
        fit = _in_target_units(fit, *ranges.target)

    rows = [content.vectors[row] for row in fit.support.tolist()]
    row_numbers: Ints = fit.support + 1
    if precomputed:
        row_numbers = np.array([values[0] for _, values in rows], np.int64)
        vectors, layout = _serial_vectors(row_numbers, width)
    else:
        vectors, layout = _feature_vectors(rows, ranges, width)
    return TrainedModel(
        machine=Machine.from_tree(settings),
        kernel=Kernel.from_tree({"type": KERNELS[content.kernel_type], **content.parameters}),
        fit=structs.replace(fit, details=SvmDetails(sigmoids=sigmoids_of(fit), imported_from="libsvm")),
        vectors=vectors,
        row_numbers=row_numbers,
        labels=labels,
        layout=structs.replace(layout, target="label", classes=classes),
        preprocessor=_preprocessor(layout, ranges),
    )


def _single_fit(support: Ints, coefficients: Floats, bias: Floats) -> Fit:
    return plain_fit(support, coefficients, bias, Part(solver=SolverReport(), n_support_vectors=len(support)))


def _classifier_fit(content: LibsvmModel) -> tuple[Fit, Ints]:
    """The fit with its classes in sorted order, and the class of each support vector."""
    count = len(content.labels)
    place = np.argsort(content.labels).tolist()  # Where the file has each of our classes.
    codes = np.repeat(np.argsort(place), content.class_sizes)
    members = [np.flatnonzero(codes == code) for code in range(count)]
    their_output = {pair: output for output, pair in enumerate(class_pairs(count))}
    coefficients = np.zeros_like(content.coefficients)
    outputs = np.zeros((count, count - 1), np.int64)
    sources = []
    signs = []
    parts = []
    for output, (first, second) in enumerate(class_pairs(count)):
        # Their positive class is the earlier in the file, and ours the later in sorted order.
        sign = 1.0 if place[second] < place[first] else -1.0
        used = 0
        for own, other in ((first, second), (second, first)):
            # A class has no column against itself, so those of later classes move down by one.
            column = sign * content.coefficients[members[own], place[other] - (place[other] > place[own])]
            coefficients[members[own], other - (other > own)] = column
            outputs[own, other - (other > own)] = output
            used += int(np.count_nonzero(column))
        sources.append(their_output[min(place[first], place[second]), max(place[first], place[second])])
        signs.append(sign)
        parts.append(Part(solver=SolverReport(), classes=(first, second), n_support_vectors=used))

    sigmoids = None
    if content.sigmoids is not None:
        slopes, offsets = -content.sigmoids[sources].T
        sigmoids = np.column_stack([slopes, offsets * signs])
    support = np.concatenate(members)
    fit = Fit(
        support=support,
        coefficients=coefficients[support],
        block_ends=np.cumsum([len(rows) for rows in members]),
        block_outputs=outputs,
        bias=-content.rho[sources] * signs,
        at_bound=np.zeros(len(support), np.bool_),
        n_classes=count,
        parts=parts,
        details=SvmDetails(sigmoids=sigmoids),
    )
    if count == 2:
        fit = structs.replace(fit, block_ends=fit.block_ends[1:], block_outputs=outputs[1:])
    return fit, codes[support]


@np.errstate(all="ignore")
def _in_target_units(fit: Fit, scaled: tuple[float, float], own: tuple[float, float]) -> Fit:
    stretch = (own[1] - own[0]) / (scaled[1] - scaled[0])
    coefficients = fit.coefficients * stretch
    bias = own[0] + (fit.bias - scaled[0]) * stretch
    _check_finite(coefficients, bias)
    warn("the range file scales the target, so predictions are mapped back to its own units")
    return structs.replace(fit, coefficients=coefficients, bias=bias)


def _check_finite(*arrays: Floats) -> None:
    if not all(np.isfinite(array).all() for array in arrays):
        raise InputError("--range: its limits overflow float64; write it again with svm-scale -s")


def _checked_width(width: int | None, least: int) -> int:
    if width is not None and width < least:
        raise InputError(f"--features: the model needs at least {least:,}, not {width:,}")
    return width or least


def _serial_vectors(serials: Ints, width: int | None) -> tuple[Matrix, Layout]:
    """With no width, new rows are cut down to the columns of the support vectors."""
    kept = None
    if width is None:
        distinct, places = np.unique(serials, return_inverse=True)
        kept = distinct.tolist() or [1]
        serials = places + 1
    width = _checked_width(width, int(serials.max(initial=1)))
    layout = Layout(format="libsvm", n_inputs=width, index_base=0, precomputed=True, serials=kept)
    return serials.astype(np.float64)[:, None], layout


def _feature_vectors(
    rows: list[tuple[Ints, Floats]], ranges: Ranges | None, width: int | None
) -> tuple[Matrix, Layout]:
    indices = np.concatenate([np.zeros(0, np.int64), *(row[0] for row in rows)])
    values = np.concatenate([np.zeros(0), *(row[1] for row in rows)])
    known = np.concatenate([indices, np.array(list(ranges.features) if ranges else [], np.int64)])
    base = int(known.min(initial=1))
    if ranges and not (ranged := np.isin(indices, list(ranges.features)) | (values == 0)).all():
        index = int(indices[ranged.argmin()])
        remedy = "give the file that scaled its training data" if index else "svm-scale needs indices from 1"
        raise InputError(f"--range: has no range for feature {index}, which the model uses; {remedy}")

    width = _checked_width(width, int(known.max(initial=base)) + 1 - base)
    entry_rows = np.repeat(np.arange(len(rows)), [len(row[0]) for row in rows])
    vectors = matrix_of_entries(entry_rows, indices - base, values, (len(rows), width))
    return vectors, Layout(format="libsvm", n_inputs=width, sparse=is_sparse(vectors), index_base=base)


@np.errstate(all="ignore")
def _preprocessor(layout: Layout, ranges: Ranges | None) -> Preprocessor:
    """Gaps become 0, as absent features are in LIBSVM."""
    features = ranges.features if ranges else {}
    lower, upper = ranges.scaled if ranges else (0.0, 1.0)
    scale: Scale = "symmetric" if (lower, upper) == (-1, 1) else "minmax"
    low, high = np.array(list(features.values()), np.float64).reshape(-1, 2).T
    divisor = (high - low) / (upper - lower)
    shift = low - (0 if scale == "symmetric" else lower) * divisor
    _check_finite(shift, divisor)
    columns = np.array(list(features), np.int64) - (layout.index_base or 0)
    return Preprocessor(
        n_inputs=layout.width,
        names=[],
        index_base=layout.index_base,
        precomputed=layout.precomputed,
        scale=scale if ranges else "none",
        one_hot=[],
        gaps=[],
        columns=columns,
        fill=np.zeros(len(features)),
        shift=shift,
        divisor=divisor,
        ranges=_training_ranges(columns, low, high, layout.width) if ranges else None,
    )


def _training_ranges(columns: Ints, low: Floats, high: Floats, width: int) -> TrainingRanges:
    """A range file does not say how many rows it was made from."""
    rows = np.repeat([0, 1], len(columns))
    ends = matrix_of_entries(rows, np.tile(columns, 2), np.append(low, high), (2, width))
    found = TrainingRanges.of(ends, None, [])
    return TrainingRanges(found.low, found.high)
