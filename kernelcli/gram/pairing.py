"""The kernel matrix between a fit's vectors and other rows."""

from collections.abc import Callable

from msgspec import Struct

from kernelcli.arrays import Ints, Precision
from kernelcli.gram.tiled import PointSets
from kernelcli.kernels import Kernel
from kernelcli.kernels.points import Points


class Pairing(Struct, frozen=True):
    """A fit's vectors, and the `count` rows to decide. `targets` gives some of those rows, or all for None."""

    kernel: Kernel
    sources: PointSets
    targets: Callable[[Precision, Ints | None], Points]
    count: int
