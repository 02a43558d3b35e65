"""Pieces of messages."""

from collections.abc import Iterable


def quoted(text: str) -> str:
    """A user's text for a message: short, and with control characters escaped."""
    return repr(text if len(text) <= 40 else text[:37] + "...")


def listed(texts: Iterable[str], most: int = 5) -> str:
    texts = list(texts)
    shown = ", ".join(quoted(text) for text in texts[:most])
    return shown if len(texts) <= most else f"{shown} and {len(texts) - most:,} more"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
