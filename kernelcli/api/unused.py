"""Refuses settings that a command does not read. Only a config file may hold keys for other commands."""

from collections.abc import Iterable, Sequence

from kernelcli.config import Draft, KernelConfig
from kernelcli.config.overrides import NO_FOLDS, flag_of
from kernelcli.system.errors import InputError, warn_of_unused

TEST_FILE = ("dataset.test", "dataset.test_labels")
# The other keys of `cv` also decide which rows are the last in time, and so have a use without folds.
FOLDS = ("cv.folds", "cv.repeats", "cv.shuffle")


def refuse_unused(draft: Draft, keys: Sequence[str], reason: str) -> None:
    """Refuse any flag or dict that sets one of `keys`, or a key inside one. `reason` says why it has no effect.

    A setting that only removes a key, such as `--cv none`, is allowed.
    """
    for path, pin in (draft.stated | draft.pins).items():
        is_listed = any(path == key or path.startswith(f"{key}.") for key in keys)
        if not is_listed or pin.complaint or _removes(path, pin.value):
            continue
        if pin.origin != "--C":
            raise InputError(f"{flag_of(path, pin)}: has no effect, since {reason}; leave it out")
        warn_of_unused(f"--C: has no effect, since {reason}", f"--C is ignored, since {reason}")


def refuse_search_keys(draft: Draft) -> None:
    """Refuse flags that set a key of `sweep` or `compare`, for a command that does no search."""
    refuse_unused(draft, ["sweep"], "only `sweep` and `compare` read it")
    refuse_unused(draft, ["compare"], "only `compare` reads it")


def refuse_learning_keys(draft: Draft, configs: Iterable[KernelConfig]) -> None:
    """Refuse flags that say how to learn, if none of the configs that the draft leads to learns anything."""
    if not any(config.may_learn for config in configs):
        refuse_unused(draft, ["learning", "learning_rows"], "no value is set to `learn`")


def refuse_fitting_keys(draft: Draft, config: KernelConfig, command: str, fits: bool = False) -> None:
    """Refuse flags about searching, scoring and the model, for a command that only analyses a kernel.

    The model's flags are allowed if the kernel has `learn` values, since the model can change what is learned,
    and if the command `fits` one after all.
    """
    refuse_search_keys(draft)
    refuse_learning_keys(draft, [config])
    refuse_unused(draft, ["metric", *FOLDS], f"`{command}` scores nothing")
    if not config.kernel.learns and not fits:
        refuse_unused(draft, ["model"], f"`{command}` fits no model")


def refuse_no_folds(draft: Draft, reason: str) -> None:
    """Refuse `--cv none`, for a command that needs folds for this `reason`."""
    if (pin := draft.pins.get("cv.folds")) and pin.origin == "--cv" and _removes("cv.folds", pin.value):
        raise InputError(f"--cv: {reason}, so it needs 2 or more")


def states_no_folds(draft: Draft) -> bool:
    """Return whether a flag or the config turns cross-validation off, as distinct from leaving it out."""
    pin = draft.pins.get("cv.folds") or draft.pins.get("cv")
    written = draft.tree.get("cv")
    value = pin.value if pin and written is None else written
    return value is not None and str(value).casefold() in NO_FOLDS


def _removes(path: str, value: object) -> bool:
    """Return whether setting `path` to `value` removes the key or turns cross-validation off."""
    return value is None or (path in ("cv", "cv.folds") and str(value).casefold() in NO_FOLDS)
