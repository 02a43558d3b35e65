"""Kernels, and the algebra that composes them. Importing one enters it in KINDS, whose order help follows."""

from kernelcli.kernels.algebra import Exp, Normalize, Outer, Product, Scale, Series, Sum
from kernelcli.kernels.base import KINDS, Kernel
from kernelcli.kernels.pairs import Pairs
from kernelcli.kernels.vectors.dot import Constant, Cosine, Linear, Poly, Sigmoid
from kernelcli.kernels.vectors.histogram import Chi2, Intersection, Tophat

# isort: split
from kernelcli.kernels.precomputed import Precomputed
from kernelcli.kernels.vectors.periodic import Periodic
from kernelcli.kernels.vectors.stationary import Laplacian, Matern, RationalQuadratic, Rbf

# isort: split
from kernelcli.kernels.objects.compared import Gapped, Subsequence
from kernelcli.kernels.objects.counting import (
    Morgan,
    ShortestPath,
    Spectrum,
    WeightedDegree,
    WeisfeilerLehman,
    Words,
)
from kernelcli.kernels.vectors.overlap import Minmax, Tanimoto

# isort: split
from kernelcli.kernels.auto import Auto

__all__ = [
    "KINDS",
    "Auto",
    "Chi2",
    "Constant",
    "Cosine",
    "Exp",
    "Gapped",
    "Intersection",
    "Kernel",
    "Laplacian",
    "Linear",
    "Matern",
    "Minmax",
    "Morgan",
    "Normalize",
    "Outer",
    "Pairs",
    "Periodic",
    "Poly",
    "Precomputed",
    "Product",
    "RationalQuadratic",
    "Rbf",
    "Scale",
    "Series",
    "ShortestPath",
    "Sigmoid",
    "Spectrum",
    "Subsequence",
    "Sum",
    "Tanimoto",
    "Tophat",
    "WeightedDegree",
    "WeisfeilerLehman",
    "Words",
]
