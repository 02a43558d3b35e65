"""Which cells are scored together as a chain."""

import json
from collections.abc import Iterable

from kernelcli.config import Config
from kernelcli.sweep.records import Record

Group = list[tuple[Config, Record]]  # Each cell's config, and the blank record for its result.


def group_cells(cells: Iterable[tuple[Config, Record]]) -> list[Group]:
    """By everything but the machine's settings. C rises within a group, so that each fit starts the next."""
    groups: dict[str, Group] = {}
    for config, blank in cells:
        shared = {name: tree for name, tree in blank.config.items() if name not in ("model", "dataset")}
        key = json.dumps([shared, config.dataset.scale, blank.data])
        groups.setdefault(key, []).append((config, blank))
    return [sorted(group, key=_warm_start_order) for group in groups.values()]


def _warm_start_order(cell: tuple[Config, Record]) -> tuple[str, float]:
    config, blank = cell
    others = {key: value for key, value in blank.config["model"].items() if key != "C"}
    return json.dumps(others), getattr(config.model, "C", 0.0)
