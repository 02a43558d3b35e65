"""Support vector classification."""

from typing import Annotated, Any, ClassVar

import numpy as np
from msgspec import Struct, structs

from kernelcli import metrics
from kernelcli.arrays import Bools, Floats, Ints, is_sparse
from kernelcli.datasets import Dataset, Task
from kernelcli.errors import SettingError, warn
from kernelcli.gram.duplicates import Merged
from kernelcli.models.base import Training
from kernelcli.models.class_weights import ClassWeight, class_factors, weights_with_classes
from kernelcli.models.fit import Fit
from kernelcli.models.outputs import Predictions, by_probability
from kernelcli.models.svm import calibration
from kernelcli.models.svm.base import (
    Dual,
    Nu,
    SupportVectorMachine,
    SvmDetails,
    filled,
    signed_box,
    solve_along_costs,
    solve_dual,
)
from kernelcli.models.svm.one_vs_one import Solved, class_pairs, fit_pairs, has_clear_winner, vote
from kernelcli.resources import Resources
from kernelcli.schema import PositiveOrInfinite, about
from kernelcli.solvers.budget import Budget, Progress, no_progress, worst_status
from kernelcli.solvers.qp.problem import Problem

_NARROWEST_MARGIN = 1e-11  # For nu_svc, as a share of the widest that its multipliers could give.


class Pair(Struct, frozen=True):
    """The problem of one pair of classes. `rows` are training rows; the other arrays run along them."""

    classes: tuple[int, int]
    rows: Ints
    signs: Floats
    weights: Floats
    budget: Budget
    resources: Resources
    progress: Progress

    def only(self, kept: Bools) -> "Pair":
        cut = {name: getattr(self, name)[kept] for name in ("rows", "signs", "weights")}
        return structs.replace(self, progress=no_progress, **cut)


class Classifier(SupportVectorMachine, frozen=True, kw_only=True):
    sign_is_label: ClassVar = True
    class_weight: ClassWeight = None
    probability: Annotated[bool, about("Calibrate probabilities, at the cost of five more fits.")] = False

    @property
    def data_task(self) -> Task:
        return "classification"

    def metrics(self, n_classes: int) -> tuple[str, ...]:
        return metrics.CLASSIFICATION + (metrics.PROBABILITY if self.probability else ())

    def check_rows(self, rows: Dataset) -> None:
        if isinstance(self.class_weight, dict):
            class_factors(rows.classes or [], self.class_weight)

    def problem_sizes(self, y: Any, weights: Floats) -> list[int]:
        counts = np.bincount(y[weights > 0]).tolist()
        return [counts[first] + counts[second] for first, second in class_pairs(len(counts))]

    def solve_pair(self, training: Training, pair: Pair) -> Solved:
        raise NotImplementedError

    def fit(self, training: Training) -> Fit:
        weights, budget = weights_with_classes(training, self.class_weight), self.budget()
        sigmoids: dict[tuple[int, int], Floats] = {}

        def one(
            classes: tuple[int, int], rows: Ints, signs: Floats, share: Resources, progress: Progress
        ) -> Solved:
            pair = Pair(classes, rows, signs, weights[rows], budget, share, progress)
            solved = self.solve_pair(training, pair)
            if self.probability:
                sigmoids[classes] = self._calibrate(training, pair, solved)
            return solved

        fit = fit_pairs(training, weights, one)
        if not self.probability:
            return fit
        walkover = np.array([30.0, 0.0])  # A class without rows has a decision of ±1 against it.
        lines = np.array([sigmoids.get(pair, walkover) for pair in class_pairs(fit.n_classes)])
        return structs.replace(fit, details=SvmDetails(sigmoids=lines))

    def _calibrate(self, training: Training, pair: Pair, solved: Solved) -> Floats:
        """On held-out decision values where there are rows enough; the slope is never negative."""

        def decide(one: Solved, rows: Ints) -> Floats:
            used = np.flatnonzero(one.beta)
            matrix = training.gram.matrix(np.concatenate([rows, one.rows[used]]), pair.resources)
            columns = len(rows) + np.arange(len(used))
            return matrix.bounded_product(np.arange(len(rows)), columns, one.beta[used])[0] + one.bias

        positive, weights = pair.signs > 0, training.weights[pair.rows]
        if min(positive.sum(), (~positive).sum()) >= calibration.LEAST_ROWS:
            folds, decision = calibration.deal(pair.signs, training.seed), np.zeros(len(pair.rows))
            for fold in range(calibration.FOLDS):
                inner = self.solve_pair(structs.replace(training, verify=False), pair.only(folds != fold))
                decision[folds == fold] = decide(inner, pair.rows[folds == fold])
                solved.part.solver.status = worst_status(
                    [solved.part.solver.status, inner.part.solver.status]
                )
            if (line := calibration.fit_sigmoid(decision, positive, weights))[0] > 0:
                return line
            warn(
                "held-out decision values say nothing of some classes, so their probabilities are only the class shares"
            )
        else:
            warn(
                f"a class has fewer than {calibration.LEAST_ROWS} rows, too few to calibrate on held-out ones; "
                "its probabilities come from the training rows, and are rough"
            )
            if (line := calibration.fit_sigmoid(decide(solved, pair.rows), positive, weights))[0] > 0:
                return line
        return calibration.fit_sigmoid(np.zeros(len(weights)), positive, weights)

    def accepts(self, fit: Fit) -> bool:
        pairs = fit.n_classes * (fit.n_classes - 1) // 2
        calibrated = not self.probability or np.shape(sigmoids_of(fit)) == (pairs, 2)
        return fit.n_classes >= 2 and len(fit.bias) == len(fit.parts) == pairs and calibrated

    @property
    def labels_by_sign(self) -> bool:
        return not self.probability

    def has_clear_label(self, fit: Fit, decision: Floats, error: Floats) -> Bools:
        return has_clear_winner(fit, decision, error)

    def interpret(self, fit: Fit, decision: Floats) -> Predictions:
        if not self.probability:
            return vote(decision, fit.n_classes)
        return by_probability(decision, calibration.couple(decision, sigmoids_of(fit), fit.n_classes))


