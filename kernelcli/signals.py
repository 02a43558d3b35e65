"""Ending by a signal. That is instant even inside compiled code, and stops a calling shell loop too."""

import os
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

_ENDINGS = [number for number in signal.Signals if number.name in ("SIGINT", "SIGTERM", "SIGHUP")]
_cleanups: list[Callable[[], None]] = []


def end_by(number: int, frame: object = None) -> None:
    """A handler. It never unwinds, since a library could catch the exception or a second signal cut it short."""
    for cleanup in _cleanups[::-1]:
        with suppress(OSError):
            cleanup()
    if os.name == "posix":
        signal.signal(number, signal.SIG_DFL)
        signal.raise_signal(number)
    os._exit(128 + number)  # A container's first process outlives its own signal.


def catch_endings() -> list[signal.Signals]:
    """Takes over the signals that would end the process, and so none that is ignored or handled."""
    if threading.current_thread() is not threading.main_thread():
        return []
    caught = [number for number in _ENDINGS if signal.getsignal(number) == signal.SIG_DFL]
    for number in caught:
        signal.signal(number, end_by)
    return caught


@contextmanager
def cleaning_up(cleanup: Callable[[], None]) -> Iterator[None]:
    """Runs `cleanup` when the block ends, even if Ctrl-C, SIGTERM or SIGHUP ends the process inside it."""
    _cleanups.append(cleanup)
    caught = catch_endings()
    try:
        yield
    finally:
        with suppress(OSError):
            cleanup()
        _cleanups.remove(cleanup)
        for number in caught:
            signal.signal(number, signal.SIG_DFL)
