"""Reads a config's data, and completes the config from the training rows."""

import json
import math
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import TypeVar

import numpy as np

from kernelcli.config import Choice, Config, KernelConfig
from kernelcli.datasets import Data, Dataset, Task
from kernelcli.datasets.cells import Raw
from kernelcli.datasets.fingerprints import fingerprint_kernels
from kernelcli.datasets.loading import hold_out, read_data
from kernelcli.datasets.prepare.log_target import LARGEST_TARGET, on_model_scale
from kernelcli.datasets.spec import REGRESSION_SETS
from kernelcli.experiment.defaults.classes import choose_metric, with_roles_of_classes
from kernelcli.experiment.defaults.scaling import choose_scale
from kernelcli.experiment.defaults.time_order import choose_folds, with_time_order
from kernelcli.experiment.preparation import preprocess
from kernelcli.kernels import Rbf
from kernelcli.models import LearnsHyperparameters
from kernelcli.objects.request import Needs, on_column, suggested_kernel
from kernelcli.system.errors import InputError, SettingError
from kernelcli.system.resources import Resources
from kernelcli.system.schema import to_tree
from kernelcli.system.wording import listed, quoted

AnyConfig = TypeVar("AnyConfig", bound=KernelConfig)

_HAND_EXAMPLE_ROWS = 12  # Up to this many inline rows are taken as a worked example, and are not scaled.
_LEAST_ROWS_TO_LEARN = 5  # On fewer rows, pure noise is nearly always the likeliest explanation.
# The default grid of gamma suits data for which `gamma: scale` lies between these powers of 4.
_POWERS_THAT_THE_GRID_SUITS = -6, 1


def load_data(config: Config, keep: list[str] | None = None) -> tuple[Config, Data]:
    """Return the config with every default chosen, and its data. `keep` names input columns to copy to the output."""
    chooser = Chooser(config, keep)
    return chooser.completed(config), chooser.data


class DataChooser:
    """Reads one data set into `data`, and chooses the defaults of the `dataset` and `kernel` blocks from it.

    `task` says how the target is read, and is None for an analysis that scores nothing. `keep` names input columns to
    copy to the output. `compared_needs` are the needs of the kernels that the config's will be compared with. `raw`
    holds the training cells, if they have already been read.
    """

    def __init__(
        self,
        config: KernelConfig,
        task: Task | None,
        keep: list[str] | None = None,
        compared_needs: Sequence[Needs] = (),
        raw: Raw | None = None,
    ) -> None:
        whole = _read(config, task, keep, compared_needs, raw)
        # These choices decide how the rows are split and labelled, so they come before any rows are held out.
        self._early_choices = list(_choose_kernel(config, whole.train))
        for step in (with_time_order, with_roles_of_classes):
            choices, whole = step(config.with_choices(self._early_choices), whole)
            self._early_choices += choices
        self.data = hold_out(whole, config.with_choices(self._early_choices).data_spec, config.seed)
        if task not in ("unlabelled", None):
            _check_target(self.data)

    def with_data_defaults(self, config: AnyConfig) -> AnyConfig:
        """Return the config with its kernel, test split, class roles, scaling and missing-value policy chosen."""
        on_model_scale(self.data.train, config.dataset)  # This refuses unsuitable targets before any fit.
        config = config.with_choices(self._early_choices)
        return config.with_choices([*self._choose_scale(config), *self._choose_missing(config)])

    def _choose_scale(self, config: KernelConfig) -> Iterator[Choice]:
        if config.dataset.scale != "auto":
            return
        # Fingerprints are never scaled, so a kernel that reads only those leaves the other columns free to be.
        fingerprints = [(feature.name,) for feature in self.data.layout.fingerprints.values()]
        parts = (part for part in config.kernel.walk() if part.columns not in fingerprints)
        if unscaled := next((part for part in parts if part.needs_own_units), None):
            yield Choice("dataset.scale", "none", f"{unscaled.name} reads the values as they are")
        elif config.dataset.x is not None and len(config.dataset.x) <= _HAND_EXAMPLE_ROWS:
            yield Choice("dataset.scale", "none", "a few inline points are taken as written")
        else:
            yield self._scale_for_columns

    @cached_property
    def _scale_for_columns(self) -> Choice:
        return choose_scale(self.data.train)

    def _choose_missing(self, config: KernelConfig) -> Iterator[Choice]:
        layout = self.data.layout
        if layout.incomplete_inputs and config.leaves_out("dataset.missing"):
            columns = listed(map(layout.column_name, layout.incomplete_inputs), 3)
            yield Choice("dataset.missing", config.dataset.missing, f"values are missing in {columns}")


