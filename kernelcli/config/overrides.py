"""Applies command-line flags to a draft config: `--set PATH=VALUE`, and short flags such as `--gamma`."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from kernelcli.config.draft import Draft, Pin
from kernelcli.config.kernel_search import AutoBlock, is_search, kernel_parts
from kernelcli.datasets.spec import GENERATED_SETS
from kernelcli.kernels import Kernel
from kernelcli.models import Model, Svc, Svr
from kernelcli.system.errors import InputError, warn, warn_of_unused
from kernelcli.system.schema import Variant, keys_of, leaves_of, under


class Assignment(NamedTuple):
    """A value to set at a dotted path, and the flag or argument to name if it is wrong."""

    path: str
    value: Any
    origin: str = "--set"


# The config key that each short flag sets.
SHORT_FLAGS = {
    "dataset": "dataset.train",
    "test": "dataset.test",
    "target": "dataset.target",
    "group": "dataset.group",
    "scale": "dataset.scale",
    "kernel": "kernel",
    "model": "model",
    "gamma": "kernel.gamma",
    "degree": "kernel.degree",
    "coef0": "kernel.coef0",
    "C": "model.C",
    "cv": "cv.folds",
    "metric": "metric",
    "seed": "seed",
}
# The blocks whose keys depend on their `type`.
FAMILIES: dict[str, type[Variant]] = {"kernel": Kernel, "model": Model}
NO_FOLDS = ("none", "0")  # The values of --cv that turn cross-validation off.
_MOST_STEPS = 200  # The longest dotted path. A path is followed by recursion, so it needs a limit.
# --set takes these lists as a,b,c too.
_COMMA_LISTS = [f"dataset.{key}" for key in ("ignore", "keep", "categorical", "names", "missing_values", "y")]
# A number in one of these keys names a column.
_COLUMN_KEYS = ("dataset.target", "dataset.group", "dataset.weight", "dataset.order", "cv.order")
_EXCLUSIVE_PAIRS = ({"dataset.test", "dataset.test_size"}, {"dataset.train", "dataset.x"})


def apply_flags(draft: Draft, flags: Mapping[str, str | None], assignments: Sequence[Assignment]) -> None:
    """Apply the short flags, with whole blocks before their keys, and then each `--set` in the order given."""
    for flag, path in SHORT_FLAGS.items():
        if (text := flags.get(flag)) is None:
            continue
        origin = f"--{flag}"
        if not text.strip():
            raise InputError(f"{origin}: has an empty value")
        in_family = path.partition(".")[0] in FAMILIES
        value = parse_value(text, origin) if in_family else text
        draft.pins[path] = Pin(value, origin)
        if flag in FAMILIES:
            replace_block(draft, flag, value, origin)
            leaves = leaves_of(FAMILIES[flag].expand(value), flag)
            draft.pins |= {key: Pin(leaf, origin) for key, leaf in leaves if not key.endswith(".type")}
        elif in_family:
            _set_if_it_applies(draft, path, value, origin)
        elif flag == "test" and re.fullmatch(r"0?\.\d+", text):
            advice = f"to hold out a share of the rows, use --set dataset.test_size={text}"
            raise InputError(f"--test takes a file; {advice}")
        elif flag == "cv" and text.casefold() in NO_FOLDS:
            _drop_cv(draft, origin)
        else:
            if flag == "dataset":
                forget_source(draft, text)
            draft.set(path, text, origin, folder="")
    for path, value, origin in assignments:
        _warn_if_overruled(draft, path, value)
        draft.set(path, value, origin, folder="")
        draft.pins[path] = Pin(value, "--set")


def parse_assignment(assignment: str) -> Assignment:
    """Parse the text of one `--set`."""
    path, text = split_assignment(assignment, "--set", "PATH=VALUE, as in model.C=10")
    value = parse_value(text, f"--set {path}")
    if (path in _COMMA_LISTS or path.startswith("dataset.ordinal.")) and value == text.strip():
        return Assignment(path, [item.strip() for item in text.split(",")])
    return Assignment(path, value)


def _warn_if_overruled(draft: Draft, path: str, value: Any) -> None:
    """Warn of each earlier flag that `--set path=value` overrides.

    One number replaces another without a warning, since scripts append a value to override their own default.
    """
    for earlier, pin in draft.pins.items():
        if pin.complaint or pin.value is None or not pin.origin.startswith("--"):
            continue
        if earlier == path:
            is_number = path not in _COLUMN_KEYS and _is_number(pin.value) and _is_number(value)
            is_undone = pin.value != value and not is_number
        elif pin.origin == "--cv" and pin.value.casefold() in NO_FOLDS:
            is_undone = path.partition(".")[0] == "cv" and value is not None
        else:
            is_excluded = {earlier, path} in _EXCLUSIVE_PAIRS and value is not None
            is_undone = is_excluded or earlier.startswith(f"{path}.")
        if is_undone:
            warn(f"--set {path} replaces what {flag_of(earlier, pin)} gave earlier")


def _is_number(value: Any) -> bool:
    try:
        float(value)
    except (TypeError, ValueError):
        return False
    return True


def flag_of(path: str, pin: Pin) -> str:
    """Return the flag that gave a pinned value, as a message names it."""
    return f"--set {path}" if pin.origin == "--set" else pin.origin


def warn_of_ignored_flags(draft: Draft, swept: Collection[str] = ()) -> None:
    """Warn of each flag that does not apply to the kernel or model, unless that block is one of `swept`."""
    for path, pin in draft.pins.items():
        if pin.complaint and path.partition(".")[0] not in swept:
            warn_of_unused(pin.complaint)


def split_assignment(assignment: str, option: str, form: str) -> tuple[str, str]:
    """Split `PATH=VALUE` in two. An error names the `option`, and the `form` that it expects."""
    path, equals, text = assignment.partition("=")
    if not equals or not all(path.strip().split(".")) or path.count(".") > _MOST_STEPS:
        raise InputError(f"{option}: '{assignment:.80}' is not of the form {form}")
    return path.strip(), text


def parse_value(text: str, origin: str) -> Any:
    """Parse a flag's value. A list, a block or quoted text is YAML; other text is left for the schema to type."""
    text = text.strip()
    if text[:1] in ("[", "{", '"', "'"):
        from kernelcli.config.yaml_tree import read_yaml

        return read_yaml(text, origin)[0]
    return None if text in ("", "null", "~") else text