class Svc(Classifier, frozen=True, kw_only=True):
    """Maximise Σα − ½ΣΣ αᵢαⱼyᵢyⱼK(xᵢ,xⱼ) subject to Σαᵢyᵢ = 0 and 0 ≤ αᵢ ≤ C·weightᵢ."""

    name: ClassVar = "svc"
    aliases: ClassVar = ("c_svc", "svm")
    title: ClassVar = "support vector classification"
    C: Annotated[PositiveOrInfinite, about("The cost of a margin error; inf is the hard margin.")] = 1.0

    def default_grid(self) -> dict[str, Any]:
        return {"C": "log2:-5:15:2"}

    def solve_pair(self, training: Training, pair: Pair) -> Solved:
        copies = training.gram.first_copies
        if copies is None or np.inf == self.C:
            return self._solve_distinct(training, pair)
        merged = Merged(2 * copies[pair.rows] + (pair.signs > 0), pair.weights)
        distinct = structs.replace(
            pair, rows=pair.rows[merged.kept], signs=pair.signs[merged.kept], weights=merged.weights
        )
        solved = self._solve_distinct(training, distinct)
        beta = merged.spread(solved.beta, self.C)
        at_bound = np.abs(beta) == self.C * pair.weights
        solved.part.n_support_vectors, solved.part.n_at_bound = (
            int(np.count_nonzero(beta)),
            int(at_bound.sum()),
        )
        return structs.replace(solved, rows=pair.rows, beta=beta, at_bound=at_bound)

    def _solve_distinct(self, training: Training, pair: Pair) -> Solved:
        box = signed_box(pair.signs, self.C * pair.weights)
        problem = Problem(training.matrix(pair.rows, pair.resources), -pair.signs, box, pair.weights)
        dual = solve_along_costs(problem, training, pair.budget, pair.progress, key=pair.rows.tobytes())
        if np.inf == self.C:
            _report_hard_margin(dual, training)
        return dual.solved(pair.rows, -dual.rho[0])


