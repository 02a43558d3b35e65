"""Converts a trained model to LIBSVM's conventions, or explains why it cannot be converted."""

from itertools import pairwise

import numpy as np
from msgspec import Struct, structs

from kernelcli.datasets.parsing import parse_number
from kernelcli.kernels import Kernel, Rbf
from kernelcli.models import TrainedModel
from kernelcli.models.fit import Fit
from kernelcli.models.svm.one_vs_one import outputs_by_class, pair_sides
from kernelcli.models.svm.svc import sigmoids_of
from kernelcli.store.libsvm_format import CLASSIFIERS, INT_MAX, KERNEL_KEYS, KERNELS, MODELS, LibsvmModel
from kernelcli.store.libsvm_range import Ranges, ranges_of
from kernelcli.system.arrays import Floats, Ints, is_sparse
from kernelcli.system.errors import InputError, warn
from kernelcli.system.wording import listed, quoted

# What a model does with each kind of column that LIBSVM cannot read.
_READINGS = {
    "category": "one-hot encodes",
    "ordinal": "reads ordered levels from",
    "date": "reads dates from",
    "bits": "unpacks",
}


class Export(Struct, frozen=True):
    """A converted model, with the svm-scale ranges that its data needs."""

    model: LibsvmModel
    ranges: Ranges | None
    labels: dict[str, int]  # The LIBSVM label of each class.
    index_base: int


def to_libsvm(model: TrainedModel) -> Export:
    """Convert `model`. Raise InputError if LIBSVM cannot express it, and warn if its predictions will differ."""
    svm_type = _svm_type(model)
    kernel_type, parameters = _kernel_type_and_parameters(model.kernel)
    _check_columns(model)
    if model.uses_fourier_features:
        raise InputError(
            "the model is a sum of Fourier features, and LIBSVM sums only kernel values; "
            "train it exactly, or with `approximation: nystrom`"
        )
    if model.preprocessor.ranks:
        raise InputError("svm-scale cannot scale by rank; train with --scale standard or symmetric")
    if model.logs_target:
        raise InputError(
            "LIBSVM would predict the target's logarithm; train without dataset.target_transform"
        )
    fit = model.fit
    base = 0 if model.layout.index_base == 0 and not model.layout.precomputed else 1
    labels = {}
    content = LibsvmModel(
        svm_type=svm_type,
        kernel_type=kernel_type,
        parameters=parameters,
        rho=-fit.bias,
        coefficients=fit.coefficients,
        vectors=_sparse_vectors(model, base),
    )
    if svm_type in CLASSIFIERS:
        labels = _numbered_labels(model.classes or [])
        content = _grouped_by_class(content, fit, list(labels.values()))
    ranges = None if model.preprocessor.scale == "none" else ranges_of(model.preprocessor, base)

    if fit.rule.threshold is not None or fit.rule.costs:
        warn(
            "LIBSVM has no threshold or costs, so its labels will differ; apply them to its outputs yourself"
        )
    if fit.rule.by_votes:
        warn(
            "`svm-predict -b 1` gives this model's probabilities, but labels that leave its class weights out; "
            "take the labels from a run without -b"
        )
    if indicated := model.preprocessor.indicated:
        first = model.layout.n_inputs + base
        names = listed(map(model.layout.column_name, indicated))
        warn(
            f"this model marks a missing value in {names} by a 1 in features from {first} on, which LIBSVM "
            "does not add, so the two agree only on complete rows; or train with dataset.missing=impute"
        )
    elif model.layout.incomplete_inputs:
        warn("this model fills missing values with training means, which LIBSVM cannot; fill them beforehand")
    if ranges and 0 in ranges.features:
        warn("svm-scale scales feature 0 only in rows that list it, so write 0:0 where its value is 0")
    return Export(content, ranges, labels, base)


def _svm_type(model: TrainedModel) -> str:
    for theirs, ours in MODELS.items():
        if model.spec.name == ours:
            return theirs
    raise InputError(f"LIBSVM has no {model.spec.name} model; train one of {', '.join(MODELS.values())}")


def _kernel_type_and_parameters(kernel: Kernel) -> tuple[str, dict[str, float]]:
    """Return LIBSVM's `kernel_type` and the kernel's parameters."""
    kernel_type = next((theirs for theirs, ours in KERNELS.items() if kernel.name == ours), None)
    remedy = "or give it as a matrix (`kernelcli gram --out`, then --kernel precomputed)"
    if kernel_type is None:
        kind = "composite" if kernel.parts else kernel.name
        raise InputError(f"LIBSVM has no {kind} kernel; use linear, poly, rbf or sigmoid, {remedy}")
    if kernel.columns is not None:
        raise InputError(f"LIBSVM's kernels see all columns; leave the others out of the data, {remedy}")
    if not isinstance(kernel, Rbf):
        return kernel_type, {key: getattr(kernel, key) for key in KERNEL_KEYS.get(kernel_type, ())}
    gammas = np.unique(kernel.rate).tolist()
    if len(gammas) > 1:
        raise InputError(f"LIBSVM has one gamma for all columns; use a single value, {remedy}")
    return kernel_type, {"gamma": gammas[0]}


