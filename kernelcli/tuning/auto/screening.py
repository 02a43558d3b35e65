"""Screening: learning a kernel once on a sample, which says how promising it is at a tenth of the cost of its folds."""

import math
import time
from collections.abc import Iterable
from importlib import import_module

import numpy as np
from msgspec import Struct, structs

from kernelcli.config import Config
from kernelcli.experiment.preparation import Prepared, prepare
from kernelcli.learning.result import Learning
from kernelcli.system.arrays import Floats
from kernelcli.system.errors import InputError, collect_warnings, warn
from kernelcli.system.resources import Resources, until
from kernelcli.tuning.auto.budget import SearchBudget
from kernelcli.tuning.auto.candidates import Candidate
from kernelcli.tuning.auto.trials import Trials

_SCREENED_ROWS = 1000  # If learning has more than twice as many rows, screening has half of them.
_FIRST_GUESS_SECONDS = 1.5  # The time to screen one kernel on that many rows.
_BYTES_TO_SCREEN = 300_000_000


class Screened(Struct, frozen=True):
    """A candidate that has been learned once, and the seconds that this took."""

    candidate: Candidate
    prepared: Prepared
    learning: Learning
    seconds: float

    @property
    def merit(self) -> float:
        """The evidence for the kernel. With a log target, it is corrected to the errors in the target's own units."""
        if not self.candidate.logs_target:
            return self.learning.evidence
        rows, residuals = self.learning.rows, self.learning.residuals
        logs, weights = np.asarray(self.prepared.dataset.y)[rows], self.prepared.weights[rows]

        def share_unexplained(y: Floats, predicted: Floats) -> float:
            spread = y - np.average(y, weights=weights)
            return float(weights @ (y - predicted) ** 2 / (weights @ spread**2))

        with np.errstate(all="ignore"):
            in_own_units = share_unexplained(np.exp(logs), np.exp(logs - residuals))
            correction = len(rows) / 2 * np.log(share_unexplained(logs, logs - residuals) / in_own_units)
        return self.learning.evidence + float(correction) if np.isfinite(correction) else -math.inf


class Screening:
    """Screens each candidate once, while there is still time to cross-validate the best."""

    def __init__(self, trials: Trials, budget: SearchBudget, resources: Resources) -> None:
        self.lacked_time = False
        self._trials = trials
        self._budget = budget
        self._resources = resources
        self._seen: set[Candidate] = set()
        self._seconds = _FIRST_GUESS_SECONDS * min(len(trials.rows) / _SCREENED_ROWS, 1) ** 2

    def best_first(self, candidates: Iterable[Candidate], leader: Screened | None = None) -> list[Screened]:
        """Screen these candidates side by side. `leader` is the best so far, whose folds need time afterwards."""
        import_module("kernelcli.learning.learner")  # Its time must not count as the first candidate's.
        seconds = leader.seconds if leader else self._seconds
        admitted: list[Candidate] = []
        for candidate in candidates:
            if candidate in self._seen:
                continue
            rounds = math.ceil((len(admitted) + 1) / self._resources.threads)
            needed = seconds * (rounds + self._fits_to_validate(candidate))
            self.lacked_time |= not self._budget.has_time(needed)
            if self._budget.admit(needed):
                self._seen.add(candidate)
                admitted.append(candidate)
        # The warnings are about a candidate, and the refit repeats those of the best.
        with collect_warnings():
            outcomes = self._resources.on_host().map(self._screen, admitted, _BYTES_TO_SCREEN)
        for candidate, outcome in zip(admitted, outcomes, strict=True):
            if isinstance(outcome, InputError):
                warn(f"the search passed over {candidate.expression}: {outcome}")
            self.lacked_time |= outcome is None
        return sorted((one for one in outcomes if isinstance(one, Screened)), key=lambda one: -one.merit)

    def seconds_to_validate(self, screened: Screened) -> float:
        return screened.seconds * self._fits_to_validate(screened.candidate)

    def _fits_to_validate(self, candidate: Candidate) -> float:
        """Estimate the time of a candidate's folds, as a multiple of the time to screen it."""
        config = self._trials.config
        assert config.cv is not None
        n_folds = config.cv.folds * config.cv.repeats
        has_more_rows = len(self._trials.rows) > 2 * _SCREENED_ROWS and not candidate.is_periodic
        return math.ceil(n_folds / self._resources.threads) * (2.5 if has_more_rows else 1)

    def _config(self, candidate: Candidate) -> Config:
        config = self._trials.configured(candidate)
        n_rows = config.learning_settings.rows_among(len(self._trials.rows))
        return structs.replace(config, learning_rows=max(min(n_rows, _SCREENED_ROWS), n_rows // 2, 2))

    def _screen(self, candidate: Candidate, resources: Resources) -> Screened | InputError | None:
        """Learn one kernel. Return the error if that fails, and None if the search's time runs out."""
        before = self._budget.spent
        deadline = time.monotonic() + self._budget.left if self._trials.has_result else math.inf
        try:
            with until(deadline):
                prepared = prepare(self._config(candidate), self._trials.rows, resources)
                if prepared.learning:
                    return Screened(candidate, prepared, prepared.learning, self._budget.spent - before)
        except InputError as error:
            return error
        return None
