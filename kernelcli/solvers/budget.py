"""When an iterative solver must stop, and how it ended."""

import math
import time
from collections.abc import Callable, Iterable
from typing import Any, Literal

from msgspec import Struct

Status = Literal["converged", "max_iterations", "max_seconds", "stalled", "not_separable"]
# A sweep's cell can also fail outright.
_BEST_FIRST = ("converged", "max_iterations", "max_seconds", "stalled", "not_separable", "failed")

# Hears the share of the work that is done, from 0 to 1.
Progress = Callable[[float], None]


def no_progress(share_done: float) -> None:
    pass


class Tally:
    """The progress of equal parts, as that of the whole."""

    def __init__(self, parts: int, progress: Progress) -> None:
        self._shares = [0.0] * parts
        self._total = 0.0
        self._progress = progress

    def advance(self, part: int, share_done: float) -> None:
        if share_done > self._shares[part]:
            self._total += share_done - self._shares[part]
            self._shares[part] = share_done
            self._progress(self._total / len(self._shares))


def worst_status(statuses: Iterable[str]) -> Any:
    return max(statuses, key=_BEST_FIRST.index, default="converged")


class Budget(Struct, frozen=True):
    tol: float = 1e-3
    max_iterations: int | None = None
    deadline: float = math.inf  # On time.monotonic(). A solver reads it between steps.
    cutoff: float = math.inf  # A little later, when even a step under way is abandoned.

    @property
    def is_past_deadline(self) -> bool:
        return time.monotonic() > self.deadline
