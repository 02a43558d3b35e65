"""Turns a function into a typer command that has groups of options, takes `--plugin`, and refuses repeated flags."""

from collections.abc import Callable, Iterator
from contextvars import ContextVar
from functools import wraps
from importlib import import_module
from inspect import Parameter, Signature, signature
from typing import Annotated, Any, get_type_hints

import typer
from typer.core import TyperCommand

from kernelcli.cli.flags import FlagGroup
from kernelcli.cli.options import option
from kernelcli.system.errors import InputError, KernelcliError
from kernelcli.system.wording import quoted

_Plugins = Annotated[
    list[str] | None,
    option("--plugin FILE.py", "Run this file, for the kernels that it defines; repeatable."),
]
# These flags may be repeated, and the last value wins, so that a script can append one to override its own
# default. Flags whose number identifies a row or a column are not among them.
NUMBER_FLAGS = (
    *("--C", "--gamma", "--degree", "--coef0", "--cv", "--seed", "--threads", "--memory", "--interval"),
    *("--show", "--support-vectors", "--sample", "--order", "--rows", "--columns", "--repeats", "--features"),
    *("--permutations", "--alpha", "--block"),
)
# The name and the arguments of the command that is running.
typed_words: ContextVar[list[str]] = ContextVar("typed_words")
_USE_A_SWEEP = "to try several, use `kernelcli sweep` or `compare`"
_ADVICE = {
    "--dataset": "to score on another file use --test, and for several data sets use `kernelcli compare`",
    "--kernel": _USE_A_SWEEP,
    "--model": _USE_A_SWEEP,
}


def load_command(name: str) -> Any:
    """Import the function `name` from the module `kernelcli.cli.<name>`, and return it as a typer command."""
    function = getattr(import_module(f"kernelcli.cli.{name}"), name)
    holder = typer.Typer(add_completion=False, rich_markup_mode="rich")
    first_sentence = (function.__doc__ or "").partition(".")[0] + "."
    holder.command(cls=RefusingRepeats, short_help=first_sentence)(_with_flat_options(function))
    return typer.main.get_command(holder)


def _with_flat_options(command: Callable[..., None]) -> Callable[..., None]:
    """Wrap a command so that typer sees an option for each field of its `FlagGroup` parameters, and `--plugin`.

    typer has no groups of options, so the wrapper gathers the values back into their groups.
    """
    parameters: list[Parameter] = []
    groups: dict[str, tuple[type[FlagGroup], list[str]]] = {}
    for parameter in signature(command).parameters.values():
        if isinstance(group := parameter.annotation, type) and issubclass(group, FlagGroup):
            fields = get_type_hints(group, include_extras=True)
            groups[parameter.name] = group, list(fields)
            parameters += [
                Parameter(field, Parameter.KEYWORD_ONLY, default=getattr(group, field), annotation=annotation)
                for field, annotation in fields.items()
            ]
        else:
            parameters.append(parameter)
    parameters.append(Parameter("plugins", Parameter.KEYWORD_ONLY, default=None, annotation=_Plugins))

    @wraps(command)
    def call(*, plugins: list[str] | None, **values: Any) -> None:
        if plugins and values.get("scheduler"):
            raise InputError(
                "--plugin: Dask workers cannot load a file; leave out --scheduler, or install the kernel on "
                "each worker as a package with a `kernelcli.kernels` entry point"
            )
        for path in plugins or []:
            _load_plugin(path)
        for name, (group, fields) in groups.items():
            values[name] = group(**{field: values.pop(field) for field in fields})
        try:
            command(**values)
        except (KernelcliError, MemoryError):
            raise
        except (Exception, SystemExit) as error:
            _raise_if_from_plugin(error)
            raise

    call.__signature__ = Signature(parameters)  # type: ignore[attr-defined]
    return call


def _raise_if_from_plugin(error: BaseException) -> None:
    """Raise a one-line InputError if `error` came from the code of a plugin or an installed kernel.

    A full traceback would bury the one line that the user wrote.
    """
    from kernelcli.kernels import KINDS
    from kernelcli.kernels.plugins import failure_in

    modules = {kind.__module__ for kind in KINDS.values() if not kind.__module__.startswith("kernelcli.")}
    if failure := failure_in(modules, error):
        raise InputError(failure) from None


def _load_plugin(path: str) -> None:
    from kernelcli.kernels import KINDS
    from kernelcli.kernels.plugins import load_file

    before = dict(KINDS)
    load_file(path)
    if before == KINDS:
        raise InputError(
            f"--plugin {path}: defines no kernel; write a subclass of kernelcli.CustomKernel in it"
        )


class RefusingRepeats(TyperCommand):
    """A command that refuses two different values for a single-valued option, where typer would keep the last."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        words = list(args)  # Parsing empties the list.
        typed_words.set([ctx.info_name, *words])
        rest = super().parse_args(ctx, args)
        if ctx.resilient_parsing:  # During tab completion the line is unfinished.
            return rest
        first: dict[str, str] = {}
        for parameter, flag, value in self._option_values(words):
            if parameter.multiple or flag in NUMBER_FLAGS:
                continue
            value = value.casefold() if hasattr(parameter.type, "choices") else value
            if (earlier := first.setdefault(parameter.name, value)) != value:
                problem = f"takes one value, and is given both {quoted(earlier)} and {quoted(value)}"
                raise InputError(f"{flag}: {problem}; {_ADVICE.get(flag, 'give it once')}")
        return rest

    def _option_values(self, words: list[str]) -> Iterator[tuple[Any, str, str]]:
        """Yield (option, flag, value) for each option in `words` that takes a value. `words` must be valid."""
        options: list[Any] = [one for one in self.params if one.param_type_name == "option"]
        by_flag = {flag: one for one in options if not one.is_flag for flag in one.opts}
        remaining = iter(words)
        for word in remaining:
            if word == "--":
                return
            flag, equals, value = word.partition("=")
            if flag in by_flag:
                yield by_flag[flag], flag, value if equals else next(remaining)
