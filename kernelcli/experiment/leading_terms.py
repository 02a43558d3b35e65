"""The words, k-mers or substructures of a data set that go most with its target."""

import numpy as np
from msgspec import Struct

from kernelcli.arrays import Floats, Ints, Matrix
from kernelcli.datasets import Dataset
from kernelcli.experiment.preparation import Prepared


class Term(Struct, frozen=True):
    """`correlation` is that of having the term with the target, or with being of the class `label`."""

    name: str
    rows: int
    correlation: float | None
    label: str | None


def leading_terms(prepared: Prepared, count: int) -> list[Term]:
    """Without a target, the commonest. Terms that stand for one thing are listed once."""
    preprocessor = prepared.preprocessor
    names = preprocessor.term_names()
    counted = [span.start + np.arange(len(encoding.vocabulary)) for encoding, span in preprocessor.blocks()]
    if not counted or not len(features := np.concatenate(counted)):
        return []
    present = (prepared.x != 0).astype(np.float64)
    rows = np.bincount(present.indices, minlength=present.shape[1])[features]
    data = prepared.dataset
    correlations, codes = _correlations(present, features, data, prepared.weights)
    strengths = rows if correlations is None else np.abs(correlations)

    found: dict[str, Term] = {}
    for at in np.argsort(-strengths.astype(np.float32), kind="stable").tolist():
        if len(found) == count:
            break
        correlation = None if correlations is None else float(correlations[at])
        label = data.classes[codes[at]] if data.classes and codes is not None else None
        feature = int(features[at])
        found.setdefault(names.family(feature), Term(names[feature], int(rows[at]), correlation, label))
    return list(found.values())


def _correlations(
    present: Matrix, features: Ints, data: Dataset, weights: Floats
) -> tuple[Floats | None, Ints | None]:
    """For classes, each feature's largest correlation with any one of them, and that class."""
    if data.y is None:
        return None, None
    shares = weights / weights.sum()
    frequencies = (shares @ present)[features]

    def with_values(values: Floats) -> Floats:
        centred = values - shares @ values
        spread = np.sqrt(np.maximum(frequencies * (1 - frequencies), 0) * (shares @ centred**2))
        covariances = ((shares * centred) @ present)[features]
        varies = (spread > 0) & (frequencies < 1 - 1e-12)
        return np.divide(covariances, spread, out=np.zeros(len(features)), where=varies)

    if not data.classes:
        return with_values(data.y.astype(np.float64)), None
    best = np.zeros(len(features))
    codes = np.zeros(len(features), np.int64)
    for code in range(len(data.classes)):
        found = with_values(1.0 * (data.y == code))
        codes[found > best] = code
        best = np.maximum(best, found)
    return best, codes
