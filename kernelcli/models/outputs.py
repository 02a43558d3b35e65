"""Predictions, and the ways of reading decision values that several machines share."""

from typing import Any

import numpy as np
from msgspec import Struct

from kernelcli.arrays import Floats


class Predictions(Struct, frozen=True, kw_only=True):
    values: Any  # Class codes, or numbers.
    decision: Floats  # A column for each output, or none if those of many class pairs were not wanted.
    scores: Any = None  # A column a class; higher is likelier. Too many for memory are a SpilledTable.
    probabilities: Floats | None = None
    std: Floats | None = None
    lower: Floats | None = None  # The ends of a prediction interval.
    upper: Floats | None = None


def by_sign(decision: Floats) -> Predictions:
    positive = (decision[:, 0] > 0).astype(np.int64)
    return Predictions(values=positive, decision=decision, scores=np.hstack([-decision, decision]))


def by_probability(decision: Floats, probabilities: Floats) -> Predictions:
    likeliest = probabilities.argmax(axis=1)
    return Predictions(values=likeliest, decision=decision, scores=probabilities, probabilities=probabilities)


def sigmoid(logits: Floats) -> Floats:
    return np.exp(-np.logaddexp(0, -logits))
