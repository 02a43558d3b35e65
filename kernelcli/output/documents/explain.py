"""The result of `explain` as JSON and CSV."""

import numpy as np

from kernelcli.models import TrainedModel
from kernelcli.models.explanation import Explanation
from kernelcli.output.documents.formats import Document, Rows
from kernelcli.output.documents.predict import predicted, support_targets

CONTRIBUTION_KEYS = ("row", "label", "alpha", "kernel", "contribution")


def contributions(model: TrainedModel, explanation: Explanation) -> list[Document]:
    """Return each support vector's term of the decision value, largest first."""
    coefficients = explanation.coefficients
    columns = (
        model.row_numbers[explanation.order].tolist(),
        support_targets(model, explanation.order),
        (np.abs(coefficients) if model.sign_is_label else coefficients).tolist(),
        explanation.kernel_values.tolist(),
        explanation.contributions.tolist(),
    )
    return [dict(zip(CONTRIBUTION_KEYS, row, strict=True)) for row in zip(*columns, strict=True)]


def explain_rows(model: TrainedModel, explanation: Explanation, listed: int | None) -> Rows:
    """Return a header and the `listed` largest contributions, or all of them if that is None."""
    return [CONTRIBUTION_KEYS, *(list(term.values()) for term in contributions(model, explanation)[:listed])]


def explain_document(model: TrainedModel, explanation: Explanation, listed: int | None) -> Document:
    """Return the JSON result, with the `listed` largest contributions and the sum of the others as `remainder`."""
    classes = model.classes or []
    document = {
        "prediction": predicted(model, explanation.predictions)[0],
        "decision": explanation.decision,
        "bias": explanation.bias,
        "contributions": contributions(model, explanation)[:listed],
        "remainder": 0.0 if listed is None else explanation.contributions[listed:].sum(),
    }
    if model.logs_target:
        document["target_transform"] = "log"
    if explanation.features is not None:
        document["features"] = [
            {"name": name, "contribution": amount} for name, amount in explanation.features
        ]
        document["unattributed"] = explanation.unattributed
    if explanation.predictions.probabilities is not None:
        document |= {"classes": classes, "probabilities": explanation.predictions.probabilities[0]}
    if explanation.predictions.std is not None:
        document["std"] = explanation.predictions.std[0]
    if explanation.votes is not None and explanation.pair is not None:
        document["votes"] = dict(zip(classes, explanation.votes.tolist(), strict=True))
        document["pair"] = [classes[code] for code in explanation.pair]
    return document
