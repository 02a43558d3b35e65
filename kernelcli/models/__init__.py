"""The kernel machines. Importing one enters it in KINDS, whose order help and messages follow."""

from kernelcli.models.base import KINDS, Machine
from kernelcli.models.svm.svc import NuSvc, Svc
from kernelcli.models.svm.svr import NuSvr, Svr

# isort: split
from kernelcli.models.dense.gp import Gp
from kernelcli.models.dense.logistic import Logistic
from kernelcli.models.dense.pca import Pca
from kernelcli.models.dense.ridge import Ridge
from kernelcli.models.svm.one_class import OneClass
from kernelcli.models.trained import TrainedModel

__all__ = [
    "KINDS",
    "Gp",
    "Logistic",
    "Machine",
    "NuSvc",
    "NuSvr",
    "OneClass",
    "Pca",
    "Ridge",
    "Svc",
    "Svr",
    "TrainedModel",
]
