"""The limits of one run of `--kernel auto`."""

import math

from msgspec import Struct

from kernelcli.config import Config
from kernelcli.config.settings import SweepSpec

_DEFAULT_SECONDS = 60.0
# How many rows the kernels are ranked on in the default time.
_ROWS = 4000
_ROWS_FOR_DENSE_GRIDS = 2000  # For a model that factors the Gram matrix, and has a grid to tune.
_LEAST_ROWS = 500


class AutoSettings(Struct, frozen=True):
    """The limits that the user set on a kernel search, and the settings that it must not change."""

    limits: SweepSpec  # Its `budget` is in seconds, and its `samples` is a number of kernels.
    stated: frozenset[str]  # The config paths that the user fixed, which the search leaves alone.
    chooses_model: bool = False  # Whether the user named neither a model nor any of its keys.

    @property
    def seconds(self) -> float:
        """The time that the search may take. It is unlimited if the user set `samples` but no `budget`."""
        return self.limits.budget or (math.inf if self.limits.samples else _DEFAULT_SECONDS)

    @property
    def _relative_budget(self) -> float:
        return (self.limits.budget or _DEFAULT_SECONDS) / _DEFAULT_SECONDS

    def rows_to_search(self, config: Config, n_rows: int) -> int:
        """Return how many of the rows the kernels are ranked on.

        A fit's time grows about as the square of its rows, so the number grows as the square root of the budget.
        """
        model = config.model
        tunes_grid = not model.learnable or "model.lambda" in self.stated
        in_default_time = _ROWS_FOR_DENSE_GRIDS if tunes_grid and model.bytes_to_factor(n_rows) else _ROWS
        return min(n_rows, max(_LEAST_ROWS, round(in_default_time * math.sqrt(self._relative_budget))))

    def rows_to_learn(self, config: Config) -> int | None:
        """Return the `learning_rows` that the budget allows, or None for the default.

        Learning's time grows as the cube of its rows, so the number grows as the cube root of the budget.
        """
        if config.learning_rows or self._relative_budget == 1:
            return config.learning_rows
        usual = config.learning_settings.rows_among(_ROWS)
        return max(_LEAST_ROWS, int(round(usual * self._relative_budget ** (1 / 3), -2)))
