"""The commented config that `init` writes: what `train` would choose, with folds and class weights added."""

import json
import re
from collections.abc import Iterator
from typing import Any

from kernelcli.config import Config
from kernelcli.datasets import Data, Preprocessor, class_index
from kernelcli.experiment.defaults.classes import ClassSizes
from kernelcli.models import DetectsAnomalies
from kernelcli.system.wording import counted

_COMMENT_COLUMN = 30
_LARGE_ROWS = 20_000
_LEAST_ROWS_FOR_FOLDS = 6


def suggested_folds(config: Config, data: Data) -> int | None:
    """Return the number of folds that suits the data, at most five, or None if it has too few rows or no labels."""
    rows = data.train
    if isinstance(config.model, DetectsAnomalies):
        size = _count_anomalies(data)
        return min(5, size) if size > 1 else None
    if len(rows) < _LEAST_ROWS_FOR_FOLDS:
        return None
    smallest_class = min(ClassSizes(rows).sizes, default=len(rows))
    return max(2, min(3 if len(rows) > _LARGE_ROWS else 5, smallest_class))


def starter_config(config: Config, data: Data, given: dict[str, Any]) -> str:
    """Return the YAML text of a starter config, from a config whose defaults have all been chosen.

    `given` holds the `dataset` keys that flags set, with paths as they should appear in the text.
    """
    rows = data.train
    task = "unlabelled" if rows.y is None else "regression"
    if rows.classes:
        task = f"{len(rows.classes)} class{'es' * (len(rows.classes) > 1)}"
    n_features = Preprocessor.fit(rows, config.dataset, memory=2**63).n_features + len(rows.objects)
    heading = [
        f"# {_printable(data.name)}: {len(rows):,} rows, {counted(n_features, 'feature')}, {task}.",
        "# Run it with `kernelcli train FILE`; search for better settings with `kernelcli sweep FILE`.",
    ]
    model = (
        _one_class_lines(data) if isinstance(config.model, DetectsAnomalies) else _model_lines(config, data)
    )
    blocks = (
        heading,
        _dataset_lines(config, data, given),
        _kernel_lines(config),
        model,
        _evaluation_lines(config, data),
    )
    return "\n\n".join("\n".join(lines) for lines in blocks) + "\n"


def _chosen_lines(config: Config, block: str) -> Iterator[str]:
    """Yield a line for each key of the block that was chosen from the data, with the reason as its comment.

    A guessed target is left to `_dataset_lines`.
    """
    for choice in config.choices:
        if choice.key == block:
            yield _entry(block, choice.value, choice.reason, indent=0)
        elif choice.key.startswith(f"{block}.") and choice.key != "dataset.target":
            hint = (
                "none, standard, rank, minmax, symmetric or maxabs" if choice.key == "dataset.scale" else ""
            )
            yield _entry(choice.key.partition(".")[2], choice.value, choice.reason or hint)


def _dataset_lines(config: Config, data: Data, given: dict[str, Any]) -> Iterator[str]:
    yield "dataset:"
    yield _entry("train", given["train"], "a file (relative to this config) or a built-in set")
    if target := given.get("target") or data.guesses.get("target"):
        caution = "" if "target" in given else "; guessed, so check it"
        yield _entry("target", target, f"the column to predict{caution}")
    stated = given.get("ignore", [])
    if ignored := stated + [name for name in data.left_out if name not in stated]:
        reasons = "; ".join(f"{name}: {why}" for name, why in data.left_out.items())
        yield _entry("ignore", ignored, reasons or "columns to leave out")
    yield from _chosen_lines(config, "dataset")
    yield from (
        _entry(key, value) for key, value in given.items() if key not in ("train", "target", "ignore")
    )
    if strays := ClassSizes(data.train).stray_labels:
        yield f"  # Labels with very few rows, perhaps mistyped: {_printable(_first_few(strays))}"
    if categorical := [feature.name for feature in data.layout.features if feature.kind == "category"]:
        yield f"  # One-hot encoded: {_printable(_first_few(categorical))}"
    yield from (_entry(f"# {key}", word, "guessed") for key, word in data.guesses.items() if key != "target")


