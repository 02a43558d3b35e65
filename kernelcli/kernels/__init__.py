"""Kernels, and the algebra that composes them."""

from kernelcli.kernels.base import KINDS, Kernel
from kernelcli.kernels.composite import Exp, Normalize, Outer, Product, Scale, Series, Sum
from kernelcli.kernels.dot import Constant, Cosine, Linear, Poly, Sigmoid
from kernelcli.kernels.histogram import Chi2, Intersection, Tophat
from kernelcli.kernels.pairs import Pairs
from kernelcli.kernels.precomputed import Precomputed
from kernelcli.kernels.stationary import Laplacian, Matern, Periodic, RationalQuadratic, Rbf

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
