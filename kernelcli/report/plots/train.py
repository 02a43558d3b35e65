"""Plots of a trained model."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from matplotlib.colors import ListedColormap
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from kernelcli.datasets import Layout
from kernelcli.datasets.columns.targets import class_index
from kernelcli.errors import warn
from kernelcli.experiment.held_out import held_out
from kernelcli.experiment.training import TrainingRun
from kernelcli.metrics import Scores
from kernelcli.models.dense.pca import Components
from kernelcli.models.svm.one_class import OneClass
from kernelcli.report.documents.held_out import held_out_curves
from kernelcli.report.naming import ROWS_OF, headline_split, kernel_text
from kernelcli.report.plots import canvas, regression
from kernelcli.report.plots.bars import draw_relevance
from kernelcli.report.plots.curves import curve_painters
from kernelcli.report.plots.plane import MOST_COLUMNS, Plane, ring_support, sample_rows, scatter_classes
from kernelcli.report.text import shorten
from kernelcli.resources import Resources


def plot_train(result: TrainingRun, resources: Resources, path: str) -> None:
    model = result.model
    title = f"{model.machine.name} on {result.data.name}: {kernel_text(model.kernel)}"
    painters: list[Callable[[Any], None]] = []
    projections: list[Callable[[Any], None]] = []  # They say least, and so come last.
    if learning := result.prepared.learning:
        title = f"{model.machine.name} on {result.data.name}: {kernel_text(result.config.kernel)}"
        if relevant := [one for one in learning.by_relevance if one.relevance is not None]:
            painters.append(partial(draw_relevance, learned=relevant))
    if isinstance(model.fit.details, Components):
        shares = model.fit.details.explained_variance
        painters.append(partial(_components, result=result, shares=shares, resources=resources))
        painters.append(partial(_variances, shares=shares))
    elif (
        model.layout.has_features
        and not model.layout.objects
        and model.preprocessor.n_features <= MOST_COLUMNS
    ):
        plane = Plane(result.prepared, result.config.seed)
        if len(plane.names) == 2:
            draw_fit = _regions if model.classes else regression.surface
        else:
            draw_fit = _profile if model.classes else regression.curve
        has_curves = bool(model.classes and (result.data.test or result.folds))
        place = projections if plane.projected and has_curves else painters
        place.append(partial(draw_fit, result=result, plane=plane, resources=resources))
    if result.scores and result.scores[split := headline_split(result.scores)].classes:
        if held := held_out(result, resources):
            painters += curve_painters(held_out_curves(result, held), result.scores[split], ROWS_OF[split])
        painters.append(partial(_confusion, scores=result.scores[split], rows=ROWS_OF[split]))
    elif result.scores:
        draw_outputs = _decision_histogram if model.classes else regression.against_truth
        painters.append(partial(draw_outputs, result=result, resources=resources))
    painters += projections
    if not painters:
        warn(f"the model has no scores to plot, so {path} is not written")
        return
    with canvas.panels(path, title, len(painters)) as panels:
        for paint, axes in zip(painters, panels, strict=True):
            paint(axes)


def _components(axes: Any, result: TrainingRun, shares: list[float], resources: Resources) -> None:
    rows = sample_rows(result.data.train, result.config.seed)
    components = result.model.predict(rows, resources).decision
    positions = np.hstack([components, np.zeros_like(components)])[:, :2]  # There may be only one.
    if rows.y is not None and rows.classes is None:
        dots = axes.scatter(*positions.T, c=rows.y, s=14)
        axes.figure.colorbar(dots, ax=axes, label=shorten(rows.layout.target or "", 30))
    else:
        canvas.legend(axes, scatter_classes(axes, positions, rows))
    names = [f"component {at} ({share:.0%} of variance)" for at, share in enumerate(shares[:2], 1)]
    axes.set(title="Rows in feature space", **dict(zip(("xlabel", "ylabel"), names, strict=False)))


def _variances(axes: Any, shares: list[float]) -> None:
    axes.bar(range(1, len(shares) + 1), 100 * np.array(shares), color=canvas.BLUE)
    axes.locator_params(axis="x", integer=True)
    axes.set(title="Explained variance", xlabel="component", ylabel="%")


def _decision_histogram(axes: Any, result: TrainingRun, resources: Resources) -> None:
    rows = sample_rows(result.data.train, result.config.seed)
    axes.hist(result.model.predict(rows, resources).decision[:, 0], bins=40, color=canvas.BLUE)
    axes.axvline(0, color="black", linewidth=1)
    axes.set(title="Anomalies lie left of 0", xlabel="decision value", ylabel="training rows")


def _regions(axes: Any, result: TrainingRun, plane: Plane, resources: Resources) -> None:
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
    if isinstance(model.machine, OneClass):
        entries = scatter_classes(axes, plane.positions, rows, _colours_by_role(rows.layout))
        for code, name in enumerate(("flagged as anomalies", "taken as inliers")):
            entries.append((Patch(color=canvas.colour(code), alpha=style["alpha"], linewidth=0), name))
    else:
        entries = scatter_classes(axes, plane.positions, rows)
    entries += ring_support(axes, plane.positions, plane.rows, result)
    if predictions.decision.shape[1] == 1:
        decision = predictions.decision.reshape(up.shape)
        for levels, dashes, name in _levels(result):
            if crossed := [level for level in levels if decision.min() < level < decision.max()]:
                axes.contour(across, up, decision, crossed, colors="black", linestyles=dashes, linewidths=1)
                entries.append((Line2D([], [], color="black", linestyle=dashes, linewidth=1), name))
    plane.label(axes, "Decision regions")
    canvas.legend(axes, entries)


def _colours_by_role(layout: Layout) -> list[str]:
    """A one-class model's regions are not the data's classes. Only the anomalies share the outer one's orange."""
    classes = layout.classes or []
    unstated = 0 if len(classes) == 2 else None
    anomalies = unstated if layout.anomaly is None else class_index(layout, layout.anomaly)
    others = canvas.colours_but_orange()
    return [canvas.ORANGE if code == anomalies else next(others) for code in range(len(classes))]