def kind_of(draft: Draft, name: str) -> Any:
    """Return the class that the draft's `kernel` or `model` block names, or None if the block has no type."""
    block = draft.block(name)
    if not isinstance(block, dict) or block.get("type") is None:
        return None
    if name == "kernel" and is_search(block):
        return AutoBlock
    with draft.blaming(), under(f"{name}.type"):
        return FAMILIES[name].kind_named(block["type"])


def replace_block(draft: Draft, name: str, value: Any, origin: str) -> None:
    """Replace the kernel or model, unless `value` is only the name of the type that it already has."""
    replacement = Draft({name: value}, origins={name: origin})
    kind = kind_of(replacement, name)
    block = replacement.block(name)
    try:
        same = kind is not None and len(block) == 1 and kind is kind_of(draft, name)
    except InputError:
        same = False
    current = draft.block(name) if name == "model" else None
    # A model block with no type holds keys for svc or svr. Naming a type that has all those keys keeps them.
    is_untyped = isinstance(current, dict) and current.get("type") is None
    if is_untyped and kind in (Svc, Svr) and len(block) == 1 and set(keys_of(kind)).issuperset(current or ()):
        draft.set("model.type", kind.name, origin)
        return
    draft.names_kernel |= name == "kernel"
    if not same:
        draft.set(name, block, origin)


def _set_if_it_applies(draft: Draft, path: str, value: Any, origin: str) -> None:
    """Set a key of the kernel or model. If its type has no such key, record a warning in the pin instead."""
    name, key = path.split(".")
    kind = kind_of(draft, name)
    if kind is None or key in keys_of(kind):
        draft.set(path, value, origin)
    elif name == "kernel" and (paths := list(_paths_to(key, draft.block(name), name))):
        choices = ", ".join(paths)
        raise InputError(f"{origin}: the kernel is composite, so say which part with --set: {choices}")
    else:
        complaint = f"{origin} does not apply to the {kind.name} {name}"
        draft.pins[path] = Pin(value, origin, complaint)


def _paths_to(key: str, block: Any, path: str) -> Iterator[str]:
    """Yield the dotted path of `key` in each part of a kernel that has this key. `path` is the path of `block`."""
    if isinstance(block, dict) and not is_search(block):
        if key in keys_of(Kernel.kind_named(block.get("type"))):
            yield f"{path}.{key}"
        for step, part in kernel_parts(block):
            yield from _paths_to(key, part, f"{path}.{step}")


def _drop_cv(draft: Draft, origin: str) -> None:
    """Remove the `cv` block. Its time column moves to `dataset.order`, since the test split reads it too."""
    block = draft.block("cv")
    if isinstance(block, dict) and block.get("order") is not None:
        draft.set("dataset.order", block["order"], draft.origin_of("cv.order") or origin)
    draft.set("cv", None, origin)


def forget_source(draft: Draft, new_source: str) -> None:
    """Remove the `dataset` keys that describe only the data that `new_source` replaces."""
    block = draft.block("dataset")
    if isinstance(block, dict):
        if "x" in block:
            block.pop("y", None)
        if new_source not in GENERATED_SETS:
            block.pop("rows", None)
            block.pop("noise", None)
