"""What learning maximises."""

from typing import ClassVar

from msgspec import Struct

from kernelcli.learning.sample import Sample
from kernelcli.learning.starts import SearchSpace
from kernelcli.system.arrays import Floats


class Effort(Struct, frozen=True, kw_only=True):
    """When the optimiser stops. The gain of a step and the gradient are both divided by the number of rows."""

    most_steps: int = 100
    least_gain: float
    least_gradient: float = 1e-4
    stops_early: bool = False  # Whether it is meant to end at `most_steps`, so that this is no failure.


class Summary(Struct, frozen=True, kw_only=True):
    """The figures of an objective at one point."""

    gain: float  # The objective, less its value for a model that predicts one answer for every row.
    log_likelihood: float  # The log marginal likelihood, after the covariance is multiplied by `scale`.
    coefficients: Floats  # The fitted function is in proportion to K times these.
    residuals: Floats  # Each target less its prediction from the other rows.
    scale: float = (
        1.0  # The factor on the covariance that suits the residuals, if the objective leaves it open.
    )


class Objective:
    """A function to maximise over a search space. Its values are log likelihoods, summed over the rows."""

    effort: ClassVar[Effort]
    effort_with_scales: ClassVar[Effort]  # For a kernel with a length scale for each column.
    needs_second_start: ClassVar[bool] = False  # Whether it often has a second maximum at a lower noise.

    space: SearchSpace
    sample: Sample

    def at(self, point: Floats) -> tuple[float, Floats]:
        """Return the objective and its gradient at a point of the search space."""
        raise NotImplementedError

    def summary_at(self, point: Floats) -> Summary:
        raise NotImplementedError

    def log_prior(self, offsets: Floats) -> tuple[float, Floats]:
        """Return the log prior of log length scales that lie so far from their mean, and its gradient."""
        raise NotImplementedError
