"""The result of `info` as JSON: a description of this installation, or of a saved model."""

from typing import Any

from msgspec import structs

from kernelcli import __version__, backends, models
from kernelcli.backends.gpu import gpu_name
from kernelcli.config.kernel_search import kernel_types
from kernelcli.datasets import BUILTIN_SETS
from kernelcli.kernels.plugins import load_entry_points
from kernelcli.models import TrainedModel
from kernelcli.output.documents.formats import Document
from kernelcli.output.documents.train import model_summary
from kernelcli.system.host import available_threads
from kernelcli.system.schema import to_tree


def defaults_of(kind: Any) -> dict[str, Any]:
    """Return the default of each key of a kernel or model class.

    If the class has required keys, return only those, each with None.
    """
    if required := [field.name for field in structs.fields(kind) if field.required]:
        return dict.fromkeys(required)
    return {key: value for key, value in to_tree(kind()).items() if key != "type"}


def info_document() -> Document:
    backends.warn_if_not_as_expected()
    load_entry_points()
    return {
        "version": __version__,
        "backend": backends.name,
        "gpu": gpu_name(),
        "threads": available_threads(),
        "kernels": {name: defaults_of(kind) for name, kind in kernel_types().items()},
        "models": {name: defaults_of(kind) for name, kind in models.KINDS.items()},
        "datasets": BUILTIN_SETS,
    }


def model_document(model: TrainedModel) -> Document:
    """Return the document that describes `model`. A value that an older model file lacks is None."""
    layout = model.layout
    provenance = model.provenance
    return {
        "version": provenance.version,
        "model": to_tree(model.spec),
        "kernel": to_tree(model.kernel),
        "approximation": to_tree(model.approximation),
        "columns": layout.columns,
        "n_columns": layout.n_inputs,
        "inputs": [
            {
                "name": feature.name,
                "kind": feature.kind,
                "levels": feature.levels or None,
                "unit": feature.unit,
            }
            for feature in layout.features
        ],
        "scale": model.preprocessor.scale,
        "target": layout.target,
        "target_transform": "log" if model.logs_target else "none",
        "classes": model.classes,
        "threshold": model.fit.rule.cut,
        "has_intervals": model.has_intervals,
        "status": model.fit.status,
        "n_support_vectors": model_summary(model)["n_support_vectors"],
        "holds_training_rows": model.holds_training_rows,
        "metrics": provenance.metrics,
        "config": provenance.config,
        "dataset": dict.fromkeys(("name", "hash", "train_rows")) | provenance.dataset,
    }
