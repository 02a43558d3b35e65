"""A config before it is typed and checked, while flags and sweeps can still change it."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any, NamedTuple

from msgspec import structs

from kernelcli.config.kernel_search import is_search
from kernelcli.config.mistaken import refuse_other_file, refuse_result
from kernelcli.config.paths import absolute_from, converted
from kernelcli.config.settings import Choice, Config
from kernelcli.datasets import BUILTIN_SETS, PATH_KEYS, DataSpec
from kernelcli.evaluation.metrics import REGRESSION
from kernelcli.kernels import Kernel
from kernelcli.models import Model, Svr
from kernelcli.system.arrays import format_bytes
from kernelcli.system.errors import InputError, SettingError
from kernelcli.system.input_file import InputFile, TextFile
from kernelcli.system.schema import UnknownKeyError, keys_of, under

# Setting a key removes the keys that are listed for it.
_MUTUALLY_EXCLUSIVE_KEYS = {
    "train": ("x",),
    "x": ("train",),
    "test": ("test_size",),
    "test_size": ("test", "test_labels"),
    "gamma": ("length_scale",),
    "length_scale": ("gamma",),
}


class Pin(NamedTuple):
    """A value that a flag gave. A sweep keeps it fixed, and does not search over its key."""

    value: Any
    origin: str  # The flag, such as --gamma or --set.
    complaint: str | None = None  # Why the value could not be applied, if it could not.


class Draft:
    """A config as a tree of plain data, which `set` changes and `build` turns into a `Config`.

    Relative paths in the tree start at `folder`. `origins` maps each dotted key to the file line or the flag that
    set it, for error messages.
    """

    def __init__(
        self, tree: Mapping[str, Any], folder: str = "", origins: dict[str, str] | None = None
    ) -> None:
        self.tree: dict[str, Any] = {"dataset": {}, "kernel": "rbf", "model": {}}
        self.tree |= {key: value for key, value in _copied(dict(tree)).items() if value is not None}
        self.names_kernel = tree.get("kernel") is not None
        # The defaults that were chosen from the data and have been written into the tree.
        self.choices: tuple[Choice, ...] = ()
        self.folder = folder
        self.origins = origins or {}
        self.pins: dict[str, Pin] = {}
        # The keys of a config that came as a dict. Unlike a file, it is for one call, which must use them all.
        self.stated: dict[str, Pin] = {}

    @classmethod
    def read(cls, path: str) -> "Draft":
        """Read a YAML config from a file, or from stdin if the path is `-`."""
        from kernelcli.config.yaml_tree import MAX_BYTES, read_yaml

        if path in BUILTIN_SETS and not os.path.exists(path):
            raise InputError(f"{path} is a data set and not a config; write --dataset {path}")
        file = InputFile(path, BUILTIN_SETS)
        refuse_other_file(file)
        hint = "a config holds keys such as dataset and kernel; pass a data file with --dataset"
        if file.size > MAX_BYTES:
            raise InputError(f"{file.origin}: is over the limit of {format_bytes(MAX_BYTES)}; {hint}")
        tree, lines = read_yaml("".join(TextFile(file).lines()), file.origin)
        refuse_result(tree, file.origin)
        if not isinstance(tree, dict):
            raise InputError(f"{file.origin}: is {'empty' if tree is None else 'not a config'}; {hint}")
        origins = {key: f"{file.origin}, line {line}" for key, line in lines.items()}
        return cls(tree, os.path.dirname(path) if os.path.isfile(path) else "", origins)

    def copy(self) -> "Draft":
        """Return an independent copy, without the pins."""
        other = Draft(self.tree, self.folder, dict(self.origins))
        other.names_kernel = self.names_kernel
        other.choices = self.choices
        other.stated = self.stated
        return other

    @property
    def searches_kernel(self) -> bool:
        """Whether the draft says `kernel: auto`, which leaves the kernel to a search."""
        return is_search(self.block("kernel"))

    def origin_of(self, path: str) -> str | None:
        """Return the file line or flag that set this key, or else the one that set the nearest enclosing block."""
        steps = path.split(".")
        origins = (self.origins.get(".".join(steps[:end])) for end in range(len(steps), 0, -1))
        return next(filter(None, origins), None)

    @contextmanager
    def blaming(self) -> Iterator[None]:
        """Add the key's file line or flag to the message of any SettingError that is raised inside the block."""
        try:
            yield
        except SettingError as error:
            if isinstance(error, UnknownKeyError):
                error = _with_hint_at_other_block(error)
            if origin := self.origin_of(error.key):
                raise InputError(f"{origin}: {error}") from None
            raise error from None

    def block(self, name: str) -> Any:
        """Return a top-level block in its long form, which also replaces any short form in the tree."""
        if not isinstance(self.tree.get(name), dict):
            with self.blaming():
                self.tree[name] = _long_form(name, self.tree.get(name))
        return self.tree[name]

    def set(self, path: str, value: Any, origin: str, folder: str | None = None) -> None:
        """Set the key at a dotted path, or remove it if `value` is None.

        `origin` is the flag or file line to name in errors. A relative path in `value` starts at `folder`.
        """
        steps = path.split(".")
        self.origins = {key: at for key, at in self.origins.items() if not key.startswith(f"{path}.")}
        self.origins[path] = origin
        self.names_kernel |= steps[0] == "kernel"
        if steps[0] == "dataset" and folder is not None:
            value = _with_absolute_paths(steps, value, folder)
        if len(steps) == 1:
            self.tree[path] = _copied(value)
            return
        holder = self.block(steps[0])
        if holder is None:
            holder = self.tree[steps[0]] = {}
        with self.blaming():
            try:
                _assign(holder, steps[1:], _copied(value), steps[0] == "kernel")
            except SettingError as error:
                raise SettingError(path, error.problem) from None

    def build(self) -> Config:
        """Type and check the tree, and record which keys are left to be chosen from the data."""
        with self.blaming():
            tree = {name: _long_form(name, value) for name, value in self.tree.items()}
            self.tree |= tree
            tree["dataset"] = _with_absolute_paths(["dataset"], tree["dataset"], self.folder)
            choices = self.choices
            if _lacks_model_type(tree) and (implied := _implied_model_type(tree)):
                tree["model"] = tree["model"] | {"type": implied}
                choices += (Choice("model", implied),)
            config = Config.from_tree(tree)
        left_out = self._left_out(tree, config)
        if config.kernel.learns:
            stated = {f"model.{key}" for key in keys_of(type(config.model))} - left_out
            config = structs.replace(config, model=config.model.for_learned_kernel(stated))
        if "dataset.missing" in left_out and _has_a_value_for_each_column(config.kernel):
            # Missing-value indicators would add features that the kernel's list has no value for, and would
            # add them only in some folds.
            config = structs.replace(config, dataset=structs.replace(config.dataset, missing="impute"))
        structs.force_setattr(config, "_left_out", left_out)
        structs.force_setattr(config, "_choices", choices)
        return config

    def _left_out(self, tree: dict[str, Any], config: Config) -> frozenset[str]:
        """Return the keys that the user did not state, for `Config.leaves_out`."""
        keys = set() if self.names_kernel else {"kernel"}
        if isinstance(tree["dataset"], dict) and tree["dataset"].get("missing") is None:
            keys.add("dataset.missing")
        if isinstance(block := tree["model"], dict):
            model_keys = keys_of(type(config.model))
            if _lacks_model_type(tree):
                keys.add("model")
                model_keys += keys_of(Svr)
            keys |= {f"model.{key}" for key in model_keys if block.get(key) is None}
        return frozenset(keys)


