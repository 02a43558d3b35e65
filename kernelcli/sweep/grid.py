"""From grids to cells, each a whole config that has been checked."""

import json
import math
import random
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import Any

from msgspec import Struct, structs

from kernelcli.config import Config, Draft, overrides
from kernelcli.config.overrides import FAMILIES
from kernelcli.config.settings import SweepSpec
from kernelcli.datasets import CvSpec
from kernelcli.errors import InputError, SettingError, collect_warnings, warn
from kernelcli.experiment.defaults import Chooser
from kernelcli.kernels import Auto, Kernel, Rbf
from kernelcli.schema import keys_of, to_tree
from kernelcli.sweep.settings import value_at
from kernelcli.sweep.values import axes_of, axis_values

MOST_CELLS = 100_000


class Axis(Struct, frozen=True):
    path: str
    values: list[Any]
    origin: str
    folder: str | None = None  # Where a relative path among the values starts.

    @property
    def block(self) -> str:
        return self.path.partition(".")[0]


class Cell(Struct, frozen=True):
    config: Config
    settings: dict[str, Any]  # Each swept path's value, as the config came to hold it.
    grid: int  # Which of the list of grids it comes from.
    # With the kernel `auto`: the search's limits, and the paths that it must leave as they are.
    search: SweepSpec | None = None
    stated: frozenset[str] = frozenset()

    def with_config(self, config: Config) -> "Cell":
        """The same cell once its config is complete. A swept block then shows the values that were chosen in it."""
        return structs.replace(self, config=config, settings=_values_at(config, self.settings))


def expand(draft: Draft, grid_flags: Sequence[str] = (), unused: dict[str, Axis] | None = None) -> list[Cell]:
    """With `unused`, the grid serves other kernels and models too: axes that do not apply here are put there."""
    config, chooser = _preview(draft, grid_flags)
    grids = _grids(draft, config, chooser, grid_flags, unused)
    is_auto = isinstance(config.kernel, Auto)
    for axis in chain.from_iterable(grids) if is_auto else ():
        _check_beside_auto(axis)
    sizes = [math.prod(len(axis.values) for axis in grid) for grid in grids]
    total = sum(sizes)
    samples = config.sweep.samples if config.sweep and not is_auto else None
    if min(samples or total, total) > MOST_CELLS or total >= 2**63:
        raise InputError(f"the grid has {total:,} cells, over the limit of {MOST_CELLS:,}; set sweep.samples")
    numbers: Sequence[int] = range(total)
    if samples and samples < total:
        numbers = sorted(random.Random(config.seed).sample(numbers, samples))

    cells: dict[str, Cell] = {}
    skipped: dict[str, Axis] = {}
    for number in numbers:
        which = 0
        while number >= sizes[which]:
            number -= sizes[which]
            which += 1
        cell = _cell(draft, grids[which], number, which)
        skipped |= {axis.path: axis for axis in grids[which] if axis.path not in cell.settings}
        cells.setdefault(json.dumps(cell.config.tree(), sort_keys=True), cell)
    for path, axis in skipped.items():
        if axis.block in draft.pins:  # Keys of the kernels or models that a flag ruled out.
            continue
        if not any(path in cell.settings for cell in cells.values()) and not samples:
            raise InputError(f"{axis.origin}: {path} applies to none of the swept {axis.block}s")
        warn(f"{path} does not apply to every swept {axis.block}; the others are tried once")
    if any(isinstance(cell.config.kernel, Auto) != is_auto for cell in cells.values()):
        raise InputError(
            "auto cannot be one value of a grid; give --kernel auto, or set it beside others in `compare`"
        )
    if config.sweep and config.sweep.budget and not is_auto and unused is None:
        warn("sweep.budget bounds only --kernel auto, and is ignored; sweep.samples bounds a grid")
    return [_to_search(cell, draft, config) for cell in cells.values()] if is_auto else list(cells.values())


