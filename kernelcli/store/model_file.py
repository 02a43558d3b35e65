"""Saves and loads kernelcli's model files. docs/model-files.md describes the format."""

import os
import sys
from contextlib import suppress
from typing import Any, Literal

import msgspec
import numpy as np

from kernelcli import __version__
from kernelcli.datasets import Layout, Preprocessor, typed_labels
from kernelcli.kernels import KINDS, Kernel, plugins
from kernelcli.kernels.added_keys import with_added_keys
from kernelcli.kernels.composite import Composite
from kernelcli.kernels.vectors.periodic import Periodic
from kernelcli.matrices.low_rank import Approximation
from kernelcli.models import Model, TrainedModel, tunes_threshold
from kernelcli.models.fit import Fit, Part
from kernelcli.models.outputs import Rule
from kernelcli.models.spread import Spread
from kernelcli.models.trained import Provenance, training_rows
from kernelcli.store.archive import DAMAGE, Archive, write_archive
from kernelcli.system.arrays import Matrix, is_sparse
from kernelcli.system.errors import InputError, SettingError, warn
from kernelcli.system.input_file import ZIP_MAGIC
from kernelcli.system.schema import json_safe, leaves_of, to_tree

FORMAT = "kernelcli-model"
VERSION = 4

_FIT_ARRAYS = ("support", "coefficients", "block_ends", "block_outputs", "bias", "at_bound")


def is_model_file(path: str) -> bool:
    """Return whether `path` is a readable zip file, as every model file is."""
    if not os.path.isfile(path) or not os.access(path, os.R_OK):
        return False
    with open(path, "rb") as stream:
        return stream.read(4) == ZIP_MAGIC


def save_model(model: TrainedModel, path: str) -> None:
    """Write the model to `path` in the current format."""
    fit = model.fit
    vectors = model.vectors
    if not model.layout.has_features:
        # With a precomputed kernel, a support vector needs only its index in the matrix.
        vectors = vectors[:, :1]
    elif is_sparse(vectors):
        vectors = {name: getattr(vectors, name) for name in ("shape", "data", "indices", "indptr")}
    tree = {
        "format": FORMAT,
        "version": _version_needed(model),
        "written_by": model.provenance.version or __version__,
        "dataset": model.provenance.dataset,
        "config": json_safe(model.provenance.config),
        "metrics": json_safe(model.provenance.metrics),
        "model": json_safe(to_tree(model.spec)),
        "kernel": to_tree(model.kernel),
        "approximation": to_tree(model.approximation),
        "layout": _layout_tree(model.layout),
        "preprocessing": model.preprocessor.naming_only(model.vectors).state(),
        "vectors": vectors,
        "row_numbers": model.row_numbers.astype(np.int64),
        "labels": model.labels,
        **{name: getattr(fit, name) for name in _FIT_ARRAYS},
        "n_classes": fit.n_classes,
        "parts": json_safe(msgspec.to_builtins(fit.parts)),
        "rule": msgspec.to_builtins(fit.rule),
        "residuals": model.residuals,
        "spread": model.spread and msgspec.structs.asdict(model.spread),
        "stops_at_zero": model.stops_at_zero,
        "extras": fit.details.arrays(),
        "facts": json_safe(fit.details.figures()),
    }
    write_archive(path, tree | ({"target_transform": "log"} if model.logs_target else {}))


def _version_needed(model: TrainedModel) -> int:
    """Return the oldest format that holds the model, so that an older release refuses only what it would misread."""
    has_new_transforms = model.preprocessor.ranks or model.logs_target or model.layout.ordinals
    return 4 if has_new_transforms or model.spread or model.stops_at_zero else 3


def _layout_tree(layout: Layout) -> dict[str, Any]:
    """Return the layout as plain data. The optional key `label_type` is written only if it is set."""
    tree: dict[str, Any] = msgspec.to_builtins(layout)
    if layout.label_type is None:
        del tree["label_type"]
    return tree


