"""Tuning the kernels that learn nothing, on short grids that are scaled to the data."""

import math

from msgspec import structs

from kernelcli.datasets.prepare.encodings import requested_inputs
from kernelcli.experiment.preparation import preprocess
from kernelcli.kernels import Kernel
from kernelcli.kernels.objects.compared import ComparingKernel
from kernelcli.models import LearnsHyperparameters
from kernelcli.system.errors import InputError, collect_warnings, warn
from kernelcli.system.resources import Resources
from kernelcli.system.schema import LEARN, to_tree
from kernelcli.tuning.auto.budget import SearchBudget
from kernelcli.tuning.auto.candidates import Candidate
from kernelcli.tuning.auto.trials import Axes, Trials
from kernelcli.tuning.scored import Scored

# Multiples of the median heuristic's gamma. The likeliest comes first, since the time may run out within the grid.
_GAMMA_STEPS = (1, 1 / 4, 4, 1 / 16)
_EXTENSIONS = 2  # The number of times that a grid may be extended past the edge that its best trial lies on.
_OPERATIONS_A_SECOND = 1e10  # Of those that `entry_cost` counts, on one thread.


class PlainKernels:
    """Tunes the kernels in `queue`, in order, and removes each one that it has had time for."""

    def __init__(self, trials: Trials, budget: SearchBudget, resources: Resources) -> None:
        self.queue: list[Candidate] = []
        self._trials = trials
        self._budget = budget
        self._resources = resources
        self._keys: dict[str, set[str]] = {}  # The keys of each kernel's results.
        self._longest = 0.0

    @property
    def untried(self) -> list[str]:
        return [candidate.expression for candidate in self.queue if candidate.expression not in self._keys]

    def tune_queue(self, share: float = 1.0) -> None:
        """Tune kernels from the queue, while this share of the budget's time and kernels lasts."""
        budget = self._budget
        for candidate in list(self.queue):
            comparing_seconds = self._seconds_to_compare(candidate.expression)
            if budget.n_kernels >= share * budget.most_kernels:
                return
            if not budget.admit(self._longest + comparing_seconds, share):
                continue
            before = budget.spent
            own_share = share
            if self._trials.rows.objects and budget.seconds < math.inf:
                # A kernel's grid is extended only within an equal part of the time that is left for the queue.
                used = before / budget.seconds
                own_share = used + (share - used) / len(self.queue)
            self.queue.remove(candidate)
            try:
                self.tune(candidate, own_share)
            except InputError as error:
                if not self._trials.ranking() and not self.queue:
                    raise
                warn(f"the search passed over {candidate.expression}: {error}")
            if not comparing_seconds:
                self._longest = max(self._longest, budget.spent - before)

    def best_of(self, kernels: list[str]) -> str:
        """Return the one of these kernels that has scored best, or the first if none has been scored."""
        ranking = self._trials.ranking()
        return next(
            (one for _, result in ranking for one in kernels if result.key in self._keys.get(one, ())),
            kernels[0],
        )

    def tune(self, candidate: Candidate, share: float = 1.0) -> None:
        """Score one kernel on a short grid, and extend that grid while its best trial lies on the edge."""
        trials = self._trials
        has_gamma = candidate.expression == "rbf"
        config = trials.configured(
            structs.replace(candidate, terms=("rbf(gamma=median)",)) if has_gamma else candidate
        )
        with collect_warnings():  # The refit repeats those that are about the best trial.
            prepared = preprocess(config, trials.rows, self._resources)
        axes = trials.model_axes(config.model, prepared)
        if has_gamma:
            centre = 2.0 ** round(math.log2(2 * to_tree(prepared.kernel)["gamma"]))
            learns = isinstance(config.model, LearnsHyperparameters)
            axes["gamma"] = [LEARN] if learns else [centre * step for step in _GAMMA_STEPS]
        before = self._budget.spent
        scored = trials.cross_validate(candidate, axes)
        seconds = self._budget.spent - before
        for _ in range(_EXTENSIONS):
            if not scored or not self._budget.has_time(seconds, share):
                break
            if not (beyond := _beyond_the_edge(trials.ranking(scored), axes)):
                break
            axes = {key: sorted([*values, *beyond.get(key, [])]) for key, values in axes.items()}
            scored = trials.cross_validate(candidate, axes)
        self._keys.setdefault(candidate.expression, set()).update(one.result.key for one in scored)

    def _seconds_to_compare(self, expression: str) -> float:
        """Estimate the time for the Gram matrix of a kernel that compares strings directly. It is 0 for any other."""
        rows = self._trials.rows
        operations = 0.0
        for part in Kernel.from_tree(expression).walk():
            if isinstance(part, ComparingKernel):
                for at, request in requested_inputs(rows, part.needs.requests):
                    operations += (
                        part.entry_cost(request.encoder.counts(rows.objects[at]).matrix) * len(rows) ** 2 / 2
                    )
        return operations / _OPERATIONS_A_SECOND / self._resources.threads


def _beyond_the_edge(ranking: list[Scored], axes: Axes) -> dict[str, list[float]]:
    """Return one more value for each open-ended axis at whose end the best trial lies."""
    best = ranking[0].trial.settings
    beyond = {}
    for key, values in axes.items():
        value = best["kernel"].get("gamma") if key == "gamma" else best.get(f"model.{key}")
        if key in ("gamma", "C", "lambda") and len(values) > 1 and value in (min(values), max(values)):
            inner = sorted(values)[1 if value == min(values) else -2]
            beyond[key] = [float(f"{value * value / inner:.6g}")]
    return beyond