def _kernel_lines(config: Config) -> list[str]:
    return list(_chosen_lines(config, "kernel")) or [
        "kernel:",
        _entry("type", "rbf", "`kernelcli info` lists the kernels"),
        _entry("gamma", "scale", "or a number; larger fits more tightly"),
    ]


def _model_lines(config: Config, data: Data) -> Iterator[str]:
    model = config.model
    yield "model:"
    if data.train.classes is None:
        yield _entry("type", model.name, "or ridge, or gp for error bars; those take none of the keys below")
        target = "log target" if config.dataset.logs_target else "target"
        multiples = f"this and the next two are 1, 0.1 and 0.001 times the {target}'s standard deviation"
        for key in model.in_target_units:
            yield _entry(key, getattr(model, key), multiples if key == "C" else "")
        return
    sizes = ClassSizes(data.train)
    yield _entry("type", model.name)
    yield _entry("C", 1, "larger allows fewer training errors")
    yield _entry(
        "class_weight" if sizes.are_very_unequal else "# class_weight", "balanced", "every class counts alike"
    )
    if sizes.are_very_unequal and len(sizes.counts) == 2:
        costs = f"{{{_yaml(sizes.rarest)}: 5}}"
        yield f"  # costs: {costs}  # in place of class_weight, if you know what each mistake costs"
        yield _entry("# threshold", "auto", "or move the boundary to where the metric is best")


def _one_class_lines(data: Data) -> Iterator[str]:
    has_labels = data.train.classes is not None
    yield "model:"
    yield _entry("type", "one_class", "finds anomalies" + ("" if has_labels else "; or pca"))
    if share := _count_anomalies(data) / len(data.train):
        yield _entry("nu", float(f"{share:.2g}"), "the share of training rows to flag; so many are anomalies")
    else:
        yield _entry("nu", 0.05 if has_labels else 0.1, "the share of training rows to flag")


def _count_anomalies(data: Data) -> int:
    layout = data.layout
    code = None if layout.anomaly is None else class_index(layout, layout.anomaly)
    return 0 if code is None or data.train.y is None else int((data.train.y == code).sum())


def _evaluation_lines(config: Config, data: Data) -> Iterator[str]:
    hint = "or hold rows out with dataset.test_size"
    if config.cv is not None and config.cv.type is not None:
        yield from ("cv:", _entry("folds", config.cv.folds, hint), *_chosen_lines(config, "cv"))
    elif config.cv is not None:
        yield _entry("cv", config.cv.folds, f"folds; {hint}", indent=0)
    elif not isinstance(config.model, DetectsAnomalies):
        yield "# cv: 5  # needs more rows"
    elif data.layout.anomaly is None:
        yield "# To score it, give labelled rows in dataset.test, and the anomalies' label in dataset.anomaly."
    yield from _chosen_lines(config, "metric")
    yield "seed: 0"


def _first_few(names: list[str]) -> str:
    return ", ".join(names[:6]) + (f" and {len(names) - 6} more" if len(names) > 6 else "")


def _entry(key: str, value: Any, comment: str = "", indent: int = 2) -> str:
    """Return the line `key: value`, with any comment aligned to the right of it."""
    text = f"{' ' * indent}{key}: {_yaml(value)}"
    return f"{text.ljust(_COMMENT_COLUMN - 2)}  # {_printable(comment)}" if comment else text


def _yaml(value: Any) -> str:
    """Return a scalar or a list as YAML on one line, with text quoted unless it is a plain word or path."""
    if isinstance(value, list):
        return f"[{', '.join(map(_yaml, value))}]"
    if isinstance(value, str) and re.fullmatch(r"[\w./][\w./-]*", value) and value.casefold() != "null":
        return value
    # JSON's own escapes would split an emoji into surrogates, which YAML refuses.
    text = json.dumps(value, ensure_ascii=False)
    return "".join(each if each.isprintable() else f"\\U{ord(each):08x}" for each in text)


def _printable(comment: str) -> str:
    """Replace unprintable characters with spaces, since a line break would end a YAML comment."""
    return "".join(character if character.isprintable() else " " for character in comment)