def _preview(draft: Draft, grid_flags: Sequence[str]) -> tuple[Config, Chooser | None]:
    """Complete the config from its data, since a grid depends on the model, the kernel and the target's units.

    A kernel that is chosen goes into the draft, so that axes can name its parts.
    """
    config = draft.build()
    written = config.sweep.grid if config.sweep else None
    paths = {
        path for grid in (written if isinstance(written, list) else [written or {}]) for path in axes_of(grid)
    }
    paths |= {text.partition("=")[0].strip() for text in grid_flags}
    try:
        with collect_warnings():
            chooser = Chooser(config)
            completed = chooser.completed(config)
    except InputError:  # The cells may mend it; if not, reading their data reports it.
        return config, None
    for choice in completed.choices:
        if choice.key != "kernel":
            continue
        # An axis such as kernel.gamma names rbf, just as --gamma does in `train`.
        if completed.kernel.needs.vectors and paths & {f"kernel.{key}" for key in keys_of(Rbf)}:
            return structs.replace(completed, kernel=Rbf()), chooser
        draft.set("kernel", to_tree(Kernel.from_tree(choice.value)), "the default kernel")
        draft.choices = () if paths & {"kernel", "kernel.type"} else (choice,)
    return completed, chooser


def _check_beside_auto(axis: Axis) -> None:
    if axis.path != "dataset.scale" and not axis.path.startswith("model."):
        what = "the model's type" if axis.path == "model" else axis.path
        raise InputError(
            f"{what} cannot be swept with --kernel auto; only keys such as model.C, and dataset.scale, can"
        )


def _to_search(cell: Cell, draft: Draft, config: Config) -> Cell:
    scale = ["dataset.scale"] if draft.build().dataset.scale != "auto" else []
    return structs.replace(
        cell, search=config.sweep or SweepSpec(), stated=frozenset([*draft.pins, *cell.settings, *scale])
    )


def only_cell(draft: Draft) -> Cell:
    """The config as it stands, with no grid."""
    if isinstance(draft.build().kernel, Auto):
        raise InputError("--kernel auto is a search, and so cannot go with `sweep: none`")
    return _cell(draft, [], 0, 0)


def _grids(
    draft: Draft,
    config: Config,
    chooser: Chooser | None,
    grid_flags: Sequence[str],
    unused: dict[str, Axis] | None,
) -> list[list[Axis]]:
    """Flags outrank the config: `--grid` replaces an axis, and `--C` or `--set` pins one."""
    written = config.sweep.grid if config.sweep else None
    listed = written if isinstance(written, list) else [written or {}]
    flagged = _flagged_axes(draft, grid_flags)
    grids = []
    swept_blocks = set()
    for position, grid in enumerate(listed or [{}]):
        place = f"sweep.grid.{position}" if isinstance(written, list) else "sweep.grid"
        if not grid and not flagged:
            grid = _default_grid(config, chooser)
        axes = {
            path: _axis(path, values, draft.origin_of(f"{place}.{path}") or "the grid")
            for path, values in axes_of(grid).items()
        }
        if isinstance(config.kernel, Auto) and "kernel" in draft.pins:  # The search takes their place.
            axes = {path: axis for path, axis in axes.items() if axis.block != "kernel"}
        axes |= flagged
        if unused is not None:
            foreign = {path: axis for path, axis in axes.items() if _is_foreign(config, axis, axes)}
            unused |= foreign
            axes = {path: axis for path, axis in axes.items() if path not in foreign}
        blocks = set(axes) & set(FAMILIES)
        axes = {path: axis for path, axis in axes.items() if path not in draft.pins}
        # A swept block starts afresh in each cell, so its pins are set again, as axes of one value.
        pinned = [Axis(path, [pin.value], pin.origin) for path, pin in draft.pins.items()]
        chosen = [*axes.values(), *(axis for axis in pinned if axis.block in blocks)]
        grids.append(sorted(chosen, key=lambda axis: axis.path.count(".")))  # Blocks before their keys.
        swept_blocks |= blocks
    if unused is None:
        overrides.warn_of_ignored_flags(draft, swept_blocks)
    return grids


def _is_foreign(config: Config, axis: Axis, axes: dict[str, Axis]) -> bool:
    """Whether it is a key that the config's kernel or model lacks."""
    if axis.block not in FAMILIES or axis.block in axes:
        return False
    return axis.path.split(".")[1] not in keys_of(type(getattr(config, axis.block)))


