"""The values of one axis of a grid."""

import math
import re
from collections.abc import Mapping
from typing import Any

from kernelcli.config.overrides import parse_value
from kernelcli.errors import SettingError

MOST_VALUES = 100_000
_SCALES = {
    "log2": lambda power: 2.0**power,
    "log10": lambda power: float(f"{10.0**power:.15g}"),
    "lin": float,
}


def axis_values(written: Any) -> list[Any]:
    """From a list, a range such as `log2:-5:15:2`, or text split at its top-level commas."""
    items = (
        written
        if isinstance(written, list | tuple)
        else _split(written)
        if isinstance(written, str)
        else [written]
    )
    values = [value for item in items for value in (_range(item) if _is_range(item) else [item])]
    if not values:
        raise SettingError("", "has no values")
    return values


def axes_of(grid: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """Dotted paths, from a grid that may be nested as a config is."""
    axes: dict[str, Any] = {}
    for key, written in grid.items():
        path = (
            f"{prefix}{key}".removesuffix(".type")
            if f"{prefix}{key}" in ("kernel.type", "model.type")
            else f"{prefix}{key}"
        )
        axes |= axes_of(written, f"{path}.") if isinstance(written, Mapping) else {path: written}
    return axes


def _is_range(item: Any) -> bool:
    return isinstance(item, str) and re.match(r"\s*(log\w*|lin):", item) is not None


def _range(text: str) -> list[float]:
    scale, *fields = text.strip().split(":")
    try:
        start, stop, step = map(float, [*fields, "1"] if len(fields) == 2 else fields)
        steps = math.floor(abs(stop - start) / abs(step) + 1e-9)
        if steps >= MOST_VALUES:
            raise SettingError("", f"'{text}' has more than the limit of {MOST_VALUES:,} values")
        return [
            _SCALES[scale](round(start + math.copysign(k * step, stop - start), 12)) for k in range(steps + 1)
        ]
    except SettingError:
        raise
    except (ValueError, ArithmeticError, KeyError):
        raise SettingError(
            "", f"'{text}' is no range; write log2, log10 or lin, then :FIRST:LAST:STEP"
        ) from None


def _split(text: str) -> list[Any]:
    if (whole := text.strip()).startswith("[") and isinstance(listed := _as_list(whole), list):
        return listed
    pieces = _top_level_pieces(text)
    if not all(piece.strip() for piece in pieces):
        raise SettingError("", f"'{text:.80}' has an empty value")
    return [parse_value(piece, "--grid") for piece in pieces]


def _as_list(text: str) -> Any:
    return parse_value(text, "--grid") if len(_top_level_pieces(text)) == 1 else None


def _top_level_pieces(text: str) -> list[str]:
    pieces, depth, start = [], 0, 0
    for mark in re.finditer(r""""[^"]*"|'[^']*'|[][(){},]""", text):
        depth += (mark[0] in "([{") - (mark[0] in ")]}")
        if mark[0] == "," and depth == 0:
            pieces.append(text[start : mark.start()])
            start = mark.end()
    return [*pieces, text[start:]]
