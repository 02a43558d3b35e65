"""What goes wrong, and how the user hears of it: errors stop the work, warnings are collected."""

import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar


class KernelcliError(Exception):
    """A failure with a message meant for the user. The system's fault, unless it is an InputError."""

    exit_code = 1


class InputError(KernelcliError, ValueError):
    """Bad usage, config or data. The message names the place, the cause and the fix."""

    exit_code = 2


class SettingError(InputError):
    """A bad value for one key, so that whoever knows where the key was written can say so."""

    def __init__(self, key: str, problem: str) -> None:
        super().__init__(key, problem)
        self.key = key
        self.problem = problem

    def __str__(self) -> str:
        return f"{self.key}: {self.problem}" if self.key else self.problem


class KernelcliWarning(UserWarning):
    """How a warning reaches a Python caller. The command line collects and prints its own."""


def suggestion(word: str, choices: Iterable[str]) -> str:
    """The end of a message about an unknown word: the nearest choice, or else the choices."""
    from difflib import get_close_matches

    by_folded = {choice.casefold(): choice for choice in choices}
    if near := get_close_matches(word.casefold(), by_folded, n=1):
        return f"did you mean '{by_folded[near[0]]}'?"
    shown = list(by_folded.values())
    return f"choose from {', '.join(shown[:24])}{', ...' if len(shown) > 24 else ''}"


def out_of_memory(error: MemoryError) -> str:
    if type(error).__module__.startswith("cupy"):
        return "the GPU ran out of memory; stop other programs that use it, or use --device cpu"
    return "the system ran out of memory; lower --memory or --threads, or use fewer rows"


def missing_extra(feature: str, package: str, extra: str) -> InputError:
    return InputError(
        f"{feature} needs {package}; install it with `pip install {package}`, or kernelcli with its `{extra}` extra"
    )


_listener: ContextVar[Callable[[str], None] | None] = ContextVar("warning_listener", default=None)


def warn(message: str) -> None:
    if listener := _listener.get():
        listener(message)
    else:
        warnings.warn(message, KernelcliWarning, stacklevel=2)


@contextmanager
def collect_warnings(echo: Callable[[str], None] | None = None) -> Iterator[list[str]]:
    """Gather each distinct warning raised inside the block, passing it to `echo` when first seen."""
    seen: list[str] = []

    def listen(message: str) -> None:
        if message not in seen:
            seen.append(message)
            if echo:
                echo(message)

    token = _listener.set(listen)
    try:
        yield seen
    finally:
        _listener.reset(token)
