"""A trial is one config to cross-validate, and a task is a trial on particular rows."""

import json
from functools import cached_property
from typing import Any

from msgspec import Struct

from kernelcli.config import Config
from kernelcli.config.settings import stamped
from kernelcli.datasets import Data, Dataset
from kernelcli.results.result import OuterFold, Shard
from kernelcli.running.keys import fit_text, trial_key
from kernelcli.system.errors import InputError
from kernelcli.system.schema import json_safe


class Trial(Struct, frozen=True, eq=False, dict=True):
    """A complete config, and the data that it reads."""

    config: Config
    settings: dict[str, Any]  # The value of each swept path.
    data: Data
    grid: int = 0  # Which of a list of grids it comes from.
    is_from_auto: bool = False
    refusal: InputError | None = None  # Why it is known to fail. It is then recorded without being run.

    @cached_property
    def tree(self) -> dict[str, Any]:
        return recorded_config(self.config)

    # A comparison runs a trial in each outer fold, so what follows from its config alone is cached.

    @cached_property
    def fitted_config(self) -> Config:
        return self.config.as_fitted()

    @cached_property
    def _fit_text(self) -> str:
        return fit_text(self.config, self.data.train)

    def key(self, rows: Dataset, rows_hash: str) -> str:
        """Return its key on these rows of its data. Only the text of a kernel on objects depends on the rows."""
        return trial_key(self.config, rows, rows_hash, None if rows.objects else self._fit_text)

    @cached_property
    def chain_text(self) -> str:
        """A text that is equal for trials that have the same Gram matrices on the same rows."""
        blocks = {name: tree for name, tree in self.tree.items() if name not in ("model", "dataset")}
        return json.dumps([blocks, self.config.dataset.scale, self.config.dataset.logs_target])

    @cached_property
    def warm_start_order(self) -> tuple[str, float]:
        """A sort key by which C rises while the model's other settings stay the same."""
        others = {key: value for key, value in self.tree["model"].items() if key != "C"}
        return json.dumps(others), getattr(self.config.model, "C", 0.0)


class Task(Struct, frozen=True, eq=False):
    """A trial to be scored on these rows."""

    trial: Trial
    rows: Dataset
    rows_hash: str
    key: str  # Identifies its result in a journal.
    is_inner: bool = False  # Whether it tunes inside an outer fold. Its result is then never reported.
    outer_fold: OuterFold | None = None  # If given, only this one of the config's folds is scored.
    keeps_predictions: bool = False
    shard: Shard | None = None


def recorded_config(config: Config) -> dict[str, Any]:
    """Return a config as a result holds it: plain data, without `compare` or the stamps of an earlier run."""
    tree = stamped(config.tree(), None, None)
    tree.pop("compare", None)
    return json_safe(tree)
