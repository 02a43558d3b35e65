"""Tab completion. Users keep saved copies of the scripts, so their protocol is fixed, and it is not typer's.

A script sets _KERNELCLI_COMPLETE=SHELL_complete, COMP_WORDS and COMP_CWORD, and runs kernelcli. Each
candidate in the answer is `plain`, or `file` to have the shell complete a path.
"""

import os
import shlex
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import typer

_FORMATS = {"bash": "{kind},{value}", "zsh": "{kind}\n{value}\n{help}", "fish": "{kind},{value}\t{help}"}


def script(shell: str) -> str:
    return Path(__file__).with_name(f"kernelcli.{shell}").read_text()


def answer(request: str, root: Any) -> int:
    """Prints the answer to a script's request, and gives the exit code."""
    shell, _, action = request.partition("_")
    if shell not in _FORMATS or action not in ("source", "complete"):
        return 1
    if action == "source":
        print(script(shell), end="")
        return 0
    for kind, value, text in _candidates(root, *_typed_so_far(shell)):
        text = text or ("_" if shell == "zsh" else "")
        print(_FORMATS[shell].format(kind=kind, value=value, help=text).rstrip("\t"))
    return 0


def _typed_so_far(shell: str) -> tuple[list[str], str]:
    """The finished words after the program's name, and the word under the cursor."""
    words = _split(os.environ["COMP_WORDS"])
    cursor = os.environ["COMP_CWORD"]
    if shell == "fish":  # It sends the line up to the cursor, and the word itself in place of its position.
        return (words[1:-1], words[-1]) if cursor else (words[1:], "")
    position = int(cursor)
    return words[1:position], words[position] if position < len(words) else ""


def _split(line: str) -> list[str]:
    for ending in ("", " ", "'", '"'):  # An escape or a quote may still be open.
        with suppress(ValueError):
            return shlex.split(line + ending)
    return line.split()


def _candidates(root: Any, words: list[str], partial: str) -> Iterator[tuple[str, str, str]]:
    """Each candidate's kind, value and help."""
    names = root.list_commands(None)
    command = root.get_command(None, words[0]) if words and words[0] in names else root
    parameters = command.get_params(typer.Context(command, **root.context_settings))
    options = {flag: one for one in parameters for flag in one.opts if flag.startswith("-")}
    previous = words[-1] if words else ""
    if partial == "=" or (partial.startswith("-") and "=" in partial):  # Bash makes = a word of its own.
        flag, _, partial = partial.partition("=")
        previous = flag or previous

    if partial.startswith("-") and "--" not in words:
        for flag, option in options.items():
            if flag.startswith(partial) and (option.multiple or not set(option.opts) & set(words)):
                yield "plain", flag, option.help
    elif previous in options and not options[previous].is_flag:
        metavar = options[previous].metavar
        if metavar in ("FILE", "DATA"):
            yield "file", partial, ""
        choices = getattr(options[previous].type, "choices", ())
        yield from (("plain", choice, "") for choice in choices if choice.startswith(partial.lower()))
    elif command is root:
        matches = [name for name in names if name.startswith(partial)]
        yield from (("plain", name, root.get_command(None, name).short_help) for name in matches)
    elif any(one.param_type_name == "argument" for one in parameters):
        yield "file", partial, ""
