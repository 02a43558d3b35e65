"""How a classifier's scores become labels, where the highest score is not simply the winner."""

import numpy as np
from msgspec import Struct, structs

from kernelcli.arrays import Floats
from kernelcli.models.outputs import Predictions


class Rule(Struct, frozen=True, omit_defaults=True):
    """The first of these that is set decides. A model file holds it, so a stored model's labels never change."""

    threshold: float | None = None  # On the positive class's probability if there is one, else on f(x).
    # Factors on the probabilities: each class's cost, over any weight in them.
    costs: list[float] | None = None
    by_votes: bool = False  # An SVM with class weights: its calibrated probabilities leave the weights out.

    def applied(self, found: Predictions) -> Predictions:
        if self.threshold is not None:
            return structs.replace(found, values=(positive_scores(found) > self.threshold).astype(np.int64))
        if self.costs is not None:
            assert found.probabilities is not None
            return structs.replace(found, values=(found.probabilities * self.costs).argmax(axis=1))
        return found

    @property
    def cut(self) -> float | None:
        """The threshold; or the one that two classes' costs amount to."""
        if self.threshold is None and self.costs is not None and len(self.costs) == 2:
            return self.costs[0] / sum(self.costs)
        return self.threshold


def positive_scores(found: Predictions) -> Floats:
    return found.decision[:, 0] if found.probabilities is None else found.probabilities[:, 1]
