"""Support vector classification."""

from collections.abc import Sequence
from typing import Annotated, Any, ClassVar

import numpy as np
from msgspec import structs

from kernelcli.arrays import Bools, Floats, Ints, is_sparse
from kernelcli.datasets import Dataset, Task
from kernelcli.errors import SettingError, warn
from kernelcli.models.base import Magnitudes, Training
from kernelcli.models.class_weights import ClassWeight, class_factors, weights_with_classes
from kernelcli.models.deciding import Costs, Deciding, Threshold
from kernelcli.models.fit import Fit
from kernelcli.models.outputs import Predictions, by_probability
from kernelcli.models.rule import Rule
from kernelcli.models.svm import calibration
from kernelcli.models.svm.base import UNPROVABLE, Nu, Solving, SupportVectorMachine, SvmDetails
from kernelcli.models.svm.duals import Duals, filled, signed_box
from kernelcli.models.svm.one_vs_one import ClassPairs, MergedPairs, has_clear_winner, pair_sides, vote
from kernelcli.models.svm.samples import Arrangement, Samples, Solved
from kernelcli.schema import PositiveOrInfinite, about
from kernelcli.solvers.qp.batch import Batch

_NARROWEST_MARGIN = 1e-11  # For nu_svc, as a share of the widest that its multipliers could give.
_TIGHTEST_CUT = 1e-3  # Of nu_svc's working tolerance, from one solve to the next.
_FAR_OUT = 1e-5  # The rows' extent, as a share of their distance from the origin.


class Classifier(SupportVectorMachine, Deciding, frozen=True, kw_only=True):
    sign_is_label: ClassVar = True
    class_weight: ClassWeight = None
    probability: Annotated[bool, about("Calibrate probabilities, at the cost of five more fits.")] = False
    costs: Costs = None
    threshold: Threshold = None

    @property
    def data_task(self) -> Task:
        return "classification"

    @property
    def has_probabilities(self) -> bool:
        return self.probability

    @property
    def makes_inner_splits(self) -> bool:
        return self.probability or self.tunes_threshold

    def with_rule(self, fit: Fit, training: Training) -> Fit:
        if self.probability and self.class_weight:
            fit = structs.replace(fit, rule=Rule(by_votes=True))
        return super().with_rule(fit, training)

    def check_rows(self, rows: Dataset) -> None:
        super().check_rows(rows)
        if isinstance(self.class_weight, dict):
            class_factors(rows.classes or [], self.class_weight)
        if self.class_weight and self.costs_are_weights:
            warn("model.class_weight is ignored, since model.costs already weighs the classes")

    def problem_sizes(self, y: Any, weights: Floats) -> Ints:
        counts = np.bincount(y[weights > 0], minlength=2)
        return counts[pair_sides(len(counts))].sum(axis=0)

    def arrangement(self, training: Training) -> Arrangement:
        if training.memo is None:
            return ClassPairs(training)
        weights, pairs = training.memo.get("pairs", (None, None))
        if weights is not training.weights:
            pairs = ClassPairs(training)
            training.memo["pairs"] = training.weights, pairs
        return pairs

    def fit_all(self, trainings: Sequence[Training]) -> list[Fit]:
        class_weight = None if self.costs_are_weights else self.class_weight
        weighted = [
            self.weighted_by_costs(structs.replace(one, weights=weights_with_classes(one, class_weight)))
            for one in trainings
        ]
        self.check_weights(weighted)
        if not self.probability:
            return super().fit_all(weighted)
        return [
            calibration.calibrated(one, unweighted.weights, self.fit_together)
            for one, unweighted in zip(weighted, trainings, strict=True)
        ]

    def check_weights(self, trainings: Sequence[Training]) -> None:
        """Refuse settings that the classes' weights rule out."""

    def accepts(self, fit: Fit) -> bool:
        pairs = fit.n_classes * (fit.n_classes - 1) // 2
        calibrated = not self.probability or np.shape(sigmoids_of(fit)) == (pairs, 2)
        return fit.n_classes >= 2 and len(fit.bias) == len(fit.parts) == pairs and calibrated

    @property
    def labels_by_sign(self) -> bool:
        return not self.probability and self.threshold is None

    def has_clear_label(self, fit: Fit, decision: Floats, error: Floats) -> Bools:
        return has_clear_winner(fit, decision, error)

    def interpret(self, fit: Fit, decision: Floats) -> Predictions:
        if not self.probability:
            return fit.rule.applied(vote(decision, fit.n_classes))
        found = by_probability(decision, calibration.couple(decision, sigmoids_of(fit), fit.n_classes))
        if fit.rule.by_votes:
            return structs.replace(found, values=vote(decision, fit.n_classes).values)
        return fit.rule.applied(found)


class Svc(Classifier, frozen=True, kw_only=True):
    """Maximise Σα − ½ΣΣ αᵢαⱼyᵢyⱼK(xᵢ,xⱼ) subject to Σαᵢyᵢ = 0 and 0 ≤ αᵢ ≤ C·weightᵢ."""

    name: ClassVar = "svc"
    aliases: ClassVar = ("c_svc", "svm")
    title: ClassVar = "support vector classification"
    C: Annotated[PositiveOrInfinite, about("The cost of a margin error; inf is the hard margin.")] = 1.0

    def default_grid(self) -> dict[str, Any]:
        return {"C": "log2:-5:15:2"}

    def scaled_grid(self, magnitudes: Magnitudes) -> dict[str, Any]:
        return {"C": magnitudes.costs()}

    def arrangement(self, training: Training) -> Arrangement:
        copies = training.gram.first_copies
        if copies is None or np.inf == self.C:
            return super().arrangement(training)
        return MergedPairs(training, copies, self.C)

    def solve(self, samples: Samples, solving: Solving) -> Solved:
        box = signed_box(samples.targets, self.C * samples.weights, samples.spans)
        batch = Batch(
            grams=samples.grams, rows=samples.rows, linear=-samples.targets, box=box, weights=samples.weights
        )
        duals = solving.along_costs(batch)
        if np.inf == self.C:
            _report_hard_margin(duals, samples)
        return duals.solved()


