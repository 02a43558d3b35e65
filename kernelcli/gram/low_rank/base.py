"""What every approximation is: settings that choose a basis for some rows."""

from collections.abc import Mapping
from typing import Annotated, Any

import numpy as np
from msgspec import Meta, Struct

from kernelcli.arrays import Floats, Ints, Matrix, format_bytes
from kernelcli.errors import SettingError
from kernelcli.kernels import Kernel, Pairs
from kernelcli.resources import Resources
from kernelcli.schema import Variant, about

KINDS: dict[str, type["Approximation"]] = {}


class Basis(Struct, frozen=True):
    """Φ(x) = evaluator(vectors, x)ᵀ · transform, so a model is again a sum over stored vectors."""

    evaluator: Kernel
    vectors: Matrix
    transform: Floats  # A matrix, or a single factor.
    rows: Ints | None = None  # Which training rows the vectors are, if they are.
    amplification: float = 1.0  # At least ‖transform‖·‖evaluator(vectors, x)‖ / √K(x,x).

    @property
    def rank(self) -> int:
        return self.transform.shape[1] if self.transform.ndim else self.vectors.shape[0]

    def on_vectors(self, w: Floats) -> Floats:
        """Weights on features as coefficients on the vectors."""
        return np.dot(self.transform, w)

    def on_features(self, values: Floats) -> Floats:
        """Rows for the vectors as rows for the features."""
        return np.dot(self.transform.T, values)

    def features(self, x: Matrix) -> Floats:
        sources = self.evaluator.points(self.vectors)
        with np.errstate(all="ignore"):
            values = self.evaluator.evaluate(Pairs(sources, self.evaluator.beside(sources, x)))
            return self.on_features(values).T


class BasisRows(Struct, frozen=True):
    """The training rows that a basis is chosen for."""

    x: Matrix
    weights: Floats
    row_numbers: Ints
    seed: int


class Approximation(Variant, frozen=True, kw_only=True):
    rank: Annotated[int, Meta(ge=1, le=1_000_000), about("How many landmarks or features.")] = 1000

    def __init_subclass__(cls) -> None:
        if "name" in vars(cls):
            KINDS[cls.name] = cls

    @classmethod
    def kinds(cls) -> Mapping[str, type["Approximation"]]:
        return KINDS

    @classmethod
    def expand(cls, tree: Any) -> Any:
        if isinstance(tree, Mapping) and tree.get("type") is None:
            return {**tree, "type": "nystrom"}
        return super().expand(tree)

    def check_kernel(self, kernel: Kernel) -> None:
        raise NotImplementedError

    def evaluator(self, kernel: Kernel) -> Kernel:
        """What a model pairs its vectors with new rows by."""
        return kernel

    def basis(self, kernel: Kernel, rows: BasisRows, resources: Resources) -> Basis:
        raise NotImplementedError


def check_memory(rank: int, other_bytes: int, resources: Resources) -> None:
    """Every solver holds up to four rank × rank matrices."""
    if (needed := 4 * 8 * rank * rank + other_bytes) > resources.memory:
        sizes = f"needs {format_bytes(needed)}, and --memory allows {format_bytes(resources.memory)}"
        raise SettingError("approximation.rank", f"{rank:,} {sizes}; lower the one or raise the other")
