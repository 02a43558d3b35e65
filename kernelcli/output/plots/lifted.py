"""The picture of rows in a feature space of two or three dimensions, with the plane that separates their classes."""

from itertools import combinations, product
from typing import Any

import numpy as np
from matplotlib.patches import Patch
from mpl_toolkits.mplot3d.art3d import Poly3DCollection

from kernelcli.analyses.lifting import Lifted
from kernelcli.datasets import Dataset
from kernelcli.output.plots import canvas
from kernelcli.output.plots.decision import DecisionGrid, draw_decision
from kernelcli.output.plots.plane import draw_rings, number_rows, scatter_rows
from kernelcli.output.text import shorten
from kernelcli.system.arrays import Bools, Floats

_SLANT = 0.14  # The sine of the angle at which the plane is seen. Nearly edge-on, it shows which side each row is on.
_USUAL_VIEW = (18, -60)  # Elevation and azimuth, in degrees.


def draw_lifted(axes: Any, lifted: Lifted, rows: Dataset, support: Bools | None) -> canvas.Legend:
    """Draw the rows and any plane. The axes must have as many dimensions as the positions."""
    positions = lifted.positions
    limits = _limits(positions)
    if lifted.normal is not None and len(limits) == 2:
        ticks = [np.linspace(low, high, 100) for low, high in limits]
        values = np.stack(np.meshgrid(*ticks), axis=-1) @ lifted.normal + lifted.offset
        entries = draw_decision(axes, DecisionGrid(ticks, values), positions, rows, support)
    else:
        entries = scatter_rows(axes, positions, rows)
        entries += [] if support is None else draw_rings(axes, positions, support)
    if len(limits) == 3:
        entries += _finish_space(axes, lifted, limits)
    number_rows(axes, positions, rows)
    for axis, name, own in zip("xyz", lifted.names, limits, strict=False):
        axes.set(**{f"{axis}label": shorten(name, 34), f"{axis}lim": own})
    return entries


def _limits(positions: Floats) -> Floats:
    """Return each axis's limits. An axis on which all rows are alike is as long as the longest."""
    low, high = positions.min(axis=0), positions.max(axis=0)
    longest = (high - low).max() or 1
    room = np.where(
        high - low > 1e-9 * longest, (high - low) * (0.08 if len(positions) > 20 else 0.3), longest / 2
    )
    return np.column_stack([low - room, high + room])


def _finish_space(axes: Any, lifted: Lifted, limits: Floats) -> canvas.Legend:
    """Set the view of three dimensions, and draw the plane and its margins."""
    for dots in axes.collections:
        dots.set_depthshade(False)  # A faded dot would read as another class.
    axes.set_proj_type("ortho")
    axes.set_box_aspect((1, 1, 1), zoom=0.95)
    axes.locator_params(nbins=3)
    axes.view_init(*_USUAL_VIEW)
    if lifted.normal is None or not lifted.normal.any():
        return []
    axes.view_init(*_view(lifted.normal * np.ptp(limits, axis=1)))
    entries: canvas.Legend = []
    if len(corners := section(lifted.normal, lifted.offset, limits)):
        style: Any = {"facecolor": (0.4, 0.4, 0.4, 0.3), "edgecolor": "black", "linewidth": 1}
        axes.add_collection3d(Poly3DCollection([corners], **style))
        entries.append((Patch(**style), "plane, f = 0"))
    margins = [
        axes.plot(*np.vstack([corners, corners[:1]]).T, color="black", linestyle="dashed", linewidth=0.6)[0]
        for level in (-1, 1)
        if len(corners := section(lifted.normal, lifted.offset - level, limits))
    ]
    return entries + [(line, "margins, f = ±1") for line in margins[:1]]


def section(normal: Floats, offset: float, limits: Floats) -> Floats:
    """Return the corners, in order, of the polygon in which the plane normal·p + offset = 0 cuts a box."""
    crossings = []
    for start, end in combinations(np.array(list(product(*limits))), 2):
        at_start, at_end = normal @ start + offset, normal @ end + offset
        if np.count_nonzero(start != end) == 1 and (at_start > 0) != (at_end > 0):
            crossings.append(start + (end - start) * at_start / (at_start - at_end))
    corners = np.reshape(crossings, (-1, 3))
    if not len(corners):
        return corners
    flat = np.delete(corners - corners.mean(axis=0), np.abs(normal).argmax(), axis=1)
    return corners[np.argsort(np.arctan2(flat[:, 1], flat[:, 0]))]


def _view(normal: Floats) -> tuple[float, float]:
    """Return the elevation and azimuth, near the usual ones, from which a plane in a cube is seen nearly edge-on."""
    degrees = np.array(list(product(range(8, 37, 2), range(-165, 195, 2))))
    degrees = degrees[np.abs(degrees[:, 1] % 90 - 45) <= 25]  # Seen end-on, an axis could not be read.
    up, around = np.radians(degrees).T
    eyes = np.column_stack([np.cos(up) * np.cos(around), np.cos(up) * np.sin(around), np.sin(up)])
    slants = np.abs(eyes @ normal) / np.linalg.norm(normal)
    costs = np.abs(slants - _SLANT) + np.abs(degrees - _USUAL_VIEW).sum(axis=1) / 2000
    elevation, azimuth = degrees[costs.argmin()]
    return float(elevation), float(azimuth)
