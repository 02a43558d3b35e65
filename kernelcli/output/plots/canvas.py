"""The style and figure layout that all plots share.

The colours are Okabe and Ito's palette for colour-blind readers, and classes also differ by marker.
"""

import io
import re
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from itertools import cycle
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.figure import Figure, SubFigure

from kernelcli.output.text import shorten

Legend = list[tuple[Any, str]]  # Each entry is a matplotlib artist and its label.

ORANGE = "#E69F00"
BLUE = "#0072B2"
GREY = "#777777"
_COLOURS = (ORANGE, BLUE, "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#F0E442", "#000000")
_NOTEBOOK_DOTS_AN_INCH = 90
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
    """Cycle through the colours other than orange, for a plot in which orange marks anomalies."""
    return cycle(_COLOURS[1:])


def marker(code: int) -> str:
    return _MARKERS[code % len(_MARKERS)]


def wrapped(text: str, width: int) -> str:
    """Break a text into lines after spaces and opening brackets. A word is split only if no line can hold it."""
    lines = [""]
    for piece in re.findall(rf"[^ (]{{0,{width - 1}}}. ?", text):
        if len(lines[-1] + piece.rstrip()) > width:
            lines.append("")
        lines[-1] += piece
    return "\n".join(map(str.rstrip, lines))


@contextmanager
def _styled() -> Iterator[None]:
    with mpl.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        yield


class StyledFigure(Figure):
    """A figure that keeps our style whenever it is drawn, and that a notebook shows without pyplot."""

    panels: Sequence[
        Any
    ] = ()  # The axes or subfigures that each make sense alone. A web page shows them apart.

    def draw(self, renderer: Any) -> None:
        with _styled():  # matplotlib makes some tick labels only now.
            super().draw(renderer)

    def savefig(self, *arguments: Any, **keywords: Any) -> None:
        with _styled():
            super().savefig(*arguments, **keywords)

    def show(self, warn: bool = True) -> None:
        """Show the figure in a window, or in a notebook's output. pyplot does not know of it until now."""
        from matplotlib import pyplot

        pyplot.figure(FigureClass=lambda *_, **__: self)  # type: ignore[arg-type]
        pyplot.show()

    def _repr_png_(self) -> bytes:
        stream = io.BytesIO()
        self.savefig(stream, format="png", dpi=_NOTEBOOK_DOTS_AN_INCH)
        return stream.getvalue()


@contextmanager
def new_figure(title: str, inches: tuple[float, float]) -> Iterator[Any]:
    """Yield a figure. What the block draws on it has our style."""
    with _styled():
        figure = StyledFigure(inches, layout="constrained")
        figure.suptitle(wrapped(shorten(title, 300), int(9 * inches[0])), fontweight="bold")
        yield figure


@contextmanager
def panels(title: str, count: int) -> Iterator[tuple[Figure, list[Any]]]:
    """Yield a new figure and its `count` axes, in one row, or in two if there are more than three."""
    n_rows = 1 if count <= 3 else 2
    n_columns = -(-count // n_rows)
    with new_figure(title, (7 if count == 1 else 5.6 * n_columns, 5 * n_rows)) as figure:
        figure.panels = [figure.add_subplot(n_rows, n_columns, index + 1) for index in range(count)]
        yield figure, figure.panels
        # Around axes of a fixed shape, the one layout that drawing makes can leave titles and legends too little room.
        if any(axes.get_aspect() == 1 for axes in figure.panels):
            figure.get_layout_engine().execute(figure)


def legend(axes: Any, entries: Legend) -> None:
    """Draw the legend under the axes, or under a part of a figure, where it hides no data.

    A legend of more than 30 entries is left out.
    """
    if 0 < len(entries) <= 30:
        handles = [handle for handle, _ in entries]
        labels = [shorten(label, 28) for _, label in entries]
        n_columns = max(2, min(len(entries), 52 // (max(map(len, labels)) + 5)))
        place: Any = {"loc": "upper center", "bbox_to_anchor": (0.5, -0.14)}
        if isinstance(axes, SubFigure):
            place = {"loc": "outside lower center"}
        axes.legend(handles, labels, ncols=n_columns, frameon=False, **place)


def write_values(axes: Any, image: Any, text_of: Callable[[float], str], size: float = 10) -> None:
    """Write each value of a heat map in its cell, in whichever of black and white shows better there."""
    for (down, across), value in np.ndenumerate(image.get_array().filled(np.nan)):
        if np.isnan(value):
            continue
        is_dark = np.dot(image.to_rgba(value)[:3], (0.3, 0.59, 0.11)) < 0.5
        ink = "white" if is_dark else "black"
        axes.text(across, down, text_of(value), ha="center", va="center", color=ink, fontsize=size)


def tick_labels(axes: Any, positions: Any, labels: list[str]) -> None:
    """Put the same labels along both axes of a matrix."""
    labels = [shorten(label, 14) for label in labels]
    crowded = sum(map(len, labels)) > 36 and max(map(len, labels)) > 2
    size = 10 if len(labels) <= 15 else 7
    slant = {"rotation": 45, "ha": "right"} if crowded else {}
    axes.set_xticks(positions, labels, fontsize=size, **slant)
    axes.set_yticks(positions, labels, fontsize=size)
