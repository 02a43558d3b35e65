"""Assembles the commands, and turns every way of ending into an exit code."""

import inspect
import io
import sys
from collections.abc import Callable
from importlib import import_module
from typing import Any

import click

from kernelcli import __version__
from kernelcli.cli.options import OptionGroup
from kernelcli.errors import InputError, KernelcliError, out_of_memory, suggestion
from kernelcli.report.text import safe

COMMANDS = ("train", "gram", "predict", "explain", "features", "sweep", "report", "init", "convert", "info")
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
    "-w": "--set model.class_weight.LABEL=WEIGHT",
    "-m": "--memory SIZE",
}


class _Commands(click.Group):
    """Shell loops start a process for each fit, so only the command that runs is imported."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name in COMMANDS:
            return _command(getattr(import_module(f"kernelcli.cli.{cmd_name}"), cmd_name))
        if ctx.resilient_parsing:
            return None
        raise InputError(f"there is no command '{cmd_name}'; {suggestion(cmd_name, COMMANDS)}")

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except KeyboardInterrupt:
            raise SystemExit(INTERRUPTED) from None


def _print_completion(context: click.Context, parameter: click.Parameter, shell: str | None) -> None:
    if shell and not context.resilient_parsing:
        from click.shell_completion import shell_complete

        context.exit(shell_complete(app, {}, "kernelcli", "_KERNELCLI_COMPLETE", f"{shell}_source"))


@click.group("kernelcli", cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, message="kernelcli %(version)s")
@click.option(
    "--completion",
    type=click.Choice(["bash", "zsh", "fish"]),
    callback=_print_completion,
    expose_value=False,
    help='Print the script for tab completion: eval "$(kernelcli --completion bash)".',
)
def app() -> None:
    """Kernel experiments on a from-scratch SMO solver.

    \b
    Example: kernelcli train --dataset iris --cv 5
    """


def _command(function: Callable[..., None]) -> click.Command:
    """Each parameter is Annotated with its declaration, or is an OptionGroup that stands for several."""
    parameters, groups = [], {}
    for parameter in inspect.signature(function).parameters.values():
        kind = parameter.annotation
        if isinstance(kind, type) and issubclass(kind, OptionGroup):
            groups[parameter.name] = kind
            parameters += kind.parameters()
        else:
            parameters.append(parameter)

    def call(**values: Any) -> None:
        gathered = {
            name: kind(**{f: values.pop(f) for f in kind.__struct_fields__}) for name, kind in groups.items()
        }
        function(**gathered, **values)

    declared = [one.annotation.__metadata__[0](one.name, one.default) for one in parameters]
    return click.Command(function.__name__, callback=call, params=declared, help=function.__doc__)


def run(arguments: list[str]) -> int:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    try:
        for argument in arguments:
            if (flag := argument[:2]) in _LIBSVM_FLAGS and not argument[2:].strip("0123456789.+-"):
                raise InputError(f"{flag} is LIBSVM's flag; here it is {_LIBSVM_FLAGS[flag]}")
        app.main(arguments, "kernelcli")
    except SystemExit as ending:
        return int(ending.code or 0)
    except KeyboardInterrupt:
        return INTERRUPTED
    except KernelcliError as error:
        print(f"error: {safe(str(error))}", file=sys.stderr)
        return error.exit_code
    except MemoryError as error:
        print(f"error: {out_of_memory(error)}", file=sys.stderr)
        return 1
    return 0
