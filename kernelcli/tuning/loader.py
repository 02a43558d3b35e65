"""Turning the points of a grid into trials, by reading their data and choosing their defaults from it."""

import json
from typing import Any

from msgspec import structs

from kernelcli.config import Config
from kernelcli.datasets import Data
from kernelcli.experiment.defaults import Chooser
from kernelcli.experiment.preparation import Prepared, preprocess
from kernelcli.running.keys import hash_of_rows
from kernelcli.running.trial import Trial
from kernelcli.system.resources import Resources
from kernelcli.system.schema import to_tree
from kernelcli.tuning.grid import GridPoint, values_at


class Loader:
    """Reads each data set once for all the points that read it in the same way."""

    def __init__(self, resources: Resources, points: list[GridPoint], keep: list[str] | None = None) -> None:
        """`points` are all those that will be compared, which must lose the same rows to an invalid SMILES."""
        self._needs = {point.config.needs for point in points}
        self._resources = resources
        self._keep = keep
        self._choosers: dict[str, Chooser] = {}
        self._by_seed: dict[int, list[Data]] = {}
        self._prepared: dict[tuple[str, str], Prepared] = {}

    def load(self, points: list[GridPoint]) -> list[Trial]:
        """Return a trial for each point. All are checked against their data now, so that a mistake costs no time."""
        trials = []
        for point in points:
            key = _reading_key(point.config)
            if key not in self._choosers:
                self._choosers[key] = self._read(point.config)
            chooser = self._choosers[key]
            config = chooser.completed(point.config)
            if (view := (key, config.dataset.scale)) not in self._prepared:
                self._prepared[view] = preprocess(config, chooser.data.train, self._resources)
            self._prepared[view].check(config)
            # The settings are read again, so that a swept block shows the defaults that were chosen in it.
            trials.append(Trial(config, values_at(config, point.settings), chooser.data, point.grid))
        return trials

    def fits_a_plane(self) -> bool:
        """Return whether all the data that was loaded has only one or two features, and no objects."""
        return all(
            one.dataset.layout.has_features and not one.dataset.objects and 0 < one.x.shape[1] <= 2
            for one in self._prepared.values()
        )

    def _read(self, config: Config) -> Chooser:
        """Read a config's data. Configs that come to the same rows, as two kernels on one text do, share one copy."""
        others = sorted((each for each in self._needs if each.reading != config.needs.reading), key=repr)
        chooser = Chooser(config, keep=self._keep, compared_needs=others)
        earlier = self._by_seed.setdefault(config.seed, [])
        if same := next((data for data in earlier if _content(data) == _content(chooser.data)), None):
            chooser.data = same
        else:
            earlier.append(chooser.data)
        return chooser


def _reading_key(config: Config) -> str:
    """Return a text that is equal for two configs that read their data in the same way."""
    source = to_tree(structs.replace(config.data_spec, scale="none", target_transform=None))
    task = None if config.leaves_out("model") else config.model.data_task
    kernel = config.kernel.row_form, config.needs.reading, config.leaves_out("kernel")
    return json.dumps([source, config.seed, task, kernel, config.cv and config.cv.type])


def _content(data: Data) -> tuple[Any, ...]:
    return data.origin, data.layout, hash_of_rows(data.train), data.test and hash_of_rows(data.test)
