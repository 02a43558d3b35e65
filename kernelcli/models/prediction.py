"""Decision values of a fit on some rows: the one path for test rows, folds, saved models and estimators."""

import numpy as np

from kernelcli.arrays import FLOAT64_ROUNDOFF, Floats, Ints
from kernelcli.gram.pairing import Pairing
from kernelcli.gram.tiled import Gram, rounding_of
from kernelcli.gram.tiles import summing_error, tiles_for
from kernelcli.kernels.points import Points
from kernelcli.models.base import Machine
from kernelcli.models.fit import Fit
from kernelcli.resources import Resources, single_threaded_blas

# Float32 pays from so many multiply-adds: in all, and for each decision value that it must then bound.
_FLOAT32_FROM_WORK = 15_000_000
_WORK_AN_OUTPUT = 1000
# Margins lie at ±1, so a typical error bound past this would leave too many rows to be decided twice.
_USEFUL_ERROR = 0.7


def decide(
    machine: Machine, fit: Fit, pairing: Pairing, resources: Resources, labels_only: bool = False
) -> Floats:
    """In float64. With `labels_only`, in float32 wherever its error bound proves that the label is the same."""
    work_a_row = len(fit.support) * pairing.kernel.entry_cost(pairing.sources["float64"].x)
    is_large = pairing.count * work_a_row >= _FLOAT32_FROM_WORK and work_a_row >= _WORK_AN_OUTPUT * len(
        fit.bias
    )
    with single_threaded_blas(), np.errstate(all="ignore"):
        if labels_only and machine.labels_by_sign and is_large and not resources.device:
            targets = pairing.targets("float32", None)
            error = _float32_error(fit, pairing, targets)
            if error is not None:
                decision = _decisions(fit, pairing, targets, resources)
                is_clear = machine.has_clear_label(fit, decision, error) & np.isfinite(decision.sum(axis=1))
                unclear = np.flatnonzero(~is_clear)
                if len(unclear):
                    decision[unclear] = _decisions(
                        fit, pairing, pairing.targets("float64", unclear), resources
                    )
                return decision
        return _decisions(fit, pairing, pairing.targets("float64", None), resources)


def decide_rows(fit: Fit, gram: Gram, rows: Ints, resources: Resources) -> Floats:
    """In float64, for other rows of the Gram matrix that the fit was made on."""
    decision = fit.bias[:, None].repeat(len(rows), axis=1)
    with np.errstate(all="ignore"):
        gram.add_blocks(rows, fit.support, fit.blocks, decision, resources)
    return gram.kernel.finite(decision.T)


def _decisions(fit: Fit, pairing: Pairing, targets: Points, resources: Resources) -> Floats:
    sources = pairing.sources["float32" if targets.dtype == np.float32 else "float64"]
    # A row an output, so that each adds in one run.
    decision = fit.bias[:, None].repeat(len(targets), axis=1)
    tiles_for(pairing.kernel, targets, resources).add_blocks(sources, fit.blocks, decision)
    return decision.T


def _float32_error(fit: Fit, pairing: Pairing, targets: Points) -> Floats | None:
    """A bound for each row and output; None if there is none, or it is too wide to be of use."""
    of_sources = rounding_of(pairing.kernel, pairing.sources["float32"])
    of_targets = rounding_of(pairing.kernel, targets)
    if of_sources is None or of_targets is None:
        return None
    summing = summing_error(
        pairing.kernel, "float32", len(fit.support), many_outputs=fit.coefficients.shape[1] > 1
    )
    reach = np.zeros((2, len(fit.bias)))
    for span, outputs in fit.blocks.each():
        reach[:, outputs] += of_sources[span].reach(fit.coefficients[span])
    error = of_targets.error_of_sums(reach, summing)
    error += FLOAT64_ROUNDOFF * np.abs(fit.bias)
    typical = np.median(error[:: max(1, len(error) // 100)])
    return error if typical < _USEFUL_ERROR else None
