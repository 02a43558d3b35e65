"""The resolved settings, as the first lines of a report."""

from typing import Any

from kernelcli.approx.low_rank import Quality
from kernelcli.arrays import format_bytes
from kernelcli.config import Config
from kernelcli.datasets import Data
from kernelcli.kernels import Kernel
from kernelcli.kernels.expression import unparse
from kernelcli.report.screens.terminal import Lines, fact
from kernelcli.report.text import count, number, shorten
from kernelcli.schema import to_tree

_MOST_CLASSES_NAMED = 6


def kernel_text(kernel: Kernel) -> str:
    return unparse(to_tree(kernel), digits=6)


def value_text(value: Any) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key}: {value_text(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(value_text, value)) + "]"
    return (
        number(value)
        if isinstance(value, float)
        else str(value).lower()
        if isinstance(value, bool)
        else str(value)
    )


def variant_text(variant: Any) -> str:
    tree = {
        key: value
        for key, value in to_tree(variant).items()
        if value != "auto" and (key, value) != ("probability", False)
    }
    return ", ".join([tree.pop("type"), *(f"{key} = {value_text(value)}" for key, value in tree.items())])


def data_facts(config: Config, data: Data, n_features: int) -> Lines:
    layout = data.layout
    rows = (
        count(len(data.train), "row")
        if data.test is None
        else f"{len(data.train):,} training and {len(data.test):,} test rows"
    )
    features = "" if layout.precomputed else f", {count(n_features, 'feature')}"
    scaling = "unscaled" if config.dataset.scale == "none" else f"{config.dataset.scale} scaling"
    lines = fact("Data", f"{data.name}: {rows}{features}, {scaling}")
    if layout.target is not None:
        classes = [shorten(label, 20) for label in layout.classes or []]
        if len(classes) == 2 and config.model.name != "pca":
            kind = f"classes {classes[0]} and {classes[1]} (positive)"
        elif classes:
            named = f": {', '.join(classes)}" if len(classes) <= _MOST_CLASSES_NAMED else ""
            kind = count(len(classes), "class", "classes") + named
        else:
            kind = "a quantity"
        lines += fact("Target", f"{layout.target}, {kind}")
    if guesses := [f"{key}={value}" for key, value in data.guesses.items() if key != "target"]:
        lines += fact("Read as", ", ".join(guesses), "dim")
    return lines


def kernel_facts(written: Kernel, resolved: Kernel) -> Lines:
    rule = getattr(written, "gamma", None)
    return fact("Kernel", kernel_text(resolved) + (f", from gamma: {rule}" if isinstance(rule, str) else ""))


def approximation_facts(found: Quality | None) -> Lines:
    if found is None:
        return []
    return fact(
        "Approx.",
        f"{found.type}, rank {found.rank:,}: "
        f"relative error {found.relative_error:.2g} on {count(found.sampled_rows, 'row')}; "
        f"{format_bytes(found.bytes)} against {format_bytes(found.exact_bytes)} for the exact matrix",
    )
