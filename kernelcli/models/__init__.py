"""The kernel machines. Importing one enters it in KINDS."""

from kernelcli.models.base import KINDS, Machine
from kernelcli.models.classifiers import Svc
from kernelcli.models.trained import Model

__all__ = ["KINDS", "Machine", "Model", "Svc"]
