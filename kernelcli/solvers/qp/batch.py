"""Solving many problems together: the class pairs of a fit, and its folds.

Where the plan allows, the compiled core or a GPU takes them all at once and the certifier checks them all in one pass,
so no Python runs for each. Any that this leaves unproven goes on alone through precision.py, as large ones do from the
start.
"""

from collections.abc import Callable
from contextlib import AbstractContextManager
from functools import cached_property, partial
from itertools import groupby
from typing import Any, Protocol, cast

import numpy as np
from msgspec import Struct, structs

from kernelcli import backends
from kernelcli.arrays import FLOAT64_ROUNDOFF, Bools, Floats, Ints, Precision
from kernelcli.resources import Resources, check_deadline, until
from kernelcli.solvers.budget import Budget, Progress, Status, Tally, no_progress
from kernelcli.solvers.method import Method
from kernelcli.solvers.qp import compiled, precision, smo
from kernelcli.solvers.qp.certify import are_proven
from kernelcli.solvers.qp.doubled import Doubled
from kernelcli.solvers.qp.on_card import OnCard
from kernelcli.solvers.qp.problem import Box, Iterate, Problem, SymmetricMatrix

# In the sum of the problems' squared sizes. Less is done before a thread has woken.
_THREADED_FROM_WORK = 300_000


class GramMatrix(Protocol):
    """The matrix that problems take their rows from."""

    @property
    def diagonal(self) -> Floats: ...

    def matrix(self, rows: Ints, resources: Resources, precision: Precision) -> SymmetricMatrix: ...

    @property
    def worst_rounding(self) -> tuple[float, float]:
        """The most error in a float64 product, for each unit of Σ|weights|: a fixed part, and one for each term."""

    @property
    def places(self) -> Ints | None:
        """Each row's number in the compiled matrix, if that is not its own."""

    def compiled(self, resources: Resources, is_eager: bool) -> AbstractContextManager[Any]:
        """The whole of it in float64, as a matrix of the compiled core."""


class CardMatrix(Protocol):
    """What a GramMatrix also has when the method's solver is "gpu"."""

    @property
    def table(self) -> Any:
        """The whole of it in float64, on the card."""


