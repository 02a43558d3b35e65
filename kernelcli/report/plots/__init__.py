"""Plots. Only the modules inside import matplotlib, which is an extra."""

import os
from importlib.util import find_spec

from kernelcli.errors import InputError, missing_extra

FORMATS = ("png", "svg", "pdf")


def check_plot_path(path: str) -> str:
    """The format that the extension names."""
    extension = os.path.splitext(path)[1][1:].lower()
    if extension not in FORMATS:
        raise InputError(f"--plot: {path} must end in .png, .svg or .pdf")
    if find_spec("matplotlib") is None:
        raise missing_extra("--plot", "matplotlib", "plot")
    return extension
