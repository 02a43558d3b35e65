"""Starting a batch from its solution at a smaller C."""

import numpy as np

from kernelcli.arrays import FLOAT64_ROUNDOFF
from kernelcli.solvers.qp.batch import Batch, Solutions
from kernelcli.solvers.qp.problem import Iterate

_STRETCHED_FROM_SHARE = 1 / 3  # Of the support vectors, that lie at their limits.
_EQUAL_RATIOS = 1e-14
# A stretch is exact only to _EQUAL_RATIOS, which the bound of a sum this long covers.
_STRETCH_ROUNDINGS = 100


@np.errstate(all="ignore")
def warm_start(batch: Batch, last_batch: Batch, last: Solutions) -> Solutions | None:
    """A problem's solution is stretched to the new bounds if much of it lay on the old ones.

    None unless the rows are the same, and all bounds have grown by one factor.
    """
    box = batch.box
    spans = box.spans
    if batch.start is not None or not np.array_equal(batch.rows, last_batch.rows):
        return None
    limits = box.upper + box.lower  # One of the two is zero.
    last_limits = last_batch.box.upper + last_batch.box.lower
    ratios = limits / last_limits
    ratio = ratios[0]
    if not ratios.min() >= 1:
        return None

    beta = last.iterate.beta
    is_at_limit = beta == last_limits
    stretches = np.ones(len(spans))
    if ratios.max() - ratios.min() <= _EQUAL_RATIOS * ratio:
        stretches[spans.sum(is_at_limit) > _STRETCHED_FROM_SHARE * spans.sum(beta != 0)] = ratio
    stretch = spans.spread(stretches)
    beta = np.where(is_at_limit & (stretch > 1), limits, (beta * stretch).clip(box.lower, box.upper))
    gradient = stretch * (last.iterate.gradient - last_batch.linear) + batch.linear
    linear_sizes = stretches * spans.max(np.abs(last_batch.linear)) + spans.max(np.abs(batch.linear))
    added = batch.error_bounds(beta, _STRETCH_ROUNDINGS) + FLOAT64_ROUNDOFF * linear_sizes
    error = stretch * last.iterate.error + spans.spread(added)
    return Solutions.starting_at(Iterate(beta, gradient, error), list(last.precisions))
