"""The size of a regression's errors as a function of its prediction, which scales its intervals.

This is the locally weighted conformal prediction of Lei, G'Sell, Rinaldo, Tibshirani and Wasserman (2018).
"""

import math

import numpy as np
from msgspec import Struct

from kernelcli.system.arrays import Floats, Ints

_PARTS = 5
_LEAST_ROWS_IN_BIN = 20
# No bin's size is below this share of the mean error, since a bin of exact predictions would have a size of 0.
_LEAST_SIZE = 0.02
_STANDARD_ERRORS = 2


class Spread(Struct, frozen=True, eq=False):
    """A piecewise linear curve of the mean absolute error against the prediction. It is flat beyond its knots."""

    knots: Floats
    sizes: Floats
    # The held-out errors in order of size, each divided by a curve that was fitted without it.
    scaled_errors: Floats

    def at(self, predictions: Floats) -> Floats:
        return np.interp(predictions, self.knots, self.sizes)

    @property
    def is_valid(self) -> bool:
        """Whether the arrays, which may come from a damaged file, make a positive curve and some errors."""
        arrays = (self.knots, self.sizes, self.scaled_errors)
        return (
            all(one.ndim == 1 and one.size and np.isfinite(one).all() for one in arrays)
            and len(self.knots) == len(self.sizes)
            and bool((np.diff(self.knots) >= 0).all() and self.sizes.min() > 0 <= self.scaled_errors.min())
        )


def fit_spread(predictions: Floats, errors: Floats, folds: Ints | None = None) -> Spread | None:
    """Fit the spread of held-out absolute errors. Return None unless it clearly beats a constant.

    A curve would understate the errors that it was fitted to, and the intervals would be too narrow. So the rows
    are divided into parts, and each part is scaled by a curve from the others. A part is made of whole `folds`,
    if there are several, so that a group's errors do not scale each other.
    """
    if len(errors) < 3 * _LEAST_ROWS_IN_BIN:
        return None
    if folds is None or not np.ptp(folds):
        folds = np.arange(len(errors))
    parts = folds % _PARTS
    local, constant = np.empty((2, len(errors)))
    for part in np.unique(parts):
        own = parts == part
        constant[own] = errors[~own].mean()
        local[own] = np.interp(predictions[own], *_binned_means(predictions[~own], errors[~own]))
    if not constant.min() > 0:
        return None
    # This is each row's gain in log likelihood, if the errors follow a Laplace distribution.
    gains = np.log(constant / local) + errors / constant - errors / local
    if not gains.mean() > _STANDARD_ERRORS * gains.std() / math.sqrt(len(gains)):
        return None
    return Spread(*_binned_means(predictions, errors), np.sort(errors / local))


def _binned_means(predictions: Floats, errors: Floats) -> tuple[Floats, Floats]:
    """Return the mean prediction and the mean error in each of about ∛n bins of equal count."""
    n_bins = max(1, min(round(len(errors) ** (1 / 3)), len(errors) // _LEAST_ROWS_IN_BIN))
    edges = np.quantile(predictions, np.arange(1, n_bins) / n_bins)
    # Equal predictions share a bin, which may leave other bins empty.
    _, bins, counts = np.unique(edges.searchsorted(predictions), return_inverse=True, return_counts=True)
    sizes = np.bincount(bins, errors) / counts
    return np.sort(np.bincount(bins, predictions) / counts), sizes.clip(_LEAST_SIZE * errors.mean())