class Batch(Struct, frozen=True, kw_only=True, dict=True):
    """Problems end to end. The fields are those of a Problem, with `rows` in its Gram matrix."""

    grams: list[GramMatrix]  # One for each problem.
    rows: Ints
    linear: Floats
    box: Box
    weights: Floats
    start: Floats | None = None
    copies: int = 1  # In regression each problem lists its rows twice.

    def problem(self, number: int, resources: Resources, precision: Precision) -> Problem:
        span = self.box.spans[number]
        rows = self.rows[span]
        matrix = self.grams[number].matrix(rows[: len(rows) // self.copies], resources, precision)
        return Problem(
            matrix if self.copies == 1 else Doubled(matrix),
            self.linear[span],
            self.box[span],
            self.weights[span],
            None if self.start is None else self.start[span],
        )

    @cached_property
    def by_gram(self) -> list[tuple[GramMatrix, slice]]:
        """Each run of problems on one Gram matrix."""
        runs = []
        first = 0
        for gram, run in groupby(self.grams):
            runs.append((gram, slice(first, first + len(list(run)))))
            first = runs[-1][1].stop
        return runs

    def _of_rows(self, values_of: Callable[[GramMatrix, Ints], Any]) -> Any:
        return np.concatenate([values_of(gram, self.rows[self.box.spans[run]]) for gram, run in self.by_gram])

    def diagonal(self) -> Floats:
        return self._of_rows(lambda gram, rows: gram.diagonal[rows])

    def places(self) -> Ints:
        return self._of_rows(lambda gram, rows: rows if gram.places is None else gram.places[rows])

    def error_bounds(self, weights: Floats, additions: Ints | int) -> Floats:
        """For each problem: the most rounding in any entry of its matrix times these weights, in float64."""
        counts = [run.stop - run.start for _, run in self.by_gram]
        fixed, each = np.array([gram.worst_rounding for gram, _ in self.by_gram]).repeat(counts, axis=0).T
        # 0·∞ is no bound.
        return np.fmin(self.box.spans.sum(np.abs(weights)) * (fixed + each * additions), np.inf)


class Solutions(Struct, frozen=True):
    """`iterate` runs along the variables, and the rest along the problems."""

    iterate: Iterate
    iterations: Ints
    statuses: list[Status]
    precisions: list[Precision]

    @classmethod
    def starting_at(cls, iterate: Iterate, precisions: list[Precision]) -> "Solutions":
        return cls(iterate, np.zeros(len(precisions), np.int64), ["stalled"] * len(precisions), precisions)


class Solver(Struct, frozen=True):
    method: Method
    budget: Budget
    resources: Resources
    progress: Progress = no_progress
    verify: bool = False

    def solve(
        self,
        batch: Batch,
        warm: Solutions | None = None,
        tols: Floats | None = None,
        only: Bools | None = None,
    ) -> Solutions:
        """`warm` is feasible, and is changed in place. `tols` overrides the budget's, and `only` picks problems."""
        count = len(batch.grams)
        tols = np.full(count, self.budget.tol) if tols is None else tols
        numbers: Ints = np.arange(count) if only is None else np.flatnonzero(only)
        found = warm
        if found is None:
            zeros = np.zeros(len(batch.rows))
            cold = Iterate(zeros, batch.linear.copy(), zeros.copy())
            found = Solutions.starting_at(cold, [self.method.precision] * count)
        is_batched = self.method.solver == "gpu" or (self.method.solver == "batch" and backends.is_compiled())
        if is_batched:
            numbers = self._together_in_time(batch, found, tols, numbers, None if warm else batch.start)
        if len(numbers):
            self._one_by_one(batch, found, tols, numbers, is_cold=not warm and not is_batched)
        self.progress(1.0)
        return found

    def _together_in_time(
        self, batch: Batch, found: Solutions, tols: Floats, numbers: Ints, start: Floats | None
    ) -> Ints:
        """Returns the problems that need more. None does after the cutoff, which leaves their gradients unbounded."""
        together = self._together_on_card if self.method.solver == "gpu" else self._together
        with until(self.budget.cutoff):
            unsettled = together(batch, found, tols, numbers, start)
            check_deadline()
            return unsettled
        for number in numbers.tolist():
            found.statuses[number] = "max_seconds"
            found.iterate.error[batch.box.spans[number]] = np.inf
        return numbers[:0]

    def _together(
        self, batch: Batch, found: Solutions, tols: Floats, numbers: Ints, start: Floats | None
    ) -> Ints:
        """Returns the problems that need more."""
        iterate = found.iterate
        first_sizes = batch.box.spans.max(np.abs(iterate.gradient))
        workload = compiled.Workload.of(
            batch.box,
            self.budget,
            rows=batch.places(),
            diagonal=batch.diagonal(),
            linear=batch.linear,
            start=start,
            beta=iterate.beta,
            gradient=iterate.gradient,
            tols=tols,
            iterations=found.iterations,
            copies=batch.copies,
            polished_up_to=self.method.polished_up_to,
            weights=batch.weights if self.method.shares_among_duplicates else None,
        )
        self._run(batch, workload, numbers)
        with np.errstate(all="ignore"):
            added = (
                batch.error_bounds(workload.travel, workload.additions)
                + FLOAT64_ROUNDOFF * workload.additions * first_sizes
            )
            iterate.error += batch.box.spans.spread(added)
            is_proven = are_proven(batch.box, batch.start, iterate, tols)

        unsettled = []
        outcomes = zip(
            numbers.tolist(), workload.endings[numbers].tolist(), is_proven[numbers].tolist(), strict=True
        )
        for number, code, proven in outcomes:
            ending = smo.ENDINGS[code]
            if self.verify:
                unsettled.append(number)
            elif ending == "max_iterations" or ending == "max_seconds":
                found.statuses[number] = ending
            elif ending == "optimal" and proven:
                found.statuses[number] = "converged"
            else:
                unsettled.append(number)
        return np.array(unsettled, np.int64)

    @np.errstate(all="ignore")
    def _together_on_card(
        self, batch: Batch, found: Solutions, tols: Floats, numbers: Ints, start: Floats | None
    ) -> Ints:
        """Returns the problems that need more, which include those that the host must tidy or verify."""

        def report(share_done: float) -> None:
            self.resources.check_cancelled()
            self.progress(share_done)

        iterate = found.iterate
        spans = batch.box.spans
        card = OnCard(
            self.resources.device,
            [cast(CardMatrix, gram).table for gram in batch.grams],
            batch.box,
            rows=batch.rows,
            diagonal=batch.diagonal(),
            linear=batch.linear,
            tols=tols,
        )
        first = iterate.beta if start is None else start
        beta, gradient = card.solve(numbers, first, found.iterations, self.budget, report)
        of_products = batch.error_bounds(beta, spans.sum(beta != 0))
        error = spans.spread(of_products) + FLOAT64_ROUNDOFF * np.abs(gradient)
        is_taken = spans.spread(np.isin(np.arange(len(spans)), numbers))
        for whole, new in ((iterate.beta, beta), (iterate.gradient, gradient), (iterate.error, error)):
            np.copyto(whole, new, where=is_taken)

        if self.verify or self.method.shares_among_duplicates:
            return numbers
        is_settled = are_proven(batch.box, batch.start, iterate, tols)
        is_settled &= batch.box.gaps(iterate.beta, iterate.gradient) < tols
        is_settled &= spans.sizes > self.method.polished_up_to
        for number in numbers[is_settled[numbers]].tolist():
            found.statuses[number] = "converged"
        return numbers[~is_settled[numbers]]

    def _run(self, batch: Batch, workload: compiled.Workload, numbers: Ints) -> None:
        queues = [
            (gram, compiled.Queue(numbers[(run.start <= numbers) & (numbers < run.stop)]))
            for gram, run in batch.by_gram
        ]
        advance = Tally(len(queues), self.progress).advance

        def lane(_: int, share: Resources) -> None:
            def report(place: int, share_done: float) -> None:
                share.check_cancelled()
                advance(place, share_done)

            for place, (gram, queue) in enumerate(queues):
                if not queue.is_empty:
                    with gram.compiled(share, self.method.is_eager) as matrix:
                        compiled.work_on(
                            workload, queue, matrix, self.method, self.budget, partial(report, place)
                        )

        sizes = batch.box.spans.sizes
        if sizes @ sizes < _THREADED_FROM_WORK:
            lane(0, self.resources.with_threads(1))
        else:
            self.resources.map(lane, range(self.resources.lanes(len(numbers))))

    def _one_by_one(self, batch: Batch, found: Solutions, tols: Floats, numbers: Ints, is_cold: bool) -> None:
        advance = Tally(len(numbers), self.progress).advance
        whole = found.iterate

        def one(place: int, share: Resources) -> None:
            def report(share_done: float) -> None:
                share.check_cancelled()
                advance(place, share_done)

            number = int(numbers[place])
            span = batch.box.spans[number]
            problem = batch.problem(number, share, found.precisions[number])
            warm = None
            if not is_cold:
                beta, gradient, error = (
                    array[span].copy() for array in (whole.beta, whole.gradient, whole.error)
                )
                warm = Iterate(beta, gradient, error, int(found.iterations[number]), found.precisions[number])
            budget = structs.replace(self.budget, tol=float(tols[number]))
            solution = precision.solve(problem, self.method, budget, warm, report, verify=self.verify)
            whole.beta[span] = solution.iterate.beta
            whole.gradient[span] = solution.iterate.gradient
            whole.error[span] = solution.iterate.error
            found.iterations[number] = solution.iterate.iterations
            found.precisions[number] = solution.iterate.precision
            found.statuses[number] = solution.status
            advance(place, 1.0)

        if self.method.takes_turns:
            for place in range(len(numbers)):
                one(place, self.resources)
        else:
            self.resources.map(one, range(len(numbers)))