def load_model(path: str) -> TrainedModel:
    """Load a model of any supported format from `path`, or from stdin for "-". A bad file raises InputError."""
    try:
        with open(sys.stdin.fileno() if path == "-" else path, "rb", closefd=path != "-") as stream:
            content = stream.read(4)
            content += stream.read() if content == ZIP_MAGIC else b""
    except OSError as error:
        raise InputError(f"{path}: cannot read the model: {error.strerror}") from None
    not_a_model = InputError(
        f"{path}: is not a kernelcli model; write one with `kernelcli train --save FILE`"
    )
    if not content.startswith(ZIP_MAGIC):
        raise not_a_model
    try:
        archive = Archive(content, path)
        header = archive.tree(with_arrays=False)
        if not isinstance(header, dict) or header.get("format") != FORMAT:
            raise not_a_model
        if header["version"] > VERSION:
            raise InputError(
                f"{path}: has model format {header['version']}, from a newer kernelcli; "
                f"this one reads up to format {VERSION}, so upgrade it"
            )
        for key, name in leaves_of(header["kernel"], "kernel"):
            if key.endswith(".type") and name not in KINDS:
                try:
                    plugins.load_entry_points()
                except InputError as error:  # The plugin is at fault, so do not report a damaged file.
                    raise InputError(f"{path}: {error}") from None
                if name not in KINDS:
                    raise InputError(
                        f"{path}: needs the kernel '{name!s:.40}', which is not built in; add --plugin FILE.py, or "
                        "in Python, import the module that defines its class, then load the model"
                    )
        del header  # Free it before reading it again, since it is large if there are many classes.
        return _model_from_tree(archive.tree())
    except DAMAGE as error:
        if type(error) is InputError and str(error).startswith(f"{path}:"):
            raise
        cause = f"it lacks {error}" if isinstance(error, KeyError) else error
        problem = f"the model file is damaged ({cause})"
        raise InputError(f"{path}: {problem}; restore a copy or train again") from None


def warn_unless_converged(model: TrainedModel) -> None:
    if model.fit.status != "converged":
        warn(f"this model did not converge when it was trained ({model.fit.status})")


def _model_from_tree(tree: dict[str, Any]) -> TrainedModel:
    spec = Model.from_tree(tree["model"])
    fit = Fit(
        **{name: tree[name] for name in _FIT_ARRAYS},
        n_classes=msgspec.convert(tree["n_classes"], int),
        parts=msgspec.convert(tree["parts"], list[Part], strict=False),
        details=msgspec.convert({**tree["facts"], **tree["extras"]}, spec.details_type, strict=False),
        rule=msgspec.convert(tree["rule"], Rule) if tree["version"] > 1 else Rule(),
    )
    model = TrainedModel(
        spec=spec,
        kernel=Kernel.from_tree(with_added_keys(tree["kernel"])),
        fit=fit,
        vectors=_matrix_from_tree(tree["vectors"]),
        row_numbers=tree["row_numbers"],
        labels=tree["labels"],
        approximation=tree["approximation"] and Approximation.from_tree(tree["approximation"]),
        # A file without this key comes from a release that did not convert durations to seconds.
        layout=msgspec.convert({"raw_durations": True} | tree["layout"], Layout),
        preprocessor=Preprocessor.from_state(tree["preprocessing"]),
        residuals=tree.get("residuals"),
        spread=msgspec.convert(tree.get("spread"), Spread | None),
        stops_at_zero=msgspec.convert(tree.get("stops_at_zero", False), bool),
        logs_target=msgspec.convert(tree.get("target_transform"), Literal["log"] | None) == "log",
        provenance=_provenance(tree),
    )
    _check_consistency(model)
    kernel = _resolve_kernel(model)
    if tree["version"] < 3 and model.preprocessor.scale != "none":
        kernel = _with_periods_in_own_units(kernel)
    return msgspec.structs.replace(model, kernel=kernel)


def _with_periods_in_own_units(kernel: Kernel) -> Kernel:
    """Convert the periods of a format 1 or 2 file, which are in the units of the scaled column."""
    if isinstance(kernel, Periodic):
        return kernel.from_scaled_period()
    if not isinstance(kernel, Composite):
        return kernel
    return kernel.with_parts([_with_periods_in_own_units(part) for part in kernel.parts])


def _provenance(tree: dict[str, Any]) -> Provenance:
    stored = {key: tree[key] for key in ("dataset", "config", "metrics") if key in tree}
    return msgspec.convert(stored | {"version": tree.get("written_by")}, Provenance, strict=False)


def _matrix_from_tree(stored: Any) -> Matrix:
    if isinstance(stored, np.ndarray):
        return stored
    from scipy.sparse import csr_array

    matrix = csr_array((stored["data"], stored["indices"], stored["indptr"]), shape=tuple(stored["shape"]))
    matrix.check_format(full_check=True)
    return matrix


