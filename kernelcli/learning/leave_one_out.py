"""The leave-one-out loss of kernel ridge regression, with its gradient.

With P = (K + λI)⁻¹ and a = Py, the residual of row i in a fit to all the other rows is aᵢ/Pᵢᵢ (Rasmussen and Williams,
"Gaussian Processes for Machine Learning", section 5.4.2). For a group g that is left out whole, it is (P_gg)⁻¹a_g.
"""

import math
from typing import ClassVar

import numpy as np

from kernelcli.learning.covariance import Covariance
from kernelcli.learning.losses import loss_of
from kernelcli.learning.objective import Effort, Objective, Summary
from kernelcli.learning.sample import Sample
from kernelcli.learning.starts import SearchSpace
from kernelcli.system.arrays import Floats, Ints
from kernelcli.system.resources import Resources

_ONE_BLOCK_UP_TO_ROWS = 1300
_BYTES_AN_ENTRY = 16  # A block holds its inverse, and one more matrix while its gradient is computed.
_LEAST_GROUPS = 3  # With fewer groups in a block, single rows are left out instead.
# The prior on the log length scales about their mean is Student's t. It holds most of them close together, and its
# heavy tails let a few important columns go far.
_PRIOR_SCALE = 0.6
_PRIOR_DEGREES = 3
_MOST_SHRINKAGE = (
    1.3  # The most that the scores of classes may need to be multiplied by to fit their targets.
)
_MOST_HALVINGS = 30
_CLEAR_GAIN = 1.5  # In standard errors.


