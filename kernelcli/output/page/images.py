"""Draws figures as images that a page can hold."""

import io
import math
from base64 import b64encode
from html import escape
from typing import Any

import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.transforms import Bbox
from PIL import Image, ImageChops

from kernelcli.output.text import safe

_DOTS_AN_INCH = 130
_ZOOM = 90 / _DOTS_AN_INCH  # CSS pixels for each dot.
# A picture shrinks to fit a narrow screen, down to this share of its size. It then scrolls, to stay legible.
_LEAST_SHARE = 0.5
_PADDING = 4


def figure_html(figure: Figure) -> str:
    """Return a figure as HTML. Each of its `panels` becomes an image, so that a narrow screen can stack them."""
    picture = render(figure)
    title = " ".join(figure.get_suptitle().split())
    panels = getattr(figure, "panels", ())
    if len(panels) < 2:
        return f"<figure>{_legible(picture, title)}</figure>"
    images = "".join(
        _legible(
            _cut_out(picture, panel),
            panel.get_title() if hasattr(panel, "get_title") else panel.get_suptitle(),
        )
        for panel in panels
    )
    return f'<figure><h2>{escape(title)}</h2><div class="panels">{images}</div></figure>'


def _legible(picture: Image.Image, description: str) -> str:
    style = f'style="min-width:{_LEAST_SHARE * _ZOOM * picture.width:.0f}px"'
    return f'<div class="scrolls">{image_html(picture, " ".join(description.split()), style)}</div>'


def _cut_out(picture: Image.Image, panel: Any) -> Image.Image:
    """Return the part of a picture that a panel covers, with its labels, its legend and its colour bars."""
    parts = panel, *getattr(panel, "_colorbars", [])
    left, bottom, right, top = Bbox.union([part.get_tightbbox() for part in parts]).padded(_PADDING).extents
    width, height = picture.size
    return picture.crop((max(left, 0), max(height - top, 0), min(right, width), min(height - bottom, height)))


def render(figure: Figure) -> Image.Image:
    figure.set_dpi(_DOTS_AN_INCH)
    canvas: Any = FigureCanvasAgg(figure)
    canvas.draw()
    return Image.fromarray(np.asarray(canvas.buffer_rgba())).convert("RGB")


def without_blank_foot(picture: Image.Image) -> Image.Image:
    *_, bottom = ImageChops.invert(picture).getbbox() or (0,)
    return picture.crop((0, 0, picture.width, min(bottom + _PADDING, picture.height)))


def image_html(picture: Image.Image, description: str, attributes: str, most_bytes: float = math.inf) -> str:
    """Return an element that holds the picture. It is made coarser until it takes no more than `most_bytes`."""
    size = f'width="{_ZOOM * picture.width:.0f}" height="{_ZOOM * picture.height:.0f}"'
    data, scale = _encoded(picture), 1.0
    while len(data) > most_bytes:
        scale *= 0.95 * math.sqrt(most_bytes / len(data))
        data = _encoded(picture.resize((round(scale * picture.width), round(scale * picture.height))))
    return f'<img alt="{escape(safe(description))}" {size} {attributes} src="data:image/webp;base64,{data}">'


def _encoded(picture: Image.Image) -> str:
    stream = io.BytesIO()
    picture.save(stream, "webp", quality=70, method=2)
    return b64encode(stream.getvalue()).decode()
