"""A low-rank factor of a kernel matrix by randomly pivoted Cholesky, which preconditions conjugate gradients.

Chen, Epperly, Tropp and Webber, "Randomly pivoted Cholesky" (2022); Díaz, Epperly, Frangella, Tropp and Webber,
"Robust, randomized preconditioning for kernel ridge regression" (2023).
"""

import math
import time
from typing import Protocol

import numpy as np

from kernelcli.solvers.budget import Progress, no_progress
from kernelcli.solvers.linear.conjugate import Operator
from kernelcli.solvers.linear.dense import cholesky_with_jitter
from kernelcli.system.arrays import FLOAT64_ROUNDOFF, Floats, Ints
from kernelcli.system.resources import Resources

_PIVOTS_AT_ONCE = 100
_COLUMNS_AT_ONCE = 1024
# A thread takes one column at a time for this many bytes of its memory, and uses about a tenth of them.
_BYTES_A_COLUMN = 25_000
_ENTRIES_FOR_A_THREAD = 500_000
# Pivots that are drawn together can be nearly dependent. A combination of them is dropped if its variance is below
# this share of the largest, since dividing by it would magnify rounding errors.
_LEAST_SHARE = 1e-3
# A variance below 0 by this share of the largest diagonal entry shows an indefinite matrix, and not rounding.
INDEFINITE_FROM = 1e-6
LEAST_SHIFT = 1e-12  # As a share of the trace. With less, the Woodbury formula would lose all its digits.
# Iterations must promise to take at most this share of a factorisation's time, since their estimate is rough.
_PROMISED_SHARE = 0.5
_STEEPEST_DECAY = 2.0  # A spectrum's steep start does not last.
# Under a time limit, pivots get this share. The rest is for the factor's Gram matrix and for the steps.
_SHARE_OF_TIME = 0.2
_HOPELESS_STEPS = 60
_HOPELESS_RESIDUAL = 2  # The mean of the residual diagonal, as a multiple of the penalty.
_JUDGED_FROM_SHARE = 1 / 32  # The first pivots say little about the rest of the spectrum.


class ProductMatrix(Protocol):
    """A symmetric matrix that is read only through its diagonal, a few of its rows, and products."""

    diagonal: Floats
    resources: Resources

    def block(self, rows: Ints, columns: Ints | slice, resources: Resources) -> Floats:
        """Return these rows and columns as a new array."""

    def times(self, vectors: Floats) -> Floats:
        """Return the matrix @ vectors."""

    def keep_within(self, memory: int) -> None:
        """Let the matrix keep this many bytes of its entries from one product to the next."""

    def product_cost(self, outputs: int, memory: int) -> float:
        """Estimate the multiply-adds that take as long as a product with this many vectors, given that memory."""


def reading_cost(outputs: int) -> float:
    """Return the multiply-adds that take as long as multiplying a stored entry twice with this many vectors."""
    return 12 + 3 * outputs


def factoring_cost(rows: int) -> float:
    """Return the multiply-adds of a whole Cholesky factorisation."""
    return rows**3 / 6


