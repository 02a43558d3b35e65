"""From grids to cells, each a whole config that has been checked."""

import json
import math
import random
from collections.abc import Iterator, Sequence
from typing import Any

from msgspec import Struct, structs

from kernelcli.config import Config, Draft
from kernelcli.config.overrides import (
    FAMILIES,
    kind_of,
    replace_block,
    split_assignment,
    warn_of_ignored_flags,
)
from kernelcli.datasets import CvSpec
from kernelcli.errors import InputError, SettingError, warn
from kernelcli.schema import keys_of
from kernelcli.sweep.values import axes_of, axis_values

MOST_CELLS = 100_000


class Axis(Struct, frozen=True):
    path: str
    values: list[Any]
    origin: str
    folder: str | None = None


class Cell(Struct, frozen=True):
    config: Config
    settings: dict[str, Any]  # Each swept path's value, as the config came to hold it.
    grid: int  # Which of the list of grids it comes from.


def expand(draft: Draft, grid_flags: Sequence[str] = ()) -> list[Cell]:
    config = draft.build()
    grids = _grids(draft, config, grid_flags)
    sizes = [math.prod(len(axis.values) for axis in grid) for grid in grids]
    total, samples = sum(sizes), config.sweep.samples if config.sweep else None
    if min(samples or total, total) > MOST_CELLS or total >= 2**63:
        raise InputError(f"the grid has {total:,} cells, over the limit of {MOST_CELLS:,}; set sweep.samples")
    numbers = (
        sorted(random.Random(config.seed).sample(range(total), samples))
        if samples and samples < total
        else range(total)
    )

    cells: dict[str, Cell] = {}
    skipped: dict[str, Axis] = {}
    for number in numbers:
        which = 0
        while number >= sizes[which]:
            number, which = number - sizes[which], which + 1
        cell = _cell(draft, grids[which], number, which)
        skipped |= {axis.path: axis for axis in grids[which] if axis.path not in cell.settings}
        cells.setdefault(json.dumps(cell.config.tree(), sort_keys=True), cell)
    for path, axis in skipped.items():
        if path.partition(".")[0] in draft.pins:  # Keys of the kernels or models that a flag ruled out.
            continue
        if not any(path in cell.settings for cell in cells.values()) and not samples:
            raise InputError(f"{axis.origin}: {path} applies to none of the swept {path.partition('.')[0]}s")
        warn(f"{path} does not apply to every swept {path.partition('.')[0]}; the others are tried once")
    return list(cells.values())


def _grids(draft: Draft, config: Config, grid_flags: Sequence[str]) -> list[list[Axis]]:
    """Flags outrank the config: `--grid` replaces an axis, and `--C` or `--set` pins one."""
    written = config.sweep.grid if config.sweep else None
    listed = written if isinstance(written, list) else [written or {}]
    flagged: dict[str, Axis] = {}
    for text in grid_flags:
        for path, values in axes_of(
            dict([split_assignment(text, "--grid", "PATH=VALUES, as in model.C=1,10")])
        ).items():
            if path in flagged or path in draft.pins:
                raise InputError(
                    f"--grid: {path} is also given by {(flagged.get(path) or draft.pins[path]).origin}; give it once"
                )
            flagged[path] = _axis(path, values, "--grid", "")
    grids, swept = [], set()
    for position, grid in enumerate(listed or [{}]):
        place = f"sweep.grid.{position}" if isinstance(written, list) else "sweep.grid"
        axes = {
            path: _axis(path, values, draft.origin_of(f"{place}.{path}") or "the grid")
            for path, values in axes_of(grid or ({} if flagged else _default_grid(config))).items()
        } | flagged
        blocks = set(axes) & set(FAMILIES)
        axes = {path: axis for path, axis in axes.items() if path not in draft.pins}
        # A swept block starts afresh in each cell, so its pins are set again, as axes of one value.
        axes |= {
            path: Axis(path, [pin.value], pin.origin)
            for path, pin in draft.pins.items()
            if path.partition(".")[0] in blocks
        }
        grids.append(
            sorted(axes.values(), key=lambda axis: axis.path.count("."))
        )  # Blocks before their keys.
        swept |= blocks
    warn_of_ignored_flags(draft, swept)
    return grids


def _default_grid(config: Config) -> dict[str, Any]:
    blocks: dict[str, Any] = {"model": config.model, "kernel": config.kernel}
    return {
        f"{name}.{key}": values
        for name, block in blocks.items()
        for key, values in block.default_grid().items()
    }


def _axis(path: str, written: Any, origin: str, folder: str | None = None) -> Axis:
    if path.partition(".")[0] in ("sweep", "metric"):
        raise InputError(f"{origin}: {path} cannot be swept, since all cells are ranked together")
    try:
        return Axis(path, axis_values(written), origin, folder)
    except SettingError as error:
        raise InputError(f"{origin}: {path}: {error}") from None


def _cell(base: Draft, axes: list[Axis], number: int, grid: int) -> Cell:
    draft, paths = base.copy(), []
    draft.tree.pop("sweep", None)
    swept_blocks = {axis.path for axis in axes} & set(FAMILIES)
    for axis, value in zip(axes, _values(axes, number), strict=True):
        block, _, key = axis.path.partition(".")
        if axis.path in FAMILIES:
            replace_block(draft, axis.path, value, axis.origin)
        elif (
            block in swept_blocks
            and (kind := kind_of(draft, block))
            and key.partition(".")[0] not in keys_of(kind)
        ):
            continue
        else:
            draft.set(axis.path, value, axis.origin, axis.folder)
        paths.append(axis.path)
    config = draft.build()
    if not config.model.metrics(2):
        raise InputError(
            f"{config.model.name} predicts nothing that could be scored, so a sweep cannot rank it"
        )
    config = structs.replace(config, cv=config.cv or CvSpec())
    tree = config.tree()
    return Cell(
        config, {path: value_at(tree, "dataset.train" if path == "dataset" else path) for path in paths}, grid
    )


def _values(axes: list[Axis], number: int) -> Iterator[Any]:
    """The `number`-th combination, with the last axis changing fastest."""
    stride = math.prod(len(axis.values) for axis in axes)
    for axis in axes:
        stride //= len(axis.values)
        yield axis.values[number // stride % len(axis.values)]


def value_at(tree: Any, path: str) -> Any:
    step, _, rest = path.partition(".")
    if isinstance(tree, dict) and path in tree:
        return tree[path]
    inner = tree.get(step) if isinstance(tree, dict) else tree[int(step)] if isinstance(tree, list) else None
    return value_at(inner, rest) if rest else inner


def nested(settings: dict[str, Any]) -> dict[str, Any]:
    """Dotted paths as a config nests them. List items that were not swept are empty."""

    def place(holder: Any, steps: list[str], value: Any) -> Any:
        if not steps:
            return json.loads(json.dumps(value))
        if steps[0].isdecimal() and not isinstance(holder, dict):
            items = list(holder or [])
            items += [{} for _ in range(int(steps[0]) + 1 - len(items))]
            items[int(steps[0])] = place(items[int(steps[0])] or None, steps[1:], value)
            return items
        holder = holder or {}
        if steps[0] == "class_weight" and len(steps) > 1:  # Its keys are labels, never positions.
            return holder | {steps[0]: (holder.get(steps[0]) or {}) | {".".join(steps[1:]): value}}
        return holder | {steps[0]: place(holder.get(steps[0]), steps[1:], value)}

    tree: dict[str, Any] = {}
    for path, value in settings.items():
        tree = place(tree, path.split("."), value)
    return tree
