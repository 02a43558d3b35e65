"""What the support vector machines share: they deal rows into problems, and solve those of many fits together."""

from collections.abc import Sequence
from functools import partial
from itertools import groupby
from typing import Annotated, Any, ClassVar

import numpy as np
from msgspec import Meta, Struct, structs

from kernelcli.arrays import Floats, Ints
from kernelcli.gram.factored import FactoredGram
from kernelcli.models.base import Iterative, Training
from kernelcli.models.fit import Details, Fit, Part, SolverReport, weight_fit
from kernelcli.models.svm.duals import Duals
from kernelcli.models.svm.samples import Arrangement, OneProblem, Samples, Solved
from kernelcli.resources import until
from kernelcli.schema import about
from kernelcli.solvers.budget import Budget, Tally
from kernelcli.solvers.linear.features import Features
from kernelcli.solvers.qp.batch import Batch, Solver
from kernelcli.solvers.qp.warm_start import warm_start

Nu = Annotated[
    float, Meta(gt=0, le=1), about("At most this share are errors, and at least this share support vectors.")
]

UNPROVABLE = (
    "at these magnitudes float64's rounding exceeds tol, so even a small KKT violation proves nothing"
)


class SvmDetails(Details, frozen=True, kw_only=True):
    # Under an approximation the coefficients are on its basis, so the counts of training rows are kept here.
    n_support_vectors: int | None = None
    n_at_bound: int | None = None
    epsilon: float | None = None  # As nu_svr found it.
    sigmoids: Floats | None = None  # For probabilities: a slope and an offset for each pair of classes.
    imported_from: str | None = None  # The program that trained it, if another.


class Solving(Struct, frozen=True):
    """What a machine needs to solve one run of problems. `memo` lasts from one cell of a sweep to the next."""

    solver: Solver
    seed: int
    memo: dict[Any, Any] | None

    def along_costs(self, batch: Batch) -> Duals:
        """Starts from the last solution of these problems, if there is one."""
        if self.memo is None:
            return Duals(batch, self.solver.solve(batch))
        key = self.solver.budget.max_iterations
        found = self.solver.solve(batch, warm_start(batch, *self.memo[key]) if key in self.memo else None)
        if all(status == "converged" for status in found.statuses):
            self.memo[key] = batch, found
        return Duals(batch, found)


class SupportVectorMachine(Iterative, frozen=True, kw_only=True):
    details_type: ClassVar = SvmDetails
    remedies: ClassVar = {"stalled": f"{UNPROVABLE}; lower C, or ask for a larger tol"}

    def problem_sizes(self, y: Any, weights: Floats) -> Ints:
        return np.array([np.count_nonzero(weights)])

    def arrangement(self, training: Training) -> Arrangement:
        return OneProblem(training)

    def solve(self, samples: Samples, solving: Solving) -> Solved:
        raise NotImplementedError

    def finished(self, fit: Fit, solved: Solved) -> Fit:
        return fit

    def fit(self, training: Training) -> Fit:
        return self.fit_all([training])[0]

    def fit_all(self, trainings: Sequence[Training]) -> list[Fit]:
        if self.max_seconds:  # Each fit has a clock of its own.
            return [self.fit_together([training])[0] for training in trainings]
        alike = groupby(trainings, key=lambda training: training.method)
        return [fit for _, run in alike for fit in self.fit_together(list(run))]

    def fit_together(self, trainings: Sequence[Training]) -> list[Fit]:
        """They must have one method. The first one's resources serve all."""
        lead = trainings[0]
        arrangements = [self.arrangement(training) for training in trainings]
        samples = Samples.joined([one.samples for one in arrangements])
        budget = self.budget(lead)
        # A fold may hold only one class, and so pose no problem.
        can_start = len(samples.spans) > 0 and _has_time_for_diagonal(lead, budget)
        solved = self._solve_in_runs(samples, lead, budget) if can_start else _unstarted(samples)
        fits = []
        items = problems = slice(0, 0)
        for one in arrangements:
            items = slice(items.stop, items.stop + len(one.samples.rows))
            problems = slice(problems.stop, problems.stop + len(one.samples.spans))
            own = solved.only(items, problems)
            fits.append(self.finished(one.fit(own), own))
        return fits

    def _solve_in_runs(self, samples: Samples, lead: Training, budget: Budget) -> Solved:
        runs = list(samples.runs(lead.method.most_variables))
        advance = Tally(len(runs), lead.progress).advance
        pieces = []
        for place, run in enumerate(runs):
            solver = Solver(lead.method, budget, lead.resources, partial(advance, place), lead.verify)
            memo = None if lead.memo is None else lead.memo.setdefault(("run", place), {})
            pieces.append(
                self.solve(samples if len(runs) == 1 else samples[run], Solving(solver, lead.seed, memo))
            )
        return Solved.joined(pieces)

    def fit_features(self, training: Training, phi: Features) -> Fit:
        assert isinstance(training.gram, FactoredGram)
        dual = self.fit(training)
        w = training.gram.weights_of(dual.support, dual.blocks, len(dual.bias))
        counts: dict[str, Any] = {
            "n_support_vectors": len(dual.support),
            "n_at_bound": int(dual.at_bound.sum()),
        }
        details = SvmDetails(**structs.asdict(dual.details) | counts)
        fit = weight_fit(w, dual.bias, dual.parts[0], n_classes=dual.n_classes, details=details)
        return structs.replace(fit, parts=dual.parts)


def _has_time_for_diagonal(training: Training, budget: Budget) -> bool:
    """Every solver starts from the diagonal, which an expensive kernel may take long to give."""
    if not budget.is_past_deadline:
        with until(budget.deadline):
            return training.gram.diagonal is not None
    return False


def _unstarted(samples: Samples) -> Solved:
    """Problems that there was no time for. Each machine is a constant, the mean of its targets."""
    spans = samples.spans
    count = len(samples.rows)
    means = (
        spans.sum(samples.weights * samples.targets) / spans.sum(samples.weights) if count else np.zeros(0)
    )
    parts = [Part(solver=SolverReport(status="max_seconds"), n_at_bound=0) for _ in means]
    return Solved(np.zeros(count), np.zeros(count, np.bool_), means, np.zeros((len(means), 2)), parts)
