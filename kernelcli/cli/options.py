"""Short ways to declare typer's options, and the single options that several commands share."""

from typing import Annotated, Any

import typer

from kernelcli.api.arguments import count_or_all
from kernelcli.cli.completion import VALUE_COMPLETERS

# The panels of --help.
DATA = "Data"
MODEL = "Kernel and model"
SCORING = "Scoring"
TEST = "Test"
FILES = "Files to write"
OUTPUT = "Output"
RESOURCES = "Resources"
UNUSED = "Only for other commands"


def option(usage: str, text: str, panel: str | None = None, **more: Any) -> Any:
    """Declare an option. `usage` is its flags and then any metavar, as in "--out FILE".

    The help `text` is rich markup, so a square bracket in it needs a backslash. An option for a number
    has `parser=str`, since the command's function converts and checks its value.
    """
    flags = usage.split()
    metavar = None if flags[-1].startswith("--") else flags.pop()
    more |= {"show_default": False, "show_envvar": False, "case_sensitive": False}
    more["autocompletion"] = VALUE_COMPLETERS.get(flags[0])
    return typer.Option(*flags, metavar=metavar, help=text, rich_help_panel=panel, **more)


def _count_or_all(param: typer.CallbackParam, text: str | None) -> int | None:
    return count_or_all(param.opts[0], text)


def argument(metavar: str) -> Any:
    """Declare a positional argument. It has no panel in --help, since the command's description explains it."""
    return typer.Argument(metavar=metavar, hidden=True)


ConfigPath = Annotated[str | None, argument("[CONFIG]")]
Dataset = Annotated[str | None, option("--dataset DATA", "A file, a built-in set, or - for stdin.", DATA)]
Target = Annotated[str | None, option("--target COLUMN", "Its name, its number from 1, or none.", DATA)]
DataKeys = Annotated[
    list[str] | None, option("--set dataset.KEY=VALUE", "Say how to read DATA; repeatable.", DATA)
]
Save = Annotated[str | None, option("--save FILE", "Write the model.", FILES)]
Journal = Annotated[str | None, option("--journal FILE", "Append each result as a line of JSON.", FILES)]
Plot = Annotated[str | None, option("--plot FILE", "Draw a PNG, SVG or PDF, or make an HTML page.", FILES)]
BestConfig = Annotated[
    str | None, option("--out --save-config FILE", "Write the best trial's config as YAML.", FILES)
]
OutOfFold = Annotated[
    str | None, option("--out-of-fold FILE", "Write each row's cross-validated prediction as CSV.", FILES)
]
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
        parser=str,
    ),
]
Show = Annotated[
    int | None, option("--show N|all", "How many rows to show.", OUTPUT, parser=str, callback=_count_or_all)
]
SupportVectors = Annotated[
    int | None,
    option(
        "--support-vectors N|all",
        "How many to list; the table shows 10.",
        OUTPUT,
        parser=str,
        callback=_count_or_all,
    ),
]
