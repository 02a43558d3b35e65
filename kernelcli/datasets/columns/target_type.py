"""Decides whether a numeric target is a quantity or the codes of classes, and whether a guessed target is in doubt."""

import numpy as np

from kernelcli.arrays import Floats, Ints
from kernelcli.datasets.dataset import Dataset, Feature

_FEW_FRACTIONS = 5
_FEW_VALUES = 10
_MANY_VALUES = 20
_MOST_CODES = 60
_CLEARLY_ORDERED = 0.2
_COLUMNS_WEIGHED = 100


def is_quantity(values: Floats, features: Floats | None) -> bool:
    """Whether these targets call for a regression. `features` are the rows' dense numbers, if they have any."""
    known = np.isfinite(values)
    distinct, codes, sizes = np.unique(values[known], return_inverse=True, return_counts=True)
    count = len(distinct)
    if count <= 2:
        return False
    are_mostly_distinct = 2 * count > len(codes)
    if (distinct != np.floor(distinct)).any():
        return count > _FEW_FRACTIONS or are_mostly_distinct
    # Codes number their classes one by one, though a few classes may have no rows.
    are_spaced_out = distinct[-1] / 2 - distinct[0] / 2 >= count
    if are_mostly_distinct and (count > _FEW_VALUES or (are_spaced_out and count > 3)):
        return True
    if count <= _FEW_VALUES:
        return False
    if _has_a_tail(sizes) or (are_spaced_out and count**2 > 4 * len(codes)):
        return True
    look_like_codes = count <= _MANY_VALUES and not are_spaced_out
    if features is None:
        return not look_like_codes and bool(are_spaced_out or distinct[0] not in (0, 1))
    sample = features[:, :: 1 + features.shape[1] // _COLUMNS_WEIGHED][known]
    steps, spread = _steps_and_spread(sample, codes, sizes)
    # Steps average twice the spread if the order of the values is arbitrary. A spread of 0 gives no evidence.
    return steps < _CLEARLY_ORDERED * spread if look_like_codes else steps <= spread


def _has_a_tail(sizes: Ints) -> bool:
    """Whether the values' frequencies fall away smoothly from the commonest, as those of a count do."""
    logs = np.log(sizes) - np.log(sizes).mean()
    return bool(sizes.max() >= 10 * sizes.min() and logs[1:] @ logs[:-1] > logs @ logs / 2)


@np.errstate(all="ignore")
def _steps_and_spread(x: Floats, codes: Ints, sizes: Ints) -> tuple[float, float]:
    """Compare the mean features of each target value, over the features that tell the values apart.

    Return their mean squared step from one value to the next, and their variance over all values.
    """
    count = len(sizes)
    masked = np.ma.masked_invalid(x)
    z = ((masked - masked.mean(axis=0)) / masked.std(axis=0, ddof=1)).filled(0)
    means = np.column_stack([np.bincount(codes, column, count) for column in z.T]) / sizes[:, None]
    within = np.square(z - means[codes]).sum(axis=0) / (len(z) - count)
    between = z.var(axis=0, ddof=1) - within
    noise = (1 / sizes[1:] + 1 / sizes[:-1])[:, None]
    steps = (np.diff(means, axis=0) ** 2 / noise - within).sum(axis=0) / (1 / noise).sum()
    telling = between > 6 * np.sqrt(2 * count) / len(z)  # Six standard errors.
    return float(steps[telling].sum()), float(between[telling].sum())


def leading_class_column(train: Dataset) -> Feature | None:
    """The first or second column of the file, if it alone among several features looks like a column of classes."""
    features = train.layout.features
    if len(features) < 4 or train.objects:
        return None
    found = [feature for feature in features if feature.kind == "category"]
    if not found and any(_are_codes(train.x[:, at]) for at in (0, 1)):
        found = [feature for at, feature in enumerate(features) if _are_codes(train.x[:, at])]
    return found[0] if len(found) == 1 and found[0].position < 2 else None


def _are_codes(values: Floats) -> bool:
    distinct = np.unique(values)
    if not 2 <= len(distinct) <= min(_MOST_CODES, len(values) / 3):
        return False
    return distinct.tolist() == [-1, 1] or bool(distinct[0] in (0, 1) and (np.diff(distinct) == 1).all())
