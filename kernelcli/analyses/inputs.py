"""The first step of every analysis that needs data and a kernel, and no model."""

import numpy as np
from msgspec import structs

from kernelcli.config import KernelConfig
from kernelcli.datasets import Data, Dataset
from kernelcli.experiment.defaults import DataChooser
from kernelcli.experiment.preparation import Prepared, prepare, preprocess
from kernelcli.system.errors import InputError
from kernelcli.system.resources import Resources


def prepare_analysis(
    config: KernelConfig, resources: Resources, sort: bool = False
) -> tuple[KernelConfig, Data, Prepared]:
    """Read the data, choose the defaults, preprocess the training rows and resolve the kernel on them.

    Returns the config with its defaults chosen, the data, and the prepared training rows. The data needs a target
    only if the kernel has `learn` values, or with `sort`, which orders the training and test rows by their target.
    """
    config.refuse_kernel_search()
    chooser = DataChooser(config, task=None)
    config, data = chooser.with_data_defaults(config), chooser.data
    if sort:
        if data.train.y is None:
            raise InputError("--sort: has no labels to sort by; name their column with --target")
        test = None if data.test is None else _sorted_by_target(data.test)
        data = structs.replace(data, train=_sorted_by_target(data.train), test=test)
    # `prepare` alone would also learn values that only a model uses, such as the noise of a Gaussian process.
    step = prepare if config.kernel.learns else preprocess
    return config, data, step(config, data.train, resources)


def _sorted_by_target(rows: Dataset) -> Dataset:
    return rows if rows.y is None else rows.take(np.argsort(rows.y, kind="stable"))
