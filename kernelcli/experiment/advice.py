"""Warnings about a fit, each with what to do about it."""

import time

import numpy as np

from kernelcli.config import Config
from kernelcli.errors import warn
from kernelcli.experiment.preparation import Prepared
from kernelcli.gram.diagnostics import Spectrum, exact_block
from kernelcli.gram.factored import is_large_and_linear
from kernelcli.models import TrainedModel
from kernelcli.resources import check_deadline, until
from kernelcli.solvers.budget import Progress
from kernelcli.wording import listed

_CHECKED_ROWS = 1000
_SHARE_FOR_CHECK = 0.2

# An exact fit is long from the start with this many rows in a class pair, or multiply-adds in its matrix.
_LONG_ROWS = 200_000
_LONG_WORK = 5e13
# A fit on this many rows proves long if, after some patience, its pace points to `_LONG_SECONDS`.
_WATCHED_ROWS = 20_000
_PATIENCE_SECONDS = 20
_LONG_SECONDS = 600

_NO_TIME_TO_START = (
    "it ran out of time before its first step, so the model is a constant; "
    "raise model.max_seconds, or use a cheaper kernel or fewer rows"
)
_REMEDIES = {
    "max_iterations": "it used all of its steps; raise model.max_iterations, or lower C",
    "max_seconds": "it ran out of time; raise model.max_seconds, or lower C",
    "stalled": "float64 rounding hides any further progress; regularise more, or ask for a larger tol",
    "not_separable": "this kernel leaves no margin between the classes; use a finite C or another kernel",
}


def warn_if_indefinite(prepared: Prepared) -> None:
    kernel = prepared.kernel
    cause = ""
    if kernel.psd is None:
        spectrum = _sampled_spectrum(prepared)
        if spectrum is None or spectrum.psd:
            return
        cause = f" (it has the eigenvalue {spectrum.eigenvalues[-1]:.3g})"
    if not kernel.psd:
        problem = f"the {kernel.name} kernel is not positive semi-definite{cause}"
        warn(f"{problem}, so the fit may be only a local optimum")


def _sampled_spectrum(prepared: Prepared) -> Spectrum | None:
    """None if it would take much of the fit's time limit."""
    rows = np.unique(np.linspace(0, len(prepared.dataset) - 1, _CHECKED_ROWS).astype(np.int64))
    with until(time.monotonic() + _SHARE_FOR_CHECK * prepared.time_limit):
        matrix = exact_block(prepared.kernel, prepared.x, rows)
        check_deadline()
        return Spectrum(matrix)
    return None


def watched_for_slowness(config: Config, prepared: Prepared, progress: Progress) -> Progress:
    """Say so when an exact fit is bound to be long: at once from its size, or later from its pace."""
    rows = len(prepared.dataset)
    has_other_solver = config.approximation or is_large_and_linear(prepared.kernel, prepared.x)
    if has_other_solver or config.model.least_memory(rows):
        return progress
    message = (
        f"an exact fit on {rows:,} rows may take very long, since its time grows with their square; "
        "`approximation: nystrom` grows only in proportion to them"
    )
    pair_rows = 2 * rows / max(len(prepared.dataset.classes or ()), 2)
    if pair_rows >= _LONG_ROWS or 2 * rows * rows * prepared.kernel.entry_cost(prepared.x) >= _LONG_WORK:
        warn(message)
    started = time.monotonic()

    def watch(share: float) -> None:
        elapsed = time.monotonic() - started
        if rows > _WATCHED_ROWS and elapsed > _PATIENCE_SECONDS and elapsed > share * _LONG_SECONDS:
            warn(message)
        progress(share)

    return watch


def warn_of_status(model: TrainedModel) -> None:
    status = model.fit.status
    if status != "converged":
        unscaled = (
            model.preprocessor.scale == "none" and model.layout.has_features and model.preprocessor.n_inputs
        )
        remedy = model.machine.remedies.get(status) or _REMEDIES[status]
        if status == "max_seconds" and not len(model.fit.support):
            remedy = _NO_TIME_TO_START
        elif status != "not_separable" and unscaled:
            remedy += "; first try scaling the data (--scale standard)"
        warn(f"the solver did not converge ({status}): {remedy}")


def warn_of_learning(prepared: Prepared) -> None:
    if prepared.learning is None:
        return
    if prepared.learning.evidence <= 0:
        warn(
            "the learned kernel fits the target no better than chance would, so its values say little of the data"
        )
    if not prepared.learning.is_settled:
        steps = prepared.learning.steps
        warn(
            f"learning stopped after {steps} steps with the likelihood still rising, so its values are rough"
        )
    learned = prepared.learning.learned
    if idle := prepared.learning.idle_terms:
        warn(f"learning switched off {listed(idle)}: the values inside such a term mean nothing")
    if still := [one.name for one in learned if not one.moved and one.relevance not in (0, 1)]:
        warn(f"learning did not move {listed(still)} from its start, so the targets say nothing of it there")
    if on_bound := [one.name for one in learned if one.on_bound]:
        warn(f"learning ended on a bound for {listed(on_bound)}: such a value is a limit and not an estimate")
