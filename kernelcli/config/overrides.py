"""Flags that change a config: `--set PATH=VALUE` and the short forms."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any

from kernelcli.config.draft import Draft, Pin
from kernelcli.datasets.spec import GENERATED_SETS
from kernelcli.errors import InputError, warn
from kernelcli.kernels import Kernel
from kernelcli.models import Machine, Svc, Svr
from kernelcli.schema import Variant, keys_of, leaves_of, under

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
FAMILIES: dict[str, type[Variant]] = {"kernel": Kernel, "model": Machine}
NO_FOLDS = ("none", "0")  # As values of --cv.
_MOST_STEPS = 200  # Of a dotted path, which is followed by recursion.
_COMMA_LISTS = [f"dataset.{key}" for key in ("ignore", "keep", "categorical", "names", "missing_values", "y")]
# A number in one of these names a column.
_COLUMN_KEYS = ("dataset.target", "dataset.group", "dataset.weight", "dataset.order", "cv.order")
_RIVAL_KEYS = ({"dataset.test", "dataset.test_size"}, {"dataset.train", "dataset.x"})


def apply_flags(draft: Draft, flags: Mapping[str, str | None], assignments: Sequence[str]) -> None:
    """Short flags first, whole blocks before their keys, and then each `--set` in order."""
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
    for assignment in assignments:
        path, text = split_assignment(assignment, "--set", "PATH=VALUE, as in model.C=10")
        value = parse_value(text, f"--set {path}")
        if path in _COMMA_LISTS and value == text.strip():
            value = [item.strip() for item in text.split(",")]
        _warn_if_overruled(draft, path, value)
        draft.set(path, value, "--set", folder="")
        draft.pins[path] = Pin(value, "--set")


def _warn_if_overruled(draft: Draft, path: str, value: Any) -> None:
    """Name each earlier flag that `--set path=value` undoes. One number may replace another, as scripts expect."""
    for earlier, pin in draft.pins.items():
        if pin.complaint or pin.value is None or not pin.origin.startswith("--"):
            continue
        if earlier == path:
            is_number = path not in _COLUMN_KEYS and _is_number(pin.value) and _is_number(value)
            is_undone = pin.value != value and not is_number
        elif pin.origin == "--cv" and pin.value.casefold() in NO_FOLDS:
            is_undone = path.partition(".")[0] == "cv" and value is not None
        else:
            is_rival = {earlier, path} in _RIVAL_KEYS and value is not None
            is_undone = is_rival or earlier.startswith(f"{path}.")
        if is_undone:
            warn(f"--set {path} replaces what {flag_of(earlier, pin)} gave earlier")


def _is_number(value: Any) -> bool:
    try:
        float(value)
    except (TypeError, ValueError):
        return False
    return True


def flag_of(path: str, pin: Pin) -> str:
    return f"--set {path}" if pin.origin == "--set" else pin.origin


def warn_of_ignored_flags(draft: Draft, swept: Collection[str] = ()) -> None:
    for path, pin in draft.pins.items():
        if pin.complaint and path.partition(".")[0] not in swept:
            warn(pin.complaint)


def split_assignment(assignment: str, option: str, form: str) -> tuple[str, str]:
    path, equals, text = assignment.partition("=")
    if not equals or not all(path.strip().split(".")) or path.count(".") > _MOST_STEPS:
        raise InputError(f"{option}: '{assignment:.80}' is not of the form {form}")
    return path.strip(), text


def parse_value(text: str, origin: str) -> Any:
    """A list, a block or quoted text is YAML. Anything else stays text, for the schema to type."""
    text = text.strip()
    if text[:1] in ("[", "{", '"', "'"):
        from kernelcli.config.yaml_tree import read_yaml

        return read_yaml(text, origin)[0]
    return None if text in ("", "null", "~") else text


def kind_of(draft: Draft, name: str) -> Any:
    """The class of the draft's kernel or model; None if the block does not say."""
    block = draft.block(name)
    if not isinstance(block, dict) or block.get("type") is None:
        return None
    with draft.blaming(), under(f"{name}.type"):
        return FAMILIES[name].kind_named(block["type"])


def replace_block(draft: Draft, name: str, value: Any, origin: str) -> None:
    """Replace the kernel or model, unless `value` is only the name of the type that it already has."""
    trial = Draft({name: value}, origins={name: origin})
    kind = kind_of(trial, name)
    block = trial.block(name)
    try:
        same = kind is not None and len(block) == 1 and kind is kind_of(draft, name)
    except InputError:
        same = False
    own = draft.block(name) if name == "model" else None
    # A block with no type is that of svc or svr, whichever has its keys.
    is_untyped = isinstance(own, dict) and own.get("type") is None
    if is_untyped and kind in (Svc, Svr) and len(block) == 1 and set(keys_of(kind)).issuperset(own or ()):
        draft.set("model.type", kind.name, origin)
        return
    draft.names_kernel |= name == "kernel"
    if not same:
        draft.set(name, block, origin)


def _set_if_it_applies(draft: Draft, path: str, value: Any, origin: str) -> None:
    name, key = path.split(".")
    kind = kind_of(draft, name)
    if kind is None or key in keys_of(kind):
        draft.set(path, value, origin)
    elif name == "kernel" and (paths := list(_paths_to(key, draft.block(name), name))):
        choices = ", ".join(paths)
        raise InputError(f"{origin}: the kernel is composite, so say which part with --set: {choices}")
    else:
        complaint = f"{origin} does not apply to the {kind.name} {name}, and is ignored"
        draft.pins[path] = Pin(value, origin, complaint)


def _paths_to(key: str, tree: Any, path: str) -> Iterator[str]:
    tree = Kernel.expand(tree)
    if not isinstance(tree, dict):
        return
    if key in keys_of(Kernel.kind_named(tree.get("type"))):
        yield f"{path}.{key}"
    yield from _paths_to(key, tree.get("kernel"), f"{path}.kernel")
    for position, term in enumerate(tree["terms"] if isinstance(tree.get("terms"), list) else []):
        yield from _paths_to(key, term, f"{path}.terms.{position}")


def _drop_cv(draft: Draft, origin: str) -> None:
    """Its column of times stays, since that also says which rows are last."""
    block = draft.block("cv")
    if isinstance(block, dict) and block.get("order") is not None:
        draft.set("dataset.order", block["order"], draft.origin_of("cv.order") or origin)
    draft.set("cv", None, origin)


def forget_source(draft: Draft, new_source: str) -> None:
    """Drop the keys that belong to the data being replaced."""
    block = draft.block("dataset")
    if isinstance(block, dict):
        if "x" in block:
            block.pop("y", None)
        if new_source not in GENERATED_SETS:
            block.pop("rows", None)
            block.pop("noise", None)
