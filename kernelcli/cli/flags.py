"""Groups of options. A command takes a whole group as one parameter."""

import json
from dataclasses import dataclass
from typing import Annotated, Literal

from kernelcli.cli.options import ALL, DATA, MODEL, OUTPUT, RESOURCES, SCORING, Target, option, whole_number
from kernelcli.config import Draft
from kernelcli.config.overrides import apply_flags, parse_value, replace_block, warn_of_ignored_flags
from kernelcli.datasets.spec import FORMATS_OF_KEY
from kernelcli.errors import InputError
from kernelcli.resources import Resources, parse_memory

_READING_KEYS = {*FORMATS_OF_KEY, "train", "format", "names", "labels", "missing_values", "rows", "noise"}

Text = str | None  # The config's schema types these values, as it does those from a file.


@dataclass(frozen=True, kw_only=True)
class SettingFlags:
    """Those that `compare` has too. It takes several data sets, kernels and models."""

    target: Target = None
    group: Annotated[Text, option("--group COLUMN", "Keep each group's rows in one fold.", DATA)] = None
    scale: Annotated[
        Text, option("--scale HOW", "auto, none, standard, minmax, symmetric or maxabs.", DATA)
    ] = None
    gamma: Annotated[Text, option("--gamma VALUE", "A number, scale, auto, median or learn.", MODEL)] = None
    degree: Annotated[Text, option("--degree N", "The degree of poly.", MODEL)] = None
    coef0: Annotated[Text, option("--coef0 VALUE", "The constant of poly and sigmoid.", MODEL)] = None
    C: Annotated[Text, option("--C VALUE", "The cost of errors; inf is the hard margin.", MODEL)] = None
    cv: Annotated[Text, option("--cv FOLDS", "Cross-validate; in train, none turns it off.", SCORING)] = None
    metric: Annotated[
        Text, option("--metric NAME", "What a sweep ranks by; the headline score.", SCORING)
    ] = None
    seed: Annotated[Text, option("--seed N", "Seeds every split, fold and sample.", SCORING)] = None
    assignments: Annotated[list[str] | None, option("--set PATH=VALUE", "Override any key; repeatable.")] = (
        None
    )


@dataclass(frozen=True, kw_only=True)
class _SubjectFlags:
    dataset: Annotated[Text, option("--dataset DATA", "A file, a built-in set, or - for stdin.", DATA)] = None
    test: Annotated[Text, option("--test FILE", "Test data.", DATA)] = None
    kernel: Annotated[
        Text, option("--kernel KERNEL", "A name, or an expression such as 'rbf + 0.1 * linear'.", MODEL)
    ] = None
    model: Annotated[
        Text, option("--model TYPE", "By default svc or svr; `kernelcli info` lists all.", MODEL)
    ] = None


@dataclass(frozen=True, kw_only=True)
class ConfigFlags(SettingFlags, _SubjectFlags):
    def draft(self, path: str | None, default_data: str | None = None, sweeping: bool = False) -> Draft:
        """The config at `path`, if any, with these flags applied."""
        draft = Draft({}) if path is None else Draft.read(path)
        apply_flags(draft, vars(self), self.assignments or [])
        if not sweeping:
            warn_of_ignored_flags(draft)
        data = draft.block("dataset")
        if isinstance(data, dict):
            if default_data and data.get("train") is None and data.get("x") is None:
                data["train"] = default_data
            if path == "-" and "-" in (data.get("train"), data.get("test")):
                raise InputError("the config and the data cannot both come from stdin; put one in a file")
        return draft


@dataclass(frozen=True, kw_only=True)
class SweepFlags(ConfigFlags):
    kernel: Annotated[
        list[str] | None, option("--kernel KERNEL", "A name or an expression; repeat it for an axis.", MODEL)
    ] = None  # type: ignore[assignment]
    model: Annotated[
        list[str] | None, option("--model TYPE", "By default svc or svr; repeat it for an axis.", MODEL)
    ] = None  # type: ignore[assignment]

    def split(self, grid: list[str]) -> tuple[ConfigFlags, list[str]]:
        """The flags that have one value; and `grid`, with an axis for each flag that has several."""
        single = dict(vars(self))
        swept = {text.partition("=")[0].strip().removesuffix(".type") for text in grid}
        axes = []
        for name in ("kernel", "model"):
            texts = list(dict.fromkeys(single[name] or []))
            single[name] = texts[0] if len(texts) == 1 else None
            if len(texts) < 2:
                continue
            if name in swept:
                raise InputError(f"--grid: {name} is also given by --{name}; give it once")
            values = [parse_value(text, f"--{name}") for text in texts]
            for value in values:
                if value is None:
                    raise InputError(f"--{name}: has an empty value")
                # So that a mistake is blamed on this flag.
                replace_block(Draft({}), name, value, f"--{name}")
            axes.append(f"{name}={json.dumps(values, ensure_ascii=False)}")
        return ConfigFlags(**single), [*axes, *grid]


