"""From a config and rows to the numbers that a machine sees."""

import os
from contextlib import suppress

import numpy as np
from msgspec import Struct, structs

from kernelcli.arrays import Floats, Matrix
from kernelcli.config import Config, Draft
from kernelcli.datasets import Data, Dataset, Preprocessor, Task, load
from kernelcli.datasets.spec import REGRESSION_SETS
from kernelcli.errors import InputError, SettingError, collect_warnings
from kernelcli.experiment.learning import Learning, learn
from kernelcli.gram.low_rank.base import BasisRows
from kernelcli.kernels import Auto, Kernel
from kernelcli.models.trained import training_rows
from kernelcli.objects.request import Block
from kernelcli.resources import Resources
from kernelcli.schema import to_tree, under
from kernelcli.solvers.budget import Progress, no_progress

_LARGEST_TARGET = 1e140


class Prepared(Struct, frozen=True):
    """Training rows after preprocessing, with the kernel resolved on them."""

    dataset: Dataset
    preprocessor: Preprocessor
    x: Matrix
    weights: Floats
    kernel: Kernel
    learning: Learning | None = None

    def source(self, seed: int) -> BasisRows:
        return BasisRows(self.x, self.weights, self.dataset.row_numbers, seed)

    def check(self, config: Config) -> None:
        """Refuse another config's kernel and model if they name columns or labels that these rows lack."""
        rows = training_rows(self.x[:2], None, self.preprocessor)
        if rows.locate:  # Its objects may be encoded otherwise, and `load_data` has checked their columns.
            rows.locate = lambda request: Block(0, 0, 0, request.kernel)
        with under("kernel"):
            config.suited_to(self.dataset.layout).kernel.resolve(rows)
        config.model.check_rows(self.dataset)


def load_data(config: Config, task: Task | None = None, keep: list[str] | None = None) -> Data:
    task = task or config.model.data_task
    if task == "classification" and config.dataset.train in REGRESSION_SETS and config.dataset.target is None:
        raise InputError(f"{config.dataset.train} has a quantity as its target; use --model ridge, svr or gp")
    needs = config.needs
    if task == "unlabelled" and config.model.data_task != task:  # As gram and features ask.
        needs = structs.replace(needs, expects_target=True)
    try:
        data = load(
            config.data_spec,
            task,
            seed=config.seed,
            row_form=config.kernel.row_form,
            needs=needs,
            keep=keep,
        )
    except SettingError as error:
        if error.key == "dataset.order" and config.dataset.order is None:
            error.key = "cv.order"
        raise
    train = data.train
    if task != "unlabelled" and train.classes and train.y is not None:
        weighted = np.bincount(train.y.astype(np.int64), train.weights)
        if np.count_nonzero(weighted) < 2:
            only = train.classes[int(weighted.argmax())]
            raise InputError(
                f"{data.name}: only one class, '{only}', has training rows with a weight above 0"
            )
    if task != "unlabelled" and train.y is not None and np.abs(train.y).max() > _LARGEST_TARGET:
        raise InputError(
            f"{data.name}: the target is so large that its squares overflow; divide it by a constant"
        )
    return data


def name_default_kernel(draft: Draft) -> None:
    """For what must know the kernel before it loads the data, as a sweep's grid does. A pipe can be read only once."""
    if draft.names_kernel:
        return
    config = draft.build()
    draft.names_kernel = True
    files = config.files()
    if not files or not all(os.path.isfile(path) or os.path.isdir(path) for path in files):
        return
    with suppress(InputError), collect_warnings():  # The real load reports them.
        if (layout := load_data(config).layout).objects:
            draft.set("kernel", to_tree(config.suited_to(layout).kernel), "the default kernel")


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
    learning = known or learn(prepared.kernel, config.model, rows, *parts, config.seed, resources, progress)
    return structs.replace(prepared, kernel=learning.kernel, learning=learning)


def preprocess(config: Config, rows: Dataset, resources: Resources) -> Prepared:
    """All but the learning."""
    kernel = config.suited_to(rows.layout).kernel
    requests = kernel.needs.requests if rows.objects else ()
    preprocessor = Preprocessor.fit(rows, config.dataset, memory=resources.memory, requests=requests)
    x = preprocessor.transform(rows, memory=resources.memory)
    weights = np.ones(len(rows)) if rows.weights is None else rows.weights
    with under("kernel"):
        kernel = kernel.resolve(training_rows(x, weights, preprocessor))
    return Prepared(rows, preprocessor, x, weights, kernel)
