"""Groups of command-line options. A command takes a whole group as one parameter.

A group's fields are keywords of the command's function.
"""

from types import SimpleNamespace
from typing import Annotated, Literal

from kernelcli.api.arguments import ALL
from kernelcli.cli.options import (
    DATA,
    MODEL,
    OUTPUT,
    RESOURCES,
    SCORING,
    TEST,
    UNUSED,
    Dataset,
    Journal,
    Target,
    option,
)
from kernelcli.system.errors import InputError

Text = str | None  # The config's schema converts this text to a type, as it does a value from a file.
_Scale = Annotated[
    Text, option("--scale HOW", "auto, none, standard, rank, minmax, symmetric or maxabs.", DATA)
]
_Degree = Annotated[Text, option("--degree N", "The degree of poly.", MODEL)]
_Coef0 = Annotated[Text, option("--coef0 VALUE", "The constant of poly and sigmoid.", MODEL)]
_Overrides = Annotated[list[str] | None, option("--set PATH=VALUE", "Override any key; repeatable.")]


class FlagGroup(SimpleNamespace):
    """The base class of the groups, whose annotated attributes are the options and their defaults.

    They are not dataclasses, because generating the methods of those takes longer than a small fit.
    """


class SettingFlags(FlagGroup):
    """The config flags that `compare` shares with the other commands. It has its own for data, kernels and models."""

    target: Target = None
    group: Annotated[Text, option("--group COLUMN", "Keep each group, or scaffold, in one fold.", DATA)] = (
        None
    )
    scale: _Scale = None
    gamma: Annotated[Text, option("--gamma VALUE", "A number, scale, auto, median or learn.", MODEL)] = None
    degree: _Degree = None
    coef0: _Coef0 = None
    C: Annotated[Text, option("--C VALUE", "The cost of errors; inf is the hard margin.", MODEL)] = None
    cv: Annotated[
        Text, option("--cv FOLDS", "Cross-validate; none turns it off in train and sweep.", SCORING)
    ] = None
    metric: Annotated[
        Text, option("--metric NAME", "What a sweep ranks by; the headline score.", SCORING)
    ] = None
    seed: Annotated[Text, option("--seed N", "Seeds every split, fold and sample.", SCORING)] = None
    overrides: _Overrides = None


class _SubjectFlags(FlagGroup):
    """The flags that name the data, the kernel and the model. As a base class, they come first in --help."""

    dataset: Dataset = None
    test: Annotated[Text, option("--test FILE", "Test data.", DATA)] = None
    kernel: Annotated[
        Text, option("--kernel KERNEL", "A name, or an expression such as 'rbf + 0.1 * linear'.", MODEL)
    ] = None
    model: Annotated[
        Text, option("--model TYPE", "By default svc or svr; `kernelcli info` lists all.", MODEL)
    ] = None


class ConfigFlags(SettingFlags, _SubjectFlags):
    """The flags that override a config."""


# In the next three groups, --help sets apart the flags that the command cannot use. Such a flag is still parsed, so
# that the function can say why it has no effect.
_UNUSED_HELP = "Has no effect on this command."
_UnusedTest = Annotated[Text, option("--test FILE", _UNUSED_HELP, UNUSED)]


class GramFlags(ConfigFlags):
    """The config flags of `gram`."""

    model: Annotated[
        Text, option("--model TYPE", "The model that a kernel's `learn` values are for.", MODEL)
    ] = None
    C: Annotated[Text, option("--C VALUE", _UNUSED_HELP, UNUSED)] = None
    cv: Annotated[Text, option("--cv FOLDS", _UNUSED_HELP, UNUSED)] = None
    metric: Annotated[Text, option("--metric NAME", _UNUSED_HELP, UNUSED)] = None


class FeaturesFlags(GramFlags):
    """The config flags of `features`."""

    C: Annotated[Text, option("--C VALUE", "The cost of the SVM whose plane --plot draws.", MODEL)] = None
    test: _UnusedTest = None


class ExplainFlags(ConfigFlags):
    """The config flags of `explain`."""

    test: _UnusedTest = None
    cv: Annotated[Text, option("--cv FOLDS", "The folds that model.threshold=auto is tuned on.", SCORING)] = (
        None
    )
    metric: Annotated[
        Text, option("--metric NAME", "The metric that model.threshold=auto optimises.", SCORING)
    ] = None


class SweepFlags(ConfigFlags):
    """The config flags of `sweep`, where --kernel and --model may be repeated."""

    kernel: Annotated[
        list[str] | None, option("--kernel KERNEL", "A name or an expression; repeat it for an axis.", MODEL)
    ] = None  # type: ignore[assignment]
    model: Annotated[
        list[str] | None, option("--model TYPE", "By default svc or svr; repeat it for an axis.", MODEL)
    ] = None  # type: ignore[assignment]


