"""Warnings about a fit, each with what to do about it."""

import time

import numpy as np

from kernelcli.config import Config
from kernelcli.errors import warn
from kernelcli.experiment.preparation import Prepared
from kernelcli.gram.diagnostics import Spectrum, exact_block
from kernelcli.gram.factored import is_large_and_linear
from kernelcli.models import Model
from kernelcli.solvers.budget import Progress

_CHECKED_ROWS = 1000
_LONG_ROWS, _LONG_WORK = 200_000, 5e13
_PATIENCE_SECONDS, _LONG_SECONDS = 20, 600

_NU_REMEDY = "at this nu the classes leave no margin; raise model.nu"
_REMEDIES = {
    "max_iterations": "it used all of its steps; raise model.max_iterations, or lower C",
    "max_seconds": "it ran out of time; raise model.max_seconds, or lower C",
    "stalled": "float64 rounding hides any further progress; regularise more, or ask for a larger tol",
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


def watched_for_slowness(config: Config, prepared: Prepared, progress: Progress) -> Progress:
    """Say so when an exact fit is bound to be long: at once from its size, or later from its pace."""
    rows, classes = len(prepared.dataset), max(len(prepared.dataset.classes or ()), 2)
    if (
        config.approximation
        or config.model.least_memory(rows)
        or is_large_and_linear(prepared.kernel, prepared.x)
    ):
        return progress
    message = (
        f"an exact fit on {rows:,} rows may take very long, since its time grows with their square; "
        "`approximation: nystrom` grows only in proportion to them"
    )
    if (
        2 * rows / classes >= _LONG_ROWS
        or 2 * rows * rows * prepared.kernel.entry_cost(prepared.x) >= _LONG_WORK
    ):
        warn(message)
    started = time.monotonic()

    def watch(share: float) -> None:
        elapsed = time.monotonic() - started
        if rows > 20_000 and elapsed > _PATIENCE_SECONDS and elapsed > share * _LONG_SECONDS:
            warn(message)
        progress(share)

    return watch


def warn_of_status(model: Model) -> None:
    status = model.fit.status
    if status != "converged":
        unscaled = model.preprocessor.scale == "none" and model.layout.has_features
        hint = (
            "; first try scaling the data (--scale standard)"
            if unscaled and status != "not_separable"
            else ""
        )
        remedy = (
            _NU_REMEDY if model.machine.name == "nu_svc" and status == "not_separable" else _REMEDIES[status]
        )
        warn(f"the solver did not converge ({status}): {remedy}{hint}")
