"""The plot of `features`: the rows in their own columns, and in the feature space that Φ lifts them to."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure

from kernelcli.analyses.features import FeatureStudy
from kernelcli.analyses.lifting import Separator, lift, separate
from kernelcli.config import Config
from kernelcli.output.naming import kernel_text
from kernelcli.output.plots import NothingToPlotError, canvas
from kernelcli.output.plots.decision import DecisionGrid, draw_decision, grid_points
from kernelcli.output.plots.lifted import draw_lifted
from kernelcli.output.plots.plane import Plane, number_rows, sample_indices, scatter_rows
from kernelcli.output.text import count, shorten
from kernelcli.system.arrays import Floats
from kernelcli.system.resources import Resources

_MOST_FEATURES = 1000
_MOST_CURVES = 24
_MOST_MARKED_ROWS = 12


def plot_features(study: FeatureStudy, config: Config, resources: Resources) -> Figure:
    """Draw one column's features as curves, or the rows on two columns; and then the rows in feature space."""
    prepared = study.prepared
    if prepared is None or study.phi.dimension > _MOST_FEATURES:
        problem = "the kernel has no explicit features" if study.dimension is None else "Φ was not built"
        if (study.dimension or 0) > _MOST_FEATURES:
            problem = f"a plot takes at most {_MOST_FEATURES:,} features"
        raise NothingToPlotError(problem)
    # Each column's name is shortened before it enters a feature's, which so keeps its powers.
    names = study.phi.names([shorten(name, 12) for name in prepared.preprocessor.feature_names()])
    sample = sample_indices(len(prepared.dataset), config.seed)
    rows, phi = prepared.raw_dataset.take(sample), study.features_of(prepared.x[sample])
    separator = separate(phi, rows, prepared, config, resources)
    varies = np.ptp(phi, axis=0) > 0
    plane = None
    if prepared.x.shape[1] <= 2 and not rows.objects:
        plane = Plane(prepared, config.seed)
        ticks = plane.ticks(100 if len(plane.names) == 2 else 1500)
        on_grid = study.features_of(grid_points(plane, ticks))
        # On XOR, x1² is 1 in every row, yet it is no constant, and so keeps its axis.
        varies |= (on_grid != phi[0]).any(axis=0)
    is_lifted = int(varies.sum()) > 1
    if plane and len(ticks) == 1 and np.count_nonzero(varies) > 3 and not separator:
        is_lifted = False  # A projection without a plane would add nothing to the curves.
    if not plane and not is_lifted:
        raise NothingToPlotError("fewer than two features vary")
    n_panels = bool(plane) + int(is_lifted)
    cut = "" if study.order is None else f", cut after degree {study.order}"
    title = f"Features of {kernel_text(study.kernel)} on {study.data_name}{cut}"
    with canvas.new_figure(title, (6.2 * n_panels, 6)) as figure:
        if plane:
            axes = figure.add_subplot(1, n_panels, 1)
            figure.panels = [axes]
            if len(ticks) == 1:
                _draw_curves(axes, plane, ticks[0], on_grid, phi, names)
            else:
                _draw_inputs(axes, plane, ticks, on_grid, separator)
        if is_lifted:
            lifted = lift(phi, names, varies, separator)
            axes = figure.add_subplot(1, n_panels, n_panels, projection="3d" if lifted.names[2:] else None)
            figure.panels = [*figure.panels, axes]
            canvas.legend(axes, draw_lifted(axes, lifted, rows, separator.support if separator else None))
            axes.set_title(_lifted_title(study, int(varies.sum()), len(rows), separator))
    return figure


def _lifted_title(study: FeatureStudy, n_varying: int, n_drawn: int, separator: Separator | None) -> str:
    title = "In feature space"
    if n_varying > 3:
        title += f", projected from {study.dimension:,} dimensions"
    elif n_constant := (study.dimension or 0) - n_varying:
        title += f", without {count(n_constant, 'constant feature')}"
    if separator and separator.status != "converged":
        title += f"\nan SVM with C = {separator.C:g} did not converge: {separator.status}"
    elif separator:
        wrong = count(separator.n_wrong, "row") if separator.n_wrong else "no row"
        title += f"\nan SVM with C = {separator.C:g} has {wrong} on the wrong side"
    elif study.rows and len(study.rows.classes or ()) > 2:
        title += "\na plane is drawn only between two classes"
    return title + (f"\n{n_drawn:,} of {study.n_rows:,} rows" if n_drawn < study.n_rows else "")


def _draw_inputs(
    axes: Any, plane: Plane, ticks: list[Floats], on_grid: Floats, separator: Separator | None
) -> None:
    """Draw the rows on their two columns, with the boundary that the plane in feature space makes there."""
    if separator:
        values = (on_grid @ separator.w + separator.bias).reshape(len(ticks[1]), -1)
        grid = DecisionGrid(ticks, values)
        canvas.legend(axes, draw_decision(axes, grid, plane.positions, plane.dataset, separator.support))
    else:
        canvas.legend(axes, scatter_rows(axes, plane.positions, plane.dataset))
    number_rows(axes, plane.positions, plane.dataset)
    plane.label(axes, "In the data's own columns")


def _draw_curves(
    axes: Any, plane: Plane, along: Floats, curves: Floats, phi: Floats, names: list[str]
) -> None:
    """Draw each feature against the only column, with the rows marked. Hats get a lane each, since they overlap."""
    are_hats = all(len(np.unique(curve[curve != 0])) <= 1 for curve in curves.T)
    # The first terms of a series are its largest, whereas hats are alike.
    n_shown = min(len(names), _MOST_CURVES if are_hats else 8)
    shown = np.linspace(0, len(names) - 1, n_shown).round().astype(int) if are_hats else np.arange(n_shown)
    positions = plane.positions[:, 0]
    is_marked = len(positions) <= _MOST_MARKED_ROWS
    entries = []
    for lane, feature in enumerate(shown):
        curve, at_rows, base, colour = curves[:, feature], phi[:, feature], 0, canvas.colour(lane)
        if are_hats:
            curve, at_rows, base, colour = 0.7 * (curve != 0), 0.7 * (at_rows != 0), lane, canvas.BLUE
            axes.fill_between(along, base, base + curve, color=colour, alpha=0.2, linewidth=0)
        entries.append((axes.plot(along, base + curve, color=colour, linewidth=1.3)[0], names[feature]))
        if is_marked:
            marked = (at_rows != 0) | (not are_hats)
            axes.scatter(positions[marked], base + at_rows[marked], 18, colour, zorder=3)
    height = 1 if is_marked else 0.02
    axes.vlines(positions, 0, height, canvas.GREY, linewidth=0.6, transform=axes.get_xaxis_transform())
    if are_hats:
        axes.set_yticks(np.arange(n_shown) + 0.35, [shorten(names[at], 28) for at in shown], fontsize=8)
    else:
        axes.set_ylabel("Φ(x)")
        canvas.legend(axes, entries)
    which = "Each feature" if n_shown == len(names) else f"{n_shown} of {len(names):,} features"
    plane.label(axes, f"{which}, with a grey line at each row")