class LeaveOneOut(Objective):
    """Minus the loss of predicting each row from the others.

    A large sample is divided into two blocks that are predicted apart, since time grows as the cube of their rows.
    """

    effort: ClassVar = Effort(least_gain=2e-5)
    # Further steps improve the loss on these rows, and not the predictions for new ones.
    effort_with_scales: ClassVar = Effort(most_steps=20, least_gain=1e-4, stops_early=True)

    def __init__(self, space: SearchSpace, sample: Sample, resources: Resources) -> None:
        self.space = space
        self.sample = sample
        self._resources = resources
        n_blocks = 1 if len(sample) <= _ONE_BLOCK_UP_TO_ROWS else 2
        memory = resources.memory // n_blocks
        order = np.random.default_rng(0).permutation(len(sample))
        self._rows = [np.sort(rows) for rows in np.array_split(order, n_blocks)]
        self._blocks = [_Block(space, sample[rows], memory) for rows in self._rows]
        self._point: Floats = np.empty(0)  # Where the blocks were last evaluated.

    @staticmethod
    def rows_in_memory(memory: int) -> int:
        """Return the most rows that fit in so many bytes."""
        in_two_blocks = 2 * math.isqrt(memory // 2 // _BYTES_AN_ENTRY)
        if in_two_blocks > _ONE_BLOCK_UP_TO_ROWS:
            return in_two_blocks
        return math.isqrt(memory // _BYTES_AN_ENTRY)

    def at(self, point: Floats) -> tuple[float, Floats]:
        self._point = np.empty(0)
        losses, gradients = zip(
            *self._resources.map(lambda block, _: block.at(point), self._blocks), strict=True
        )
        self._point = point.copy()
        return -sum(losses), -np.sum(gradients, axis=0)

    def summary_at(self, point: Floats) -> Summary:
        if not np.array_equal(point, self._point):
            self.at(point)
        blocks, targets = self._blocks, self.sample.targets
        coefficients, residuals = np.empty_like(targets), np.empty_like(targets)
        for rows, block in zip(self._rows, blocks, strict=True):
            coefficients[rows], residuals[rows] = block.coefficients, block.residuals
        # The loss does not change with a factor on the covariance, so the likelihood chooses that.
        scale = max(sum(block.squared_norm for block in blocks), 0) / targets.size or 1.0
        determinants = targets.shape[1] * sum(block.log_determinant for block in blocks)
        return Summary(
            gain=sum(loss_of(block.sample.targets, block.sample)[0] - block.loss for block in blocks),
            log_likelihood=-(determinants + targets.size * math.log(2 * math.pi * math.e * scale)) / 2,
            coefficients=coefficients,
            residuals=residuals,
            scale=scale,
        )

    def noise_for_labels(self, point: Floats) -> float:
        """Return the noise at this point, or a lower one if it shrinks the scores so much that labels go wrong.

        The loss fits a slope to the scores, so it does not mind shrinkage. Ridge fits none, and may then give nearly
        every row to the largest class.
        """
        sample, point = self.sample, point.copy()
        scores, slope = self._scores_and_slope(point)
        labels, unshrunk = _labels(scores, sample), _labels(slope * scores, sample)
        gains = sample.weights * (1.0 * (unshrunk == sample.classes) - (labels == sample.classes))
        is_one_sided = np.bincount(labels).max() > len(sample) / 2
        if is_one_sided and gains.sum() > _CLEAR_GAIN * np.linalg.norm(gains):
            for _ in range(_MOST_HALVINGS):
                if self._scores_and_slope(point)[1] <= _MOST_SHRINKAGE:
                    break
                point[-1] -= math.log(2)
        return self.space.values_at(point)[-1]

    def _scores_and_slope(self, point: Floats) -> tuple[Floats, float]:
        """Return the left-out predictions, and the factor on them that fits the targets best."""
        targets = self.sample.targets
        scores = targets - self.summary_at(point).residuals
        weighted = self.sample.weights[:, None] * scores
        return scores, float(np.vdot(weighted, targets) / (np.vdot(weighted, scores) or 1))

    def log_prior(self, offsets: Floats) -> tuple[float, Floats]:
        spreads = _PRIOR_DEGREES * _PRIOR_SCALE**2 + offsets**2
        value = -(_PRIOR_DEGREES + 1) / 2 * np.log(spreads / (_PRIOR_DEGREES * _PRIOR_SCALE**2)).sum()
        return float(value), -(_PRIOR_DEGREES + 1) * offsets / spreads


def _labels(scores: Floats, sample: Sample) -> Ints:
    """Return the class that ridge would give each row, from these predictions of the centred targets."""
    low, high = sample.targets.min(axis=0), sample.targets.max(axis=0)
    if len(low) == 1:
        return (scores[:, 0] > (low + high) / 2).astype(np.int64)
    return (scores - low).argmax(axis=1)


class _Block:
    """Rows that are predicted from one another. It keeps the figures of the last point that it was evaluated at."""

    def __init__(self, space: SearchSpace, sample: Sample, memory: int) -> None:
        self.sample = sample
        self._covariance = Covariance(space, sample.x, sample.weights, memory)
        groups = np.empty(0) if sample.groups is None else sample.groups
        self._groups = [np.flatnonzero(groups == group) for group in np.unique(groups)]
        if not _LEAST_GROUPS <= len(self._groups) < len(sample):
            self._groups = []

    @np.errstate(all="ignore")
    def at(self, point: Floats) -> tuple[float, Floats]:
        """Return the loss and its gradient.

        Let B hold the entries of P within each group, so that the residuals are r = B⁻¹a, and let u = B⁻¹·∂loss/∂r.
        The derivative for the covariance is then the symmetric part of PMP − Puaᵀ, where M holds the entries of urᵀ
        within each group. Without groups, B and M are diagonal.
        """
        factor = self._covariance.factor_at(point, may_round=True)
        self.coefficients = a = factor.solve(self.sample.targets)
        self.log_determinant = float(np.log(factor.pivots).sum(dtype=np.float64))
        self.squared_norm = float(np.vdot(self.sample.targets, a))
        inverse = self._covariance.inverse(factor)
        dtype = inverse.dtype

        self.residuals = r = self._solve_within_groups(inverse, a)
        self.loss, loss_gradient = loss_of(r, self.sample)
        u = self._solve_within_groups(inverse, loss_gradient)
        if self._groups:
            product = np.empty_like(inverse)
            for rows in self._groups:
                within = u[rows] @ r[rows].T
                product[rows] = ((within + within.T) / 2).astype(dtype) @ inverse[rows]
        else:
            product = inverse * np.einsum("ij,ij->i", u, r).astype(dtype)[:, None]
        b = inverse @ u.astype(dtype)
        left, right = np.hstack([a, b]) / 2, np.hstack([b, a])

        def derivative(rows: slice, columns: slice) -> Floats:
            return inverse[rows] @ product[:, columns] - left[rows] @ right[columns].T

        return self.loss, self._covariance.gradient(derivative, in_scale=0.0)

    def _solve_within_groups(self, inverse: Floats, right: Floats) -> Floats:
        """Return B⁻¹·right in float64."""
        solved = np.divide(right, inverse.diagonal()[:, None], dtype=np.float64)
        for rows in self._groups:
            if len(rows) > 1:
                solved[rows] = np.linalg.solve(inverse[np.ix_(rows, rows)], right[rows])
        return solved
