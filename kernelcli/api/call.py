"""Writes out the command or the Python call that made a result, for a page that other people will read.

The text leaves out the folders of absolute paths, the address of a scheduler, and data in memory.
"""

import inspect
import os
import re
import shlex
from collections.abc import Mapping
from numbers import Number
from types import FrameType

from kernelcli.kernels import Kernel
from kernelcli.output.folders import OMITTED, without_folders

# Only these keywords have their lists and dicts written out. Those of any other may be data.
_SETTINGS = ("overrides", "grid", "kernel", "kernels", "model", "models", "gamma", "cv", "keep", "journals")
_MOST_ITEMS = 30


def command_text(words: list[str]) -> str:
    """Return a command line from the words that follow `kernelcli`."""
    shown = ["kernelcli"]
    for word in words:
        if shown[-1] == "--scheduler":
            word = _address_text(word)
        elif word.startswith("--scheduler="):
            word = "--scheduler=" + _address_text(word.partition("=")[2])
        word = without_folders(word)
        # The mark of an omission needs no quotes.
        shown.append(word if re.fullmatch(rf"[\w@%+=:,./{OMITTED}-]+", word) else shlex.quote(word))
    return " ".join(shown)


def _address_text(address: object) -> str:
    return "local" if address == "local" else OMITTED


def call_text(frame: FrameType) -> str:
    """Return the call that has just entered this frame, with the arguments that differ from their defaults."""
    name = frame.f_code.co_qualname
    defaults = getattr(frame.f_globals.get(name), "__kwdefaults__", None) or {}
    keywords, rest, _, values = inspect.getargvalues(frame)
    texts = []
    for keyword in keywords:
        value = values[keyword]
        if keyword != "self" and value is not None and value is not defaults.get(keyword):
            value = _address_text(value) if keyword == "scheduler" else value
            texts.append(f"{keyword}={_value_text(value, depth=2 if keyword in _SETTINGS else 0)}")
    if rest and values[rest]:
        texts.append(OMITTED)
    return f"kernelcli.{name}({', '.join(texts)})"


def _value_text(value: object, depth: int) -> str:
    """Return a value as Python writes it, down to `depth` levels of lists and dicts. Anything else is only named."""
    if isinstance(value, str | os.PathLike):
        return repr(without_folders(os.fsdecode(value)))
    if isinstance(value, Number | Kernel | range | None):
        return repr(value) if isinstance(value, Kernel) else str(value)
    if depth and isinstance(value, Mapping) and len(value) <= _MOST_ITEMS:
        return (
            "{" + ", ".join(f"{key!r}: {_value_text(item, depth - 1)}" for key, item in value.items()) + "}"
        )
    if depth and isinstance(value, list | tuple) and len(value) <= _MOST_ITEMS:
        return "[" + ", ".join(_value_text(item, depth - 1) for item in value) + "]"
    return f"<{type(value).__name__}>"
