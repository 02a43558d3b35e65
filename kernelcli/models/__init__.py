"""The kernel machines. Importing one enters it in KINDS."""

from kernelcli.models.base import KINDS, Machine
from kernelcli.models.classifiers import NuSvc, Svc
from kernelcli.models.gp import Gp
from kernelcli.models.logistic import Logistic
from kernelcli.models.one_class import OneClass
from kernelcli.models.pca import Pca
from kernelcli.models.regressors import NuSvr, Svr
from kernelcli.models.ridge import Ridge
from kernelcli.models.trained import Model

__all__ = [
    "KINDS",
    "Gp",
    "Logistic",
    "Machine",
    "Model",
    "NuSvc",
    "NuSvr",
    "OneClass",
    "Pca",
    "Ridge",
    "Svc",
    "Svr",
]
