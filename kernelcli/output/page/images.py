"""Draws figures as images that a page can hold."""

import io
from base64 import b64encode
from html import escape
from typing import Any

import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.transforms import Bbox
from PIL import Image

_DOTS_AN_INCH = 130
_CSS_PIXELS_AN_INCH = 90
_LEAST_ZOOM = 0.6  # A figure that would be smaller than this on a phone scrolls instead, to stay legible.


def figure_html(figure: Figure) -> str:
    """Return a figure as HTML. Separate panels become separate images, which a narrow screen puts in a column."""
    picture = render(figure)
    title = figure.get_suptitle()
    panels = getattr(figure, "panels", [])
    if len(panels) < 2:
        least_width = round(_LEAST_ZOOM * _CSS_PIXELS_AN_INCH * figure.get_figwidth())
        image = image_html(picture, title, f'style="min-width:{least_width}px"')
        return f'<figure class="scrolls">{image}</figure>'
    images = []
    for axes in panels:
        left, bottom, right, top = _extent(axes).padded(4).extents
        box = (
            max(left, 0),
            max(picture.height - top, 0),
            min(right, picture.width),
            picture.height - max(bottom, 0),
        )
        images.append(image_html(picture.crop(box), axes.get_title()))
    return f'<figure><h2>{escape(title)}</h2><div class="panels">{"".join(images)}</div></figure>'


def _extent(axes: Any) -> Bbox:
    """Return the pixels that a panel covers, with its labels, its legend and its colour bars."""
    return Bbox.union([part.get_tightbbox() for part in (axes, *axes._colorbars)])


def render(figure: Figure) -> Image.Image:
    figure.set_dpi(_DOTS_AN_INCH)
    canvas: Any = FigureCanvasAgg(figure)
    canvas.draw()
    return Image.fromarray(np.asarray(canvas.buffer_rgba())).convert("RGB")


def image_html(picture: Image.Image, description: str, attributes: str = "") -> str:
    stream = io.BytesIO()
    picture.save(stream, "webp", quality=80, method=2)
    width, height = (round(dots * _CSS_PIXELS_AN_INCH / _DOTS_AN_INCH) for dots in picture.size)
    source = f"data:image/webp;base64,{b64encode(stream.getvalue()).decode()}"
    return f'<img alt="{escape(description)}" width="{width}" height="{height}" {attributes} src="{source}">'
