"""Assembles the commands, and turns every way of ending into an exit code."""

import io
import os
import sys
from importlib import import_module
from typing import Annotated, Any, Literal

import typer
from typer.core import TyperGroup

from kernelcli import __version__
from kernelcli.cli import completion
from kernelcli.cli.options import expand_groups, option
from kernelcli.cli.plugins import with_plugins
from kernelcli.cli.repeats import RefusingRepeats
from kernelcli.errors import InputError, KernelcliError, gpu_errors, out_of_memory, suggestion
from kernelcli.report.text import safe

COMMANDS = (
    "train",
    "gram",
    "predict",
    "explain",
    "importance",
    "features",
    "sweep",
    "compare",
    "report",
    "init",
    "convert",
    "info",
)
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


def load_command(name: str) -> Any:
    """The function of that name, in the module of that name, as a typer command."""
    function = getattr(import_module(f"kernelcli.cli.{name}"), name)
    holder = typer.Typer(add_completion=False, rich_markup_mode="rich")
    first_sentence = (function.__doc__ or "").partition(".")[0] + "."
    holder.command(cls=RefusingRepeats, short_help=first_sentence)(with_plugins(expand_groups(function)))
    return typer.main.get_command(holder)


class _LazyCommands(TyperGroup):
    """Shell loops start a process for each fit, so only the command that runs is imported."""

    def list_commands(self, ctx: Any) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: Any, cmd_name: str) -> Any:
        if cmd_name not in COMMANDS:
            raise InputError(f"there is no command '{cmd_name}'; {suggestion(cmd_name, COMMANDS)}")
        return load_command(cmd_name)


def _print_version(wanted: bool) -> None:
    if wanted:
        typer.echo(f"kernelcli {__version__}")
        raise typer.Exit


def _print_completion(shell: str | None) -> None:
    if shell:
        typer.echo(completion.script(shell), nl=False)
        raise typer.Exit


# The root reports all usage errors. Without markup they stay plain lines, which a script can search.
app = typer.Typer(cls=_LazyCommands, add_completion=False, rich_markup_mode=None, no_args_is_help=True)
_COMPLETION_HELP = 'Print the script for tab completion: eval "$(kernelcli --completion bash)".'


@app.callback(context_settings={"help_option_names": ["--help", "-h"]})
def _root(
    version: Annotated[
        bool, option("--version", "Show the version and exit.", callback=_print_version, is_eager=True)
    ] = False,
    shell: Annotated[
        Literal["bash", "zsh", "fish"] | None,
        option("--completion bash|zsh|fish", _COMPLETION_HELP, callback=_print_completion),
    ] = None,
) -> None:
    """Kernel experiments on a from-scratch SMO solver.

    Example: kernelcli train --dataset iris --cv 5
    """


def run(arguments: list[str]) -> int:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    root = typer.main.get_command(app)
    try:
        if request := os.environ.get("_KERNELCLI_COMPLETE"):
            return completion.answer(request, root)
        for argument in arguments:
            if (flag := argument[:2]) in _LIBSVM_FLAGS and not argument[2:].strip("0123456789.+-"):
                raise InputError(f"{flag} is LIBSVM's flag; here it is {_LIBSVM_FLAGS[flag]}")
        with gpu_errors():
            return root(arguments, prog_name="kernelcli")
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
