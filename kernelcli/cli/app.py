"""Assembles the commands, and turns every way of ending into an exit code."""

import inspect
import io
import sys
from collections.abc import Callable, Sequence
from importlib import import_module
from typing import Annotated, Any

import typer

from kernelcli import __version__
from kernelcli.cli.options import OptionGroup
from kernelcli.errors import InputError, KernelcliError
from kernelcli.report.text import safe

COMMANDS = ("train", "gram", "predict", "explain", "features", "init", "info")
INTERRUPTED = 130

_LIBSVM_FLAGS = {
    "-s": "--model svc|nu_svc|one_class|svr|nu_svr",
    "-t": "--kernel linear|poly|rbf|sigmoid|precomputed",
    "-c": "--C VALUE",
    "-g": "--gamma VALUE",
    "-d": "--degree VALUE",
    "-r": "--coef0 VALUE",
    "-v": "--cv FOLDS",
    "-n": "--set model.nu=VALUE",
    "-p": "--set model.epsilon=VALUE",
    "-e": "--set model.tol=VALUE",
    "-b": "--set model.probability=true",
    "-m": "--memory SIZE",
}


def _print_version(asked: bool) -> None:
    if asked:
        print(f"kernelcli {__version__}")
        raise typer.Exit


def _top(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """Kernel experiments on a from-scratch SMO solver.

    Example: kernelcli train --dataset iris --cv 5
    """


def make_app(commands: Sequence[str] = COMMANDS) -> typer.Typer:
    app = typer.Typer(
        name="kernelcli",
        no_args_is_help=True,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    app.callback()(_top)
    for name in commands:
        app.command(name)(_with_groups_spread(getattr(import_module(f"kernelcli.cli.{name}"), name)))
    return app


def _with_groups_spread(command: Callable[..., None]) -> Callable[..., None]:
    """The command with each OptionGroup parameter replaced by the group's options."""
    parameters, groups = [], {}
    for parameter in inspect.signature(command).parameters.values():
        kind = parameter.annotation
        if isinstance(kind, type) and issubclass(kind, OptionGroup):
            groups[parameter.name] = kind
            parameters += kind.parameters()
        else:
            parameters.append(parameter.replace(kind=inspect.Parameter.KEYWORD_ONLY))

    def spread(**values: Any) -> None:
        gathered = {
            name: kind(**{f: values.pop(f) for f in kind.__struct_fields__}) for name, kind in groups.items()
        }
        command(**gathered, **values)

    spread.__doc__ = command.__doc__
    spread.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    spread.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return spread


def run(arguments: list[str]) -> int:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    try:
        for argument in arguments:
            if argument in _LIBSVM_FLAGS:
                raise InputError(f"{argument} is LIBSVM's flag; here it is {_LIBSVM_FLAGS[argument]}")
        # Shell loops start a process for each fit, so only the command that runs is imported.
        make_app([arguments[0]] if arguments and arguments[0] in COMMANDS else COMMANDS)(
            arguments, "kernelcli"
        )
    except SystemExit as ending:
        return int(ending.code or 0)
    except KeyboardInterrupt:
        return INTERRUPTED
    except KernelcliError as error:
        print(f"error: {safe(str(error))}", file=sys.stderr)
        return error.exit_code
    except MemoryError:
        print(
            "error: the system ran out of memory; lower --memory or --threads, or use fewer rows",
            file=sys.stderr,
        )
        return 1
    return 0
