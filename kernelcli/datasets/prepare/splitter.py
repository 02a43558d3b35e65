"""The splits that a fit makes inside its training rows. They respect groups and time, as the outer ones do."""

import numpy as np
from msgspec import Struct, structs

from kernelcli.arrays import Ints
from kernelcli.datasets.dataset import Dataset
from kernelcli.datasets.prepare.splits import make_folds
from kernelcli.datasets.spec import CvSpec
from kernelcli.errors import SettingError, collect_warnings

_LEAST_GROUPS_IN_SAMPLE = 10


class Splitter(Struct, frozen=True, eq=False):
    """`cv` says whether folds go forward in time. Each method takes the indices of the rows to divide."""

    rows: Dataset
    cv: CvSpec
    seed: int

    @property
    def has_independent_rows(self) -> bool:
        return self.rows.groups is None and not self.cv.is_forward

    def folds(self, among: Ints, most: int) -> list[tuple[Ints, Ints]]:
        """The training rows and the held-out rows of up to `most` folds; none if the rows cannot be divided."""
        rows = self.rows.without_features().take(among)
        for count in range(most, 1, -1):
            try:
                with collect_warnings():  # They would describe folds that the user never sees.
                    found = make_folds(rows, structs.replace(self.cv, folds=count), self.seed)
            except SettingError:  # There are too few groups or times for so many.
                continue
            return [(among[fold.train], among[fold.held_out]) for fold in found]
        return []

    def calibration_folds(self, among: Ints, most: int) -> list[tuple[Ints, Ints]]:
        """As `folds`. Independent rows are dealt in a random stream of their own, and always into `most` folds."""
        if not self.has_independent_rows:
            return self.folds(among, most)
        assert self.rows.y is not None
        order = np.random.default_rng(self.seed).permutation(len(among))
        numbers = np.empty(len(among), np.int64)
        numbers[order[np.argsort(self.rows.y[among][order], kind="stable")]] = np.arange(len(among)) % most
        return [(among[numbers != fold], among[numbers == fold]) for fold in range(most)]

    def sample(self, among: Ints, most: int) -> Ints:
        """Up to `most` of these rows at random, in order. It holds nothing out, so it may span the whole past.

        It takes whole groups, unless so few would fit that they could not stand for the rest.
        """
        if len(among) <= most:
            return among
        random = np.random.default_rng([self.seed, 3])
        if self.rows.groups is not None:
            _, group_of_row, sizes = np.unique(
                self.rows.groups[among], return_inverse=True, return_counts=True
            )
            if _LEAST_GROUPS_IN_SAMPLE * sizes.max() <= most:
                order = random.permutation(len(sizes))
                return among[np.isin(group_of_row, order[sizes[order].cumsum() <= most])]
        return np.sort(random.permutation(among)[:most])
