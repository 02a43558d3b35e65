"""Kernels, and the algebra that composes them. Importing one enters it in KINDS, whose order help follows."""

from kernelcli.kernels.algebra import Exp, Normalize, Outer, Product, Scale, Series, Sum
from kernelcli.kernels.base import KINDS, Kernel
from kernelcli.kernels.pairs import Pairs
from kernelcli.kernels.vectors.dot import Constant, Cosine, Linear, Poly, Sigmoid
from kernelcli.kernels.vectors.histogram import Chi2, Intersection, Tophat

# isort: split
from kernelcli.kernels.precomputed import Precomputed
from kernelcli.kernels.vectors.stationary import Laplacian, Matern, Periodic, RationalQuadratic, Rbf

__all__ = [
    "KINDS",
    "Chi2",
    "Constant",
    "Cosine",
    "Exp",
    "Intersection",
    "Kernel",
    "Laplacian",
    "Linear",
    "Matern",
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
    "Sigmoid",
    "Sum",
    "Tophat",
]
