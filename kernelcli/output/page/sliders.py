"""Sliders that move through pictures. Every picture is drawn here, and sliders.js only chooses which one to show."""

import json
from collections.abc import Callable
from html import escape
from typing import Any

from matplotlib.figure import Figure
from msgspec import Struct

from kernelcli.output.page.images import image_html, render, without_blank_foot
from kernelcli.output.plots import canvas
from kernelcli.output.text import safe
from kernelcli.solvers.budget import Progress

_MOST_BYTES = 5_000_000  # For all the frames together.
# A fixed place keeps the axes still from frame to frame, and is much quicker than a layout engine. The room below
# them is for the longest legend, and is cut off where it is not used.
_INCHES = (6.2, 8.4)
_PLACE = (0.16, 0.51, 0.72, 0.455)


class Frame(Struct, frozen=True):
    """One picture. `at` is its position on each slider, or None on a slider that does not apply to it."""

    at: list[int | None]
    caption: str
    draw: Callable[[Any], canvas.Legend]


class Sliders(Struct, frozen=True, kw_only=True):
    """Frames, and the sliders that choose among them. Each position of a slider must have a frame."""

    title: str
    note: str
    values: dict[str, list[str]]  # The text at each position, by the slider's name.
    frames: list[Frame]
    first: int  # The index of the frame that the page opens with.


def sliders_html(sliders: Sliders, progress: Progress) -> str:
    """Draw all the frames, and return them with their sliders. Without scripts, a browser shows the first frame."""
    images = []
    for index, frame in enumerate(sliders.frames):
        attributes = f'data-at="{json.dumps(frame.at)}"' + (" hidden" if index != sliders.first else "")
        picture = without_blank_foot(render(_figure_of(frame)))
        images.append(image_html(picture, frame.caption, attributes, _MOST_BYTES // len(sliders.frames)))
        progress((index + 1) / len(sliders.frames))
    controls = "".join(
        f'<label>{_text(name)}: <span class="value"></span><input type="range" max="{len(values) - 1}" disabled '
        f'data-values="{escape(json.dumps(list(map(safe, values))))}"></label>'
        for name, values in sliders.values.items()
    )
    return f"""\
<section class="player">
<h2>{_text(sliders.title)} <span class="dim">{_text(sliders.note)}</span></h2>
<div class="frames">{"".join(images)}</div>
<div class="controls">{controls}<p class="caption">{_text(sliders.frames[sliders.first].caption)}</p>
<noscript>To move the sliders, open this file in a browser that runs JavaScript.</noscript></div>
</section>"""


def _figure_of(frame: Frame) -> Figure:
    with canvas.new_figure("", _INCHES) as figure:
        figure.set_layout_engine("none")
        axes = figure.add_axes(_PLACE)
        axes.locator_params(nbins=6)
        canvas.legend(axes, frame.draw(axes))
        # Equal scales may have made the axes shorter, so the colour bar and the legend are placed again.
        axes.set_anchor("N")
        box = axes.get_position()
        for bar in figure.axes[1:]:
            bar.set_position((box.x1 + 0.02, box.y0, 0.03, box.height))
        if legend := axes.get_legend():
            legend.set_bbox_to_anchor((0.5, box.y0 - 0.06), figure.transFigure)
    return figure


def _text(text: str) -> str:
    return escape(safe(text))