def _check_columns(model: TrainedModel) -> None:
    """Refuse a model that reads levels, dates or fingerprints, which LIBSVM cannot."""
    for kind, reading in _READINGS.items():
        if names := [feature.name for feature in model.layout.features if feature.kind == kind]:
            raise InputError(
                f"the model {reading} {listed(names)}, and LIBSVM reads only numbers; "
                "train on numeric columns, or list those under dataset.ignore"
            )


def _sparse_vectors(model: TrainedModel, base: int) -> list[tuple[Ints, Floats]]:
    """Return the indices and values of each support vector, with the features numbered from `base`."""
    x = model.vectors
    if model.layout.precomputed:
        serials = x[:, 0]
        if model.layout.serials:
            serials = np.array(model.layout.serials, np.float64)[serials.astype(np.int64) - 1]
        return [(np.zeros(1, np.int64), serial) for serial in serials[:, None]]
    if is_sparse(x):
        x = x.sorted_indices()
        return [(x.indices[start:end] + base, x.data[start:end]) for start, end in pairwise(x.indptr)]
    return [(np.flatnonzero(row) + base, row[row != 0]) for row in x]


def _numbered_labels(classes: list[str]) -> dict[str, int]:
    """Return the LIBSVM label of each class, which must be a C int.

    If any class is not such an integer, all the classes are numbered from 1, so that no two labels can clash.
    """
    values = [parse_number(label, ".", "") for label in classes]
    whole = [int(v) for v in values if v is not None and abs(v) <= INT_MAX and v == int(v)]
    if len(set(whole)) == len(classes):
        return dict(zip(classes, whole, strict=True))
    numbers = {label: number for number, label in enumerate(classes, 1)}
    shown = ", ".join(f"{number} is {quoted(label)}" for label, number in list(numbers.items())[:5])
    more = ", and so on" if len(classes) > 5 else ""
    warn(f"LIBSVM's labels are 32-bit whole numbers, so the classes are numbered: {shown}{more}")
    return numbers


def _grouped_by_class(content: LibsvmModel, fit: Fit, labels: list[int]) -> LibsvmModel:
    """Return `content` with its support vectors grouped by class, as LIBSVM stores a classifier.

    LIBSVM takes the earlier class of a pair as positive and kernelcli takes the later, so listing the classes
    in reverse keeps every sign.
    """
    first, second = fit.n_classes - 1 - pair_sides(fit.n_classes)  # Our codes of each of LIBSVM's pairs.
    outputs = outputs_by_class(fit.n_classes)[first, second]
    groups = _class_groups(fit)[::-1]
    sigmoids = sigmoids_of(fit)
    return structs.replace(
        content,
        rho=content.rho[outputs],
        coefficients=np.vstack([coefficients[:, ::-1] for _, coefficients in groups]),
        vectors=[content.vectors[row] for rows, _ in groups for row in rows.tolist()],
        labels=labels[::-1],
        class_sizes=[len(rows) for rows, _ in groups],
        sigmoids=None if sigmoids is None else -sigmoids[outputs],
    )


def _class_groups(fit: Fit) -> list[tuple[Ints, Floats]]:
    """Return, for each class, its support vectors and their coefficients against the other classes in order."""
    everything = np.arange(len(fit.support))
    if fit.n_classes == 2:
        positive = fit.coefficients[:, 0] > 0
        return [(rows, fit.coefficients[rows]) for rows in (everything[~positive], everything[positive])]
    if len(fit.block_ends) == fit.n_classes:
        return [(everything[span], fit.coefficients[span]) for span, _ in fit.blocks.each()]
    # The landmarks of an approximation belong to no class and appear in every pair. Each class therefore
    # lists them again, with its coefficients against the classes before it.
    by_output = fit.by_output()
    groups: list[tuple[Ints, Floats]] = []
    for code in range(fit.n_classes):
        coefficients = np.zeros((len(everything), fit.n_classes - 1))
        coefficients[:, :code] = by_output[:, outputs_by_class(fit.n_classes)[code, :code]]
        rows = np.flatnonzero(coefficients.any(axis=1))
        groups.append((rows, coefficients[rows]))
    return groups
