"""Plots of a trained model."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from kernelcli.experiment.held_out import held_out
from kernelcli.experiment.training import TrainingRun
from kernelcli.models import Components, Iterative
from kernelcli.output.documents.held_out import held_out_curves
from kernelcli.output.naming import ROWS_OF, headline_split, kernel_text
from kernelcli.output.plots import NothingToPlotError, canvas, regression
from kernelcli.output.plots.bars import draw_confusion, draw_relevance
from kernelcli.output.plots.curves import curve_painters
from kernelcli.output.plots.decision import add_colour_bar, decision_grid, draw_decision, draw_profile
from kernelcli.output.plots.plane import MOST_COLUMNS, Plane, sample_rows, scatter_rows
from kernelcli.output.plots.trace import draw_objective, draw_violation
from kernelcli.system.resources import Resources


def plot_train(result: TrainingRun, resources: Resources) -> Figure:
    """Draw the panels that suit this model and its data."""
    model = result.model
    learning = result.prepared.learning
    title = f"{model.spec.name} on {result.data.name}: " + kernel_text(
        result.config.kernel if learning else model.kernel
    )
    painters: list[Callable[[Any], None]] = []
    projections: list[Callable[[Any], None]] = []  # These are the least informative, so they come last.
    if learning and (
        relevant := [entry for entry in learning.merged_by_column if entry[0].relevance is not None]
    ):
        painters.append(partial(draw_relevance, learned=relevant))
    if isinstance(model.fit.details, Components):
        shares = model.fit.details.explained_variance
        painters.append(partial(_draw_components, result=result, shares=shares, resources=resources))
        painters.append(partial(_draw_variances, shares=shares))
    elif (
        model.layout.has_features
        and not model.layout.objects
        and model.preprocessor.n_features <= MOST_COLUMNS
    ):
        plane = Plane(result.prepared, result.config.seed)
        if len(plane.names) == 2:
            draw_fit = _draw_regions if model.classes else regression.surface
        else:
            draw_fit = _draw_profile if model.classes else regression.curve
        has_curves = bool(model.classes and (result.data.test or result.folds))
        group = projections if plane.projected and has_curves else painters
        group.append(partial(draw_fit, result=result, plane=plane, resources=resources))
    if result.trace:
        assert isinstance(model.spec, Iterative)
        painters.append(partial(draw_objective, trace=result.trace))
        painters.append(partial(draw_violation, trace=result.trace, tol=model.spec.tol))
    elif result.scores and result.scores[split := headline_split(result.scores)].classes:
        if held := held_out(result, resources):
            painters += curve_painters(held_out_curves(result, held), result.scores[split], ROWS_OF[split])
        painters.append(partial(draw_confusion, scores=result.scores[split], rows=ROWS_OF[split]))
    elif result.scores and model.classes:
        painters.append(partial(_draw_decision_histogram, result=result, resources=resources))
    elif result.scores:
        painters += regression.error_painters(result, resources)
    painters += projections
    if not painters:
        raise NothingToPlotError("the model has no scores to plot")
    with canvas.panels(title, len(painters)) as (figure, panels):
        for paint, axes in zip(painters, panels, strict=True):
            paint(axes)
    return figure


def _draw_components(axes: Any, result: TrainingRun, shares: list[float], resources: Resources) -> None:
    rows = sample_rows(result.data.train, result.config.seed)
    components = result.model.predict(rows, resources).decision
    positions = np.hstack([components, np.zeros_like(components)])[:, :2]  # There may be one component.
    canvas.legend(axes, scatter_rows(axes, positions, rows))
    names = [f"component {at} ({share:.0%} of variance)" for at, share in enumerate(shares[:2], 1)]
    axes.set(title="Rows in feature space", **dict(zip(("xlabel", "ylabel"), names, strict=False)))


def _draw_variances(axes: Any, shares: list[float]) -> None:
    axes.bar(range(1, len(shares) + 1), 100 * np.array(shares), color=canvas.BLUE)
    axes.locator_params(axis="x", integer=True)
    axes.set(title="Explained variance", xlabel="component", ylabel="%")


def _draw_decision_histogram(axes: Any, result: TrainingRun, resources: Resources) -> None:
    rows = sample_rows(result.data.train, result.config.seed)
    axes.hist(result.model.predict(rows, resources).decision[:, 0], bins=40, color=canvas.BLUE)
    axes.axvline(0, color="black", linewidth=1)
    axes.set(title="Anomalies lie left of 0", xlabel="decision value", ylabel="training rows")


def _draw_regions(axes: Any, result: TrainingRun, plane: Plane, resources: Resources) -> None:
    grid = decision_grid(result.model, plane, resources)
    entries = draw_decision(axes, grid, plane.positions, plane.dataset, plane.support_of(result.model))
    add_colour_bar(axes, grid)
    is_within = grid.has_margins and grid.decision is None and np.abs(grid.values).max() < 0.9
    plane.label(axes, "Decision regions" + ", all inside the margins" * bool(is_within))
    canvas.legend(axes, entries)


def _draw_profile(axes: Any, result: TrainingRun, plane: Plane, resources: Resources) -> None:
    canvas.legend(axes, draw_profile(axes, result.model, plane, resources))
    plane.label(axes, "Decision values")
    axes.set_ylabel("f(x)")
