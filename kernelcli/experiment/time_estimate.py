"""Telling the user early on how long a long run of shuffles will take."""

import time

from kernelcli.errors import warn

_MEASURED_FOR_SECONDS = 1.0
_LONG_SECONDS = 30.0


class TimeEstimate:
    """Warns once, as soon as the pace is known. Each fold is taken to be fitted and shuffled as fast as this one."""

    def __init__(self, n_folds: int) -> None:
        self._folds_to_come = n_folds
        self._began = self._fold_began = self._shuffling_began = self._last_heard = time.monotonic()
        self._has_warned = False

    def start_shuffling(self) -> None:
        """Called when a fold's model has been fitted."""
        self._folds_to_come -= 1
        self._fold_began = self._last_heard
        self._shuffling_began = time.monotonic()

    def advance(self, share_of_fold: float) -> None:
        self._last_heard = now = time.monotonic()
        spent = now - self._shuffling_began
        is_pace_known = spent >= _MEASURED_FOR_SECONDS or (
            share_of_fold >= 1 and now - self._began >= _MEASURED_FOR_SECONDS
        )
        if self._has_warned or not share_of_fold or not is_pace_known:
            return
        fitting, shuffling = self._shuffling_began - self._fold_began, spent / share_of_fold
        left = shuffling - spent + self._folds_to_come * (fitting + shuffling)
        if left >= _LONG_SECONDS:
            self._has_warned = True
            warn(
                f"importance will take about {_duration(left)} more; fewer --repeats or held-out rows take less"
            )


def _duration(seconds: float) -> str:
    if seconds < 120:
        return f"{round(seconds, -1):.0f} seconds"
    return f"{seconds / 60:.0f} minutes" if seconds < 7200 else f"{seconds / 3600:,.0f} hours"