def _copied(tree: Any) -> Any:
    """Return a copy of a tree's blocks and lists, which are all that a draft changes."""
    if isinstance(tree, dict):
        return {key: _copied(value) for key, value in tree.items()}
    return list(map(_copied, tree)) if isinstance(tree, list) else tree


def _with_hint_at_other_block(error: UnknownKeyError) -> UnknownKeyError:
    """Suggest the right block for a key that was written in the wrong one, such as `model.C` for `kernel.C`."""
    written_in, _, key = error.key.rpartition(".")
    blocks: dict[str, Any] = {
        "kernel": Kernel.kinds.values(),
        "model": Model.kinds.values(),
        "dataset": [DataSpec],
    }
    owners = [name for name, kinds in blocks.items() if any(key in keys_of(kind) for kind in kinds)]
    if not owners or written_in.partition(".")[0] in owners:
        return error
    return UnknownKeyError(error.key, error.type_name, f"did you mean '{owners[0]}.{key}'?")


def _has_a_value_for_each_column(kernel: Kernel) -> bool:
    keys = ("gamma", "length_scale", "period")
    return any(isinstance(getattr(part, key, None), tuple) for part in kernel.walk() for key in keys)


def _lacks_model_type(tree: dict[str, Any]) -> bool:
    return isinstance(tree["model"], dict) and tree["model"].get("type") is None


