"""Seeded test splits and cross-validation folds: stratified by class, with each group kept whole."""

import math

import numpy as np

from kernelcli.arrays import Floats, Ints
from kernelcli.datasets.dataset import Dataset
from kernelcli.datasets.prepare.folds import Fold
from kernelcli.datasets.prepare.forward import forward_folds
from kernelcli.datasets.spec import CvSpec
from kernelcli.errors import SettingError, warn
from kernelcli.wording import counted, listed


def _strata(dataset: Dataset) -> Ints:
    if dataset.classes is None or dataset.y is None:
        return np.zeros(len(dataset), dtype=np.int64)
    return dataset.y.astype(np.int64, copy=False)


def _by_stratum(strata: Ints, random: "np.random.Generator | None") -> Ints:
    order = random.permutation(len(strata)) if random else np.arange(len(strata))
    return order[np.argsort(strata[order], kind="stable")]


def split_rows(dataset: Dataset, test_size: float, seed: int) -> tuple[Ints, Ints]:
    """Sorted training and test rows. Without groups, every class keeps a training row."""
    random = np.random.default_rng(seed % 2**64)
    strata = _strata(dataset)
    if dataset.groups is not None:
        if (dataset.groups == dataset.groups[0]).all():
            raise SettingError("dataset.test_size", "cannot split rows that all belong to one group")
        tested = _deal_groups(dataset.groups, strata, np.array([1 - test_size, test_size]), random) == 1
        if lost := sorted(set(strata[tested].tolist()) - set(strata[~tested].tolist())):
            labels = listed((dataset.classes or [])[code] for code in lost)
            warn(f"the groups of class {labels} all fell in the test rows, so the model cannot learn it")
    else:
        sizes = np.bincount(strata)
        quotas = _test_quotas(sizes, test_size, random)
        if not quotas.any():
            problem = f"{counted(len(dataset), 'row')} cannot spare any for testing; remove it or add rows"
            raise SettingError("dataset.test_size", problem)
        rank_in_class = np.arange(len(strata)) - np.repeat(np.cumsum(sizes) - sizes, sizes)
        tested = np.zeros(len(strata), dtype=bool)
        tested[_by_stratum(strata, random)] = rank_in_class < np.repeat(quotas, sizes)
    return np.flatnonzero(~tested), np.flatnonzero(tested)


def _test_quotas(sizes: Ints, test_size: float, random: "np.random.Generator") -> Ints:
    """Each class's share of the test rows, rounded by largest remainder."""
    total = max(1, math.ceil(round(test_size * sizes.sum(), 9)))
    exact = sizes * total / sizes.sum()
    spare = np.maximum(sizes - 1, 0)
    quotas = np.minimum(exact.astype(np.int64), spare)
    order = np.lexsort((random.random(len(sizes)), quotas - exact))
    with_room = order[(quotas < spare)[order]]
    quotas[with_room[: total - quotas.sum()]] += 1
    return quotas


def make_folds(dataset: Dataset, cv: CvSpec, seed: int) -> list[Fold]:
    if cv.is_forward:
        return forward_folds(dataset, cv)
    strata = _strata(dataset)
    groups = dataset.groups
    count = len(dataset) if groups is None else len(set(groups.tolist()))
    if count < cv.folds:
        units = "rows" if groups is None else "groups"
        raise SettingError(
            "cv", f"{cv.folds} folds need as many {units}, and the data has {count}; use fewer"
        )
    sizes = zip(dataset.classes or [], np.bincount(strata), strict=False)
    if rare := [label for label, size in sizes if 0 < size < cv.folds]:
        warn(f"class {listed(rare)} has fewer rows than the {cv.folds} folds, so some folds hold none of it")

    # A stream of its own, so that the folds are independent of the test split.
    random = np.random.default_rng([seed % 2**64, 2]) if cv.shuffle else None
    folds = []
    for repeat in range(1, cv.repeats + 1):
        if groups is None:
            dealt = _deal_rows(strata, cv.folds, random)
        else:
            dealt = _deal_groups(groups, strata, np.full(cv.folds, 1 / cv.folds), random)
        ends = np.bincount(dealt, minlength=cv.folds).cumsum()
        parts = np.split(np.argsort(dealt, kind="stable"), ends[:-1])
        folds += [Fold(repeat, number, held_out, len(dealt)) for number, held_out in enumerate(parts, 1)]
    return folds


def _deal_rows(strata: Ints, n_folds: int, random: "np.random.Generator | None") -> Ints:
    """Dealing round the folds evens out both their sizes and their classes."""
    order = _by_stratum(strata, random)
    turns = np.arange(len(strata)) % n_folds
    dealt = np.empty(len(strata), dtype=np.int64)
    dealt[order] = turns[np.lexsort((turns, strata[order]))]  # Unshuffled, neighbours stay together.
    return dealt


def _deal_groups(groups: Ints, strata: Ints, shares: Floats, random: "np.random.Generator | None") -> Ints:
    """Each row's part. Large groups go first, each to the part that is shortest of its classes."""
    _, group_of_row = np.unique(groups, return_inverse=True)
    counts = np.zeros((group_of_row.max() + 1, strata.max() + 1))
    np.add.at(counts, (group_of_row, strata), 1)
    sizes = counts.sum(axis=1)
    class_sizes = np.maximum(counts.sum(axis=0), 1)
    # The jitter lets seeds differ even where no two groups are the same size.
    priority = sizes * random.uniform(0.5, 1.5, len(sizes)) if random else sizes
    held = np.zeros((len(shares), counts.shape[1]))
    part_of_group = np.empty(len(sizes), dtype=np.int64)
    for dealt, group in enumerate(np.argsort(-priority, kind="stable")):
        filled = held.sum(axis=1)
        crowding = ((held + counts[group] / 2) @ (counts[group] / class_sizes) + 1e-9 * filled) / shares
        if np.count_nonzero(filled == 0) >= len(sizes) - dealt:  # No part may be left empty.
            crowding[filled > 0] = np.inf
        part = part_of_group[group] = crowding.argmin()
        held[part] += counts[group]
    return part_of_group[group_of_row]
