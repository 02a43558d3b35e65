"""One prediction, as a sum over support vectors."""

import numpy as np
from msgspec import Struct

from kernelcli.arrays import Floats, Ints, Matrix
from kernelcli.kernels import Pairs
from kernelcli.models.outputs import Predictions
from kernelcli.models.svm.one_vs_one import class_pairs, tally
from kernelcli.models.trained import TrainedModel
from kernelcli.resources import Resources


class Explanation(Struct, frozen=True, kw_only=True):
    """The terms of one decision value, largest first. `order` indexes the model's support vectors."""

    predictions: Predictions
    output: int
    order: Ints
    coefficients: Floats
    kernel_values: Floats
    bias: float
    votes: Floats | None = None
    pair: tuple[int, int] | None = None

    @property
    def contributions(self) -> Floats:
        return self.coefficients * self.kernel_values + 0.0

    @property
    def decision(self) -> float:
        return float(self.predictions.decision[0, self.output])


def explain(model: TrainedModel, x: Matrix, resources: Resources) -> Explanation:
    """`x` is one preprocessed row. With many classes, this explains the winner against the runner-up."""
    fit = model.fit
    predictions = model.predict_rows(x, resources, std=True)
    output, votes, pair = 0, None, None
    if fit.n_classes > 2 and predictions.scores is not None:
        output = winner = int(predictions.values[0])
        if fit.parts[0].classes is not None:
            rival = next(
                int(code) for code in np.argsort(-predictions.scores[0], kind="stable") if code != winner
            )
            pair = min(winner, rival), max(winner, rival)
            output, votes = (
                class_pairs(fit.n_classes).index(pair),
                tally(predictions.decision, fit.n_classes)[0][0],
            )

    coefficients = fit.of_output(output)
    used = np.flatnonzero(coefficients)
    values: Floats = np.zeros(0)
    if len(used):
        sources, target = model.paired(x, exact=True)
        with np.errstate(all="ignore"):
            values = model.evaluator.evaluate(Pairs(sources[used], target))[:, 0]
    # Rounding the sizes keeps equal terms in the order of their rows.
    order = np.lexsort((model.row_numbers[used], -np.abs(coefficients[used] * values).astype(np.float32)))
    return Explanation(
        predictions=predictions,
        output=output,
        order=used[order],
        coefficients=coefficients[used][order],
        kernel_values=values[order],
        bias=float(fit.bias[output]),
        votes=votes,
        pair=pair,
    )
