"""The result of `train` as a JSON document, a CSV row and a table for Markdown or LaTeX.

A value that is costly to compute is given as a function, which is called only if that value is printed.
"""

from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import Any

import numpy as np
from msgspec import structs

from kernelcli import __version__
from kernelcli.config.settings import stamped
from kernelcli.evaluation.baseline import with_headline_baseline
from kernelcli.experiment.training import TrainingRun
from kernelcli.kernels import Kernel, Rbf
from kernelcli.models import Fit, TrainedModel
from kernelcli.models.weights import Weights
from kernelcli.output.documents.formats import Document, Rows
from kernelcli.output.documents.predict import decode_targets, support_targets
from kernelcli.output.documents.scores import details_document
from kernelcli.output.documents.typeset import Marked, TextTable
from kernelcli.output.naming import COLUMN_TITLES, headline_split, kernel_text, metric_title, score_columns
from kernelcli.output.text import number, with_spread
from kernelcli.system.arrays import Floats
from kernelcli.system.schema import to_tree

_LISTED_UP_TO_FEATURES = 10_000_000  # With more features, only the nonzero weights of w are listed.
_CSV_COLUMNS = (
    *("dataset", "model", "kernel", "C", "gamma", "degree", "coef0", "seed", "status", "n_support_vectors"),
    *("metric", "train", "test", "cv", "cv_std", "fit_seconds", "overrides"),
)


def train_document(result: TrainingRun, listed: int | None = None) -> Document:
    """Return the JSON document of a run. `listed` is how many support vectors to include, if any."""
    model = result.model
    fit = model.fit
    document: Document = {
        "version": __version__,
        "config": partial(result.stamped_config),
        "resolved": resolved_document(result),
        "dataset": dataset_document(result),
        "solver": {**solver_summary(fit), "backend": result.backend, "verified": result.verified},
        "model": model_summary(model),
        "metrics": with_headline_baseline(result.metrics),
        "details": {name: details_document(scores) for name, scores in result.scores.items()},
        "folds": [
            {"repeat": one.fold.repeat, "fold": one.fold.number, "status": one.status, **one.scores.metrics}
            for one in result.folds
        ],
        "seconds": result.seconds,
        **learned_document(result),
    }
    if result.approximation:
        document["approximation"] = structs.asdict(result.approximation)
    if len(fit.parts) > 1:
        document["pairs"] = partial(_pairs, model, result.backend)
    if listed is not None:
        document["support_vectors"] = _support_vectors(model, listed)
    return document


def learned_document(result: TrainingRun) -> Document:
    """Return the `learned`, `relevance` and `learning` keys, or no keys if nothing was learned."""
    if (learning := result.prepared.learning) is None:
        return {}
    figures = {
        name: getattr(learning, name) for name in ("objective", "log_likelihood", "noise", "n_rows", "steps")
    }
    return {
        "learned": [structs.asdict(one) for one in learning.learned],
        "relevance": [{"column": column, "relevance": share} for column, share in learning.by_column],
        "learning": figures,
    }


def dataset_document(result: TrainingRun) -> Document:
    data = result.data
    return {
        "name": data.name,
        "hash": partial(getattr, data, "hash"),
        "train_rows": len(data.train),
        "test_rows": len(data.test) if data.test is not None else 0,
        "n_features": result.model.preprocessor.n_features - data.layout.n_position_columns,
        "classes": data.layout.classes,
        "target": data.layout.target,
        "guesses": data.guesses,
        "left_out": data.left_out,
    }


def resolved_document(result: TrainingRun) -> Document:
    """Return the config with the values that the data decided in place of words such as `scale`."""
    layout = result.data.layout
    tree = stamped(result.config.tree(), None, None)
    tree["kernel"] = to_tree(result.model.kernel)
    if result.prepared.learning:
        tree["model"] = to_tree(result.prepared.learning.applied_to(result.config.model))
        # Nothing is left to learn, so these keys would be refused.
        tree = {key: value for key, value in tree.items() if key not in ("learning", "learning_rows")}
    if (threshold := result.model.fit.rule.cut) is not None:
        tree["model"]["threshold"] = threshold
    tree["dataset"]["target"] = layout.target
    if layout.classes and len(layout.classes) == 2 and layout.anomaly is None:
        tree["dataset"]["positive"] = layout.classes[1]
    return tree


def solver_summary(fit: Fit) -> Document:
    """Return the solver's report. For several class pairs, it has the total steps and the worst values."""
    reports = [part.solver for part in fit.parts]
    if len(reports) == 1:
        return structs.asdict(reports[0])
    precisions = {report.precision for report in reports}
    return {
        "status": fit.status,
        "iterations": sum(report.iterations for report in reports),
        "objective": None,
        "kkt_violation": _worst([report.kkt_violation for report in reports]),
        "duality_gap": _worst([report.duality_gap for report in reports]),
        "precision": precisions.pop() if len(precisions) == 1 else "mixed",
    }


def _worst(figures: list[Any]) -> float | None:
    """Return the largest of the class pairs' values, or None if any of them is unknown."""
    return None if None in figures else max(figures)


def model_summary(model: TrainedModel) -> Document:
    """Return the document's `model` block. With several class pairs, the bias, margin and w are under `pairs`."""
    fit = model.fit
    is_single = len(fit.parts) == 1
    return {
        "n_support_vectors": len(fit.support),
        "n_at_bound": None if fit.parts[0].n_at_bound is None else int(fit.at_bound.sum()),
        "bias": _unwrap_single(fit.bias) if is_single else None,
        "margin": fit.parts[0].margin if is_single else None,
        **(_w_keys(model, model.feature_weights, range(len(fit.bias))) if is_single else {"w": None}),
        # Under an approximation, these replace the counts above with the true counts of support vectors.
        **fit.details.figures(),
    }