def _levels(result: TrainingRun) -> list[tuple[list[float], Any, str]]:
    margins = [([-1.0, 1.0], "dashed", "margins, f = ±1")] if result.model.machine.sign_is_label else []
    rule = result.model.fit.rule
    if rule.cut is None:
        return [([0.0], "solid", "boundary, f = 0"), *margins]
    if "log_loss" in result.model.machine.all_metrics:  # The boundary is then where the shading changes.
        return [([0.0], "dotted", "f = 0"), *margins]
    return [([rule.cut], "solid", f"boundary, f = {rule.cut:.3g}"), *margins]


def _profile(axes: Any, result: TrainingRun, plane: Plane, resources: Resources) -> None:
    """With one column, the decision values along it."""
    model = result.model
    (along,) = plane.ticks(600)
    axes.plot(along, model.decide(plane.rows_at(along), resources), color=canvas.GREY, linewidth=1)
    for levels, dashes, _ in _levels(result):
        axes.hlines(levels, along[0], along[-1], colors="black", linestyles=dashes, linewidths=0.7)
    heights = model.decide(result.prepared.x[plane.rows], resources)
    if heights.shape[1] > 1:
        heights = np.zeros_like(plane.positions)
    positions = np.hstack([plane.positions, heights])
    entries = scatter_classes(axes, positions, result.data.train.take(plane.rows))
    plane.label(axes, "Decision values")
    axes.set_ylabel("f(x)")
    canvas.legend(axes, entries + ring_support(axes, positions, plane.rows, result))


def _confusion(axes: Any, scores: Scores, rows: str) -> None:
    confusion = scores.confusion
    classes = scores.classes
    assert confusion is not None and classes is not None
    shares = confusion / confusion.sum(axis=1, keepdims=True).clip(1)
    axes.imshow(shares, cmap="Blues", vmin=0, vmax=1)
    if len(classes) <= 40:
        canvas.tick_labels(axes, range(len(classes)), classes)
    if len(classes) <= 15:
        size = 12 if len(classes) < 6 else 8
        for (i, j), count in np.ndenumerate(confusion):
            ink = "white" if shares[i, j] > 0.6 else "black"
            axes.text(j, i, count, ha="center", va="center", color=ink if count else "#bbbbbb", fontsize=size)
    axes.set(title=f"Confusion on {rows}", xlabel="predicted", ylabel="true")