class Chooser(DataChooser):
    """A `DataChooser` that also chooses the model, the metric and the type of folds.

    It completes any config that reads the data in the same way, so the trials of a sweep can share one chooser.
    If the config names no model, the target is read as `default_task` says.
    """

    def __init__(
        self,
        config: Config,
        keep: list[str] | None = None,
        default_task: Task = "guess",
        compared_needs: Sequence[Needs] = (),
    ) -> None:
        task = default_task if config.leaves_out("model") else config.model.data_task
        super().__init__(config, task, keep, compared_needs)
        self._deviations: dict[str | None, float] = {}  # The target's, under each transform.

    def completed(self, config: Config) -> Config:
        """Return the config with every default chosen."""
        config = config.with_choices([*self._choose_target(), *self._choose_model_type(config)])
        config = self.with_data_defaults(config)
        config = config.with_choices(self._choose_model_keys(config))
        return config.with_choices(
            [
                *_choose_objective(config),
                *choose_metric(config, self.data.train),
                *choose_folds(config, self.data),
            ]
        )

    def in_target_units(self, multiple: float, config: Config) -> float:
        """Return this multiple of the standard deviation of the target that the config's model is fitted to.

        The result is rounded, so that every processor gets the same journal key.
        """
        transform = config.dataset.target_transform
        if transform not in self._deviations:
            self._deviations[transform] = _target_deviation(on_model_scale(self.data.train, config.dataset))
        return float(f"{multiple * self._deviations[transform]:.10g}")

    def gamma_grid_factor(self, config: Config) -> float:
        """Return the power of 4 by which to multiply the default grid of rbf's gamma.

        Columns of similar spread are left unscaled. If they are all huge or all tiny, the plain grid would miss
        the useful values of gamma.
        """
        are_alike = config.dataset.scale == "none" == self._scale_for_columns.value
        if not are_alike or self.data.train.objects:
            return 1.0
        kernel = preprocess(config.with_kernel(Rbf()), self.data.train, Resources()).kernel
        power = math.log(to_tree(kernel)["gamma"], 4)
        low, high = _POWERS_THAT_THE_GRID_SUITS
        return 1.0 if low <= power <= high else 4.0 ** round(power - (low + high) / 2)

    def _choose_target(self) -> Iterator[Choice]:
        """Record a guessed target. A command that needs none, such as `gram`, might otherwise read it as a feature."""
        if target := self.data.guesses.get("target"):
            yield Choice("dataset.target", target)

    def _choose_model_type(self, config: Config) -> Iterator[Choice]:
        train = self.data.train
        if not config.leaves_out("model"):
            return
        # Reading has already refused such data, unless the task is "suggest", as it is for `init`.
        if train.y is None or len(train.classes or ()) == 1:
            yield Choice("model", "one_class", "there are no classes to tell apart")
        elif train.classes is None:
            yield Choice("model", "svr")
        else:
            yield Choice("model", "svc")

    def _choose_model_keys(self, config: Config) -> Iterator[Choice]:
        """Scale the defaults that are in the target's units, and choose the hyperparameters to learn."""
        model = config.model
        for key in model.in_target_units:
            if config.leaves_out(f"model.{key}"):
                value = self.in_target_units(getattr(model, key), config)
                target = "log target" if config.dataset.logs_target else "target"
                yield Choice(f"model.{key}", value, f"in proportion to the {target}'s standard deviation")
        learned = model.learned_by_default if isinstance(model, LearnsHyperparameters) else ()
        keys = [f"model.{key}" for key in learned]
        # A kernel search decides for each of its candidates which hyperparameters to learn.
        if config.searches_kernel or len(self.data.train) < _LEAST_ROWS_TO_LEARN:
            return
        if all(map(config.leaves_out, keys)):
            yield from (Choice(key, "learn") for key in keys)


