"""Warnings about a fit, each with what to do about it."""

import time

import numpy as np
from msgspec import Struct

from kernelcli.config import Config
from kernelcli.experiment.preparation import Prepared
from kernelcli.matrices.diagnostics import Spectrum, exact_block
from kernelcli.matrices.factored import is_large_and_linear
from kernelcli.models import Iterative, Remedy, TrainedModel
from kernelcli.solvers.budget import Progress, Status
from kernelcli.system.errors import warn
from kernelcli.system.resources import check_deadline, until
from kernelcli.system.wording import listed

_CHECKED_ROWS = 1000
_SHARE_FOR_CHECK = 0.2

# An exact fit is warned of at once if it has this many rows in a class pair, or multiply-adds in its matrix.
_LONG_ROWS = 200_000
_LONG_WORK = 5e13
# A fit on more than `_WATCHED_ROWS` is warned of if, after `_PATIENCE_SECONDS`, it is on course for `_LONG_SECONDS`.
_WATCHED_ROWS = 20_000
_PATIENCE_SECONDS = 20
_LONG_SECONDS = 600

_NO_TIME_TO_START = Remedy(
    "it ran out of time before its first step, so the model is a constant",
    "max_seconds",
    "use a cheaper kernel or fewer rows",
)
_REMEDIES: dict[Status, Remedy] = {
    "max_iterations": Remedy("it used all of its steps", "max_iterations", "lower C"),
    "max_seconds": Remedy("it ran out of time", "max_seconds", "lower C"),
    "stalled": Remedy(
        "float64 rounding hides any further progress", advice="regularise more, or ask for a larger tol"
    ),
    "not_separable": Remedy(
        "this kernel leaves no margin between the classes", advice="use a finite C or another kernel"
    ),
}


class NotConverged(Struct, frozen=True):
    """The diagnosis of a fit that did not converge."""

    status: Status
    remedy: Remedy
    suggests_scaling: bool

    def message(self, key_prefix: str = "model.", scaler: str = "--scale standard") -> str:
        """Return the warning. The arguments say how the caller's interface names a setting and scales the data."""
        remedy = self.remedy
        actions = [remedy.key_to_raise and f"raise {key_prefix}{remedy.key_to_raise}", remedy.advice]
        advice = ", or ".join(filter(None, actions))
        scaling = f"; first try scaling the data ({scaler})" if self.suggests_scaling else ""
        return f"the solver did not converge ({self.status}): {remedy.cause}; {advice}{scaling}"


def warn_if_indefinite(prepared: Prepared) -> None:
    """Warn if the kernel is not positive semi-definite, checking a sample of rows if the kernel does not say."""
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
    """Return the Gram matrix's spectrum on a sample of rows, or None if that takes too much of the time limit."""
    rows = np.unique(np.linspace(0, len(prepared.dataset) - 1, _CHECKED_ROWS).astype(np.int64))
    with until(time.monotonic() + _SHARE_FOR_CHECK * prepared.time_limit):
        matrix = exact_block(prepared.kernel, prepared.x, rows)
        check_deadline()
        return Spectrum(matrix)
    return None


def watch_for_slowness(config: Config, prepared: Prepared, progress: Progress) -> Progress:
    """Warn now if the size of an exact fit makes it slow, and return a `progress` that warns if its pace does."""
    rows = len(prepared.dataset)
    has_other_solver = config.approximation or is_large_and_linear(prepared.kernel, prepared.x)
    if has_other_solver:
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


def diagnose_status(model: TrainedModel) -> NotConverged | None:
    """Return why the model's fit did not converge and what to do about it, or None if it converged."""
    status = model.fit.status
    if status == "converged":
        return None
    if status == "max_seconds" and not len(model.fit.support):
        return NotConverged(status, _NO_TIME_TO_START, suggests_scaling=False)
    remedies = _REMEDIES | (model.spec.remedies if isinstance(model.spec, Iterative) else {})
    is_unscaled = (
        model.preprocessor.scale == "none" and model.layout.has_features and model.preprocessor.n_inputs > 0
    )
    return NotConverged(status, remedies[status], is_unscaled and status != "not_separable")


def warn_of_status(model: TrainedModel) -> None:
    """Warn if the model's fit did not converge."""
    if diagnosis := diagnose_status(model):
        warn(diagnosis.message())


def warn_of_learning(prepared: Prepared) -> None:
    """Warn of each reason to distrust the values that were learned, if any were."""
    learning = prepared.learning
    if learning is None:
        return
    if learning.evidence <= 0:
        warn(
            "the learned kernel fits the target no better than chance would, so its values say little of the data"
        )
    if not learning.has_converged:
        warn(
            f"learning stopped after {learning.steps} steps while it was still improving, so its values are rough"
        )
    if learning.idle_terms:
        warn(
            f"learning switched off {listed(learning.idle_terms)}: the values inside such a term mean nothing"
        )
    if unmoved := [one.name for one in learning.learned if not one.moved and one.relevance not in (0, 1)]:
        warn(
            f"learning did not move {listed(unmoved)} from its start, so the targets say nothing of it there"
        )
    if on_bound := [one.name for one in learning.learned if one.on_bound]:
        warn(f"learning ended on a bound for {listed(on_bound)}: such a value is a limit and not an estimate")
