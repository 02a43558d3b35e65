"""Kernel experiments on a from-scratch SMO solver.

Each command has a function of its name, such as `train`, `sweep` and `compare`, which also takes data frames.
The names in `__all__` and `kernelcli.estimators` are the Python API; docs/python.md describes them.
"""

from typing import TYPE_CHECKING

__version__ = "0.5.0"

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
    "SignificantError",
    "Spectrum",
    "Subsequence",
    "Tanimoto",
    "Tophat",
    "WeightedDegree",
    "WeisfeilerLehman",
    "Words",
    "compare",
    "convert",
    "explain",
    "features",
    "gram",
    "hsic",
    "importance",
    "info",
    "init",
    "load",
    "mmd",
    "predict",
    "report",
    "sweep",
    "train",
]  # fmt: skip

if TYPE_CHECKING:
    from kernelcli.api.compare import compare
    from kernelcli.api.convert import convert
    from kernelcli.api.custom_kernel import CustomKernel
    from kernelcli.api.explain import explain
    from kernelcli.api.features import features
    from kernelcli.api.gram import gram
    from kernelcli.api.hsic import hsic
    from kernelcli.api.importance import importance
    from kernelcli.api.info import info
    from kernelcli.api.init import init
    from kernelcli.api.mmd import mmd
    from kernelcli.api.model import Model, load
    from kernelcli.api.predict import predict
    from kernelcli.api.prediction import Prediction
    from kernelcli.api.report import report
    from kernelcli.api.result import Result
    from kernelcli.api.sweep import sweep
    from kernelcli.api.train import train
    from kernelcli.kernels import Kernel
    from kernelcli.kernels.algebra import Exp, Normalize, Outer, Series
    from kernelcli.kernels.objects.compared import Gapped, Subsequence
    from kernelcli.kernels.objects.graphs import ShortestPath, WeisfeilerLehman
    from kernelcli.kernels.objects.molecules import Morgan
    from kernelcli.kernels.objects.sequences import Spectrum, WeightedDegree
    from kernelcli.kernels.objects.text import Words
    from kernelcli.kernels.vectors.dot import Constant, Cosine, Linear, Poly, Sigmoid
    from kernelcli.kernels.vectors.histogram import Chi2, Intersection, Tophat
    from kernelcli.kernels.vectors.overlap import Minmax, Tanimoto
    from kernelcli.kernels.vectors.periodic import Periodic
    from kernelcli.kernels.vectors.stationary import Laplacian, Matern, RationalQuadratic, Rbf
    from kernelcli.objects.graphs import Graph
    from kernelcli.system.errors import InputError, KernelcliError, KernelcliWarning, SignificantError
else:
    # Every command imports this module, so each name is fetched at its first use.
    _HOMES = {
        "CustomKernel": "api.custom_kernel",
        "Graph": "objects.graphs",
        "Model": "api.model",
        "load": "api.model",
        "Prediction": "api.prediction",
        "Result": "api.result",
        **dict.fromkeys(
            ("InputError", "KernelcliError", "KernelcliWarning", "SignificantError"), "system.errors"
        ),
    }

    def __getattr__(name):
        if name not in __all__:
            raise AttributeError(f"module 'kernelcli' has no attribute {name!r}")
        from importlib import import_module

        # The other names are the commands' functions and the kernels' classes.
        home = _HOMES.get(name, f"api.{name}" if name.islower() else "kernels")
        return getattr(import_module(f"kernelcli.{home}"), name)

    def __dir__():
        return [*__all__, "__version__"]
