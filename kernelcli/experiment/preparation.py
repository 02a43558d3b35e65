"""Prepares training rows for a fit: preprocesses them, resolves the kernel on them, and learns hyperparameters."""

import math
import time
from collections.abc import Hashable
from functools import partial
from typing import Any

import numpy as np
from msgspec import Struct, field, structs

from kernelcli.config import Config, KernelConfig
from kernelcli.datasets import Dataset, Preprocessor
from kernelcli.datasets.dataset import content_hash
from kernelcli.datasets.prepare.log_target import on_model_scale
from kernelcli.experiment.memory import check_room_to_encode
from kernelcli.kernels import Kernel
from kernelcli.kernels.rows import TrainingRows
from kernelcli.learning.remembering import recall
from kernelcli.learning.result import Learning
from kernelcli.matrices.low_rank.base import BasisRows
from kernelcli.models import LearnsHyperparameters
from kernelcli.models.trained import training_rows
from kernelcli.objects.request import Block
from kernelcli.solvers.budget import Progress, no_progress
from kernelcli.system.arrays import Floats, Matrix
from kernelcli.system.errors import warn
from kernelcli.system.resources import Resources, until
from kernelcli.system.schema import under


class Prepared(Struct, frozen=True):
    """Training rows after preprocessing, with the kernel resolved on them."""

    dataset: Dataset  # Its targets are those that the model is fitted to, after any `target_transform`.
    preprocessor: Preprocessor
    x: Matrix
    weights: Floats
    kernel: Kernel
    learning: Learning | None = None
    # A reading of time.monotonic(). A fit's time limit counts from the start of its preparation.
    started: float = field(default_factory=time.monotonic)
    time_limit: float = math.inf
    is_cut_short: bool = False  # Whether learning ran out of time.
    raw_targets: Any = None  # The targets in their own units, if those of `dataset` are transformed.

    @property
    def raw_dataset(self) -> Dataset:
        """The rows with their targets in their own units, for showing them."""
        return self.dataset if self.raw_targets is None else structs.replace(self.dataset, y=self.raw_targets)

    @property
    def spent(self) -> float:
        """The seconds since preparation started."""
        return time.monotonic() - self.started

    @property
    def deadline(self) -> float:
        return self.started + self.time_limit

    def tuning_deadline(self) -> float:
        """Return the deadline for learning a kernel or tuning a threshold. It leaves half of the time to the fit."""
        return (time.monotonic() + self.deadline) / 2

    def source(self, seed: int) -> BasisRows:
        """Return these rows in the form from which a low-rank approximation chooses its basis."""
        return BasisRows(self.x, self.weights, self.dataset.row_numbers, seed)

    def for_kernel_of(self, config: KernelConfig) -> "Prepared":
        """Return these rows with another config's kernel. They must hold no objects, and nothing is learned."""
        kernel = _resolve_kernel(config, training_rows(self.x, self.weights, self.preprocessor))
        return Prepared(
            self.dataset,
            self.preprocessor,
            self.x,
            self.weights,
            kernel,
            time_limit=config.learning_model.time_limit,
            raw_targets=self.raw_targets,
        )

    def check(self, config: Config) -> None:
        """Refuse another config's kernel and model if they name columns or labels that these rows lack."""
        rows = training_rows(self.x[:2], None, self.preprocessor)
        # The other kernel may encode objects differently, and `load_data` has already checked their columns.
        if rows.locate:
            rows.locate = lambda request: Block(0, 0, 0, request.kernel)
        _resolve_kernel(config, rows)
        config.model.check_rows(self.dataset)


def prepare(
    config: KernelConfig,
    rows: Dataset,
    resources: Resources,
    progress: Progress = no_progress,
) -> Prepared:
    """Preprocess the training rows, resolve the kernel on them, and fit any hyperparameters marked `learn`."""
    config.refuse_kernel_search()
    prepared = preprocess(config, rows, resources)
    if not config.learns:
        return prepared
    from kernelcli.learning.learner import at_start_of_learning, learn

    parts = prepared.dataset, prepared.preprocessor, prepared.x, prepared.weights
    kernel, model, settings = prepared.kernel, config.learning_model, config.learning_settings

    def key() -> Hashable:
        """Return all that learning reads. A model other than a Gaussian process matters only if it learns too."""
        own = prepared.dataset
        n_rows = settings.rows_among(len(own))
        of_model = model if isinstance(model, LearnsHyperparameters) else model.learns
        data = own.hash(), content_hash(own.times), prepared.preprocessor.fingerprint()
        return kernel, of_model, structs.replace(settings, rows=n_rows), data

    with until(prepared.tuning_deadline()):
        learning = recall(key, partial(learn, kernel, model, *parts, settings, resources, progress))
        return structs.replace(prepared, kernel=learning.kernel, learning=learning)
    # `until` abandons its block at the deadline, and execution continues here.
    warn("learning ran out of time, so the kernel keeps its starting values; raise model.max_seconds")
    with under("kernel"):
        # Finding a starting value may evaluate the kernel, and time has run out, so only two rows are used.
        kernel = at_start_of_learning(prepared.kernel, prepared.x[:2], prepared.preprocessor)
    return structs.replace(prepared, kernel=kernel, is_cut_short=True)


def preprocess(config: KernelConfig, rows: Dataset, resources: Resources) -> Prepared:
    """Fit the preprocessor to the training rows, transform them, and resolve the kernel. Nothing is learned."""
    started = time.monotonic()
    check_room_to_encode(config, rows, resources.memory)
    requests = config.kernel.needs.requests if rows.objects else ()
    preprocessor = Preprocessor.fit(rows, config.dataset, memory=resources.memory, requests=requests)
    x = preprocessor.transform(rows, memory=resources.memory)
    weights = np.ones(len(rows)) if rows.weights is None else rows.weights
    kernel = _resolve_kernel(config, training_rows(x, weights, preprocessor))
    return Prepared(
        on_model_scale(rows, config.dataset),
        preprocessor,
        x,
        weights,
        kernel,
        started=started,
        time_limit=config.learning_model.time_limit,
        raw_targets=rows.y if config.dataset.logs_target else None,
    )


def _resolve_kernel(config: KernelConfig, rows: TrainingRows) -> Kernel:
    """Resolve the config's kernel. The placeholder for `kernel: auto` may not suit the rows, so it is left alone."""
    with under("kernel"):
        return config.kernel if config.searches_kernel else config.kernel.resolve(rows)
