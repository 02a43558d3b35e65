"""One look for all plots. Colours are Okabe and Ito's, and classes also differ by marker."""

import textwrap
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import cycle
from typing import Any

import matplotlib as mpl
from matplotlib.figure import Figure

from kernelcli.files import replacing
from kernelcli.report.plots import check_plot_path
from kernelcli.report.text import shorten

Legend = list[tuple[Any, str]]  # What was drawn, and its name.

ORANGE = "#E69F00"
BLUE = "#0072B2"
GREY = "#777777"
_COLOURS = (ORANGE, BLUE, "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#F0E442", "#000000")
_MARKERS = "os^vDP<X>*h"
_STYLE: Any = {
    "text.parse_math": False,  # A label such as $x$ stays text.
    "text.usetex": False,
    "axes.formatter.use_mathtext": False,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlesize": 11,
    "font.size": 10,
    "svg.fonttype": "none",
}


def colour(code: int) -> str:
    return _COLOURS[code % len(_COLOURS)]


def colours_but_orange() -> Iterator[str]:
    return cycle(_COLOURS[1:])


def marker(code: int) -> str:
    return _MARKERS[code % len(_MARKERS)]


@contextmanager
def sheet(path: str, title: str, inches: tuple[float, float]) -> Iterator[Any]:
    """A figure to draw on, which is written when the block ends."""
    with mpl.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure = Figure(inches, layout="constrained")
        figure.suptitle(textwrap.fill(shorten(title, 300), int(9 * inches[0])), fontweight="bold")
        yield figure
        with replacing(path) as stream:
            figure.savefig(stream, format=check_plot_path(path), dpi=130)


@contextmanager
def panels(path: str, title: str, count: int) -> Iterator[list[Any]]:
    """Axes in a row; or in two, if there are more than three."""
    down = 1 if count <= 3 else 2
    across = -(-count // down)
    with sheet(path, title, (7 if count == 1 else 5.6 * across, 5 * down)) as figure:
        yield [figure.add_subplot(down, across, place + 1) for place in range(count)]


def legend(axes: Any, entries: Legend) -> None:
    """Under the axes, where it hides no data."""
    if 0 < len(entries) <= 30:
        handles = [handle for handle, _ in entries]
        labels = [shorten(label, 24) for _, label in entries]
        across = max(2, min(len(entries), 52 // (max(map(len, labels)) + 5)))
        axes.legend(
            handles, labels, loc="upper center", bbox_to_anchor=(0.5, -0.14), ncols=across, frameon=False
        )


def tick_labels(axes: Any, places: Any, labels: list[str]) -> None:
    """The same names along both axes of a matrix."""
    labels = [shorten(label, 14) for label in labels]
    crowded = sum(map(len, labels)) > 36 and max(map(len, labels)) > 2
    size = 10 if len(labels) <= 15 else 7
    slant = {"rotation": 45, "ha": "right"} if crowded else {}
    axes.set_xticks(places, labels, fontsize=size, **slant)
    axes.set_yticks(places, labels, fontsize=size)
