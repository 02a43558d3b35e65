"""The machines as scikit-learn estimators. No other part of kernelcli imports scikit-learn."""

from importlib.util import find_spec

if find_spec("sklearn") is None:
    raise ModuleNotFoundError(
        "kernelcli.estimators adapts kernelcli to scikit-learn; install it with `pip install scikit-learn`",
        name="sklearn",
    )

from kernelcli.estimators.classifiers import SVC, KernelLogistic, KernelRidgeClassifier, NuSVC
from kernelcli.estimators.regressors import SVR, GaussianProcess, KernelRidge, NuSVR
from kernelcli.estimators.unsupervised import KernelPCA, OneClassSVM

__all__ = [
    "SVC", "SVR", "GaussianProcess", "KernelLogistic", "KernelPCA", "KernelRidge", "KernelRidgeClassifier",
    "NuSVC", "NuSVR", "OneClassSVM",
]  # fmt: skip
