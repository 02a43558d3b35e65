"""The analysis behind `gram` with several kernels: how well each suits the target, and how alike they are."""

from collections.abc import Sequence
from functools import reduce

import numpy as np
from msgspec import Struct

from kernelcli.analyses.gram import diagnosed_matrix
from kernelcli.config import KernelConfig
from kernelcli.datasets import Data
from kernelcli.datasets.loading import read_cells
from kernelcli.experiment.advice import warn_of_learning
from kernelcli.experiment.defaults import DataChooser
from kernelcli.experiment.preparation import prepare, preprocess
from kernelcli.kernels import Kernel
from kernelcli.matrices.diagnostics import Spectrum, centred_unit, suitability
from kernelcli.system.arrays import Floats
from kernelcli.system.errors import InputError, collect_warnings, warn, warnings_about
from kernelcli.system.resources import Resources, block_limit


class ComparedKernel(Struct, frozen=True):
    kernel: Kernel  # Resolved on the training rows.
    scale: str
    alignment: float | None
    effective_rank: float
    psd: bool


class KernelComparison(Struct, frozen=True):
    """Several kernels on one sample of the training rows. `data` is as the first kernel reads it."""

    data: Data
    seed: int
    n_rows: int
    diagnosed_rows: int
    kernels: list[ComparedKernel]
    cka: Floats  # NaN for a kernel whose matrix is constant.


def compare_kernels(configs: Sequence[KernelConfig], sample: int, resources: Resources) -> KernelComparison:
    """Compare the kernels of configs that name the same data, on at most `sample` rows that all of them can read."""
    first = configs[0]
    if len({config.kernel.row_form for config in configs}) > 1:
        raise InputError(
            "--kernel: precomputed reads the data as a matrix, so it cannot go with other kernels"
        )
    read = _read_for_each(configs)
    numbers = shared = reduce(np.intersect1d, (data.train.row_numbers for _, data in read))
    if not len(shared):
        raise InputError("--kernel: no row can be read by all of these kernels")
    sample = min(sample, max(100, block_limit(resources.memory * 6 // (6 + len(configs)))))
    if len(shared) > sample:
        numbers = np.sort(
            shared[np.random.default_rng(first.seed).choice(len(shared), sample, replace=False)]
        )

    kernels, units = [], []
    for config, data in read:
        rows = data.train
        prepared = (prepare if config.kernel.learns else preprocess)(config, rows, resources)
        chosen = np.intersect1d(rows.row_numbers, numbers, return_indices=True)[1]
        with warnings_about(str(config.kernel)):
            warn_of_learning(prepared)
            matrix = diagnosed_matrix(prepared.kernel, prepared.x, chosen)
        spectrum = Spectrum(matrix)
        targets = None if prepared.dataset.y is None else prepared.dataset.y[chosen]
        alignment = suitability(matrix, targets, rows.classes is not None).alignment
        kernels.append(
            ComparedKernel(
                prepared.kernel, config.dataset.scale, alignment, spectrum.effective_rank, spectrum.psd
            )
        )
        units.append(centred_unit(matrix))
    cka = np.array([[np.nan if a is None or b is None else np.vdot(a, b) for b in units] for a in units])
    return KernelComparison(
        read[0][1], first.seed, len(shared), len(numbers), kernels, np.round(cka, 14) + 0.0
    )


def _read_for_each(configs: Sequence[KernelConfig]) -> list[tuple[KernelConfig, Data]]:
    """Return each config with its defaults chosen, and the data as its kernel reads it. The file is read once."""
    raw = read_cells(configs[0].data_spec, configs[0].seed, configs[0].kernel.row_form)
    read, warnings = [], []
    for config in configs:
        config.refuse_kernel_search()
        with collect_warnings() as messages:
            chooser = DataChooser(config, task=None, compared_needs=[one.needs for one in configs], raw=raw)
        read.append((chooser.with_data_defaults(config), chooser.data))
        warnings.append(messages)
    # A warning that only some kernels cause, as of a column that they cannot read, names those kernels.
    for config, messages in zip(configs, warnings, strict=True):
        for message in messages:
            warn(message if all(message in others for others in warnings) else f"{config.kernel}: {message}")
    return read
