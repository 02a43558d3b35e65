"""The models, and the abilities that callers may ask a model for.

A model's module is imported when that model is first used.
"""

from kernelcli.models.abilities import (
    DetectsAnomalies,
    FitsFeatures,
    Iterative,
    LearnsHyperparameters,
    PredictsDeviation,
    Remedy,
    for_learning,
    optimises_kernel,
)
from kernelcli.models.base import KINDS, Model, Training
from kernelcli.models.deciding import HasDecisionRule, tunes_threshold
from kernelcli.models.fit import Components, Fit, SolverReport
from kernelcli.models.intervals import check_interval
from kernelcli.models.outputs import Predictions
from kernelcli.models.svm.svc import Svc
from kernelcli.models.svm.svr import Svr
from kernelcli.models.target_units import add_intervals
from kernelcli.models.trained import TrainedModel

# Help and messages list the models in this order.
KINDS.declare("kernelcli.models.svm.svc", "svc", "nu_svc")
KINDS.declare("kernelcli.models.svm.svr", "svr", "nu_svr")
KINDS.declare("kernelcli.models.dense.gp", "gp")
KINDS.declare("kernelcli.models.dense.logistic", "logistic")
KINDS.declare("kernelcli.models.dense.pca", "pca")
KINDS.declare("kernelcli.models.dense.ridge", "ridge")
KINDS.declare("kernelcli.models.svm.one_class", "one_class")

# Svc and Svr are the only concrete models here, because they are the defaults.
__all__ = [
    "KINDS",
    "Components",
    "DetectsAnomalies",
    "Fit",
    "FitsFeatures",
    "HasDecisionRule",
    "Iterative",
    "LearnsHyperparameters",
    "Model",
    "Predictions",
    "PredictsDeviation",
    "Remedy",
    "SolverReport",
    "Svc",
    "Svr",
    "TrainedModel",
    "Training",
    "add_intervals",
    "check_interval",
    "for_learning",
    "optimises_kernel",
    "tunes_threshold",
]
