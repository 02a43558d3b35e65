"""The word `auto` in place of a kernel."""

from typing import ClassVar, Self

from kernelcli.arrays import Floats
from kernelcli.errors import InputError, SettingError
from kernelcli.kernels.base import Kernel
from kernelcli.kernels.pairs import Pairs
from kernelcli.kernels.rows import TrainingRows
from kernelcli.objects.request import Needs


class Auto(Kernel, frozen=True, kw_only=True):
    """For `sweep` and `compare`: search for the kernel"""

    name: ClassVar = "auto"

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.columns is not None:
            raise SettingError(
                "columns", "auto searches over all columns; leave some out with dataset.ignore"
            )

    def check_composable(self) -> None:
        raise SettingError("", "auto stands for a whole kernel, and cannot be a part of one")

    @property
    def needs(self) -> Needs:
        return Needs(is_default=True)

    def formula(self, pairs: Pairs) -> Floats:
        raise InputError(
            "auto is a search and has no values; run it with sweep, and take the kernel that it finds"
        )

    def resolve(self, rows: TrainingRows) -> Self:
        return self
