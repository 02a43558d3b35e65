"""Reads a config's data, and completes the config from the training rows."""

import math
from collections.abc import Iterator
from functools import cached_property
from typing import Literal

import numpy as np
from msgspec import structs

from kernelcli.config import Choice, Config
from kernelcli.datasets import Data, Task
from kernelcli.datasets.loading import hold_out, read_data
from kernelcli.datasets.spec import REGRESSION_SETS
from kernelcli.errors import InputError, SettingError
from kernelcli.experiment.defaults.classes import choose_metric, with_roles_of_classes
from kernelcli.experiment.defaults.kernel import choose_kernel
from kernelcli.experiment.defaults.scaling import choose_scale
from kernelcli.experiment.defaults.time_order import choose_folds, with_time_order
from kernelcli.experiment.preparation import preprocess
from kernelcli.kernels import Auto, Rbf
from kernelcli.resources import Resources
from kernelcli.schema import to_tree
from kernelcli.wording import listed

# An analysis, such as `gram`, fits no model and needs no labels. A starter is the config that `init` writes.
Purpose = Literal["fit", "analysis", "starter"]

_LARGEST_TARGET = 1e140
_HAND_EXAMPLE_ROWS = 12
_LEAST_ROWS_TO_LEARN = 5  # On fewer, pure noise is nearly always the likeliest explanation.
_POWERS_THAT_THE_GRID_SUITS = -6, 1  # Of 4, for `gamma: scale`.


def load_data(config: Config, purpose: Purpose = "fit", keep: list[str] | None = None) -> tuple[Config, Data]:
    """Return the config with nothing left out, and its data. `keep` names input columns to copy."""
    chooser = Chooser(config, purpose, keep)
    return chooser.completed(config), chooser.data


class Chooser:
    """Holds one data set, and completes any config that reads it in the same way, as the cells of a sweep do."""

    def __init__(self, config: Config, purpose: Purpose = "fit", keep: list[str] | None = None) -> None:
        self._purpose = purpose
        task = _task(config, purpose)
        whole = _read(config, task, keep)
        # These choices decide how the rows are split and labelled, so they come before any rows are held out.
        self._early_choices = list(choose_kernel(config, whole.train))
        for step in (with_time_order, with_roles_of_classes):
            choices, whole = step(config.with_choices(self._early_choices), whole)
            self._early_choices += choices
        self.data = hold_out(whole, config.with_choices(self._early_choices).data_spec, config.seed)
        if task != "unlabelled":
            _check_target(self.data)

    def completed(self, config: Config) -> Config:
        config = config.with_choices(self._model_type(config)).with_choices(self._early_choices)
        config = config.with_choices([*self._scale(config), *self._missing(config)])
        if self._purpose == "analysis":
            return config
        train = self.data.train
        return config.with_choices(
            [*self._model_keys(config), *choose_metric(config, train), *choose_folds(config, self.data)]
        )

    @cached_property
    def target_deviation(self) -> float:
        """The standard deviation of a numeric target over the training rows; 1 for classes or a constant."""
        train = self.data.train
        if train.y is None or train.classes is not None or not np.ptp(train.y):
            return 1.0
        centred = train.y - np.average(train.y, weights=train.weights)
        size = np.abs(centred).max()  # Dividing by it keeps tiny squares from vanishing.
        return float(size * np.sqrt(np.average((centred / size) ** 2, weights=train.weights))) or 1.0

    def in_target_units(self, multiple: float) -> float:
        """So many of the target's deviations. It is rounded, so that every processor gets the same journal key."""
        return float(f"{multiple * self.target_deviation:.10g}")

    def gamma_grid_factor(self, config: Config) -> float:
        """A power of 4 for rbf's default grid, which would miss columns that are alike but all huge or all tiny."""
        are_alike = config.dataset.scale == "none" == self._scale_for_columns.value
        if not are_alike or self.data.train.objects:
            return 1.0
        kernel = preprocess(structs.replace(config, kernel=Rbf()), self.data.train, Resources()).kernel
        power = math.log(to_tree(kernel)["gamma"], 4)
        low, high = _POWERS_THAT_THE_GRID_SUITS
        return 1.0 if low <= power <= high else 4.0 ** round(power - (low + high) / 2)

    def _model_type(self, config: Config) -> Iterator[Choice]:
        train = self.data.train
        if not config.leaves_out("model") or self._purpose == "analysis":
            return
        if train.y is None or len(train.classes or ()) == 1:  # Only a starter gets this far with such data.
            yield Choice("model", "one_class", "there are no classes to tell apart")
        elif train.classes is None:
            yield Choice("model", "svr")
        else:
            yield Choice("model", "svc")

    def _scale(self, config: Config) -> Iterator[Choice]:
        if config.dataset.scale != "auto":
            return
        if literal := next((part for part in config.kernel.walk() if part.needs_own_units), None):
            yield Choice("dataset.scale", "none", f"{literal.name} reads the values as they are")
        elif config.dataset.x is not None and len(config.dataset.x) <= _HAND_EXAMPLE_ROWS:
            yield Choice("dataset.scale", "none", "a few inline points are taken as written")
        else:
            yield self._scale_for_columns

    @cached_property
    def _scale_for_columns(self) -> Choice:
        return choose_scale(self.data.train)

    def _missing(self, config: Config) -> Iterator[Choice]:
        layout = self.data.layout
        if layout.gaps and config.leaves_out("dataset.missing"):
            columns = listed(map(layout.column_name, layout.gaps), 3)
            yield Choice("dataset.missing", config.dataset.missing, f"values are missing in {columns}")

    def _model_keys(self, config: Config) -> Iterator[Choice]:
        model = config.model
        for key in model.in_target_units:
            if config.leaves_out(f"model.{key}"):
                value = self.in_target_units(getattr(model, key))
                yield Choice(f"model.{key}", value, "in proportion to the target's standard deviation")
        keys = [f"model.{key}" for key in model.learned_by_default]
        # The search decides for itself what each of its kernels learns.
        if isinstance(config.kernel, Auto) or len(self.data.train) < _LEAST_ROWS_TO_LEARN:
            return
        if all(map(config.leaves_out, keys)):
            yield from (Choice(key, "learn") for key in keys)


def _task(config: Config, purpose: Purpose) -> Task:
    if purpose == "analysis":
        return "unlabelled"
    if config.leaves_out("model"):
        return "suggest" if purpose == "starter" else "guess"
    return config.model.data_task


def _read(config: Config, task: Task, keep: list[str] | None) -> Data:
    if task == "classification" and config.dataset.train in REGRESSION_SETS and config.dataset.target is None:
        raise InputError(f"{config.dataset.train} has a quantity as its target; use --model ridge, svr or gp")
    try:
        return read_data(
            config.data_spec,
            task,
            seed=config.seed,
            row_form=config.kernel.row_form,
            needs=config.needs,
            keep=keep,
        )
    except SettingError as error:
        if error.key == "dataset.order" and config.dataset.order is None:
            error.key = "cv.order"
        raise


def _check_target(data: Data) -> None:
    train = data.train
    if train.y is None:
        return
    if len(train.classes or ()) > 1:
        weighted = np.bincount(train.y.astype(np.int64), train.weights)
        if np.count_nonzero(weighted) < 2:
            only = (train.classes or [])[int(weighted.argmax())]
            raise InputError(
                f"{data.name}: only one class, '{only}', has training rows with a weight above 0"
            )
    if np.abs(train.y).max() > _LARGEST_TARGET:
        raise InputError(
            f"{data.name}: the target is so large that its squares overflow; divide it by a constant"
        )
