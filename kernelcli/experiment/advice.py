"""Warnings about a fit, each with what to do about it."""

import re
import time

import numpy as np

from kernelcli.arrays import Ints, is_sparse
from kernelcli.config import Config
from kernelcli.datasets import Dataset
from kernelcli.datasets.dataset import Feature
from kernelcli.errors import warn
from kernelcli.experiment.preparation import Prepared
from kernelcli.gram.diagnostics import Spectrum, exact_block
from kernelcli.gram.factored import is_large_and_linear
from kernelcli.kernels import Kernel, Periodic
from kernelcli.models import TrainedModel
from kernelcli.schema import LEARN
from kernelcli.solvers.budget import Progress
from kernelcli.wording import listed, quoted

_CHECKED_ROWS = 1000

# An exact fit is long from the start with this many rows in a class pair, or multiply-adds in its matrix.
_LONG_ROWS = 200_000
_LONG_WORK = 5e13
# A fit on this many rows proves long if, after some patience, its pace points to `_LONG_SECONDS`.
_WATCHED_ROWS = 20_000
_PATIENCE_SECONDS = 20
_LONG_SECONDS = 600

_TIME_NAME = re.compile(
    r"(?<![a-z])(date|datetime|timestamp|time|year|month|week|day|hour|t)(?![a-z])", re.IGNORECASE
)
_SERIES_FROM_TIMES = 20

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
        rows = np.unique(np.linspace(0, len(prepared.dataset) - 1, _CHECKED_ROWS).astype(np.int64))
        spectrum = Spectrum(exact_block(kernel, prepared.x, rows))
        if spectrum.psd:
            return
        cause = f" (it has the eigenvalue {spectrum.eigenvalues[-1]:.3g})"
    if not kernel.psd:
        problem = f"the {kernel.name} kernel is not positive semi-definite{cause}"
        warn(f"{problem}, so the fit may be only a local optimum")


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
        if status != "not_separable" and unscaled:
            remedy += "; first try scaling the data (--scale standard)"
        warn(f"the solver did not converge ({status}): {remedy}")


def warn_of_time_order(config: Config, rows: Dataset) -> None:
    """Where a score would come from a model that has seen the future."""
    cv = config.cv
    spec = config.dataset
    is_split = spec.test_size is not None
    is_forward = cv is not None and cv.is_forward
    if is_forward and is_split and spec.split is None:
        warn("the folds go forward in time, but the test rows are drawn at random; set dataset.split to last")
    goes_by_file = rows.times is None and (is_forward or (is_split and spec.split == "last"))
    if goes_by_file and (columns := _series(rows)) and not any(rises for rises, _ in columns.values()):
        name = quoted(next(iter(columns)))
        warn(
            f"the file's order is taken as that of time, but {name} does not rise down it; name it in dataset.order"
        )
    has_shuffled_folds = cv is not None and cv.type is None
    has_random_test = is_split and spec.split is None and cv is None
    if rows.groups is not None or not (has_shuffled_folds or has_random_test):
        return
    if spec.split == "last" or rows.times is not None:
        sign = "the rows have an order in time"
    elif in_order := [name for name, directions in _series(rows).items() if any(directions)]:
        sign = f"the rows are in order of {quoted(in_order[0])}"
    else:
        return
    fault, remedy = (
        ("these folds train on the future too", "cv.type to forward, or to kfold")
        if has_shuffled_folds
        else ("the test rows are drawn at random", "dataset.split to last, or to random")
    )
    warn(f"{sign}, but {fault}, which flatters a forecast; set {remedy} if you do not forecast")


def time_columns(rows: Dataset) -> list[int]:
    """The inputs that hold dates, that are named as times, or that the rows are put in order by."""

    def is_time(at: int, feature: Feature) -> bool:
        is_order = rows.times is not None and np.array_equal(rows.x[:, at], rows.times)
        return feature.kind == "date" or (
            feature.kind == "number" and (is_order or bool(_TIME_NAME.search(feature.name)))
        )

    features = [] if is_sparse(rows.x) else rows.layout.features
    return [at for at, feature in enumerate(features) if is_time(at, feature)]


def _series(rows: Dataset) -> dict[str, tuple[bool, bool]]:
    """For each column of many times, whether it only rises down the rows, and whether it only falls."""
    steps = {rows.layout.column_name(at): np.diff(rows.x[:, at]) for at in time_columns(rows)}
    many = {name: each for name, each in steps.items() if np.count_nonzero(each) >= _SERIES_FROM_TIMES}
    return {name: (not (each < 0).any(), not (each > 0).any()) for name, each in many.items()}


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


def warn_of_scaled_periods(written: Kernel, prepared: Prepared) -> None:
    """A period is most often meant in the data's own units."""
    if prepared.preprocessor.scale == "none" or not any(
        isinstance(part, Periodic) for part in written.walk()
    ):
        return

    def visit(given: Kernel, part: Kernel, outside: Ints | None) -> None:
        features = part.seen_features(outside)
        for pair in zip(given.parts, part.parts, strict=True):
            visit(*pair, features)
        if isinstance(given, Periodic) and given.period is not LEARN and features is not None:
            period = given.period[0] if isinstance(given.period, tuple) else given.period
            column, unit = prepared.preprocessor.input_of(int(features[0]))
            if unit != 1 and period is not LEARN:
                warn(
                    f"the period {period:g} is in scaled units, which makes it {period * unit:.6g} in those of "
                    f"{quoted(column)}; for {period:g} of those, use --scale none, or period={period / unit:.6g}"
                )

    visit(written, prepared.kernel, np.arange(prepared.preprocessor.n_vector_features))
