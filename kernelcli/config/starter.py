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
    task = (
        f"{len(found.class_counts)} class{'es' * (len(found.class_counts) > 1)}"
        if found.task == "classification"
        else found.task
    )
    heading = [
        f"# {_plain(found.name)}: {found.n_rows:,} rows, {counted(found.n_features, 'feature')}, {task}.",
        "# Run it with `kernelcli train FILE`; search for better settings with `kernelcli sweep FILE`.",
    ]
    is_one_class = "anomaly" in given or len(found.class_counts) == 1 or found.task == "unlabelled"
    ending = (_one_class(found, given),) if is_one_class else (_model(found), _evaluation(found))
    blocks = (heading, _dataset(found, source, given), _kernel(found), *ending)
    return "\n\n".join("\n".join(lines) for lines in blocks) + "\n"


def _dataset(found: Profile, source: str, given: dict[str, Any]) -> Iterator[str]:
    yield "dataset:"
    yield _entry("train", source, "a file (relative to this config) or a built-in set")
    if found.target is not None:
        caution = "" if "target" in given else "; guessed, so check it"
        yield _entry("target", found.target, f"the column to predict{caution}")
    if (rare := _rare_class(found)) and not {"positive", "anomaly"} & set(given):
        yield _entry("positive", rare, "the rare class, which precision and recall then describe")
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
    else:
        yield _entry("type", "svc")
        yield _entry("C", 1, "larger allows fewer training errors")
        key = "class_weight" if _is_imbalanced(found) else "# class_weight"
        yield _entry(key, "balanced", "every class counts alike")
        if rare := _rare_class(found):
            yield f"  # costs: {{{_yaml(rare)}: 5}}  # in place of class_weight, if you know what each mistake costs"
            yield _entry("# threshold", "auto", "or move the boundary to where the metric is best")


def _one_class(found: Profile, given: dict[str, Any]) -> Iterator[str]:
    labelled = found.anomaly_share
    yield "model:"
    yield _entry("type", "one_class", "finds anomalies" + ("" if found.class_counts else "; or pca"))
    if labelled:
        yield _entry(
            "nu", float(f"{labelled:.2g}"), "the share of training rows to flag; so many are anomalies"
        )
    else:
        yield _entry("nu", 0.05 if found.class_counts else 0.1, "the share of training rows to flag")
    yield ""
    if labelled and (size := round(labelled * found.n_rows)) > 1:
        yield _entry("cv", min(5, size), "folds; or hold rows out with dataset.test_size", indent=0)
    elif "anomaly" not in given:
        yield "# To score it, give labelled rows in dataset.test, and the anomalies' label in dataset.anomaly."
    yield "seed: 0"


def _rare_class(found: Profile) -> str | None:
    """Of two that differ much in size."""
    counts = found.class_counts
    return min(counts, key=counts.__getitem__) if len(counts) == 2 and _is_imbalanced(found) else None


def _evaluation(found: Profile) -> Iterator[str]:
    if found.n_rows < 6:
        yield "# cv: 5  # needs more rows"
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
