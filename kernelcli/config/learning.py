"""What a config says about learning."""

from typing import Literal, TypeAlias

from msgspec import Struct

ObjectiveName: TypeAlias = Literal["loo", "likelihood"]

LIKELIHOOD_ROWS = 1000
# The leave-one-out loss uses this share of the training rows, within these limits. On a large table that takes about
# as long as the fit itself.
_LOO_SHARE = 0.2
_LOO_ROWS = 2000, 5000


class LearningSettings(Struct, frozen=True):
    """The objective of learning, and how its rows are chosen."""

    objective: ObjectiveName
    rows: int | None = None  # The most rows to learn from, if the config states that.
    seed: int = 0
    is_in_time: bool = False  # Whether the model is to predict later rows from earlier ones.

    def rows_among(self, n_rows: int) -> int:
        """Return how many of so many training rows to learn from."""
        least, most = _LOO_ROWS
        for_loo = min(max(round(_LOO_SHARE * n_rows), least), most)
        return min(n_rows, self.rows or (for_loo if self.objective == "loo" else LIKELIHOOD_ROWS))