def _check_consistency(model: TrainedModel) -> None:
    """Raise ValueError unless the parts of a loaded model agree. The compiled core trusts the arrays that it gets."""
    fit = model.fit
    vectors = model.vectors
    layout = model.layout
    count = len(fit.support)
    phases = int(model.uses_fourier_features)
    numbers = [vectors.data if is_sparse(vectors) else vectors, fit.coefficients, fit.bias]
    numbers += fit.details.arrays().values()
    _require("numbers", all(array.dtype == np.float64 and np.isfinite(array).all() for array in numbers))
    width = model.preprocessor.width + phases if layout.has_features else 1
    _require("support vectors", vectors.shape == (count, width))
    _require("support vectors", model.row_numbers.shape == fit.at_bound.shape == (count,))
    _require("support vectors", model.preprocessor.n_inputs + len(layout.objects) == layout.width)
    unpacked = [len(each.codes) for each in model.preprocessor.one_hot if each.is_bits]
    _require("columns", unpacked == [feature.n_bits for feature in layout.fingerprints.values()])
    encodings = model.preprocessor.encodings
    # The kernel that a search chose may leave a column of objects unread.
    _require("columns", all(layout.objects.get(encoding.input) == encoding.heading for encoding in encodings))
    _require(
        "columns",
        {each.encoder for each in encodings} == {each.encoder for each in model.kernel.needs.requests},
    )
    _require("support vectors", is_sparse(vectors) or not encodings)
    _require(
        "coefficients",
        fit.bias.ndim == 1
        and fit.block_ends.dtype.kind == fit.block_outputs.dtype.kind == "i"
        and fit.block_outputs.shape == (len(fit.block_ends), fit.coefficients.shape[1])
        and fit.coefficients.shape == (count, fit.block_outputs.shape[1])
        and (np.diff(fit.block_ends, prepend=0) >= 0).all()
        and fit.block_ends[-1] == count
        and 0 <= fit.block_outputs.min() <= fit.block_outputs.max() < len(fit.bias),
    )
    n_classes = len(layout.classes or ())
    _require("labels", fit.n_classes == (0 if model.spec.data_task == "unlabelled" else n_classes))
    _require("labels", layout.classes != [] or model.spec.data_task == "unlabelled")
    try:
        typed_labels(layout.classes or [], layout.label_type)
    except (ValueError, OverflowError):
        raise ValueError(f"its labels are not of the type {layout.label_type}") from None
    if model.labels is not None:
        _require("labels", model.labels.shape == (count,))
        _require("labels", not n_classes or np.isin(model.labels, range(n_classes)).all())
    _require(
        "labels", not model.logs_target or (model.classes is None and model.spec.data_task != "unlabelled")
    )
    _require("outputs", model.spec.accepts(fit))
    _require("parts", [part.classes for part in fit.parts] == model.spec.part_classes(fit.n_classes))
    _require(
        "residuals", model.residuals is None or (model.residuals.ndim == 1 and (model.residuals >= 0).all())
    )
    _require("residuals", model.spread is None or model.spread.is_valid)
    _require("labels", _is_valid_rule(fit.rule, model))
    _require("kernel", model.kernel.row_form == layout.row_form)
    _require("kernel", layout.has_features or ((vectors >= 1) & (vectors <= layout.n_inputs)).all())


def _require(part: str, agrees: object) -> None:
    if not agrees:
        raise ValueError(f"its {part} do not agree with the rest")


def _resolve_kernel(model: TrainedModel) -> Kernel:
    """Return the kernel resolved again, which finds its blocks of features. No stored value may change."""
    sample = model.vectors[:2, : model.vectors.shape[1] - model.uses_fourier_features]
    if not sample.shape[0]:
        sample = (type(sample) if is_sparse(sample) else np.zeros)((1, sample.shape[1]))
    kernel = None
    with suppress(SettingError):
        kernel = model.kernel.resolve(training_rows(sample, None, model.preprocessor))
    _require("kernel", to_tree(kernel) == to_tree(model.kernel))
    assert kernel is not None
    return kernel


def _is_valid_rule(rule: Rule, model: TrainedModel) -> bool:
    """Return whether the stored threshold and costs suit the model."""
    n_classes = model.fit.n_classes
    has_probabilities = "log_loss" in model.spec.all_metrics
    costs_fit = rule.costs is None or (
        has_probabilities and len(rule.costs) == n_classes and min(rule.costs) > 0
    )
    return costs_fit and (rule.threshold is None or n_classes == 2) and not tunes_threshold(model.spec)