def _implied_model_type(tree: dict[str, Any]) -> str | None:
    """Return the model type that the other keys imply, or None if the target must decide between svc and svr."""
    dataset = tree["dataset"] if isinstance(tree["dataset"], dict) else {}
    keys = {key for key, value in tree["model"].items() if value is not None}
    metric = tree.get("metric")
    if dataset.get("anomaly") is not None:
        return "one_class"
    # A misspelt `epsilon` still implies svr, whose error then suggests the right key.
    if any(str(key).startswith("eps") for key in keys) or str(metric).casefold() in REGRESSION:
        return "svr"
    if metric is not None or dataset.get("positive") is not None or not keys.issubset(keys_of(Svr)):
        return "svc"
    return None


def _long_form(name: str, value: Any) -> Any:
    """Expand the short form of a top-level block, so that `cv: 5` becomes `cv: {folds: 5}`."""
    if isinstance(value, dict):
        return value
    is_scalar = value is not None and not isinstance(value, list | tuple)
    match name:
        case "dataset" if value is None:
            return {}
        case "dataset" if isinstance(value, str | os.PathLike):
            return {"train": value}
        case "kernel":
            with under(name):
                return Kernel.expand("rbf" if value is None else value)
        case "model":
            return {} if value is None else {"type": value} if isinstance(value, str) else value
        case "cv" if is_scalar and not hasattr(value, "folds"):
            return None if str(value).casefold() in ("none", "false", "0") else {"folds": value}
        case "approximation" if isinstance(value, str):
            return None if value.casefold() in ("none", "exact") else {"type": value}
    return value


def _assign(holder: Any, steps: list[str], value: Any, in_kernel: bool) -> None:
    """Set the value at the path `steps` inside a dict or list, and create any missing block on the way.

    With `in_kernel`, a kernel expression on the path is expanded first, so that its keys can be set.
    """
    step: Any = steps[0]
    if isinstance(holder, list):
        if not step.isdecimal() or int(step) >= len(holder):
            raise SettingError("", f"'{step}' is not an item of this list, which has 0 to {len(holder) - 1}")
        step = int(step)
    elif not isinstance(holder, dict):
        raise SettingError("", f"there is no key '{step}' inside a single value")
    elif (
        step in ("grid", "class_weight", "costs")
        and len(steps) > 1
        and not isinstance(holder.get(step), list)
    ):
        steps = [step, ".".join(steps[1:])]  # The keys of these blocks may contain dots.
    if len(steps) == 1:
        if isinstance(holder, dict) and value is not None:
            for excluded in _MUTUALLY_EXCLUSIVE_KEYS.get(step, ()):
                holder.pop(excluded, None)
        holder[step] = value
        return
    inner = holder[step] if isinstance(holder, list) else holder.get(step)
    if in_kernel and isinstance(inner, str) and (step == "kernel" or isinstance(step, int)):
        inner = Kernel.expand(inner)
    holder[step] = {} if inner is None else inner
    _assign(holder[step], steps[1:], value, in_kernel)


def _with_absolute_paths(steps: list[str], value: Any, folder: str) -> Any:
    """Make the file paths in `value` absolute. `steps` is its path: the `dataset` block, or one key of that block."""
    if len(steps) == 1:
        block = _long_form("dataset", value)
        if not isinstance(block, dict):
            return block
        return {key: _with_absolute_paths([*steps, key], item, folder) for key, item in block.items()}
    return converted(value, absolute_from(folder)) if steps[1] in PATH_KEYS else value