class NuSvc(Classifier, frozen=True, kw_only=True):
    """Minimise ΣΣ αᵢαⱼyᵢyⱼK(xᵢ,xⱼ) subject to Σαᵢyᵢ = 0, Σα = nu·n and 0 ≤ α ≤ 1; then rescale to margins of ±1."""

    name: ClassVar = "nu_svc"
    aliases: ClassVar = ("nusvc",)
    title: ClassVar = "classification with a share nu of margin errors"
    nu: Nu = 0.5

    def default_grid(self) -> dict[str, Any]:
        return {"nu": [0.05, 0.1, 0.2, 0.3, 0.5]}

    def check_rows(self, rows: Dataset) -> None:
        super().check_rows(rows)
        if self.class_weight is None and rows.y is not None:
            totals = np.bincount(rows.y.astype(np.int64), rows.weights)
            present = np.flatnonzero(totals)
            ends = sorted(present[np.argsort(totals[present], kind="stable")[[0, -1]]])
            self._check_feasible(totals[ends], [(rows.classes or [])[code] for code in ends])

    def _check_feasible(self, totals: Any, labels: list[str]) -> None:
        if self.nu > (limit := 2 * totals.min() / totals.sum()) * (1 + 1e-12):
            pair = " and ".join(f"'{label}'" for label in labels)
            raise SettingError(
                "model.nu", f"{self.nu:g} is too large for the classes {pair}; their limit is {limit:.4g}"
            )

    def solve_pair(self, training: Training, pair: Pair) -> Solved:
        positive, weights = pair.signs > 0, pair.weights
        totals = np.bincount(positive, weights)
        if len(weights) == np.count_nonzero(np.isin(training.y, pair.classes) & (training.weights > 0)):
            self._check_feasible(totals, [(training.classes or [])[code] for code in pair.classes])
        each = min(
            self.nu * totals.sum() / 2, totals.min()
        )  # A calibration fold may fall just past the limit.
        start = filled(weights * positive, each, training.seed) - filled(
            weights * ~positive, each, training.seed
        )
        box = signed_box(pair.signs, weights, positive.view(np.uint8))
        problem = Problem(
            training.matrix(pair.rows, pair.resources), np.zeros(len(start)), box, weights, start
        )
        narrowest = _NARROWEST_MARGIN * each * np.abs(problem.matrix.diagonal).max() + 1e-100

        # `tol` is meant for the rescaled machine, and the scale is known only once the problem is nearly solved.
        tol = self.tol
        warm = None
        while True:
            dual = solve_dual(problem, training, structs.replace(pair.budget, tol=tol), pair.progress, warm)
            warm = dual.iterate
            low, high = dual.rho.tolist()
            half_width = (high - low) / 2
            is_tight_enough = tol <= self.tol * half_width
            if dual.report.status != "converged" or is_tight_enough or max(half_width, tol) <= narrowest:
                break
            tol = max(0.9 * self.tol * half_width, tol / 1000)

        report = dual.report
        if report.status == "converged" and (half_width <= narrowest or not is_tight_enough):
            report.status = "not_separable"
        scale = 1 / half_width if half_width > narrowest else 1.0
        report.kkt_violation = (report.kkt_violation or 0) * scale
        report.objective = (report.objective or 0) * scale * scale
        report.duality_gap = (report.duality_gap or 0) * scale * scale
        return dual.solved(pair.rows, -(low + high) / 2 * scale, scale)


def sigmoids_of(fit: Fit) -> Any:
    """None if it was fitted without probabilities."""
    return fit.details.sigmoids if isinstance(fit.details, SvmDetails) else None


def _report_hard_margin(dual: Dual, training: Training) -> None:
    # The primal is feasible only once (w, b) is stretched until every row clears the margin.
    signs = -dual.problem.linear
    least = float((signs * (dual.iterate.gradient - dual.rho[0]) + 1).min())
    primal = dual.squared_norm / (2 * least * least) if least > 1e-100 else np.inf
    dual.report.duality_gap = max(primal - (dual.report.objective or 0), 0.0)

    if dual.report.status == "not_separable" and _too_far_out(training):
        dual.report.status = "stalled"


def _too_far_out(training: Training) -> bool:
    """Far enough from the origin, dot products cannot tell rows apart, though a margin may well exist."""
    x = training.gram.x
    if is_sparse(x) or "dot" not in training.gram.kernel.all_reads():
        return False
    return bool(0 < np.ptp(x, axis=0).max() < 1e-5 * np.abs(x).max())
