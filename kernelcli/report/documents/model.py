"""What a saved model needs, how it was trained and how it scored, as JSON."""

from kernelcli.models import TrainedModel
from kernelcli.report.documents.formats import Document
from kernelcli.report.documents.train import model_summary
from kernelcli.schema import to_tree


def model_document(model: TrainedModel) -> Document:
    """What an older file lacks is null."""
    layout = model.layout
    provenance = model.provenance
    return {
        "version": provenance.version,
        "model": to_tree(model.machine),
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
