"""Options that several commands share, each declared once."""

import inspect
import sys
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Annotated, Any

import click
from msgspec import Struct

from kernelcli.errors import InputError

if TYPE_CHECKING:
    from kernelcli.config import Draft
    from kernelcli.resources import Resources

Declaration = Callable[[str, Any], click.Parameter]  # From a parameter's name and default.

FORMATS = ("table", "json", "csv")
DEVICES = ("auto", "cpu", "gpu")


def option(names: str, metavar: str | None, text: str, **more: Any) -> Declaration:
    """For use in Annotated. Without a metavar, the option is a switch."""

    def declare(name: str, default: Any) -> click.Parameter:
        settings = more | ({"metavar": metavar} if metavar else {"is_flag": True})
        if metavar in ("FILE", "DATA"):
            settings["type"] = click.Path(readable=False)  # For shell completion.
        return click.Option([*names.split(), name], help=text, default=default, **settings)

    return declare


def whole(names: str, text: str, least: int, most: int | None = None) -> Declaration:
    return option(names, "N", text, type=click.IntRange(least, most))


def choice(names: str, choices: tuple[str, ...], text: str, **more: Any) -> Declaration:
    return option(names, "|".join(choices), text, type=click.Choice(choices, case_sensitive=False), **more)


def argument(metavar: str, **more: Any) -> Declaration:
    def declare(name: str, default: Any) -> click.Parameter:
        optional = {} if default is inspect.Parameter.empty else {"default": default, "required": False}
        return click.Argument([name], metavar=metavar, type=click.Path(readable=False), **optional | more)

    return declare


ConfigPath = Annotated[str | None, argument("[CONFIG]")]
Save = Annotated[str | None, option("--save", "FILE", "Write the model.")]
Journal = Annotated[str | None, option("--journal", "FILE", "Append each result as a line of JSON.")]
Plot = Annotated[str | None, option("--plot", "FILE", "Draw a PNG, SVG or PDF, by extension.")]
SupportVectors = Annotated[
    str | None, option("--support-vectors", "N|all", "How many to list; the table shows 10.")
]
DataKeys = Annotated[
    Sequence[str], option("--set", "dataset.KEY=VALUE", "Say how to read DATA; repeatable.", multiple=True)
]
Target = Annotated[str | None, option("--target", "COLUMN", "Its name, its number from 1, or none.")]
Show = Annotated[str | None, option("--show", "N|all", "How many rows to show.")]


def how_many(name: str, text: str | None) -> int | None:
    if text is None:
        return None
    if text.lower() == "all":
        return sys.maxsize
    if not text.isdecimal() or len(text) > 18:
        raise InputError(f"{name}: expected a count or 'all', got '{text}'")
    return int(text)


class OptionGroup(Struct, frozen=True):
    """A command takes a whole group as one parameter."""

    @classmethod
    def parameters(cls) -> list[inspect.Parameter]:
        annotations = {
            name: kind for base in cls.__mro__ for name, kind in inspect.get_annotations(base).items()
        }
        defaults, keyword = cls(), inspect.Parameter.KEYWORD_ONLY
        return [
            inspect.Parameter(name, keyword, default=getattr(defaults, name), annotation=annotations[name])
            for name in cls.__struct_fields__
        ]


class ConfigFlags(OptionGroup, frozen=True):
    dataset: Annotated[str | None, option("--dataset", "DATA", "A file, a built-in set, or - for stdin.")] = (
        None
    )
    test: Annotated[str | None, option("--test", "FILE", "Test data.")] = None
    target: Target = None
    group: Annotated[str | None, option("--group", "COLUMN", "Keep each group's rows in one fold.")] = None
    scale: Annotated[str | None, option("--scale", "HOW", "none, standard, minmax, symmetric or maxabs.")] = (
        None
    )
    kernel: Annotated[
        str | None, option("--kernel", "KERNEL", "A name, or an expression such as 'rbf + 0.1 * linear'.")
    ] = None
    gamma: Annotated[str | None, option("--gamma", "VALUE", "A number, or scale, auto or median.")] = None
    degree: Annotated[str | None, option("--degree", "N", "The degree of poly.")] = None
    coef0: Annotated[str | None, option("--coef0", "VALUE", "The constant of poly and sigmoid.")] = None
    model: Annotated[str | None, option("--model", "TYPE", "The machine; `kernelcli info` lists them.")] = (
        None
    )
    cost: Annotated[str | None, option("--C", "VALUE", "The cost of errors; inf is the hard margin.")] = None
    cv: Annotated[str | None, option("--cv", "FOLDS", "Cross-validate; none turns it off.")] = None
    metric: Annotated[str | None, option("--metric", "NAME", "What a sweep ranks by and the CSV shows.")] = (
        None
    )
    seed: Annotated[str | None, option("--seed", "N", "Seeds every split, fold and sample.")] = None
    assignments: Annotated[
        Sequence[str], option("--set", "PATH=VALUE", "Override any key; repeatable.", multiple=True)
    ] = ()

    @classmethod
    def for_reading(cls, data: str, assignments: Sequence[str], target: str | None = None) -> "ConfigFlags":
        """For the commands that take a file and no config."""
        if strays := [text for text in assignments if not text.startswith("dataset.")]:
            raise InputError(f"--set {strays[0]}: only dataset keys apply to this command")
        return cls(dataset=data, target=target, assignments=assignments)

    def short_flags(self) -> dict[str, str]:
        values = {"C" if name == "cost" else name: getattr(self, name) for name in self.__struct_fields__}
        return {name: value for name, value in values.items() if isinstance(value, str)}

    def draft(self, path: str | None, default_data: str | None = None, sweeping: bool = False) -> "Draft":
        from kernelcli.config import Draft
        from kernelcli.config.overrides import apply_flags, warn_of_ignored_flags

        draft = Draft({}) if path is None else Draft.read(path)
        apply_flags(draft, self.short_flags(), self.assignments)
        if not sweeping:
            warn_of_ignored_flags(draft)
        data = draft.block("dataset")
        if isinstance(data, dict):
            if default_data and data.get("train") is None and data.get("x") is None:
                data["train"] = default_data
            if path == "-" and "-" in (data.get("train"), data.get("test")):
                raise InputError("the config and the data cannot both come from stdin; put one in a file")
        return draft


class OutputFlags(OptionGroup, frozen=True):
    format: Annotated[str, choice("--format", FORMATS, "table is for people, and the default.")] = "table"
    no_header: Annotated[bool, option("--no-header", None, "Leave out the CSV's header.")] = False
    get: Annotated[str | None, option("--get", "PATH", "Print one bare value of the JSON.")] = None


class ResourceFlags(OptionGroup, frozen=True):
    threads: Annotated[int | None, whole("--threads", "By default, all.", 1, 1024)] = None
    memory: Annotated[
        str | None, option("--memory", "SIZE", "Working memory beyond the data; 2GB by default.")
    ] = None
    device: Annotated[
        str,
        choice(
            "--device",
            DEVICES,
            "Where to compute; auto is the CPU. Or set KERNELCLI_DEVICE.",
            envvar="KERNELCLI_DEVICE",
        ),
    ] = "auto"

    def resources(self) -> "Resources":
        from kernelcli.resources import Resources, parse_memory

        memory = None if self.memory is None else parse_memory(self.memory)
        if self.device != "gpu":  # auto stays on the CPU until the GPU back end has been run on a GPU.
            return Resources(self.threads, memory)
        from kernelcli.backends.gpu import open_device

        return Resources(self.threads, memory, open_device())