class TestFlags(FlagGroup):
    """The flags that `mmd` and `hsic` share."""

    config: Annotated[
        Text, option("--config FILE", "A config, for its kernel and how to read data.", DATA)
    ] = None
    group: Annotated[Text, option("--group COLUMN", "Permute each group, or scaffold, as a whole.", DATA)] = (
        None
    )
    scale: _Scale = None
    kernel: Annotated[
        Text, option("--kernel KERNEL", "Test with this kernel alone; by default several.", MODEL)
    ] = None
    gamma: Annotated[Text, option("--gamma VALUE", "A number, scale, auto or median.", MODEL)] = None
    degree: _Degree = None
    coef0: _Coef0 = None
    permutations: Annotated[Text, option("--permutations N", "999 by default.", TEST)] = "999"
    block: Annotated[Text, option("--block N", "Permute blocks of N consecutive rows.", TEST)] = None
    alpha: Annotated[Text, option("--alpha A", "The level of the test; 0.05 by default.", TEST)] = "0.05"
    fail_if_significant: Annotated[
        bool, option("--fail-if-significant", "Exit with 4 if p is below the level.", TEST)
    ] = False
    seed: Annotated[Text, option("--seed N", "Seeds the permutations.", TEST)] = None
    overrides: _Overrides = None


class SearchFlags(FlagGroup):
    """The flags that say what a search tries, where it records the results, and where it runs."""

    grid: Annotated[
        list[str] | None, option("--grid PATH=VALUES", "An axis, as 1,10,100 or log2:-15:3:2; repeatable.")
    ] = None
    journal: Journal = None
    retry: Annotated[bool, option("--retry", "Run again the journal's trials that did not converge.")] = False
    shard: Annotated[Text, option("--shard I/N", "Run the I-th of N parts; `report` merges them.")] = None
    scheduler: Annotated[Text, option("--scheduler ADDRESS", "Run on Dask; local starts a cluster.")] = None


class OutputFlags(FlagGroup):
    """The flags that choose how a result is printed."""

    format: Annotated[
        Literal["table", "json", "csv"],
        option("--format table|json|csv", "table is for people, and the default.", OUTPUT),
    ] = "table"
    no_header: Annotated[bool, option("--no-header", "Leave out the CSV's header.", OUTPUT)] = False
    get: Annotated[str | None, option("--get PATH", "Print one bare value of the JSON.", OUTPUT)] = None

    def check(self, writes_csv: bool) -> None:
        """Refuse flags that conflict. `writes_csv` says whether the command also writes a CSV file."""
        if self.get is not None and self.format not in ("table", "json"):
            raise InputError(f"--get: prints one value of the JSON, so leave out --format {self.format}")
        if self.no_header and self.format != "csv" and not writes_csv:
            raise InputError("--no-header: nothing here is written as CSV; add --format csv, or leave it out")

    def check_shown(self, shown: int | None) -> None:
        """Refuse --show where no table is printed, for a command whose JSON and CSV always hold every row."""
        if shown and shown != ALL and self.get is not None:  # A count of 0 asks for no table, and gets none.
            raise InputError("--show: applies to the table, which --get does not print; leave it out")
        if shown not in (None, ALL) and self.get is None and self.format in ("json", "csv"):
            raise InputError(
                f"--show: applies to the table, and --format {self.format} takes every row; leave it out"
            )


class TableFlags(OutputFlags):
    """The output flags of a command whose result can also be printed as a Markdown or LaTeX table."""

    format: Annotated[
        Literal["table", "json", "csv", "markdown", "latex"],
        option("--format FORMAT", "table (the default), json, csv, markdown or latex.", OUTPUT),
    ] = "table"  # type: ignore[assignment]


_DEVICE_HELP = "Where to compute; auto is the CPU. Or set KERNELCLI_DEVICE."


class ResourceFlags(FlagGroup):
    """The flags that limit threads and memory, and choose the device."""

    threads: Annotated[
        int | None,
        option("--threads N", "By default, all available cores.", RESOURCES, parser=str),
    ] = None
    memory: Annotated[
        str | None,
        option("--memory SIZE", "Working memory beyond the data; by default up to 2GB.", RESOURCES),
    ] = None
    device: Annotated[
        Literal["auto", "cpu", "gpu"],
        option("--device auto|cpu|gpu", _DEVICE_HELP, RESOURCES, envvar="KERNELCLI_DEVICE"),
    ] = "auto"
