"""What the machines share that hold the whole Gram matrix."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, ClassVar

import numpy as np

from kernelcli.arrays import Ints, format_bytes
from kernelcli.datasets import Dataset
from kernelcli.errors import InputError, SettingError
from kernelcli.kernels import Kernel
from kernelcli.models.base import Machine, Training
from kernelcli.models.fit import Part, SolverReport
from kernelcli.resources import Resources


class WholeMatrix(Machine, frozen=True, kw_only=True):
    needs_psd: ClassVar[bool] = False

    def check_kernel(self, kernel: Kernel) -> None:
        if self.needs_psd and kernel.psd is False:
            raise SettingError(
                "kernel", f"{self.name} needs a positive semi-definite kernel, and {kernel} is not one"
            )

    def least_memory(self, rows: int) -> int:
        return 8 * rows * rows

    def check_memory(self, rows: Dataset, resources: Resources) -> None:
        count = len(rows) if rows.weights is None else int(np.count_nonzero(rows.weights))
        self._check_room(count, resources.memory)

    def _check_room(self, rows: int, allowed: int) -> None:
        if (needed := self.least_memory(rows)) > allowed:
            raise InputError(
                f"exact {self.name} on {rows:,} rows needs {format_bytes(needed)}, and --memory allows "
                f"{format_bytes(allowed)}; add `approximation: nystrom` to the config, or raise --memory"
            )

    @contextmanager
    def factoring(self, training: Training) -> Iterator[None]:
        """Checks the memory first, and then lets LAPACK have the threads."""
        self._check_room(len(training.rows), training.resources.memory)
        import scipy.linalg  # noqa: F401  SciPy has a BLAS of its own, which must be loaded to be limited.

        try:
            with training.resources.blas():
                yield
        except np.linalg.LinAlgError:
            raise InputError(
                f"{self.name} needs a positive semi-definite Gram matrix, and this one is not"
            ) from None


def whole_part(rows: Ints, **report: Any) -> Part:
    """The one optimisation of such a machine, in which every row is a support vector."""
    return Part(solver=SolverReport(**report), n_support_vectors=len(rows))