def dataset_draft(data: str, assignments: list[str] | None, target: str | None = None) -> Draft:
    """For the commands that take a file and no config."""
    if strays := [text for text in assignments or [] if not text.startswith("dataset.")]:
        raise InputError(f"--set {strays[0]}: only dataset keys apply to this command")
    return ConfigFlags(dataset=data, target=target, assignments=assignments).draft(None)


def new_data_draft(data: str, assignments: list[str] | None) -> Draft:
    """For data that a saved model is to read."""
    draft = dataset_draft(data, assignments)
    draft.build()  # An unknown key is named as such.
    if fixed := [path for path in draft.pins if path.removeprefix("dataset.") not in _READING_KEYS]:
        hint = "only keys that say how to read a file apply"
        if "target" in fixed[0]:
            hint = "give other labels with dataset.labels=FILE"
        raise InputError(f"--set {fixed[0]}: was fixed when the model was trained; {hint}")
    return draft


@dataclass(frozen=True, kw_only=True)
class OutputFlags:
    format: Annotated[
        Literal["table", "json", "csv"],
        option("--format table|json|csv", "table is for people, and the default.", OUTPUT),
    ] = "table"
    no_header: Annotated[bool, option("--no-header", "Leave out the CSV's header.", OUTPUT)] = False
    get: Annotated[str | None, option("--get PATH", "Print one bare value of the JSON.", OUTPUT)] = None

    def check(self, writes_csv: bool) -> None:
        if self.get is not None and self.format not in ("table", "json"):
            raise InputError(f"--get: prints one value of the JSON, so leave out --format {self.format}")
        if self.no_header and self.format != "csv" and not writes_csv:
            raise InputError("--no-header: nothing here is written as CSV; add --format csv, or leave it out")

    def check_shown(self, shown: int | None) -> None:
        """For a command whose JSON and CSV hold every row, whatever --show says."""
        if shown and shown != ALL and self.get is not None:  # A count of 0 asks for no table, and gets none.
            raise InputError("--show: applies to the table, which --get does not print; leave it out")
        if shown not in (None, ALL) and self.get is None and self.format in ("json", "csv"):
            raise InputError(
                f"--show: applies to the table, and --format {self.format} takes every row; leave it out"
            )


@dataclass(frozen=True, kw_only=True)
class TableFlags(OutputFlags):
    """For the commands whose result is a table for a paper."""

    format: Annotated[
        Literal["table", "json", "csv", "markdown", "latex"],
        option("--format FORMAT", "table (the default), json, csv, markdown or latex.", OUTPUT),
    ] = "table"  # type: ignore[assignment]


_DEVICE_HELP = "Where to compute; auto is the CPU. Or set KERNELCLI_DEVICE."


@dataclass(frozen=True, kw_only=True)
class ResourceFlags:
    threads: Annotated[
        int | None,
        option("--threads N", "By default, all that it may use.", RESOURCES, parser=whole_number(1, 1024)),
    ] = None
    memory: Annotated[
        str | None,
        option("--memory SIZE", "Working memory beyond the data; by default up to 2GB.", RESOURCES),
    ] = None
    device: Annotated[
        Literal["auto", "cpu", "gpu"],
        option("--device auto|cpu|gpu", _DEVICE_HELP, RESOURCES, envvar="KERNELCLI_DEVICE"),
    ] = "auto"

    def resources(self) -> Resources:
        memory = None if self.memory is None else parse_memory(self.memory)
        if self.device != "gpu":  # auto stays on the CPU until the GPU back end has been run on a GPU.
            return Resources(self.threads, memory)
        from kernelcli.backends.gpu import open_device

        return Resources(self.threads, memory, open_device())
