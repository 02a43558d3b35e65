"""Plots. matplotlib is an optional dependency, so only the modules inside this package import it."""

import os
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

from kernelcli.system.errors import InputError, missing_extra
from kernelcli.system.files import replacing

if TYPE_CHECKING:
    from matplotlib.figure import Figure as Figure
else:
    Figure = Any  # Other packages use this in annotations, which must not import matplotlib.

FORMATS = ("png", "svg", "pdf", "html")
_DOTS_AN_INCH = 130


class NothingToPlotError(InputError):
    """A result has no figure."""


def require_matplotlib(feature: str) -> None:
    if find_spec("matplotlib") is None:
        raise missing_extra(feature, "matplotlib", "plot")


def check_plot_path(path: str) -> str:
    """Return the format that the path's extension names. Raise if it is unknown, or if matplotlib is missing."""
    extension = os.path.splitext(path)[1][1:].lower()
    if extension not in FORMATS:
        raise InputError(f"--plot: {path} must end in .png, .svg, .pdf or .html")
    require_matplotlib("--plot")
    return extension


def is_page(path: str | None) -> bool:
    """Return whether `--plot` asks for a web page."""
    return path is not None and path.lower().endswith(".html")


def save_figure(figure: Figure, path: str) -> None:
    """Write a figure in the format that the path's extension names."""
    with replacing(path) as stream:
        figure.savefig(stream, format=check_plot_path(path), dpi=_DOTS_AN_INCH)
