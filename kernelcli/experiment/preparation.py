"""From a config and rows to the numbers that a machine sees."""

import math
import time

import numpy as np
from msgspec import Struct, field, structs

from kernelcli.arrays import Floats, Matrix
from kernelcli.config import Config
from kernelcli.datasets import Dataset, Preprocessor
from kernelcli.errors import SettingError, warn
from kernelcli.experiment.learning import Learning, learn
from kernelcli.experiment.memory import check_room_to_encode
from kernelcli.gram.low_rank.base import BasisRows
from kernelcli.kernels import Auto, Kernel
from kernelcli.kernels.parameters import free_parameters
from kernelcli.kernels.seen import Seen
from kernelcli.models.trained import training_rows
from kernelcli.objects.request import Block
from kernelcli.resources import Resources, until
from kernelcli.schema import under
from kernelcli.solvers.budget import Progress, no_progress


class Prepared(Struct, frozen=True):
    """Training rows after preprocessing, with the kernel resolved on them."""

    dataset: Dataset
    preprocessor: Preprocessor
    x: Matrix
    weights: Floats
    kernel: Kernel
    learning: Learning | None = None
    # On time.monotonic(). A fit's time limit counts from the start of its preparation.
    started: float = field(default_factory=time.monotonic)
    time_limit: float = math.inf
    is_cut_short: bool = False  # Whether learning ran out of time.

    @property
    def spent(self) -> float:
        return time.monotonic() - self.started

    @property
    def deadline(self) -> float:
        return self.started + self.time_limit

    def tuning_deadline(self) -> float:
        """Learning a kernel or choosing a threshold gets half of the time that is left, so that the fit has some."""
        return (time.monotonic() + self.deadline) / 2

    def source(self, seed: int) -> BasisRows:
        return BasisRows(self.x, self.weights, self.dataset.row_numbers, seed)

    def check(self, config: Config) -> None:
        """Refuse another config's kernel and model if they name columns or labels that these rows lack."""
        rows = training_rows(self.x[:2], None, self.preprocessor)
        if rows.locate:  # Its objects may be encoded otherwise, and `load_data` has checked their columns.
            rows.locate = lambda request: Block(0, 0, 0, request.kernel)
        with under("kernel"):
            config.kernel.resolve(rows)
        config.model.check_rows(self.dataset)


def prepare(
    config: Config,
    rows: Dataset,
    resources: Resources,
    progress: Progress = no_progress,
    known: Learning | None = None,
) -> Prepared:
    """`known` is what an earlier call learned of this kernel on these rows."""
    if isinstance(config.kernel, Auto):
        raise SettingError(
            "kernel", "auto is a search; run it with `kernelcli sweep`, whose --out writes the best config"
        )
    prepared = preprocess(config, rows, resources)
    if not config.learns:
        return prepared
    parts = prepared.preprocessor, prepared.x, prepared.weights
    with until(prepared.tuning_deadline()):
        learning = known or learn(
            prepared.kernel, config.model, rows, *parts, config.seed, resources, progress
        )
        return structs.replace(prepared, kernel=learning.kernel, learning=learning)
    warn("learning ran out of time, so the kernel keeps its starting values; raise model.max_seconds")
    return structs.replace(prepared, kernel=_at_start_of_learning(prepared), is_cut_short=True)


def _at_start_of_learning(prepared: Prepared) -> Kernel:
    x = prepared.x[:2]  # A start may take kernel values, so it is given few rows.
    inputs = prepared.preprocessor.feature_inputs()
    features = None if len(inputs) > x.shape[1] else np.arange(len(inputs))
    with under("kernel"):
        return free_parameters(prepared.kernel, Seen(prepared.kernel.points(x), None, features, inputs))[0]


def prepare_for_analysis(config: Config, rows: Dataset, resources: Resources) -> Prepared:
    """As `prepare`, but it learns nothing that only the model would use."""
    needs_more = config.kernel.learns or isinstance(config.kernel, Auto)
    return (prepare if needs_more else preprocess)(config, rows, resources)


def preprocess(config: Config, rows: Dataset, resources: Resources) -> Prepared:
    """All but the learning."""
    started = time.monotonic()
    check_room_to_encode(config, rows, resources.memory)
    kernel = config.kernel
    requests = kernel.needs.requests if rows.objects else ()
    preprocessor = Preprocessor.fit(rows, config.dataset, memory=resources.memory, requests=requests)
    x = preprocessor.transform(rows, memory=resources.memory)
    weights = np.ones(len(rows)) if rows.weights is None else rows.weights
    with under("kernel"):
        kernel = kernel.resolve(training_rows(x, weights, preprocessor))
    return Prepared(
        rows, preprocessor, x, weights, kernel, started=started, time_limit=config.model.time_limit
    )
