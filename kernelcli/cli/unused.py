"""Refuses flags that set a key which the command does not read. A config file may hold keys for other commands."""

from collections.abc import Sequence

from kernelcli.config import Config, Draft
from kernelcli.config.overrides import NO_FOLDS, flag_of
from kernelcli.errors import InputError, warn

TEST_FILE = ("dataset.test", "dataset.test_labels")
# The rest of the block also says which rows are last, and so has a use without folds.
FOLDS = ("cv.folds", "cv.repeats", "cv.shuffle")


def refuse_unused(draft: Draft, keys: Sequence[str], reason: str) -> None:
    """`keys` may name whole blocks. A flag that only removes a key asks for nothing, and so passes."""
    for path, pin in draft.pins.items():
        is_listed = any(path == key or path.startswith(f"{key}.") for key in keys)
        if not is_listed or pin.complaint or _removes(path, pin.value):
            continue
        if pin.origin != "--C":
            raise InputError(f"{flag_of(path, pin)}: has no effect, since {reason}; leave it out")
        warn(f"--C is ignored, since {reason}")  # One loop may cover several settings.


def refuse_search_keys(draft: Draft) -> None:
    refuse_unused(draft, ["sweep"], "only `sweep` and `compare` read it")
    refuse_unused(draft, ["compare"], "only `compare` reads it")


def refuse_fitting_keys(draft: Draft, config: Config, command: str) -> None:
    """For a command that studies a kernel. There the model matters only to what the kernel learns."""
    refuse_search_keys(draft)
    refuse_unused(draft, ["metric", *FOLDS], f"`{command}` scores nothing")
    if not config.kernel.learns:
        refuse_unused(draft, ["model"], f"`{command}` fits no model")


def refuse_no_folds(draft: Draft, reason: str) -> None:
    if (pin := draft.pins.get("cv.folds")) and pin.origin == "--cv" and _removes("cv.folds", pin.value):
        raise InputError(f"--cv: {reason}, so it needs 2 or more")


def _removes(path: str, value: object) -> bool:
    return value is None or (path in ("cv", "cv.folds") and str(value).casefold() in NO_FOLDS)