def _choose_objective(config: Config) -> Iterator[Choice]:
    if config.learns and config.learning is None:
        yield Choice("learning", config.learning_settings.objective)


def _target_deviation(rows: Dataset) -> float:
    """Return the standard deviation of a numeric target; 1 for classes or a constant."""
    if rows.y is None or rows.classes is not None or not np.ptp(rows.y):
        return 1.0
    centred = rows.y - np.average(rows.y, weights=rows.weights)
    size = np.abs(centred).max()  # Dividing by it keeps tiny squares from vanishing.
    return float(size * np.sqrt(np.average((centred / size) ** 2, weights=rows.weights))) or 1.0


def _read(
    config: KernelConfig,
    task: Task | None,
    keep: list[str] | None,
    compared_needs: Sequence[Needs],
    raw: Raw | None,
) -> Data:
    """Read the training file and any test file. No rows are held out yet."""
    if task == "classification" and config.dataset.train in REGRESSION_SETS and config.dataset.target is None:
        raise InputError(f"{config.dataset.train} has a numeric target; use --model ridge, svr or gp")
    try:
        return read_data(
            config.data_spec,
            task or _task_of_analysis(config),
            seed=config.seed,
            row_form=config.kernel.row_form,
            needs=config.needs,
            keep=keep,
            compared_needs=compared_needs,
            raw=raw,
            scores_test=task is not None,
        )
    except SettingError as error:
        # The error should name the key that the user wrote.
        if error.key == "dataset.order" and config.dataset.order is None:
            error.key = "cv.order"
        raise


def _task_of_analysis(config: KernelConfig) -> Task:
    """Return how to read the target where none is needed, unless the config itself depends on how it is read."""
    if config.dataset.wants_no_target:
        return "unlabelled"
    if config.dataset.logs_target:
        return "regression"
    # The hash of a written config covers the target as its model read it.
    if config.dataset.hash and isinstance(config, Config) and not config.leaves_out("model"):
        return config.model.data_task
    return "unlabelled"


def _choose_kernel(config: KernelConfig, rows: Dataset) -> Iterator[Choice]:
    """Choose a sum with a term for each column of objects or fingerprints, and rbf for any other columns.

    Nothing is chosen if the config names a kernel, or if there are no such columns, in which case the kernel stays rbf.
    """
    headings = rows.layout.objects
    fingerprints = rows.layout.fingerprints
    if not config.leaves_out("kernel") or not (headings or fingerprints):
        return
    has_others = len(headings) < rows.layout.n_inputs
    columns = {heading: rows.objects[at] for at, heading in headings.items()}
    terms = [suggested_kernel(columns, with_names=has_others)] if headings else []
    if len(headings) == 1:
        [column] = rows.objects.values()
        terms += [on_column(template, None) for template in column.extra_default_kernels()]
    terms += fingerprint_kernels(rows.layout)
    others = [name for at, name in enumerate(rows.layout.columns) if at not in headings | fingerprints]
    if others:
        terms.append(f"rbf(columns={json.dumps(others, ensure_ascii=False)})" if fingerprints else "rbf")
    reasons = [f"{quoted(heading.name)} holds {rows.objects[at].plural}" for at, heading in headings.items()]
    reasons += [
        f"{quoted(each.name)} holds fingerprints of {each.n_bits:,} bits" for each in fingerprints.values()
    ]
    yield Choice("kernel", " + ".join(terms), " and ".join(reasons))


def _check_target(data: Data) -> None:
    """Refuse classes of which only one has any weight, and a numeric target whose squares overflow."""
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
    if np.abs(train.y).max() > LARGEST_TARGET:
        raise InputError(
            f"{data.name}: the target is so large that its squares overflow; divide it by a constant"
        )
