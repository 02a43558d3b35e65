"""The names and text that screens and plots use for settings, metrics and sets of rows."""

import re
from collections.abc import Mapping
from typing import Any

from kernelcli.evaluation.metrics import LOWER_IS_BETTER, Metrics
from kernelcli.kernels import Kernel
from kernelcli.kernels.expressions.trees import unparse, without_keys
from kernelcli.learning.result import Learned
from kernelcli.output.text import number, shorten
from kernelcli.system.schema import to_tree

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
# These keys are shown only where they differ from these defaults.
_UNSHOWN_DEFAULTS = {
    "case_sensitive": False,
    "smiles_case": True,
    "reverse_complement": False,
    "split": "unicode",
}
_MANY_COLUMNS = r"(?<=columns=\[)\d+(?:, \d+){31,}(?=\])"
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
    """Return the words for a worsening of the metric, such as "fall in accuracy"."""
    return f"{'rise' if metric in LOWER_IS_BETTER else 'fall'} in {metric_title(metric)}"


def score_columns(metrics: Mapping[str, Metrics]) -> dict[str, Metrics]:
    """Return the entries of `metrics` that are columns of a table of scores, in column order."""
    return {part: metrics[part] for part in COLUMN_TITLES if part in metrics}


def headline_split(scores: Mapping[str, object]) -> str:
    """Return the split whose scores are shown in detail. It is a held-out split if there is one."""
    return next(split for split in ("test", "cv", "data", "train") if split in scores)


def matrix_title(centred: bool, distances: bool, is_approximate: bool) -> str:
    title = "Distances in feature space" if distances else "Centred Gram matrix" if centred else "Gram matrix"
    return f"{title}, as approximated" if is_approximate else title


def kernel_text(kernel: Kernel) -> str:
    """Return the kernel's expression. A long run of one value, such as a category's length scale, is written once."""
    text = unparse(without_keys(to_tree(kernel), _is_unshown_default), digits=6)
    text = re.sub(_MANY_COLUMNS, _as_range, text)
    return re.sub(_LONG_RUN, lambda run: f"{run[1]} ({run[0].count(',') + 1:,} times)", text)


def _is_unshown_default(part: dict[str, Any], key: str) -> bool:
    return (key, part[key]) in _UNSHOWN_DEFAULTS.items()


def _as_range(columns: re.Match[str]) -> str:
    """Shorten a list of consecutive feature numbers, such as those of a fingerprint's bits."""
    numbers = list(map(int, columns[0].split(", ")))
    is_range = numbers == list(range(numbers[0], numbers[0] + len(numbers)))
    return f"{numbers[0]} to {numbers[-1]}" if is_range else columns[0]


def term_noun(kernel: Kernel) -> str:
    """Return the name of the things that a kernel on objects counts, such as "word" or "k-mer"."""
    nouns = {request.encoder.noun or "" for request in kernel.needs.requests} - {""}
    return nouns.pop() if len(nouns) == 1 else "term"


def term_text(name: str) -> str:
    """Return a term for display, in quotes if it starts or ends with a space that would not show."""
    return shorten(name if name == name.strip() else f'"{name}"', 40)


def value_text(value: Any) -> str:
    """Return a config value as YAML would write it."""
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key}: {value_text(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(value_text, value)) + "]"
    if isinstance(value, bool):
        return str(value).lower()
    return number(value) if isinstance(value, float) else str(value)


def target_text(value: str | float | list[float] | None) -> str:
    """Return a true or predicted target as text. It may be a label, a number, or a list of principal components."""
    if isinstance(value, list):
        return ", ".join(map(number, value))
    return value if isinstance(value, str) else number(value)


def relevance_meaning(entries: list[tuple[Learned, list[float]]]) -> str:
    """Return in words what the relevances of these entries of `merged_by_column` measure, or "" if none has one."""
    are_terms = {one.parameter == "factor" for one, _ in entries if one.relevance is not None}
    of_term = "a term's share of the kernel's variance"
    of_column = "a column's share of the scaled distance between rows"
    if any(len(values) > 1 for _, values in entries):
        of_column = "a column's share of the change in the fit when one column is shuffled"
    elif len(are_terms) == 2:
        of_column += ", times its term's relevance"
    return ", or ".join(of_term if is_term else of_column for is_term in sorted(are_terms, reverse=True))