def _w_keys(model: TrainedModel, weights: Callable[[], Weights | None], outputs: Sequence[int]) -> Document:
    """Return the key `w` for these outputs, and `w_nonzero` too if there are too many features to list."""

    def listed(form: Callable[[Weights, int], Any]) -> Any:
        found = weights()
        return None if found is None else _unwrap_single([form(found, output) for output in outputs])

    def by_name(found: Weights, output: int) -> Document:
        features, values = found.nonzero(output)
        return dict(zip(map(model.layout.column_name, features.tolist()), values.tolist(), strict=True))

    if model.kernel.is_plainly_linear and model.vectors.shape[1] > _LISTED_UP_TO_FEATURES:
        return {"w": None, "w_nonzero": partial(listed, by_name)}
    return {"w": partial(listed, Weights.dense)}


def _unwrap_single(by_output: Any) -> Any:
    """Return the values of the outputs, or the bare value if there is only one output."""
    return by_output[0] if len(by_output) == 1 else by_output


def _pairs(model: TrainedModel, backend: str) -> list[Document]:
    weights = cache(model.feature_weights)
    return [
        {
            "classes": decode_targets(np.array(part.classes), model.classes),
            "solver": {**structs.asdict(part.solver), "backend": backend},
            "model": {
                "n_support_vectors": part.n_support_vectors,
                "n_at_bound": part.n_at_bound,
                "bias": model.fit.bias[output],
                "margin": part.margin,
                **_w_keys(model, weights, [output]),
            },
        }
        for output, part in enumerate(model.fit.parts)
    ]


def alphas(model: TrainedModel, coefficients: Floats) -> Floats:
    """Return the coefficients as reports show them. An SVM classifier's α has no sign, since the label gives it."""
    return np.abs(coefficients) if model.sign_is_label else coefficients


def _support_vectors(model: TrainedModel, listed: int) -> list[Document]:
    def alpha(index: int) -> Any:
        return _unwrap_single(alphas(model, model.fit.by_output(np.array([index]))[0]))

    chosen = np.argsort(model.row_numbers, kind="stable")[:listed]
    return [
        {
            "row": model.row_numbers[index],
            "label": label,
            "alpha": partial(alpha, index),
            "at_bound": model.fit.at_bound[index],
        }
        for index, label in zip(chosen, support_targets(model, chosen), strict=True)
    ]


def _kernel_fields(kernel: Kernel) -> dict[str, Any]:
    """Return the kernel's CSV fields. `kernel` is its whole expression if the others cannot hold its parameters."""
    tree = to_tree(kernel)
    if isinstance(kernel, Rbf) and kernel.length_scale is not None:
        tree = {"type": kernel.name, "gamma": kernel.rate} if kernel.columns is None else tree
    fields = {
        key: tree[key] for key in ("gamma", "degree", "coef0") if isinstance(tree.get(key), int | float)
    }
    has_other_keys = bool(set(tree) - {"type", "gamma", "degree", "coef0"})
    needs_expression = has_other_keys or isinstance(tree.get("gamma"), list | tuple)
    return fields | {"kernel": str(kernel) if needs_expression else kernel.name}


def train_rows(result: TrainingRun, overrides: Sequence[str]) -> Rows:
    """Return the header and the one row of the CSV output."""
    metric = result.config.metric or ""
    fields = {
        "dataset": result.data.name,
        "model": result.config.model.name,
        **_kernel_fields(result.model.kernel),
        "C": getattr(result.config.model, "C", None),
        "seed": result.config.seed,
        "status": result.status,
        "n_support_vectors": model_summary(result.model)["n_support_vectors"],
        "metric": metric,
        **{column: values.get(metric) for column, values in result.metrics.items()},
        "fit_seconds": round(result.seconds["fit"] or 0, 6),
        "overrides": " ".join(overrides),
    }
    for key in ("C", "gamma", "coef0"):  # `--C 10` should be printed as 10, and not as 10.0.
        if isinstance(value := fields.get(key), float) and value.is_integer() and abs(value) < 1e15:
            fields[key] = int(value)
    return [_CSV_COLUMNS, [fields.get(column) for column in _CSV_COLUMNS]]


def train_table(result: TrainingRun) -> TextTable:
    """Return the table of metrics by split, for Markdown or LaTeX."""
    columns = score_columns(result.metrics)
    deviations = columns.pop("cv_std", {})
    names = result.scores[headline_split(result.scores)].metrics if result.scores else {}
    rows: list[list[str | Marked]] = [
        [
            metric_title(name),
            *(
                with_spread(scores.get(name), deviations.get(name) if part == "cv" else None)
                for part, scores in columns.items()
            ),
        ]
        for name in names
    ]
    learning = result.prepared.learning
    kernel = result.config.kernel if learning else result.model.kernel
    notes = [f"{result.config.model.name} with {kernel_text(kernel)} on {result.data.name}."]
    if learning:
        values = (f"{one.name} = {number(one.value, 4)}" for one in learning.by_relevance)
        notes.append(f"Learned: {'; '.join(values)}.")
    return TextTable(["metric", *(COLUMN_TITLES[part] for part in columns)], rows, notes=notes)
