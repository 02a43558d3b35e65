"""Warnings about a fit, each with what to do about it."""

import numpy as np

from kernelcli.errors import warn
from kernelcli.experiment.preparation import Prepared
from kernelcli.gram.diagnostics import Spectrum, exact_block
from kernelcli.models import Model

_CHECKED_ROWS = 1000

_NU_REMEDY = "at this nu the classes leave no margin; raise model.nu"
_REMEDIES = {
    "max_iterations": "it used all of its steps; raise model.max_iterations, or lower C",
    "max_seconds": "it ran out of time; raise model.max_seconds, or lower C",
    "stalled": "float64 rounding hides any further progress; raise model.tol, or lower C",
    "not_separable": "this kernel leaves no margin between the classes; use a finite C or another kernel",
}


def warn_if_indefinite(prepared: Prepared) -> None:
    kernel, cause = prepared.kernel, ""
    if kernel.psd is None:
        rows = np.unique(np.linspace(0, len(prepared.dataset) - 1, _CHECKED_ROWS).astype(np.int64))
        spectrum = Spectrum(exact_block(kernel, prepared.x, rows))
        if spectrum.psd:
            return
        cause = f" (it has the eigenvalue {spectrum.eigenvalues[-1]:.3g})"
    if not kernel.psd:
        warn(
            f"the {kernel.name} kernel is not positive semi-definite{cause}, so the fit may be only a local optimum"
        )


def warn_of_status(model: Model) -> None:
    status = model.fit.status
    if status != "converged":
        unscaled = model.preprocessor.scale == "none" and not model.layout.precomputed
        hint = (
            "; scaling the data (--scale standard) often helps"
            if unscaled and status != "not_separable"
            else ""
        )
        remedy = (
            _NU_REMEDY if model.machine.name == "nu_svc" and status == "not_separable" else _REMEDIES[status]
        )
        warn(f"the solver did not converge ({status}): {remedy}{hint}")
