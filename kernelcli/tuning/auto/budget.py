"""The time and the number of kernels that a kernel search may still spend."""

import math
import time

from kernelcli.solvers.budget import Progress
from kernelcli.tuning.auto.settings import AutoSettings

_TIME_MARGIN = 1.1  # Estimates of time are multiplied by this.


class SearchBudget:
    """Counts the seconds and the kernels of one search, and shows its progress."""

    def __init__(self, settings: AutoSettings, progress: Progress) -> None:
        self.seconds = settings.seconds
        self.most_kernels = settings.limits.samples or math.inf
        self.n_kernels = 0
        # Resumed trials count the time that they took, so that a rerun stops where the first run did.
        self.resumed_seconds = 0.0
        self._progress = progress
        self._started = time.perf_counter()

    @property
    def spent(self) -> float:
        return time.perf_counter() - self._started + self.resumed_seconds

    @property
    def left(self) -> float:
        return self.seconds - self.spent

    def has_time(self, seconds: float, share: float = 1.0) -> bool:
        """Return whether work this slow would end within this share of the budget."""
        return self.spent + _TIME_MARGIN * seconds <= share * self.seconds

    def admit(self, seconds: float, share: float = 1.0) -> bool:
        """Return whether there is room for one more kernel this slow, and if so count it. The first always fits."""
        if self.n_kernels and (self.n_kernels == self.most_kernels or not self.has_time(seconds, share)):
            return False
        self._progress(max(self.spent / self.seconds, self.n_kernels / self.most_kernels))
        self.n_kernels += 1
        return True
