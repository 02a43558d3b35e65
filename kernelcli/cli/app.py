"""Assembles the commands into one typer app, and turns each error into a message and an exit code."""

import io
import os
import sys
from typing import Annotated, Any, Literal

import typer
from typer.completion import completion_init  # type: ignore[attr-defined]
from typer.core import TyperGroup

from kernelcli import __version__
from kernelcli.cli.command import load_command
from kernelcli.cli.completion import completion_script
from kernelcli.cli.options import option
from kernelcli.output.text import safe
from kernelcli.system.cupy_errors import gpu_errors
from kernelcli.system.errors import InputError, KernelcliError, out_of_memory, suggestion

COMMANDS = (
    "train",
    "gram",
    "predict",
    "explain",
    "importance",
    "features",
    "mmd",
    "hsic",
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


class _LazyCommands(TyperGroup):
    """A command group that imports only the command that runs, since a shell loop starts a process for each fit."""

    def list_commands(self, ctx: Any) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: Any, cmd_name: str) -> Any:
        if cmd_name in COMMANDS:
            return load_command(cmd_name)
        if ctx.resilient_parsing:  # Tab completion must not print errors.
            return None
        raise InputError(f"there is no command '{cmd_name}'; {suggestion(cmd_name, COMMANDS)}")


def _print_version(ctx: typer.Context, wanted: bool) -> None:
    if wanted and not ctx.resilient_parsing:
        typer.echo(f"kernelcli {__version__}")
        raise typer.Exit


def _print_completion(ctx: typer.Context, shell: str | None) -> None:
    if shell and not ctx.resilient_parsing:
        typer.echo(completion_script(shell))
        raise typer.Exit


# The root app reports all usage errors. With rich markup off they are plain lines, which a script can search.
app = typer.Typer(cls=_LazyCommands, add_completion=False, rich_markup_mode=None, no_args_is_help=True)
_COMPLETION_HELP = 'Print the script for tab completion: eval "$(kernelcli --completion bash)".'


@app.callback(context_settings={"help_option_names": ["--help", "-h"]})
def _root(
    version: Annotated[
        bool, option("--version", "Show the version and exit.", callback=_print_version, is_eager=True)
    ] = False,
    shell: Annotated[
        Literal["bash", "zsh", "fish", "powershell"] | None,
        option("--completion bash|zsh|fish|powershell", _COMPLETION_HELP, callback=_print_completion),
    ] = None,
) -> None:
    """Kernel experiments on a from-scratch SMO solver.

    Example: kernelcli train --dataset iris --cv 5
    """


def _set_up_streams() -> None:
    """Make redirected output the same bytes on every system. A terminal gets escapes for what it cannot show."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            if not stream.isatty():
                stream.reconfigure(encoding="utf-8", newline="\n")
            stream.reconfigure(errors="backslashreplace")


def run(arguments: list[str]) -> int:
    """Run the command that `arguments` name, print any error to stderr, and return the exit code."""
    _set_up_streams()
    # Windows' shells leave the home folder's `~` to the program.
    arguments = [os.path.expanduser(one) if one[:2] in ("~/", f"~{os.sep}") else one for one in arguments]
    root = typer.main.get_command(app)
    # typer registers its shells by itself only for an app that has its own two completion flags.
    completion_init()
    try:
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