def _flagged_axes(draft: Draft, grid_flags: Sequence[str]) -> dict[str, Axis]:
    axes: dict[str, Axis] = {}
    for text in grid_flags:
        key, written = overrides.split_assignment(text, "--grid", "PATH=VALUES, as in model.C=1,10")
        [path] = axes_of({key: written})
        if earlier := axes.get(path) or draft.pins.get(path):
            raise InputError(f"--grid: {path} is also given by {earlier.origin}; give it once")
        axes[path] = _axis(path, written, "--grid", folder="")
    return axes


def _default_grid(config: Config, chooser: Chooser | None) -> dict[str, Any]:
    if isinstance(config.kernel, Auto):  # The search scales its grids to the data.
        return {}
    model = config.model.default_grid()
    kernel = {} if config.kernel.learns else config.kernel.default_grid()
    if chooser is not None:
        for key in model.keys() & config.model.in_target_units:
            model[key] = [chooser.in_target_units(value) for value in axis_values(model[key])]
        if isinstance(config.kernel, Rbf) and "gamma" in kernel:
            factor = chooser.gamma_grid_factor(config)
            kernel["gamma"] = [factor * value for value in axis_values(kernel["gamma"])]
    return {"model": model, "kernel": kernel}


def _axis(path: str, written: Any, origin: str, folder: str | None = None) -> Axis:
    if path.partition(".")[0] in ("sweep", "compare", "metric"):
        raise InputError(f"{origin}: {path} cannot be swept, since all cells are ranked together")
    try:
        return Axis(path, axis_values(written), origin, folder)
    except SettingError as error:
        raise InputError(f"{origin}: {path}: {error}") from None


def _cell(base: Draft, axes: list[Axis], number: int, grid: int) -> Cell:
    draft = base.copy()
    draft.tree.pop("sweep", None)
    draft.tree.pop("compare", None)
    swept_blocks = {axis.path for axis in axes} & set(FAMILIES)
    paths = []
    for axis, value in zip(axes, _values(axes, number), strict=True):
        if axis.path in FAMILIES:
            overrides.replace_block(draft, axis.path, value, axis.origin)
        else:
            kind = overrides.kind_of(draft, axis.block) if axis.block in swept_blocks else None
            if kind and axis.path.split(".")[1] not in keys_of(kind):
                continue  # The key is for another of the swept kernels or models.
            draft.set(axis.path, value, axis.origin, axis.folder)
        paths.append(axis.path)
    config = draft.build()
    if not config.model.all_metrics:
        name = config.model.name
        raise InputError(f"{name} predicts nothing that could be scored, so a sweep cannot rank it")
    config = structs.replace(config, cv=config.cv or CvSpec())
    return Cell(config, _values_at(config, paths), grid)


def _values_at(config: Config, paths: Iterable[str]) -> dict[str, Any]:
    tree = config.tree()
    return {path: value_at(tree, "dataset.train" if path == "dataset" else path) for path in paths}


def _values(axes: list[Axis], number: int) -> Iterator[Any]:
    """The `number`-th combination, with the last axis changing fastest."""
    stride = math.prod(len(axis.values) for axis in axes)
    for axis in axes:
        stride //= len(axis.values)
        yield axis.values[number // stride % len(axis.values)]


def warn_of_edges(best: Cell, cells: list[Cell]) -> None:
    for path, value in best.settings.items():
        if path == "seed" or path.startswith("cv"):
            continue
        tried = [cell.settings.get(path) for cell in cells if cell.grid == best.grid]
        numbers = {one for one in tried if isinstance(one, int | float)}
        if isinstance(value, int) and value == min(numbers) == 1:  # A count can go no lower.
            continue
        if len(numbers) > 1 and value in (min(numbers), max(numbers)) and 0 < abs(value) < math.inf:
            side = "smallest" if value == min(numbers) else "largest"
            edge = f"{path} = {value:g} is the {side} tried"
            warn(f"the best cell lies on the grid's edge: {edge}, so try beyond it")