class NuSvc(Classifier, frozen=True, kw_only=True):
    """Minimise ΣΣ αᵢαⱼyᵢyⱼK(xᵢ,xⱼ) subject to Σαᵢyᵢ = 0, Σα = nu·n and 0 ≤ α ≤ 1; then rescale to margins of ±1."""

    name: ClassVar = "nu_svc"
    aliases: ClassVar = ("nusvc",)
    title: ClassVar = "classification with a share nu of margin errors"
    remedies: ClassVar = {
        "stalled": f"{UNPROVABLE}; raise model.nu, or ask for a larger tol",
        "not_separable": "at this nu the classes leave no margin; raise model.nu",
    }
    nu: Nu = 0.5

    def default_grid(self) -> dict[str, Any]:
        return {"nu": [0.05, 0.1, 0.2, 0.3, 0.5]}

    def check_rows(self, rows: Dataset) -> None:
        super().check_rows(rows)
        if self.class_weight is None and not self.costs and rows.y is not None:
            self._check_feasible(rows.y.astype(np.int64), rows.weights, rows.classes)

    def check_weights(self, trainings: Sequence[Training]) -> None:
        for training in trainings:
            self._check_feasible(training.y, training.weights, training.classes)

    def _check_feasible(self, y: Ints, weights: Floats | None, classes: list[str] | None) -> None:
        """The lightest class and the heaviest have the lowest limit."""
        totals = np.bincount(y, weights)
        present = np.flatnonzero(totals)
        ends = sorted(present[np.argsort(totals[present], kind="stable")[[0, -1]]])
        limit = 2 * totals[ends].min() / totals[ends].sum()
        if self.nu > limit * (1 + 1e-12):
            pair = " and ".join(f"'{(classes or [])[code]}'" for code in ends)
            raise SettingError(
                "model.nu", f"{self.nu:g} is too large for the classes {pair}; their limit is {limit:.4g}"
            )

    def solve(self, samples: Samples, solving: Solving) -> Solved:
        spans = samples.spans
        sides = [samples.weights * (samples.targets == sign) for sign in (-1, 1)]
        totals = np.array([spans.sum(side) for side in sides])
        # A calibration fold may fall short.
        each = np.minimum(self.nu * totals.sum(axis=0) / 2, totals.min(axis=0))
        negative, positive = (filled(side, each, spans, solving.seed) for side in sides)
        batch = Batch(
            grams=samples.grams,
            rows=samples.rows,
            linear=np.zeros(len(samples.rows)),
            box=signed_box(samples.targets, samples.weights, spans, by_sign=True),
            weights=samples.weights,
            start=positive - negative,
        )
        narrowest = _NARROWEST_MARGIN * each * spans.max(np.abs(batch.diagonal())) + 1e-100

        # `tol` is meant for the rescaled machine, and the scale is known only once the problem is nearly solved.
        tols = np.full(len(spans), self.tol)
        found = solving.solver.solve(batch)
        while True:
            duals = Duals(batch, found)
            half_widths = (duals.rho[1] - duals.rho[0]) / 2
            has_converged = np.array(found.statuses) == "converged"
            is_loose = ~(tols <= self.tol * half_widths)
            again = has_converged & is_loose & (np.maximum(half_widths, tols) > narrowest)
            if not again.any():
                break
            tols = np.where(again, np.maximum(0.9 * self.tol * half_widths, _TIGHTEST_CUT * tols), tols)
            found = solving.solver.solve(batch, found, tols, again)

        has_margin = half_widths > narrowest
        for number in np.flatnonzero(has_converged & (is_loose | ~has_margin)):
            duals.statuses[number] = "not_separable"
        return duals.solved(scale=1 / np.where(has_margin, half_widths, 1))


def sigmoids_of(fit: Fit) -> Any:
    """None if it was fitted without probabilities."""
    return fit.details.sigmoids if isinstance(fit.details, SvmDetails) else None


@np.errstate(all="ignore")
def _report_hard_margin(duals: Duals, samples: Samples) -> None:
    # The primal is feasible only once (w, b) is stretched until every row clears the margin.
    residual = duals.found.iterate.gradient - samples.spans.spread(duals.rho[0])
    least = samples.spans.min(samples.targets * residual + 1)
    primal = np.where(least > 1e-100, duals.squared_norms / (2 * least * least), np.inf)
    duals.duality_gaps = np.maximum(primal - duals.objectives, 0.0)
    for number, gram in enumerate(samples.grams):
        if duals.statuses[number] == "not_separable" and _is_too_far_out(gram):
            duals.statuses[number] = "stalled"


def _is_too_far_out(gram: Any) -> bool:
    """Far enough from the origin, dot products cannot tell rows apart, though a margin may well exist."""
    if is_sparse(gram.x) or "dot" not in gram.kernel.all_reads():
        return False
    return bool(0 < np.ptp(gram.x, axis=0).max() < _FAR_OUT * np.abs(gram.x).max())
