"""A Gram matrix known as ΦΦᵀ, whose products cost rows × columns of Φ and not rows × rows."""

from collections.abc import Callable
from typing import Any

import numpy as np

from kernelcli.arrays import Floats, Ints, Matrix
from kernelcli.gram.blocks import Gram, block_limit, quickest_form
from kernelcli.kernels import Kernel
from kernelcli.kernels.points import dot_products
from kernelcli.resources import Resources
from kernelcli.solvers import primal
from kernelcli.solvers.features import Features, HeldFeatures
from kernelcli.solvers.problem import Problem, Strip, SymmetricMatrix
from kernelcli.solvers.smo import Budget, Solution

_LINEAR_FROM_ROWS = 2000


class FactoredGram(Gram):
    def __init__(self, kernel: Kernel, x: Matrix, features: Features) -> None:
        super().__init__(kernel, x, {"float64": kernel.points(x)})
        self.features = features

    def matrix(self, rows: Ints, resources: Resources, precision: str | None = None) -> SymmetricMatrix:
        return FactoredMatrix(
            self.features.take(rows, resources), self.diagonal[rows], block_limit(resources)
        )

    def head_start(self, problem: Problem, budget: Budget, start: Any, watch: Callable[[float], None]) -> Any:
        if isinstance(start, np.ndarray) or not primal.suits(problem):  # An array fixes a sum other than 0.
            return start
        beta, steps = primal.head_start(problem, budget, watch)
        return Solution(beta, problem.gradient_in_float64(beta), "max_iterations", steps, "float64")

    def products(
        self, targets: Ints, sources: Ints, weights: Floats, resources: Resources, precision: str
    ) -> Floats:
        return self.features.take(targets, resources).times(
            self.features.take(sources, resources).transposed_times(weights)
        )


class FactoredMatrix:
    precision = "float64"
    rounding = 2.0**-52
    is_cheap = False
    whole_limit = 0

    def __init__(self, features: Features, diagonal: Floats, block_limit: int) -> None:
        self.features, self.diagonal, self.block_limit = features, diagonal, block_limit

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
