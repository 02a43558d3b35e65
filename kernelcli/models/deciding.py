"""What the classifiers share: costs, a threshold, and the choice of that threshold from held-out scores."""

from collections.abc import Hashable
from typing import TYPE_CHECKING, Annotated, Literal

import numpy as np
from msgspec import structs

from kernelcli import metrics
from kernelcli.arrays import Floats, Ints
from kernelcli.datasets import Dataset
from kernelcli.errors import SettingError
from kernelcli.metrics import Scores
from kernelcli.models.base import Machine, Training
from kernelcli.models.class_weights import by_class
from kernelcli.models.fit import Fit
from kernelcli.models.outputs import Predictions
from kernelcli.models.rule import Rule
from kernelcli.schema import Positive, about

Costs = Annotated[
    dict[str, Positive] | None,
    about("The cost of misclassifying a row of each label, and 1 for any other. Labels minimise it."),
]
Threshold = Annotated[
    float | Literal["auto"] | None,
    about("For two classes: on the probability if there is one, else on f(x). auto optimises `metric`."),
]

_MOST_CUTS = 2000


class Deciding(Machine, frozen=True, kw_only=True):
    """A subclass declares `costs` and `threshold` itself, since a struct can take fields from only one base."""

    if TYPE_CHECKING:
        costs: Costs = None
        threshold: Threshold = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.has_probabilities and isinstance(self.threshold, float) and not 0 < self.threshold < 1:
            raise SettingError(
                "threshold", f"is a probability, so must be between 0 and 1, not {self.threshold:g}"
            )

    @property
    def has_probabilities(self) -> bool:
        return False

    def metrics(self, n_classes: int) -> tuple[str, ...]:
        probability = metrics.PROBABILITY if self.has_probabilities else ()
        return (*(["cost"] if self.costs else []), *metrics.CLASSIFICATION, *probability)

    def check_rows(self, rows: Dataset) -> None:
        if rows.classes is None and (self.costs or self.threshold is not None):
            problem = "applies to classes, and this target is read as a quantity"
            raise SettingError(
                f"model.{'costs' if self.costs else 'threshold'}", f"{problem}; set model.task"
            )
        self.costs_of(rows.classes or [])
        if self.threshold is not None and len(rows.classes or ()) != 2:
            problem = f"applies to two classes, and the data has {len(rows.classes or ()):,}"
            raise SettingError("model.threshold", f"{problem}; model.costs works with any number")

    def costs_of(self, classes: list[str]) -> Floats:
        return by_class(classes, self.costs or {}, "model.costs")

    @property
    def costs_are_weights(self) -> bool:
        return bool(self.costs) and not self.has_probabilities

    def weighted_by_costs(self, training: Training) -> Training:
        """With no probabilities to weigh, costs shape the fit as class weights, the least of which is 1."""
        if not self.costs_are_weights:
            return training
        costs = self.costs_of(training.classes or [])
        return structs.replace(training, weights=training.weights * (costs / costs.min())[training.y])

    @property
    def tunes_threshold(self) -> bool:
        return self.threshold == "auto"

    def with_rule(self, fit: Fit, training: Training) -> Fit:
        if isinstance(self.threshold, float):
            return structs.replace(fit, rule=Rule(threshold=self.threshold))
        if self.costs and self.has_probabilities:
            costs = self.costs_of(training.classes or []) / self.odds_factors(training)
            return structs.replace(fit, rule=Rule(costs=costs.tolist()))
        return fit

    def odds_factors(self, training: Training) -> Floats:
        """How much training inflates each class's probability. Costs are meant for the true ones."""
        return np.ones(training.n_classes)

    def score(self, predictions: Predictions, rows: Dataset) -> Scores | None:
        scores = super().score(predictions, rows)
        if scores is None or scores.confusion is None or not self.costs:
            return scores
        cost = metrics.mean_cost(scores.confusion, self.costs_of(scores.classes or []))
        return structs.replace(scores, metrics={"cost": cost} | scores.metrics)

    @property
    def scoring(self) -> Hashable:
        return super().scoring, tuple((self.costs or {}).items())

    def baseline(self, rows: Dataset) -> Predictions:
        """With costs, the cheapest answer."""
        answer = super().baseline(rows)
        if not self.costs:
            return answer
        cheapest = (rows.class_totals() * self.costs_of(rows.classes or [])).argmax(axis=0, keepdims=True)
        return structs.replace(answer, values=cheapest)

    def best_threshold(self, truth: Ints, scores: Floats, metric: str, classes: list[str]) -> float:
        """Midway between two neighbouring scores. Of equally good ones, that nearest to the usual threshold."""
        usual = 0.5 if self.has_probabilities else 0.0
        distinct = np.unique(scores)
        # The ends let it call every row positive, or none.
        ends = (0.0, 1.0) if self.has_probabilities else (distinct[0] - 1, distinct[-1] + 1)
        distinct = np.unique([*distinct, *ends])
        cuts = ((distinct[1:] + distinct[:-1]) / 2)[:: 1 + len(distinct) // _MOST_CUTS]
        if self.has_probabilities:
            cuts = cuts[(cuts > 0) & (cuts < 1)]
        cuts = np.append(cuts, usual)
        below = np.array(
            [np.searchsorted(np.sort(scores[truth == code]), cuts, "right") for code in (0, 1)]
        ).T
        confusions = np.stack([below, np.bincount(truth, minlength=2) - below], axis=2)
        costs = self.costs_of(classes)

        def merit(place: int) -> tuple[float, float]:
            found = metrics.label_metrics(confusions[place], binary=True)
            score = metrics.mean_cost(confusions[place], costs) if metric == "cost" else found[metric]
            return metrics.merit(metric, score or 0.0), -abs(cuts[place] - usual)

        return float(cuts[max(range(len(cuts)), key=merit)])
