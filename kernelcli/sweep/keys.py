"""The keys by which a journal knows a cell. Two runs have the same key only if they would score alike."""

import json
from typing import Any

from kernelcli.config import Config
from kernelcli.datasets import Dataset
from kernelcli.datasets.dataset import content_hash
from kernelcli.kernels import Periodic, plugins
from kernelcli.schema import json_safe


def cell_key(config: Config, data: str) -> str:
    """`data` is the `data_key` of the rows."""
    return content_hash(json.dumps(_fit_tree(config), sort_keys=True), config.dataset.scale, data)


def tuning_text(config: Config) -> str:
    """What a comparison's cell has in common across data sets and seeds."""
    return json.dumps(json_safe(_fit_tree(config) | {"seed": None}), sort_keys=True)


def data_key(rows: Dataset) -> str:
    """A hash of all that a fit reads in these rows."""
    layout = rows.layout
    indicates = layout.missing if layout.missing == "indicate" and layout.gaps else None
    more = [part for part in (rows.times, layout.anomaly, indicates) if part is not None]
    return content_hash(rows.hash(), *more) if more else rows.hash()


def _fit_tree(config: Config) -> dict[str, Any]:
    """The whole config that the fit is given, and the code of any plugin. The `dataset` block is hashed apart.

    An entry is present only where it applies, so that a new one leaves the keys of other cells as they were.
    """
    tree = {"approximation": None, "cv": None} | config.as_fitted().tree()
    del tree["dataset"]
    if sources := [found for part in config.kernel.walk() if (found := plugins.source_hash(type(part)))]:
        tree["plugins"] = sources
    return tree | dict.fromkeys(_corrections(config), "corrected")


def _corrections(config: Config) -> list[str]:
    """The computations that version 0.2 got wrong for this config. Naming them keeps its scores from being resumed."""
    is_periodic = any(isinstance(part, Periodic) for part in config.kernel.walk())
    is_grouped = config.dataset.group is not None
    calibrates = getattr(config.model, "probability", False)
    applies = {
        "period on scaled columns": is_periodic and config.dataset.scale != "none",
        "calibration": calibrates and (is_grouped or config.inner_cv().is_forward),
        "sample to learn on": (config.learns and is_grouped)
        or bool(config.approximation and config.model.changes_kernel),
    }
    return [name for name, is_affected in applies.items() if is_affected]
