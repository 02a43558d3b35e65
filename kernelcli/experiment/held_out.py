"""A run's predictions for rows that it was not trained on, in one piece."""

import numpy as np
from msgspec import Struct, structs

from kernelcli.arrays import Ints
from kernelcli.datasets import Dataset
from kernelcli.experiment.training import TrainingRun
from kernelcli.models.outputs import Predictions
from kernelcli.resources import Resources


class HeldOut(Struct, frozen=True):
    split: str
    rows: Dataset  # Without their features.
    predictions: Predictions
    folds: dict[str, Ints] = {}  # Each row's `repeat` and `fold`, if they come from folds.


def held_out(result: TrainingRun, resources: Resources) -> HeldOut | None:
    """The test rows if there are any, and else those of the folds."""
    if (test := result.data.test) is not None:
        predictions = result.model.predict(test, resources, wanted="scores", interval=result.interval)
        return HeldOut("test", test.without_features(), predictions)
    return out_of_fold(result) if result.folds else None


def out_of_fold(result: TrainingRun) -> HeldOut:
    """Each training row as the fold that held it out predicted it, by repeat and then by row."""
    folds = [one.fold for one in result.folds]
    sizes = [len(fold.held_out) for fold in folds]
    places = np.concatenate([fold.held_out for fold in folds])
    repeats = np.repeat([fold.repeat for fold in folds], sizes)
    order = np.lexsort((places, repeats))
    each = [structs.asdict(one.predictions) for one in result.folds]
    arrays = {}
    for name in (name for name in each[-1] if each[-1][name] is not None):
        # The first forward fold has no interval, since no residual comes before it.
        parts = (
            np.full(size, np.nan) if one[name] is None else one[name]
            for one, size in zip(each, sizes, strict=True)
        )
        arrays[name] = np.concatenate(list(parts))[order]
    numbers = {"repeat": repeats[order], "fold": np.repeat([fold.number for fold in folds], sizes)[order]}
    return HeldOut(
        "cv", result.data.train.without_features().take(places[order]), Predictions(**arrays), numbers
    )


def mistakes(result: TrainingRun, held: HeldOut) -> Ints:
    """Places in `held`, worst first: the costliest and then the most confident; for a quantity, the farthest out."""
    machine = result.model.machine
    scores = machine.score(held.predictions, held.rows)
    if scores is None or not scores.rows:
        return np.zeros(0, np.int64)
    truth, predicted, *by_class = scores.rows
    if scores.classes is None:
        return np.argsort(-np.abs(predicted - truth), kind="stable")
    wrong = np.flatnonzero((truth != predicted) & (truth >= 0))
    truth = truth[wrong]
    table = by_class[0][wrong]
    # A label that training never saw has no score of its own.
    table = (
        np.pad(table, ((0, 0), (0, len(scores.classes) - table.shape[1])), mode="minimum")
        if len(wrong)
        else table
    )
    each = np.arange(len(wrong))
    lead = table[each, predicted[wrong]] - table[each, truth]
    return wrong[np.lexsort((-lead, -machine.costs_of(scores.classes)[truth]))]