class PivotedCholesky:
    """A factor F with FᵀF ≈ RKR, where R is the diagonal matrix of `roots`. F has a column for each row of K."""

    def __init__(self, matrix: ProductMatrix, roots: Floats, seed: int) -> None:
        self._matrix = matrix
        self._roots = roots
        self._random = np.random.default_rng(seed)
        self.residual = matrix.diagonal * roots * roots  # The diagonal of RKR − FᵀF.
        self.trace = float(np.abs(self.residual).sum())
        self._largest = float(np.abs(self.residual).max())
        self.rounding = len(roots) * FLOAT64_ROUNDOFF * self._largest  # A smaller residual counts as 0.
        self.factor = np.empty((0, len(roots)))
        self.is_indefinite = bool(self.residual.min() < -INDEFINITE_FROM * self._largest)
        self._left_out = self.trace  # An estimate of the largest eigenvalue of RKR − FᵀF.
        # Since the first pivots, that estimate has fallen as rank ** -decay.
        self._decay = _STEEPEST_DECAY
        self._first = 0, 0.0  # The rank and that estimate after the first pivots.
        self._rank = 0
        self._last = 0, self.trace  # The rank and the residual's trace before the latest pivots.
        self.is_hopeless = False

    @property
    def is_complete(self) -> bool:
        """Whether FᵀF is the whole matrix, to within rounding."""
        return not self.is_indefinite and self.residual.max() <= self.rounding

    def expected_steps(self, penalty: float, more: Ints | int = 0) -> Floats:
        """Estimate the steps of conjugate gradients on RKR + penalty·I, if the factor had this many more rows.

        Steps grow as the root of the condition number. The largest eigenvalue that is left out is taken to fall as a
        power of the rank.
        """
        left_out = self._left_out * ((self._rank + 1) / (self._rank + 1 + more)) ** self._decay
        left_out += LEAST_SHIFT * self.trace
        return 3 + 5 * np.sqrt(left_out / max(penalty, self.rounding, np.finfo(float).tiny))

    def _expected_residual(self, rank: int) -> float:
        """Estimate the mean of the residual diagonal at this rank, if it goes on falling as a power of the rank."""
        last_rank, last_trace = self._last
        trace = float(self.residual.clip(0).sum()) + self.rounding
        power = math.log(last_trace / trace) / math.log((self._rank + 1) / (last_rank + 1))
        return trace / len(self.residual) * (self._rank / rank) ** max(power, 0)

    def step_cost(self, rank: int, outputs: int, memory: int) -> float:
        """Estimate the multiply-adds that take as long as a step of conjugate gradients, with a factor of this rank."""
        entries = rank * len(self._roots)
        preconditioning = entries * reading_cost(outputs)
        return self._matrix.product_cost(outputs, memory - 8 * entries) + preconditioning

    def grow(
        self,
        penalty: float,
        outputs: int,
        memory: int,
        may_factor: bool,
        deadline: float,
        progress: Progress = no_progress,
        most_share: float = 0.85,
        give_up_at: float = math.inf,
    ) -> bool:
        """Add pivots for as long as they save more than they cost in solving with RKR + penalty·I.

        The factor takes at most `most_share` of `memory`, and the matrix may keep the rest. With `may_factor`,
        return False as soon as factoring the whole matrix looks quicker than the work that remains. Just below the
        rank `give_up_at`, stop and set `is_hopeless` if many steps remain, and no rank that fits in memory would
        bring the residual near the penalty.
        """
        count = len(self._roots)
        most_cost = _PROMISED_SHARE * factoring_cost(count) if may_factor else math.inf
        # Beside the factor, there must be room for two matrices of rank × rank.
        most_rank = int(min(count, (math.sqrt(count**2 + max(memory, 0) * most_share) - count) / 4))
        now = time.monotonic()
        enough_at = now + _SHARE_OF_TIME * (deadline - now)
        room = np.empty((most_rank, count))
        while True:
            rank = self._rank
            is_last = rank == most_rank or self.is_complete or self.is_indefinite
            ranks = np.arange(rank, (rank if is_last else most_rank) + 1, _PIVOTS_AT_ONCE // 2)
            steps = self.expected_steps(penalty, ranks - rank)
            step_costs = np.array([self.step_cost(one, outputs, memory) for one in ranks.tolist()])
            # F and FFᵀ each cost count·rank²/2, and only the rows of F so far have been paid for.
            costs = count * (ranks**2.0 - rank**2 / 2) + steps * step_costs
            best = int(costs.argmin())
            is_last |= best == 0 and rank > 0
            # The margin for error shrinks as work is done, since giving up would waste that work.
            is_too_costly = costs[best] - 2 * count * rank**2 > most_cost
            if is_too_costly and (is_last or rank >= _JUDGED_FROM_SHARE * count):
                return False
            if give_up_at - _PIVOTS_AT_ONCE < rank <= give_up_at and steps[0] > _HOPELESS_STEPS:
                self.is_hopeless = self._expected_residual(most_rank) > _HOPELESS_RESIDUAL * penalty
            if is_last or self.is_hopeless or time.monotonic() > enough_at:
                break
            progress(rank / max(ranks[best], 1))
            if not self._add_pivots(room):
                most_rank = rank
        room.resize((rank, count), refcheck=False)
        self.factor = room
        self._matrix.keep_within(memory - room.nbytes - 16 * rank * rank)
        return True

    def _add_pivots(self, room: Floats) -> bool:
        """Draw pivots in proportion to the residual diagonal, and add rows to F in `room`. Return whether any were."""
        matrix, roots, rank = self._matrix, self._roots, self._rank
        chances = self.residual.clip(0)
        draws = min(_PIVOTS_AT_ONCE, len(room) - rank)
        pivots = np.unique(self._random.choice(len(roots), draws, p=chances / chances.sum()))
        known = room[:rank, pivots].T
        among = matrix.block(pivots, pivots, matrix.resources) * np.outer(roots[pivots], roots[pivots])
        values, vectors = np.linalg.eigh(among - known @ known.T)
        self.is_indefinite = values[0] < -INDEFINITE_FROM * self._largest * len(pivots)
        kept = values > max(_LEAST_SHARE * values[-1], self.rounding / 2)
        if self.is_indefinite or not kept.any():
            return False
        mix = (vectors[:, kept] / np.sqrt(values[kept])).T
        of_block, of_known = mix * roots[pivots], mix @ known
        new = room[rank : rank + len(mix)]

        width = min(
            _COLUMNS_AT_ONCE, 1 + matrix.resources.memory // matrix.resources.threads // _BYTES_A_COLUMN
        )

        def extend(start: int, share: Resources) -> Floats:
            span = slice(start, start + width)
            piece = of_block @ matrix.block(pivots, span, share)
            piece *= roots[span]
            piece -= of_known @ room[:rank, span]
            new[:, span] = piece
            return piece @ piece.T

        moment = sum(matrix.resources.map(extend, range(0, len(roots), width)))
        residual = self.residual - np.einsum("ij,ij->j", new, new)
        self.is_indefinite = residual.min() < -INDEFINITE_FROM * self._largest
        if self.is_indefinite:
            return False
        self._last = rank, float(self.residual.clip(0).sum())
        self.residual = residual
        self._rank += len(new)
        self._left_out = min(
            float(np.linalg.eigvalsh(moment)[-1]), float(residual.clip(0).sum()) + self.rounding
        )
        if not rank:
            self._first = self._rank, self._left_out
        elif self._rank >= 1.5 * self._first[0]:
            power = math.log(self._first[1] / self._left_out) / math.log(self._rank / self._first[0])
            self._decay = min(max(power, 0), _STEEPEST_DECAY)
        return True

    def inverse(self, penalty: float) -> Operator:
        """Return a function that applies an approximate inverse of RKR + penalty·I, by the Woodbury formula."""
        factor, resources = self.factor, self._matrix.resources
        if not len(factor):
            return lambda vectors: vectors
        # The mean of the residual diagonal stands for all that the factor leaves out.
        shift = max(penalty + float(self.residual.mean()), LEAST_SHIFT * self.trace)
        with resources.blas():
            moment = factor @ factor.T
        small, _ = cholesky_with_jitter(moment.copy, np.full(len(factor), shift))
        n_pieces = resources.n_workers(factor.size // _ENTRIES_FOR_A_THREAD)
        pieces = np.array_split(factor, n_pieces)

        def apply(vectors: Floats) -> Floats:
            projected = np.vstack(resources.map(lambda piece, _: np.dot(piece, vectors), pieces))
            pairs = list(zip(np.array_split(small.solve(projected), n_pieces), pieces, strict=True))
            parts = resources.map(lambda pair, _: np.dot(pair[0].T, pair[1]), pairs)
            return (vectors - np.sum(parts, axis=0).T) / shift

        return apply
