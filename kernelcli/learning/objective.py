"""What learning maximises."""

from typing import Any, ClassVar

from msgspec import Struct

from kernelcli.learning.sample import Sample
from kernelcli.learning.starts import SearchSpace
from kernelcli.system.arrays import Floats


class Summary(Struct, frozen=True, kw_only=True):
    """The figures of an objective at one point."""

    gain: float  # The objective, less its value for a model that predicts one answer for every row.
    log_likelihood: float  # The log marginal likelihood, after the covariance is multiplied by `scale`.
    residuals: Floats  # Each target less its prediction from the other rows.
    scale: float = (
        1.0  # The factor on the covariance that suits the residuals, if the objective leaves it open.
    )


class Objective:
    """A function to maximise over a search space. Its values are log likelihoods, summed over the rows."""

    # The options of SciPy's L-BFGS-B that suit it, with a length scale for each column and without.
    options_with_scales: ClassVar[dict[str, Any]]
    options: ClassVar[dict[str, Any]]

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
