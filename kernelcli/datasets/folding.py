"""Folds like warnings into one, since a wide table can draw the same warning for every column."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from kernelcli.errors import collect_warnings, warn

_MOST_REPEATS = 2
_MOST_NAMED = 8
_DETAIL = r"""(?<!\w)(?:'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|\d[\d,]*)"""  # A quoted text, or a number.
_DETAILS = rf"{_DETAIL}(?:, {_DETAIL})*(?: and [\d,]+ more)?"


@contextmanager
def folded_warnings() -> Iterator[None]:
    """Hold the block's warnings until it ends. Those that differ only in their details are alike."""
    messages: list[str] = []
    try:
        with collect_warnings() as messages:
            yield
    finally:
        alike: dict[str, list[str]] = {}
        for message in messages:
            alike.setdefault(re.sub(_DETAILS, "", message), []).append(message)
        for group in alike.values():
            for message in group if len(group) <= _MOST_REPEATS else [_folded(group)]:
                warn(message)


def _folded(messages: list[str]) -> str:
    first, *others = messages
    for noun in ("column", "line"):
        places = [match[1] for message in others if (match := re.search(rf"{noun} ({_DETAIL})", message))]
        if len(places) == len(others):
            rest = f" and {len(places) - _MOST_NAMED:,} more" if len(places) > _MOST_NAMED else ""
            named = ", ".join(place.rstrip(",") for place in places[:_MOST_NAMED])
            return f"{first} (likewise for {noun}s {named}{rest})"
    return f"{first} (and {len(others):,} more like this)"
