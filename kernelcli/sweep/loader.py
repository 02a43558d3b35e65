"""Reads the data of a sweep's cells, and completes their configs from it."""

import json
from typing import Any

from msgspec import structs

from kernelcli.config import Config
from kernelcli.datasets import Data
from kernelcli.experiment.defaults import Chooser
from kernelcli.experiment.preparation import Prepared, preprocess
from kernelcli.resources import Resources
from kernelcli.schema import to_tree
from kernelcli.sweep.grid import Cell
from kernelcli.sweep.keys import data_key


class Loader:
    """Reads each cell's data, once for all the cells that read it alike."""

    def __init__(self, resources: Resources, keep: list[str] | None = None) -> None:
        self._resources = resources
        self._keep = keep
        self._choosers: dict[str, Chooser] = {}
        self._by_seed: dict[int, list[Data]] = {}
        self._prepared: dict[tuple[str, str], Prepared] = {}

    def load(self, cells: list[Cell]) -> tuple[list[Cell], list[Data]]:
        """The completed cells, and each one's data. All are checked now, so that a mistake costs no time."""
        completed = []
        loaded = []
        for cell in cells:
            key = _reading_key(cell.config)
            if key not in self._choosers:
                self._choosers[key] = self._read(cell.config)
            chooser = self._choosers[key]
            config = chooser.completed(cell.config)
            if (view := (key, config.dataset.scale)) not in self._prepared:
                self._prepared[view] = preprocess(config, chooser.data.train, self._resources)
            self._prepared[view].check(config)
            completed.append(cell.with_config(config))
            loaded.append(chooser.data)
        return completed, loaded

    def _read(self, config: Config) -> Chooser:
        """Different keys may come to the same rows, as two kernels on one column of text do. Those are held once."""
        chooser = Chooser(config, keep=self._keep)
        earlier = self._by_seed.setdefault(config.seed, [])
        if same := next((data for data in earlier if _content(data) == _content(chooser.data)), None):
            chooser.data = same
        else:
            earlier.append(chooser.data)
        return chooser


def _reading_key(config: Config) -> str:
    source = to_tree(structs.replace(config.data_spec, scale="none"))
    task = None if config.leaves_out("model") else config.model.data_task
    kernel = config.kernel.row_form, config.needs.reading, config.leaves_out("kernel")
    return json.dumps([source, config.seed, task, kernel, config.cv and config.cv.type])


def _content(data: Data) -> tuple[Any, ...]:
    return data.origin, data.layout, data_key(data.train), data.test and data_key(data.test)
