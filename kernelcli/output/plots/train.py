"""Plots of a trained model."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from kernelcli.datasets import Layout
from kernelcli.datasets.columns.targets import class_index
from kernelcli.experiment.held_out import held_out
from kernelcli.experiment.training import TrainingRun
from kernelcli.models import Components, DetectsAnomalies, Iterative
from kernelcli.output.documents.held_out import held_out_curves
from kernelcli.output.naming import ROWS_OF, headline_split, kernel_text
from kernelcli.output.plots import NothingToPlotError, canvas, regression
from kernelcli.output.plots.bars import draw_confusion, draw_relevance
from kernelcli.output.plots.curves import curve_painters
from kernelcli.output.plots.plane import MOST_COLUMNS, Plane, ring_support, sample_rows, scatter_classes
from kernelcli.output.plots.trace import draw_objective, draw_violation
from kernelcli.output.text import shorten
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
    if learning and (relevant := [one for one in learning.by_relevance if one.relevance is not None]):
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
    elif result.scores:
        draw_outputs = _draw_decision_histogram if model.classes else regression.against_truth
        painters.append(partial(draw_outputs, result=result, resources=resources))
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
    if rows.y is not None and rows.classes is None:
        dots = axes.scatter(*positions.T, c=rows.y, s=14)
        axes.figure.colorbar(dots, ax=axes, label=shorten(rows.layout.target or "", 30))
    else:
        canvas.legend(axes, scatter_classes(axes, positions, rows))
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
    """Shade the plane by predicted class, and draw the training rows, the boundary and any margins on it."""
    model = result.model
    across, up = np.meshgrid(*plane.ticks(160))
    predictions = model.predict_rows(plane.rows_at(across, up), resources, wanted="labels")
    classes = model.classes or []
    colours = ListedColormap([canvas.colour(code) for code in range(len(classes))])
    extent = (across.min(), across.max(), up.min(), up.max())
    style = {"origin": "lower", "aspect": "auto", "extent": extent, "alpha": 0.2, "interpolation": "nearest"}
    axes.imshow(
        predictions.values.reshape(up.shape), cmap=colours, vmin=-0.5, vmax=len(classes) - 0.5, **style
    )
    rows = result.data.train.take(plane.rows)
    if isinstance(model.spec, DetectsAnomalies):
        entries = scatter_classes(axes, plane.positions, rows, _colours_by_role(rows.layout))
        for code, name in enumerate(("flagged as anomalies", "taken as inliers")):
            entries.append((Patch(color=canvas.colour(code), alpha=style["alpha"], linewidth=0), name))
    else:
        entries = scatter_classes(axes, plane.positions, rows)
    entries += ring_support(axes, plane.positions, plane.rows, result)
    if predictions.decision.shape[1] == 1:
        decision = predictions.decision.reshape(up.shape)
        for levels, dashes, name in _contour_levels(result):
            if crossed := [level for level in levels if decision.min() < level < decision.max()]:
                axes.contour(across, up, decision, crossed, colors="black", linestyles=dashes, linewidths=1)
                entries.append((Line2D([], [], color="black", linestyle=dashes, linewidth=1), name))
    plane.label(axes, "Decision regions")
    canvas.legend(axes, entries)


def _colours_by_role(layout: Layout) -> list[str]:
    """Return the colours of the data's classes for an anomaly detector, whose regions are not those classes.

    Only the class of anomalies is orange, which is the colour of the region that is flagged.
    """
    classes = layout.classes or []
    unstated = 0 if len(classes) == 2 else None
    anomalies = unstated if layout.anomaly is None else class_index(layout, layout.anomaly)
    others = canvas.colours_but_orange()
    return [canvas.ORANGE if code == anomalies else next(others) for code in range(len(classes))]


def _contour_levels(result: TrainingRun) -> list[tuple[list[float], Any, str]]:
    """Return the decision values at which to draw lines, each set with its line style and its legend text."""
    margins = [([-1.0, 1.0], "dashed", "margins, f = ±1")] if result.model.spec.sign_is_label else []
    rule = result.model.fit.rule
    if rule.cut is None:
        return [([0.0], "solid", "boundary, f = 0"), *margins]
    if "log_loss" in result.model.spec.all_metrics:  # The shading alone shows a probability threshold.
        return [([0.0], "dotted", "f = 0"), *margins]
    return [([rule.cut], "solid", f"boundary, f = {rule.cut:.3g}"), *margins]


def _draw_profile(axes: Any, result: TrainingRun, plane: Plane, resources: Resources) -> None:
    """Draw the decision values along the only column of the data."""
    model = result.model
    (along,) = plane.ticks(600)
    axes.plot(along, model.decide(plane.rows_at(along), resources), color=canvas.GREY, linewidth=1)
    for levels, dashes, _ in _contour_levels(result):
        axes.hlines(levels, along[0], along[-1], colors="black", linestyles=dashes, linewidths=0.7)
    heights = model.decide(result.prepared.x[plane.rows], resources)
    if heights.shape[1] > 1:
        heights = np.zeros_like(plane.positions)
    positions = np.hstack([plane.positions, heights])
    entries = scatter_classes(axes, positions, result.data.train.take(plane.rows))
    plane.label(axes, "Decision values")
    axes.set_ylabel("f(x)")
    canvas.legend(axes, entries + ring_support(axes, positions, plane.rows, result))
