"""Progress on stderr. A bar appears only on a terminal, and only once a job has proved long."""

import sys
import threading
import time
from collections.abc import Callable
from typing import TYPE_CHECKING

from kernelcli.report.screens.terminal import wants_colour
from kernelcli.report.text import safe

if TYPE_CHECKING:
    from kernelcli.report.screens.progress_bar import ProgressBar

_QUIET_SECONDS = 1.0
_REDRAW_SECONDS = 0.2


class ProgressDisplay:
    """The work only records its share done; a thread does the drawing, until `close`."""

    def __init__(self) -> None:
        self.stage("")
        self._bar: ProgressBar | None = None
        self._lock = threading.Lock()
        self._closed = threading.Event()
        if wants_colour(sys.stderr):
            threading.Thread(target=self._animate, daemon=True).start()

    def stage(self, name: str, estimates: bool = False) -> Callable[[float], None]:
        """Starts a stage, and gives the function to tell of the share done. `estimates` shows time left."""
        self._share = 0.0
        self._started = time.monotonic()
        self._estimates = estimates
        self._name = name
        return self._advance

    def _advance(self, share: float) -> None:
        self._share = max(self._share, min(share, 1.0))

    def warn(self, message: str) -> None:
        line = safe(f"warning: {message}")
        with self._lock:
            if self._bar:
                self._bar.console.out(line, highlight=False)  # Above the bar.
            else:
                print(line, file=sys.stderr, flush=True)

    def close(self) -> None:
        with self._lock:
            self._closed.set()
            if self._bar:
                self._bar.stop()
                self._bar = None

    def _animate(self) -> None:
        self._closed.wait(_QUIET_SECONDS - _REDRAW_SECONDS)
        while not self._closed.wait(_REDRAW_SECONDS):
            with self._lock:
                if self._name and not self._closed.is_set():
                    from kernelcli.report.screens.progress_bar import ProgressBar

                    self._bar = self._bar or ProgressBar()
                    self._bar.draw(self._name, self._share, time.monotonic() - self._started, self._estimates)
