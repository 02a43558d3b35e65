"""A commented config to start from."""

import json
import re
from typing import Any

from kernelcli.datasets import Profile

_COMMENT_COLUMN = 30
_LARGE_ROWS = 20_000


def starter_config(found: Profile, source: str, given: dict[str, Any]) -> str:
    """`source` is the data as the config should name it; `given` holds the dataset keys set by flags."""
    lines = [f"# {_plain(found.name)}: {found.n_rows:,} rows, {found.n_features:,} features, {_task(found)}."]
    lines += [
        "# Run it with `kernelcli train FILE`; search for better settings with `kernelcli sweep FILE`.",
        "",
    ]
    lines += ["dataset:", _entry("train", source, "a file (relative to this config) or a built-in set")]
    if found.target is not None:
        lines.append(
            _entry(
                "target",
                found.target,
                "the column to predict" + ("" if "target" in given else "; guessed, so check it"),
            )
        )
    if ignored := [
        *given.get("ignore", []),
        *(name for name in found.left_out if name not in given.get("ignore", [])),
    ]:
        reasons = "; ".join(f"{name}: {why}" for name, why in found.left_out.items())
        lines.append(_entry("ignore", ignored, reasons or "columns to leave out"))
    lines.append(
        _entry(
            "scale",
            given.get("scale", found.scale),
            found.wild_ranges or "none, standard, minmax, symmetric or maxabs",
        )
    )
    if found.with_gaps:
        lines.append(
            _entry(
                "missing",
                given.get("missing", "impute"),
                f"or drop, or error; gaps in {_some(found.with_gaps)}",
            )
        )
    written = ("train", "target", "ignore", "scale", *(["missing"] if found.with_gaps else []))
    lines += [_entry(key, value) for key, value in given.items() if key not in written]
    if found.categorical:
        lines.append(f"  # One-hot encoded: {_plain(_some(found.categorical))}")
    lines += [_entry(f"# {key}", value, "guessed") for key, value in found.guesses.items() if key != "target"]

    lines += ["", "kernel:", _entry("type", "rbf", "`kernelcli info` lists the kernels")]
    lines += [
        _entry("gamma", "scale", "or a number; larger fits more tightly"),
        "",
        "model:",
        *_model(found),
        "",
    ]
    rarest = min(found.class_counts.values(), default=found.n_rows)
    if found.task == "unlabelled" or found.n_rows < 6:
        lines.append("# cv: 5  # needs a target and more rows")
    else:
        folds = max(2, min(3 if found.n_rows > _LARGE_ROWS else 5, rarest))
        lines.append(_entry("cv", folds, "folds; or hold rows out with dataset.test_size", indent=0))
    if _is_lopsided(found):
        lines.append(_entry("metric", "balanced_accuracy", "the classes differ much in size", indent=0))
    return "\n".join([*lines, "seed: 0", ""])


def _task(found: Profile) -> str:
    return f"{len(found.class_counts)} classes" if found.task == "classification" else found.task


def _is_lopsided(found: Profile) -> bool:
    counts = found.class_counts.values()
    return bool(counts) and max(counts) > 4 * min(counts)


def _model(found: Profile) -> list[str]:
    if found.task == "regression":
        return [
            _entry("type", "ridge", "or svr, or gp for error bars"),
            _entry("lambda", 1, "larger is smoother"),
        ]
    if found.task == "unlabelled":
        return [
            _entry("type", "one_class", "finds outliers; or pca"),
            _entry("nu", 0.1, "the share of outliers"),
        ]
    weight = _entry(
        "class_weight" if _is_lopsided(found) else "# class_weight", "balanced", "every class counts alike"
    )
    return [_entry("type", "svc"), _entry("C", 1, "larger allows fewer training errors"), weight]


def _some(names: list[str]) -> str:
    return ", ".join(names[:6]) + (f" and {len(names) - 6} more" if len(names) > 6 else "")


def _entry(key: str, value: Any, comment: str = "", indent: int = 2) -> str:
    text = f"{' ' * indent}{key}: {_yaml(value)}"
    return f"{text.ljust(_COMMENT_COLUMN - 2)}  # {_plain(comment)}" if comment else text


def _yaml(value: Any) -> str:
    if isinstance(value, list):
        return f"[{', '.join(map(_yaml, value))}]"
    if isinstance(value, str) and re.fullmatch(r"[\w./][\w./-]*", value) and value.casefold() != "null":
        return value
    return json.dumps(value, ensure_ascii=not str(value).isprintable())


def _plain(comment: str) -> str:
    return "".join(character if character.isprintable() else " " for character in comment)
