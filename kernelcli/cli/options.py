"""Short ways to declare typer's options, and the single options that several commands share."""

import inspect
import math
import sys
from collections.abc import Callable
from contextlib import suppress
from dataclasses import is_dataclass
from functools import wraps
from typing import Annotated, Any

import typer

from kernelcli.errors import InputError
from kernelcli.wording import quoted

# The panels of --help.
DATA = "Data"
MODEL = "Kernel and model"
SCORING = "Scoring"
FILES = "Files to write"
OUTPUT = "Output"
RESOURCES = "Resources"

ALL = sys.maxsize  # As a count of rows.


def option(usage: str, text: str, panel: str | None = None, **more: Any) -> Any:
    """`usage` is the flags and then any metavar. `text` is rich markup, so a bracket needs a backslash."""
    flags = usage.split()
    metavar = None if flags[-1].startswith("--") else flags.pop()
    more |= {"show_default": False, "show_envvar": False, "case_sensitive": False}
    return typer.Option(*flags, metavar=metavar, help=text, rich_help_panel=panel, **more)


def whole_number(least: int, most: float = math.inf) -> Callable[[Any], int]:
    """A parser for an option. typer's own ranges crowd the help, and do not say what was expected."""
    span = f"of {least:,} or more" if most == math.inf else f"from {least:,} to {most:,}"

    def parse(text: Any) -> int:
        with suppress(ValueError):
            if least <= int(text) <= most:
                return int(text)
        raise typer.BadParameter(f"expected a whole number {span}, got {quoted(str(text))}")

    return parse


def _level(text: Any) -> float:
    with suppress(ValueError):
        if 0 < (level := float(text.removesuffix("%")) / (100 if text.endswith("%") else 1)) < 1:
            return level
    raise typer.BadParameter(f"expected a number between 0 and 1, such as 0.9, got {quoted(text)}")


def argument(metavar: str) -> Any:
    """It has no panel in --help, since the command's description explains it."""
    return typer.Argument(metavar=metavar, hidden=True)


def expand_groups(command: Callable[..., None]) -> Callable[..., None]:
    """typer has no groups of options. This shows it the fields of each parameter that is a dataclass."""
    parameters: list[inspect.Parameter] = []
    groups: dict[str, Any] = {}
    for parameter in inspect.signature(command).parameters.values():
        if is_dataclass(parameter.annotation):
            groups[parameter.name] = parameter.annotation
            parameters += inspect.signature(groups[parameter.name]).parameters.values()
        else:
            parameters.append(parameter)

    @wraps(command)
    def call(**values: Any) -> None:
        for name, group in groups.items():
            values[name] = group(**{field: values.pop(field) for field in group.__dataclass_fields__})
        command(**values)

    call.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    return call


ConfigPath = Annotated[str | None, argument("[CONFIG]")]
Target = Annotated[str | None, option("--target COLUMN", "Its name, its number from 1, or none.", DATA)]
DataKeys = Annotated[
    list[str] | None, option("--set dataset.KEY=VALUE", "Say how to read DATA; repeatable.", DATA)
]
Save = Annotated[str | None, option("--save FILE", "Write the model.", FILES)]
Journal = Annotated[str | None, option("--journal FILE", "Append each result as a line of JSON.", FILES)]
Plot = Annotated[str | None, option("--plot FILE", "Draw a PNG, SVG or PDF, by extension.", FILES)]
Keep = Annotated[
    list[str] | None,
    option("--keep COLUMNS", "Copy these input columns into the CSV: a,b or all; repeatable.", FILES),
]
Interval = Annotated[
    float | None,
    option(
        "--interval LEVEL",
        "Add prediction intervals, such as 0.9, and their coverage.",
        SCORING,
        parser=_level,
    ),
]
Show = Annotated[str | None, option("--show N|all", "How many rows to show.", OUTPUT)]
SupportVectors = Annotated[
    str | None, option("--support-vectors N|all", "How many to list; the table shows 10.", OUTPUT)
]


def how_many(flag: str, text: str | None) -> int | None:
    if text is None:
        return None
    if text.lower() == "all":
        return ALL
    if not text.isdecimal() or len(text) > 18:
        raise InputError(f"{flag}: expected a count or 'all', got '{text}'")
    return int(text)
