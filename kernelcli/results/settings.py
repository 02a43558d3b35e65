"""A trial's settings, which map each swept path to its value, as a nested tree and as text."""

import json
from typing import Any

from kernelcli.kernels.expressions.trees import unparse, without_keys
from kernelcli.kernels.objects.text import Words
from kernelcli.system.schema import to_tree


def value_at(tree: Any, path: str) -> Any:
    """Return the value at a dotted path in a config's tree, or None if there is none."""
    step, _, rest = path.partition(".")
    if isinstance(tree, list):
        inner = tree[int(step)]
    elif not isinstance(tree, dict):
        return None
    elif path in tree:  # A key may hold dots, as the label 1.5 does.
        return tree[path]
    else:
        inner = tree.get(step)
    return value_at(inner, rest) if rest else inner


def as_tree(settings: dict[str, Any]) -> dict[str, Any]:
    """Return the settings nested as in a config. The items of a list that were not swept are left empty."""
    tree: dict[str, Any] = {}
    for path, value in settings.items():
        tree = _with_value(tree, path.split("."), value)
    return tree


def _with_value(holder: Any, steps: list[str], value: Any) -> Any:
    if not steps:
        return value
    step, *rest = steps
    if step.isdecimal() and not isinstance(holder, dict):
        position = int(step)
        items = list(holder or [])
        items += [{} for _ in range(position + 1 - len(items))]
        items[position] = _with_value(items[position] or None, rest, value)
        return items
    holder = {"train": holder} if isinstance(holder, str) else holder or {}  # `dataset` may be a bare path.
    if step in ("class_weight", "costs") and rest:  # Its keys are labels, never positions.
        return holder | {step: (holder.get(step) or {}) | {".".join(rest): value}}
    return holder | {step: _with_value(holder.get(step), rest, value)}


def _is_default_switch(part: dict[str, Any], key: str) -> bool:
    """Return whether the key is a switch of `words` at its default. Spelling those out makes a sum unreadable."""
    is_flag = part.get("type") == Words.name and isinstance(part[key], bool)
    return is_flag and to_tree(Words()).get(key) is part[key]


def setting_text(value: Any, digits: int | None = 6) -> str:
    """Return one setting's value as text. A kernel or a model is written as an expression."""
    if isinstance(value, dict) and "type" in value:
        return unparse(without_keys(value, _is_default_switch), digits)
    if isinstance(value, float):
        return f"{value:.{digits or 17}g}"
    return value if isinstance(value, str) else json.dumps(value)


def axis_text(settings: dict[str, Any], path: str, digits: int = 6) -> str:
    """Return the value of one swept path as text. A block leaves out the keys that are swept on their own."""
    value = settings.get(path, "")
    if isinstance(value, dict):
        value = {key: item for key, item in value.items() if f"{path}.{key}" not in settings}
    return setting_text(value, digits)


def settings_text(settings: dict[str, Any]) -> str:
    return ", ".join(f"{path} = {axis_text(settings, path)}" for path in settings) or "the only trial"


def settings_order(settings: dict[str, Any]) -> list[tuple[str, bool, float, str]]:
    """Return a key that sorts trials by each swept path in turn, with its numbers rising and then its words."""
    key = []
    for path, value in sorted(settings.items()):
        is_number = isinstance(value, int | float)
        key.append((path, not is_number, value if is_number else 0, axis_text(settings, path)))
    return key


def outline(kernel: dict[str, Any]) -> str:
    """Return a kernel's tree as an expression without its parameters, such as `sum(rbf, linear)`."""
    parts = [kernel["kernel"]] if "kernel" in kernel else kernel.get("terms")
    return kernel["type"] + (f"({', '.join(map(outline, parts))})" if parts else "")


def candidate_text(kernel: dict[str, Any]) -> str:
    """Return a kernel that `auto` tried as text. It leaves out gamma, so all the trials of one kernel read alike."""
    return setting_text(without_keys(kernel, lambda part, key: key == "gamma" and part[key] != "learn"))
