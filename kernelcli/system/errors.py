"""The errors that stop the work, and the warnings that are collected while it goes on."""

import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from importlib import import_module
from typing import Any, NamedTuple


class KernelcliError(Exception):
    """A failure with a message meant for the user. Unless it is an InputError, the input is not to blame."""

    exit_code = 1
    result: Any = None  # The function's result, if the work was done and only writing a file failed.


class InputError(KernelcliError, ValueError):
    """Bad usage, config or data. The message says where the problem is, its cause and the fix."""

    exit_code = 2


class SettingError(InputError):
    """A bad value for one config key. The key is kept apart, so that a caller can add where it was written."""

    def __init__(self, key: str, problem: str) -> None:
        super().__init__(key, problem)
        self.key = key
        self.problem = problem

    def __str__(self) -> str:
        return f"{self.key}: {self.problem}" if self.key else self.problem


class MemoryLimitError(SettingError):
    """The work needs more memory than `--memory` allows. The key is empty if no one setting is the cause."""


class SignificantError(KernelcliError):
    """A test found a difference or a dependence, and the caller asked it to fail if so. `result` holds the test."""

    exit_code = 4


class GpuError(KernelcliError):
    """CuPy, a CUDA library or the GPU has failed."""


class GpuMemoryError(MemoryError):
    """The GPU has run out of memory."""


class KernelcliWarning(UserWarning):
    """The category of the warnings that a Python caller receives. The command line prints warnings itself."""


def suggestion(word: str, choices: Iterable[str]) -> str:
    """Return the end of a message about an unknown word: the nearest choice, or else a list of the choices."""
    from difflib import get_close_matches

    by_lowercase = {choice.casefold(): choice for choice in choices}
    if near := get_close_matches(word.casefold(), by_lowercase, n=1):
        return f"did you mean '{by_lowercase[near[0]]}'?"
    shown = list(by_lowercase.values())
    return f"choose from {', '.join(shown[:24])}{', ...' if len(shown) > 24 else ''}"


def out_of_memory(error: MemoryError) -> str:
    """Return the message for a failed allocation, on the GPU or in main memory."""
    if isinstance(error, GpuMemoryError):
        return "the GPU ran out of memory; stop other programs that use it, or use --device cpu"
    return "the system ran out of memory; lower --memory or --threads, or use fewer rows"


def missing_extra(feature: str, package: str, extra: str) -> InputError:
    """Return the error for a feature whose optional package is not installed."""
    return InputError(
        f"{feature} needs {package}; install it with `pip install {package}`, or kernelcli with its `{extra}` extra"
    )


def import_extra(module: str, feature: str, extra: str) -> Any:
    """Import a module of an optional package, or raise an error that says how to install the package."""
    try:
        return import_module(module)
    except ImportError:
        raise missing_extra(feature, module.partition(".")[0].replace("_", "-"), extra) from None


class Diagnostic(NamedTuple):
    """A warning, with the fields that a program needs in order to group or label it without parsing its text."""

    # The whole text that the user sees.
    message: str
    # The kind of warning, such as "mixed_units". A warning without a code is never grouped with others.
    code: str | None = None
    # Separates warnings of one code that give different reasons or advice, and so must not be grouped.
    cause: str | None = None
    # The file or built-in set that the message starts by naming.
    file: str | None = None
    # The column's name, or its number from 1 if the message refers to it by number.
    column: str | int | None = None
    line: int | None = None


_listener: ContextVar[Callable[[Diagnostic], None] | None] = ContextVar("warning_listener", default=None)


def warn(
    message: str,
    *,
    code: str | None = None,
    cause: str | None = None,
    file: str | None = None,
    column: str | int | None = None,
    line: int | None = None,
) -> None:
    """Issue a warning. The keyword arguments are the fields of its `Diagnostic`.

    The innermost block that collects warnings receives it. Outside any such block, it is a `KernelcliWarning`.
    """
    if listener := _listener.get():
        listener(Diagnostic(message, code, cause, file, column, line))
    else:
        warnings.warn(message, KernelcliWarning, stacklevel=2)


_refuses_unused: ContextVar[bool] = ContextVar("refuses_unused_settings", default=False)


def warn_of_unused(problem: str, warning: str | None = None) -> None:
    """Report a setting that has no effect, for the reason in `problem`.

    A command only warns, since one shell loop may pass the same flags to several kernels or models. A function
    refuses the setting.
    """
    if _refuses_unused.get():
        raise InputError(f"{problem}; leave it out")
    warn(warning or f"{problem}, and is ignored")


@contextmanager
def refusing_unused_settings() -> Iterator[None]:
    token = _refuses_unused.set(True)
    try:
        yield
    finally:
        _refuses_unused.reset(token)


@contextmanager
def _listening(listener: Callable[[Diagnostic], None]) -> Iterator[None]:
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)


@contextmanager
def collect_warnings(echo: Callable[[str], None] | None = None) -> Iterator[list[str]]:
    """Yield a list that gathers the distinct warning messages of the block, and pass each new one to `echo`."""
    messages: list[str] = []

    def listen(diagnostic: Diagnostic) -> None:
        if diagnostic.message not in messages:
            messages.append(diagnostic.message)
            if echo:
                echo(diagnostic.message)

    with _listening(listen):
        yield messages


@contextmanager
def rewriting_warnings(rewrite: Callable[[list[Diagnostic]], Iterable[Diagnostic]]) -> Iterator[None]:
    """Hold the block's distinct warnings until it ends or fails, and then issue `rewrite(warnings)` instead."""
    held: list[Diagnostic] = []
    try:
        with _listening(held.append):
            yield
    finally:
        for diagnostic in rewrite(list(dict.fromkeys(held))):
            warn(**diagnostic._asdict())


def warnings_about(subject: str) -> AbstractContextManager[None]:
    """Put `subject` in front of each warning of the block, except those about a file whose name contains it."""

    def prefixed(diagnostic: Diagnostic) -> Diagnostic:
        if diagnostic.file and subject in diagnostic.file:
            return diagnostic
        return diagnostic._replace(message=f"{subject}: {diagnostic.message}")

    return rewriting_warnings(lambda held: map(prefixed, held))
