"""A Gram matrix known as ΦΦᵀ, whose products cost rows × columns of Φ and not rows × rows."""

from kernelcli.arrays import Floats, Ints, Matrix
from kernelcli.gram.blocks import Gram, block_limit, quickest_form
from kernelcli.kernels import Kernel
from kernelcli.kernels.points import dot_products
from kernelcli.resources import Resources
from kernelcli.solvers.features import Features, HeldFeatures
from kernelcli.solvers.problem import Strip, SymmetricMatrix

_LINEAR_FROM_ROWS = 2000


class FactoredGram(Gram):
    def __init__(self, kernel: Kernel, x: Matrix, features: Features) -> None:
        super().__init__(kernel, x, {"float64": kernel.points(x)})
        self.features = features

    def matrix(self, rows: Ints, resources: Resources, precision: str | None = None) -> SymmetricMatrix:
        return FactoredMatrix(
            self.features.take(rows, resources), self.diagonal[rows], block_limit(resources)
        )

    def products(
        self, targets: Ints, sources: Ints, weights: Floats, resources: Resources, precision: str
    ) -> Floats:
        return self.features.take(targets, resources).times(
            self.features.take(sources, resources).transposed_times(weights)
        )


class FactoredMatrix:
    precision = "float64"
    rounding = 2.0**-52

    def __init__(self, features: Features, diagonal: Floats, block_limit: int) -> None:
        self.features, self.diagonal, self.block_limit = features, diagonal, block_limit
        self.entry_cost = 2.0 * features.shape[1]

    def block(self, rows: Ints) -> Floats:
        phi = self.features.take(rows).held()
        return dot_products(phi, phi)

    def strip(self, rows: Ints) -> Strip:
        targets = self.features.take(rows)
        return lambda columns, weights: targets.times(
            self.features.take(columns).transposed_times(weights[:, None])
        )[:, 0]

    def in_float64(self) -> "FactoredMatrix":
        return self


def is_large_and_linear(kernel: Kernel, x: Matrix) -> bool:
    return kernel.name == "linear" and kernel.columns is None and x.shape[0] >= _LINEAR_FROM_ROWS


def linear_gram(kernel: Kernel, x: Matrix) -> FactoredGram:
    return FactoredGram(kernel, x, HeldFeatures(quickest_form(kernel, x)))
