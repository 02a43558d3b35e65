"""A progress bar on stderr that appears only on a terminal, and only once a job has proved long."""

import shutil
import sys
import threading
import time
from collections.abc import Callable
from types import TracebackType

from kernelcli.report.screens.terminal import wants_colour
from kernelcli.report.text import safe

_QUIET_SECONDS = 1.0


class ProgressBar:
    """It never hides the cursor, since Ctrl-C ends the process with no chance to show it again."""

    def __init__(self) -> None:
        self._stage, self._share, self._started, self._estimates = "", 0.0, 0.0, False
        self._drawn = False
        self._lock, self._finished = threading.Lock(), threading.Event()

    def __enter__(self) -> "ProgressBar":
        if wants_colour(sys.stderr):
            threading.Thread(target=self._animate, daemon=True).start()
        return self

    def __exit__(self, kind: type | None, error: BaseException | None, trace: TracebackType | None) -> None:
        self.stop()

    def stop(self) -> None:
        with self._lock:
            self._finished.set()
            self._erase()

    def stage(self, name: str, estimates: bool = False) -> Callable[[float], None]:
        """Starts a stage, and gives the function to tell of the share done."""
        self._stage, self._share, self._started, self._estimates = name, 0.0, time.monotonic(), estimates
        return self._advance

    def say(self, message: str) -> None:
        """Print a line on stderr without tearing the bar."""
        with self._lock:
            self._erase()
            print(safe(message), file=sys.stderr, flush=True)

    def _advance(self, share: float) -> None:
        self._share = max(self._share, min(share, 1.0))

    def _erase(self) -> None:
        if self._drawn:
            print("\r\x1b[K", end="", file=sys.stderr, flush=True)
            self._drawn = False

    def _animate(self) -> None:
        pause = _QUIET_SECONDS
        while not self._finished.wait(pause):
            pause = 0.2
            with self._lock:
                if self._stage and not self._finished.is_set():
                    print(f"\r{self._line()}\x1b[K", end="", file=sys.stderr, flush=True)
                    self._drawn = True

    def _line(self) -> str:
        share, elapsed = self._share, time.monotonic() - self._started
        left = f", about {_clock(elapsed / share - elapsed)} left" if self._estimates and share else ""
        filled = round(24 * share)
        text = f"{self._stage} {'━' * filled}{'·' * (24 - filled)} {share:4.0%}  {_clock(elapsed)}{left}"
        return text[: shutil.get_terminal_size().columns - 1]


def _clock(seconds: float) -> str:
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes // 60}:{minutes % 60:02}:{rest:02}" if minutes >= 60 else f"{minutes}:{rest:02}"
