"""How screens and plots name settings, metrics and sets of rows."""

import re
from collections.abc import Mapping
from typing import Any

from kernelcli.kernels import Kernel
from kernelcli.kernels.expressions.trees import unparse, without_keys
from kernelcli.metrics import LOWER_IS_BETTER, Metrics
from kernelcli.report.text import number, shorten
from kernelcli.schema import to_tree

ROWS_OF = {"train": "training rows", "test": "test rows", "cv": "held-out folds", "data": "these rows"}
# The columns of a table of scores, in order. Each baseline follows the rows that it was scored on.
COLUMN_TITLES = {
    "data": "data",
    "train": "training",
    "test": "test",
    "baseline_test": "baseline",
    "nested": "nested",
    "cv": "cv mean",
    "cv_std": "± std",
    "baseline_cv": "baseline",
}
_LONG_RUN = r"(?<=[\[ ])([\d.e+-]+)(?:, \1(?=[,\]])){9,}"
_FLAGS_SHOWN_IF_SET = ("case_sensitive", "reverse_complement")
_METRIC_TITLES = {
    "f1": "F1",
    "inlier_share": "share of inliers",
    "mcc": "MCC",
    "roc_auc": "ROC AUC",
    "log_loss": "log-loss",
    "brier": "Brier score",
    "mse": "MSE",
    "rmse": "RMSE",
    "mae": "MAE",
    "r2": "R²",
}


def metric_title(name: str) -> str:
    return _METRIC_TITLES.get(name, name.replace("_", " "))


def loss_title(metric: str) -> str:
    return f"{'rise' if metric in LOWER_IS_BETTER else 'fall'} in {metric_title(metric)}"


def score_columns(metrics: Mapping[str, Metrics]) -> dict[str, Metrics]:
    return {part: metrics[part] for part in COLUMN_TITLES if part in metrics}


def headline_split(scores: Mapping[str, object]) -> str:
    """The rows whose scores are shown in detail: held-out ones, where there are any."""
    return next(split for split in ("test", "cv", "data", "train") if split in scores)


def matrix_title(centred: bool, distances: bool) -> str:
    if distances:
        return "Distances in feature space"
    return "Centred Gram matrix" if centred else "Gram matrix"


def kernel_text(kernel: Kernel) -> str:
    """The kernel's expression. A long run of one value, such as a category's length scale, is written once."""
    text = unparse(without_keys(to_tree(kernel), _is_unset_flag), digits=6)
    return re.sub(_LONG_RUN, lambda run: f"{run[1]} ({run[0].count(',') + 1:,} times)", text)


def _is_unset_flag(part: dict[str, Any], key: str) -> bool:
    return part[key] is False and key in _FLAGS_SHOWN_IF_SET


def term_noun(kernel: Kernel) -> str:
    """What a kernel on objects counts: words, k-mers, and so on."""
    nouns = {request.encoder.noun or "" for request in kernel.needs.requests} - {""}
    return nouns.pop() if len(nouns) == 1 else "term"


def term_text(name: str) -> str:
    """In quotes, if a space at its end would not show."""
    return shorten(name if name == name.strip() else f'"{name}"', 40)


def value_text(value: Any) -> str:
    """A config value, as YAML would spell it."""
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key}: {value_text(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(value_text, value)) + "]"
    if isinstance(value, bool):
        return str(value).lower()
    return number(value) if isinstance(value, float) else str(value)


def target_text(value: str | float | list[float] | None) -> str:
    """A true or predicted target: a label, a quantity, or principal components."""
    if isinstance(value, list):
        return ", ".join(map(number, value))
    return value if isinstance(value, str) else number(value)
