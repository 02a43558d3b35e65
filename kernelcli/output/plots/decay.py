"""The plot of a kernel's value against the distance between two rows."""

from typing import Any

import numpy as np
from matplotlib.patches import Patch
from scipy.sparse import csr_array

from kernelcli.analyses.gram import GramStudy
from kernelcli.kernels import Kernel, Pairs
from kernelcli.kernels.points import Points
from kernelcli.kernels.vectors.dot import Constant
from kernelcli.kernels.vectors.stationary import StationaryKernel
from kernelcli.matrices.diagnostics import exact_block
from kernelcli.output.plots import canvas
from kernelcli.system.arrays import Floats, Ints, Matrix

_MOST_PAIRS = 4000
_CURVE_POINTS = 600
_CURVE_REACH = 1.25  # The curve runs this far past the farthest pair.
_OFF_CURVE = (
    0.01  # If a pair is further from the curve than this share of K(x,x), distance does not decide K.
)


def draw_decay(axes: Any, study: GramStudy) -> None:
    """Draw a sample of the pairs of rows, on the kernel's own curve if its value depends on distance alone."""
    x = study.prepared.x[study.sample]
    every = np.arange(x.shape[0])
    pairs = np.column_stack(np.triu_indices(len(every), 1))
    first, second = pairs[np.random.default_rng(study.config.seed).permutation(len(pairs))[:_MOST_PAIRS]].T
    all_distances, name = _distances(study.kernel, x)
    distances = all_distances[first, second]
    similarities = exact_block(study.kernel_as_used, x, every)[first, second]
    entries = []
    if curve := _curve(study.kernel, x, first, second, distances):
        line = axes.plot(*curve, color="black", linewidth=1, zorder=3 if study.approximation else 0)[0]
        entries.append((line, "the exact kernel" if study.approximation else "the kernel"))
    kinds = [(np.ones(len(first), np.bool_), canvas.BLUE, "o", "a pair of rows")]
    if study.rows.classes and study.rows.y is not None:
        same = np.equal(*study.rows.y[study.sample][[first, second]])
        kinds = [(~same, canvas.ORANGE, "s", "different classes"), (same, canvas.BLUE, "o", "same class")]
    style = {"linewidths": 0} | ({"s": 60, "alpha": 0.7} if len(first) <= 100 else {"s": 9, "alpha": 0.4})
    entries += [
        (axes.scatter(distances[mask], similarities[mask], c=colour, marker=marker, **style), label)
        for mask, colour, marker, label in kinds
    ]
    axes.set(title="Similarity against distance", xlabel=name)
    axes.set_ylabel("Φ(x)·Φ(z)" if study.approximation else "K(x, z)")
    axes.set_xlim(left=0)
    if curve and len(first) > 100:
        _draw_counts(axes, distances, kinds)
        entries.append((Patch(color=canvas.GREY, alpha=0.25), "how many pairs"))
    if curve:
        axes.update_datalim([(0, 0)])  # A slow decay must look slow.
        axes.autoscale(axis="y")
    canvas.legend(axes, entries)


def _draw_counts(axes: Any, distances: Floats, kinds: list[Any]) -> None:
    """Show the distances of each kind of pair as a low histogram, since dots on one curve hide each other."""
    edges = np.histogram_bin_edges(distances, 40)
    counts = [np.histogram(distances[mask], edges)[0] for mask, *_ in kinds]
    for own, (_, colour, *_) in zip(counts, kinds, strict=True):
        style = {"fill": True, "color": colour, "alpha": 0.25, "zorder": -1}
        axes.stairs(0.25 * own / np.max(counts), edges, transform=axes.get_xaxis_transform(), **style)


def _leaves(kernel: Kernel) -> list[Kernel]:
    return [part for part in kernel.walk() if not part.parts and not isinstance(part, Constant)]


def _distances(kernel: Kernel, x: Matrix) -> tuple[Floats, str]:
    """Return the distances between the rows, and their name. A lone stationary kernel's own distance is used."""
    points = Points(x)
    pairs = Pairs(points, points)
    leaf, *others = _leaves(kernel) or [kernel]
    is_absolute, name = False, "x − z"
    if isinstance(leaf, StationaryKernel) and not others:
        for part in kernel.walk():
            pairs = part.select_columns(pairs)
        is_absolute = getattr(leaf, "distance_term", None) == "absolute"
        gamma, lengths = getattr(leaf, "gamma", None), getattr(leaf, "length_scale", None)
        if isinstance(gamma, tuple):
            lengths = tuple(1 / np.array(gamma) if is_absolute else 1 / np.sqrt(2 * np.array(gamma)))
        if isinstance(lengths, tuple):
            inverse = csr_array((1 / np.array(lengths), (np.arange(len(lengths)),) * 2))
            pairs, name = pairs.mapped("lengths", lambda rows: rows @ inverse), "(x − z) / ℓ"
    if is_absolute:
        return pairs.column_sums("absolute"), f"Σ |{name}|"
    centred = Points(pairs.left.x, centred=True)
    return np.sqrt(Pairs(centred, centred).squared_distance(gamma=0)), f"‖{name}‖"


def _curve(
    kernel: Kernel, x: Matrix, first: Ints, second: Ints, distances: Floats
) -> tuple[Floats, Floats] | None:
    """Return distances and the kernel's values along the line through the farthest pair, if every pair agrees."""
    far = distances.argmax()
    if not distances[far] or not all(isinstance(leaf, StationaryKernel) for leaf in _leaves(kernel)):
        return None
    steps = _CURVE_REACH * np.linspace(0, 1, _CURVE_POINTS) ** 2  # A narrow kernel changes only near 0.
    line = csr_array(np.column_stack([1 - steps, steps])) @ x[[first[far], second[far]]]
    along, values = steps * distances[far], exact_block(kernel, line, np.arange(_CURVE_POINTS))[0]
    exact = exact_block(kernel, x, np.arange(x.shape[0]))[first, second]
    agrees = np.abs(np.interp(distances, along, values) - exact).max() <= _OFF_CURVE * values[0]
    return (along, values) if agrees else None
