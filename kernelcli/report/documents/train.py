"""The result of `train` as JSON and CSV."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from msgspec import structs

from kernelcli.config import Config
from kernelcli.experiment.training import Result
from kernelcli.kernels import Kernel
from kernelcli.models import Model
from kernelcli.models.base import Fit
from kernelcli.report.documents.formats import Document
from kernelcli.report.screens.predict import prediction_columns, spelled_values
from kernelcli.report.screens.scores import details_document
from kernelcli.schema import to_tree

CSV_COLUMNS = (
    *("dataset", "model", "kernel", "C", "gamma", "degree", "coef0", "seed", "status", "n_support_vectors"),
    *("metric", "train", "test", "cv", "cv_std", "fit_seconds", "overrides"),
)


def train_document(result: Result, listed: int | None = None) -> Document:
    """`listed` is how many support vectors to include, if any."""
    data, model, fit = result.data, result.model, result.model.fit
    weights = model.feature_weights()
    document: Document = {
        "config": result.config.tree(),
        "resolved": resolved_document(result),
        "dataset": {
            "name": data.name,
            "train_rows": len(data.train),
            "test_rows": len(data.test) if data.test is not None else 0,
            "n_features": model.preprocessor.n_features - model.layout.precomputed,
            "classes": data.layout.classes,
            "target": data.layout.target,
            "guesses": data.guesses,
            "left_out": data.left_out,
        },
        "solver": {**solver_summary(fit), "backend": result.backend, "verified": result.verified},
        "model": model_summary(fit, weights) | fit.facts,
        "metrics": {name: scores.metrics for name, scores in result.scores.items()},
        "details": {name: details_document(scores) for name, scores in result.scores.items()},
        "folds": [
            {"repeat": one.fold.repeat, "fold": one.fold.number, "status": one.status, **one.scores.metrics}
            for one in result.folds
        ],
        "seconds": result.seconds,
    }
    if result.approximation:
        document["approximation"] = structs.asdict(result.approximation)
    if result.cv_std:
        document["metrics"]["cv_std"] = result.cv_std
    if len(fit.parts) > 1:
        document["pairs"] = list(_pairs(model, weights, result.backend))
    if listed is not None:
        document["support_vectors"] = _support_vectors(model, listed)
    return document


def resolved_document(result: Result) -> Document:
    tree, classes = result.config.tree(), result.data.layout.classes or []
    tree["kernel"] = to_tree(result.model.kernel)
    tree["dataset"] |= {"target": result.data.layout.target} | (
        {"positive": classes[1]} if len(classes) == 2 else {}
    )
    return tree


def solver_summary(fit: Fit) -> Document:
    reports = [part.solver for part in fit.parts]
    if len(reports) == 1:
        return structs.asdict(reports[0])
    return {
        "status": fit.status,
        "iterations": sum(report.iterations for report in reports),
        "objective": None,
        "kkt_violation": max(report.kkt_violation or 0.0 for report in reports),
        "duality_gap": max(report.duality_gap or 0.0 for report in reports),
        "precision": precisions.pop() if len(precisions := {r.precision for r in reports}) == 1 else "mixed",
    }


def model_summary(fit: Fit, weights: Any) -> Document:
    whole, single = len(fit.parts) == 1, len(fit.bias) == 1
    return {
        "n_support_vectors": len(fit.support),
        "n_at_bound": None if fit.parts[0].n_at_bound is None else int(fit.at_bound.sum()),
        "bias": fit.bias[0] if single else fit.bias if whole else None,
        "margin": fit.parts[0].margin if whole else None,
        "w": None if weights is None or not whole else weights[:, 0] if single else weights.T,
    }


def _pairs(model: Model, weights: Any, backend: str) -> Iterator[Document]:
    for output, part in enumerate(model.fit.parts):
        yield {
            "classes": spelled_values(np.array(part.classes), model.classes),
            "solver": {**structs.asdict(part.solver), "backend": backend},
            "model": {
                "n_support_vectors": part.n_support_vectors,
                "n_at_bound": part.n_at_bound,
                "bias": model.fit.bias[output],
                "margin": part.margin,
                "w": None if weights is None else weights[:, output],
            },
        }


def alphas(model: Model) -> Any:
    """A row a support vector. A classifier's α is never negative: the label gives the sign."""
    coefficients = model.fit.by_output()
    return np.abs(coefficients) if model.sign_is_label else coefficients


def _support_vectors(model: Model, listed: int) -> list[Document]:
    values = alphas(model)
    labels = (
        [None] * len(values) if model.labels is None else spelled_values(model.labels, model.layout.classes)
    )
    return [
        {
            "row": model.row_numbers[at],
            "label": labels[at],
            "alpha": values[at, 0] if values.shape[1] == 1 else values[at],
            "at_bound": model.fit.at_bound[at],
        }
        for at in np.argsort(model.row_numbers, kind="stable")[:listed]
    ]


def settings_cells(config: Config, kernel: Kernel) -> dict[str, Any]:
    """The CSV's columns for a model and its resolved kernel."""
    tree = to_tree(kernel)
    if getattr(kernel, "length_scale", None) is not None and hasattr(kernel, "rate"):
        tree = {"type": kernel.name, "gamma": kernel.rate} if kernel.columns is None else tree
    fits_columns = set(tree) <= {"type", "gamma", "degree", "coef0"} and not isinstance(
        tree.get("gamma"), list | tuple
    )
    return {
        "model": config.model.name,
        "kernel": kernel.name if fits_columns else str(kernel),
        "C": getattr(config.model, "C", None),
        **{key: tree[key] for key in ("gamma", "degree", "coef0") if isinstance(tree.get(key), int | float)},
    }


def csv_row(result: Result, overrides: Sequence[str]) -> list[Any]:
    metric = result.config.metric or ""
    cells = {
        "dataset": result.data.name,
        **settings_cells(result.config, result.model.kernel),
        "seed": result.config.seed,
        "status": result.status,
        "n_support_vectors": result.model.fit.facts.get("n_support_vectors", len(result.model.fit.support)),
        "metric": metric,
        **{name: scores.metrics.get(metric) for name, scores in result.scores.items()},
        "cv_std": (result.cv_std or {}).get(metric),
        "fit_seconds": round(result.seconds["fit"] or 0, 6),
        "overrides": " ".join(overrides),
    }
    for key in ("C", "gamma", "coef0"):  # So that `--C 10` comes back as 10.
        if isinstance(value := cells.get(key), float) and value.is_integer() and abs(value) < 1e15:
            cells[key] = int(value)
    return [cells.get(column) for column in CSV_COLUMNS]


def out_of_fold_rows(result: Result) -> Iterator[Sequence[Any]]:
    """A header, then each training row as the fold that held it out predicted it."""
    rows, entries = result.data.train, []
    for one in result.folds:
        held_out = rows.take(one.fold.held_out)
        columns = prediction_columns(result.model, one.predictions, held_out)
        entries += [
            (one.fold.repeat, row, one.fold.number, *rest)
            for row, *rest in zip(*columns.values(), strict=True)
        ]
    yield ["row", "repeat", "fold", *list(columns)[1:]]
    yield from ((row, repeat, *rest) for repeat, row, *rest in sorted(entries))
