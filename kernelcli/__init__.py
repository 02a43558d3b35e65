"""Kernel experiments on a from-scratch SMO solver.

The names in `__all__` and `kernelcli.estimators` are the Python API; docs/python.md describes them.
"""

from typing import TYPE_CHECKING

__version__ = "0.3.0"

__all__ = [
    "Chi2",
    "Constant",
    "Cosine",
    "CustomKernel",
    "Exp",
    "Gapped",
    "Graph",
    "InputError",
    "Intersection",
    "Kernel",
    "KernelcliError",
    "KernelcliWarning",
    "Laplacian",
    "Linear",
    "Matern",
    "Minmax",
    "Model",
    "Morgan",
    "Normalize",
    "Outer",
    "Periodic",
    "Poly",
    "Prediction",
    "RationalQuadratic",
    "Rbf",
    "Result",
    "Series",
    "ShortestPath",
    "Sigmoid",
    "Spectrum",
    "Subsequence",
    "Tanimoto",
    "Tophat",
    "WeightedDegree",
    "WeisfeilerLehman",
    "Words",
    "load",
    "train",
]  # fmt: skip

if TYPE_CHECKING:
    from kernelcli.api.custom_kernel import CustomKernel
    from kernelcli.api.experiment import Result, train
    from kernelcli.api.model import Model, Prediction, load
    from kernelcli.errors import InputError, KernelcliError, KernelcliWarning
    from kernelcli.kernels import (
        Chi2,
        Constant,
        Cosine,
        Exp,
        Gapped,
        Intersection,
        Kernel,
        Laplacian,
        Linear,
        Matern,
        Minmax,
        Morgan,
        Normalize,
        Outer,
        Periodic,
        Poly,
        RationalQuadratic,
        Rbf,
        Series,
        ShortestPath,
        Sigmoid,
        Spectrum,
        Subsequence,
        Tanimoto,
        Tophat,
        WeightedDegree,
        WeisfeilerLehman,
        Words,
    )
    from kernelcli.objects.graphs import Graph
else:
    # Every command imports this module, so each name is fetched at its first use.
    _HOMES = {
        "CustomKernel": "api.custom_kernel",
        "Graph": "objects.graphs",
        **dict.fromkeys(("Result", "train"), "api.experiment"),
        **dict.fromkeys(("Model", "Prediction", "load"), "api.model"),
        **dict.fromkeys(("InputError", "KernelcliError", "KernelcliWarning"), "errors"),
    }

    def __getattr__(name):
        if name not in __all__:
            raise AttributeError(f"module 'kernelcli' has no attribute {name!r}")
        from importlib import import_module

        return getattr(import_module(f"kernelcli.{_HOMES.get(name, 'kernels')}"), name)

    def __dir__():
        return [*__all__, "__version__"]
