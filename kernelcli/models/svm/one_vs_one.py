"""One against one: a machine for each pair of classes, and a vote. The later class of a pair is positive."""

from collections.abc import Callable
from functools import partial
from itertools import combinations

import numpy as np
from msgspec import Struct

from kernelcli.arrays import Bools, Floats, Ints
from kernelcli.models.base import Training
from kernelcli.models.fit import Fit, Part, SolverReport, plain_fit
from kernelcli.models.outputs import Predictions, by_sign
from kernelcli.resources import Resources
from kernelcli.solvers.budget import Progress, Tally


class Solved(Struct, frozen=True):
    """One machine with one output, on some of the training rows."""

    rows: Ints
    beta: Floats
    bias: float
    at_bound: Bools
    part: Part

    def as_fit(self, n_classes: int = 0) -> Fit:
        used = np.flatnonzero(self.beta)
        fields = {"at_bound": self.at_bound[used], "n_classes": n_classes}
        return plain_fit(self.rows[used], self.beta[used], self.bias, self.part, **fields)


# Takes the pair, its rows, their signs, and a share of the resources.
PairSolver = Callable[[tuple[int, int], Ints, Floats, Resources, Progress], Solved]


def class_pairs(n_classes: int) -> list[tuple[int, int]]:
    return list(combinations(range(n_classes), 2))


def fit_pairs(training: Training, weights: Floats, solve_pair: PairSolver) -> Fit:
    n_classes = len(training.classes or ())
    members = [np.flatnonzero((training.y == code) & (weights > 0)) for code in range(n_classes)]
    pairs = class_pairs(n_classes)
    advance = Tally(len(pairs), training.progress).advance

    def one(place: int, resources: Resources) -> Solved:
        pair = pairs[place]
        progress = partial(advance, place)
        negative, positive = members[pair[0]], members[pair[1]]
        if len(negative) and len(positive):
            rows = np.sort(np.concatenate([negative, positive]))
            solved = solve_pair(
                pair, rows, np.where(training.y[rows] == pair[1], 1.0, -1.0), resources, progress
            )
        else:  # A class without rows, as in a fold or under zero weights, loses to any class that has some.
            walkover = float(bool(len(positive)) - bool(len(negative)))
            part = Part(solver=SolverReport(objective=0.0, kkt_violation=0.0, duality_gap=0.0), n_at_bound=0)
            solved = Solved(negative[:0], np.zeros(0), walkover, np.zeros(0, np.bool_), part)
        solved.part.classes = pair
        progress(1.0)
        return solved

    sizes = [len(members[first]) + len(members[second]) for first, second in pairs]
    largest_first = sorted(range(len(pairs)), key=lambda place: -sizes[place])
    by_place = dict(zip(largest_first, training.resources.map(one, largest_first), strict=True))
    solved = [by_place[place] for place in range(len(pairs))]
    return solved[0].as_fit(2) if n_classes == 2 else _merge(solved, training.y, n_classes)


def _merge(solved: list[Solved], y: Ints, n_classes: int) -> Fit:
    coefficients, at_bound = np.zeros((len(y), n_classes - 1)), np.zeros(len(y), np.bool_)
    outputs = np.zeros((n_classes, n_classes - 1), np.int64)
    for output, ((first, second), one) in enumerate(zip(class_pairs(n_classes), solved, strict=True)):
        # A class's columns are its rivals in order, itself left out.
        coefficients[one.rows, np.where(y[one.rows] == first, second - 1, first)] = one.beta
        outputs[first, second - 1] = outputs[second, first] = output
        at_bound[one.rows] |= one.at_bound
    used = np.flatnonzero(coefficients.any(axis=1))
    support = used[np.argsort(y[used], kind="stable")]
    return Fit(
        support=support,
        coefficients=coefficients[support],
        block_ends=np.cumsum(np.bincount(y[support], minlength=n_classes)),
        block_outputs=outputs,
        bias=np.array([one.bias for one in solved]),
        at_bound=at_bound[support],
        n_classes=n_classes,
        parts=[one.part for one in solved],
    )


def tally(decision: Floats, n_classes: int) -> tuple[Floats, Floats]:
    """Each class's votes, and its summed decision values. A decision of exactly 0 is half a vote each."""
    sides = np.zeros((decision.shape[1], n_classes))
    for output, (first, second) in enumerate(class_pairs(n_classes)):
        sides[output, first], sides[output, second] = -1, 1
    signs = (decision.T > 0).astype(np.float32) - (decision.T < 0)
    return (sides.T.astype(np.float32) @ signs + np.float64(n_classes - 1)).T / 2, (sides.T @ decision.T).T


def vote(decision: Floats, n_classes: int) -> Predictions:
    if n_classes == 2:
        return by_sign(decision)
    votes, sums = tally(decision, n_classes)
    winners = np.where(votes == votes.max(axis=1, keepdims=True), sums, -np.inf).argmax(axis=1)
    return Predictions(values=winners, decision=decision, scores=votes + sums / (4 * (np.abs(sums) + 1)))


def has_clear_winner(fit: Fit, decision: Floats, error: Floats) -> Bools:
    """The rows on which one class beats every other by more than the error."""
    if fit.n_classes == 2:
        return np.abs(decision[:, 0]) > error[:, 0]
    # A class's outputs are its rivals in order, and it is the positive side against those before it.
    above = (decision > error).T
    below = (decision < -error).T
    wins = [
        above[rivals[:code]].all(axis=0) & below[rivals[code:]].all(axis=0)
        for code, rivals in enumerate(fit.block_outputs)
    ]
    return np.logical_or.reduce(wins)
