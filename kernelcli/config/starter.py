"""A commented config to start from."""

import json
import re
from collections.abc import Iterator
from typing import Any

from kernelcli.datasets import Profile
from kernelcli.wording import counted

_COMMENT_COLUMN = 30
_LARGE_ROWS = 20_000


def starter_config(found: Profile, source: str, given: dict[str, Any]) -> str:
    """`source` is the data as the config should name it; `given` holds the dataset keys set by flags."""
    task = f"{len(found.class_counts)} classes" if found.task == "classification" else found.task
    heading = [
        f"# {_plain(found.name)}: {found.n_rows:,} rows, {counted(found.n_features, 'feature')}, {task}.",
        "# Run it with `kernelcli train FILE`; search for better settings with `kernelcli sweep FILE`.",
    ]
    blocks = (heading, _dataset(found, source, given), _kernel(found), _model(found), _evaluation(found))
    return "\n\n".join("\n".join(lines) for lines in blocks) + "\n"


def _dataset(found: Profile, source: str, given: dict[str, Any]) -> Iterator[str]:
    yield "dataset:"
    yield _entry("train", source, "a file (relative to this config) or a built-in set")
    if found.target is not None:
        caution = "" if "target" in given else "; guessed, so check it"
        yield _entry("target", found.target, f"the column to predict{caution}")
    stated = given.get("ignore", [])
    if ignored := stated + [name for name in found.left_out if name not in stated]:
        reasons = "; ".join(f"{name}: {why}" for name, why in found.left_out.items())
        yield _entry("ignore", ignored, reasons or "columns to leave out")
    scales = "none, standard, minmax, symmetric or maxabs"
    yield _entry("scale", given.get("scale", found.scale), found.wild_ranges or scales)
    written = ["train", "target", "ignore", "scale"]
    if found.with_gaps:
        rule = given.get("missing", "impute")
        yield _entry("missing", rule, f"or drop, or error; gaps in {_some(found.with_gaps)}")
        written.append("missing")
    yield from (_entry(key, value) for key, value in given.items() if key not in written)
    if found.rare_labels:
        yield f"  # Labels with very few rows, perhaps mistyped: {_plain(_some(found.rare_labels))}"
    if found.categorical:
        yield f"  # One-hot encoded: {_plain(_some(found.categorical))}"
    yield from (_entry(f"# {key}", word, "guessed") for key, word in found.guesses.items() if key != "target")


def _kernel(found: Profile) -> Iterator[str]:
    if found.kernel:
        yield _entry("kernel", found.kernel, "`kernelcli info` lists the kernels", indent=0)
        return
    yield "kernel:"
    yield _entry("type", "rbf", "`kernelcli info` lists the kernels")
    yield _entry("gamma", "scale", "or a number; larger fits more tightly")


def _model(found: Profile) -> Iterator[str]:
    yield "model:"
    if found.task == "regression":
        yield _entry("type", "ridge", "or svr, or gp for error bars")
        yield _entry("lambda", 1, "larger is smoother")
    elif found.task == "unlabelled":
        yield _entry("type", "one_class", "finds outliers; or pca")
        yield _entry("nu", 0.1, "the share of outliers")
    else:
        yield _entry("type", "svc")
        yield _entry("C", 1, "larger allows fewer training errors")
        key = "class_weight" if _is_imbalanced(found) else "# class_weight"
        yield _entry(key, "balanced", "every class counts alike")


def _evaluation(found: Profile) -> Iterator[str]:
    if found.task == "unlabelled" or found.n_rows < 6:
        yield "# cv: 5  # needs a target and more rows"
    else:
        rarest = min(found.class_sizes, default=found.n_rows)
        folds = max(2, min(3 if found.n_rows > _LARGE_ROWS else 5, rarest))
        yield _entry("cv", folds, "folds; or hold rows out with dataset.test_size", indent=0)
    if _is_imbalanced(found):
        yield _entry("metric", "balanced_accuracy", "the classes differ much in size", indent=0)
    yield "seed: 0"


def _is_imbalanced(found: Profile) -> bool:
    counts = found.class_sizes
    return bool(counts) and max(counts) > 4 * min(counts)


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
    # JSON's own escapes would split an emoji into surrogates, which YAML refuses.
    text = json.dumps(value, ensure_ascii=False)
    return "".join(each if each.isprintable() else f"\\U{ord(each):08x}" for each in text)


def _plain(comment: str) -> str:
    return "".join(character if character.isprintable() else " " for character in comment)
