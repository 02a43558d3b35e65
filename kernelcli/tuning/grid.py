"""Expanding a config's grids into points, each of which is a whole config that has been checked."""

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
from kernelcli.experiment.defaults import Chooser
from kernelcli.kernels import Kernel, Rbf
from kernelcli.results.settings import value_at
from kernelcli.system.errors import InputError, SettingError, collect_warnings, warn, warn_of_unused
from kernelcli.system.schema import keys_of, to_tree
from kernelcli.tuning.auto.settings import AutoSettings
from kernelcli.tuning.values import axes_of, axis_values

MOST_TRIALS = 100_000


class Axis(Struct, frozen=True):
    """A config path and the values to try for it."""

    path: str
    values: list[Any]
    origin: str  # The line or flag that gave it, for messages.
    folder: str | None = None  # The folder that a relative path among the values starts from.

    @property
    def block(self) -> str:
        return self.path.partition(".")[0]


class GridPoint(Struct, frozen=True):
    """One combination of a grid's values, as a checked config. Reading its data makes it a trial."""

    config: Config
    settings: dict[str, Any]  # The value of each swept path, as the config holds it.
    grid: int  # Which of a list of grids it comes from.


class SearchSpace(Struct, frozen=True):
    """What to search. With `auto`, the points hold only what the user fixed, and the search supplies the kernels."""

    points: list[GridPoint]
    auto: AutoSettings | None = None


def expand(
    draft: Draft,
    grid_flags: Sequence[str] = (),
    unused: dict[str, Axis] | None = None,
    has_folds: bool = True,
) -> SearchSpace:
    """Return the points of the config's grids, or a random sample of them if it sets `sweep.samples`.

    A comparison passes `unused`, since its grid serves several methods. The axes that do not apply to this
    config are then added to that dictionary, and are no error. With `has_folds`, a point that has no `cv` gets the
    default one.
    """
    config, chooser = _preview(draft, grid_flags)
    grids = _grids(draft, config, chooser, grid_flags, unused)
    is_auto = config.searches_kernel
    for axis in chain.from_iterable(grids) if is_auto else ():
        _check_beside_auto(axis)
    sizes = [math.prod(len(axis.values) for axis in grid) for grid in grids]
    total = sum(sizes)
    samples = config.sweep.samples if config.sweep and not is_auto else None
    if min(samples or total, total) > MOST_TRIALS or total >= 2**63:
        raise InputError(
            f"the grid has {total:,} trials, over the limit of {MOST_TRIALS:,}; set sweep.samples"
        )
    numbers: Sequence[int] = range(total)
    if samples and samples < total:
        numbers = sorted(random.Random(config.seed).sample(numbers, samples))

    points: dict[str, GridPoint] = {}
    skipped: dict[str, Axis] = {}
    for number in numbers:
        which = 0
        while number >= sizes[which]:
            number -= sizes[which]
            which += 1
        point = _point(draft, grids[which], number, which, has_folds)
        skipped |= {axis.path: axis for axis in grids[which] if axis.path not in point.settings}
        points.setdefault(json.dumps(point.config.tree(), sort_keys=True), point)
    for path, axis in skipped.items():
        if axis.block in draft.pins:  # The axis is for a kernel or model that a flag ruled out.
            continue
        if not any(path in point.settings for point in points.values()) and not samples:
            raise InputError(f"{axis.origin}: {path} applies to none of the swept {axis.block}s")
        warn(f"{path} does not apply to every swept {axis.block}; the others are tried once")
    if any(point.config.searches_kernel != is_auto for point in points.values()):
        raise InputError(
            "auto cannot be one value of a grid; give --kernel auto, or set it beside others in `compare`"
        )
    if config.sweep and config.sweep.budget and not is_auto and unused is None:
        problem = "sweep.budget bounds only --kernel auto"
        warn_of_unused(problem, f"{problem}, and is ignored; sweep.samples bounds a grid")
    if not is_auto:
        return SearchSpace(list(points.values()))
    written = draft.build()
    scale = ["dataset.scale"] if written.dataset.scale != "auto" else []
    stated = frozenset([*draft.pins, *next(iter(points.values())).settings, *scale])
    # The type is among the choices if it was left out, or only follows from the metric.
    lacks_type = any(choice.key == "model" and choice.value in ("svc", "svr") for choice in config.choices)
    lacks_keys = all(written.leaves_out(f"model.{key}") for key in keys_of(type(written.model)))
    chooses_model = lacks_type and lacks_keys and not any(path.startswith("model.") for path in stated)
    return SearchSpace(
        list(points.values()), AutoSettings(config.sweep or SweepSpec(), stated, chooses_model)
    )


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
    except InputError:  # A swept value may mend it. If none does, reading the trials' data reports it.
        return config, None
    for choice in completed.choices:
        if choice.key != "kernel":
            continue
        # An axis such as kernel.gamma names rbf, just as --gamma does in `train`.
        if completed.kernel.needs.vectors and paths & {f"kernel.{key}" for key in keys_of(Rbf)}:
            return completed.with_kernel(Rbf()), chooser
        draft.set("kernel", to_tree(Kernel.from_tree(choice.value)), "the default kernel")
        draft.choices = () if paths & {"kernel", "kernel.type"} else (choice,)
    return completed, chooser


def _check_beside_auto(axis: Axis) -> None:
    """Refuse an axis that cannot be swept together with `--kernel auto`."""
    if axis.path != "dataset.scale" and not axis.path.startswith("model."):
        what = "the model's type" if axis.path == "model" else axis.path
        raise InputError(
            f"{what} cannot be swept with --kernel auto; only keys such as model.C, and dataset.scale, can"
        )


def untuned(draft: Draft) -> SearchSpace:
    """Return the config as it stands, as the only point."""
    if draft.build().searches_kernel:
        raise InputError("--kernel auto is a search, and so cannot go with `sweep: none`")
    return SearchSpace([_point(draft, [], 0, 0)])


def _grids(
    draft: Draft,
    config: Config,
    chooser: Chooser | None,
    grid_flags: Sequence[str],
    unused: dict[str, Axis] | None,
) -> list[list[Axis]]:
    """Return the axes of each grid. Flags outrank the config: `--grid` replaces an axis, and `--set` pins one."""
    written = config.sweep.grid if config.sweep else None
    listed = written if isinstance(written, list) else [written or {}]
    flagged = _flagged_axes(draft, grid_flags)
    grids = []
    swept_blocks = set()
    for position, grid in enumerate(listed or [{}]):
        grid_path = f"sweep.grid.{position}" if isinstance(written, list) else "sweep.grid"
        if not grid and not flagged:
            grid = _default_grid(config, chooser)
        axes = {
            path: _axis(path, values, draft.origin_of(f"{grid_path}.{path}") or "the grid")
            for path, values in axes_of(grid).items()
        }
        if config.searches_kernel and "kernel" in draft.pins:  # `auto` replaces the kernel's axes.
            axes = {path: axis for path, axis in axes.items() if axis.block != "kernel"}
        axes |= flagged
        if unused is not None:
            foreign = {path: axis for path, axis in axes.items() if _is_foreign(config, axis, axes)}
            unused |= foreign
            axes = {path: axis for path, axis in axes.items() if path not in foreign}
        blocks = set(axes) & set(FAMILIES)
        axes = {path: axis for path, axis in axes.items() if path not in draft.pins}
        # A swept block starts afresh in each point, so its pins are set again, as axes of one value.
        pinned = [Axis(path, [pin.value], pin.origin) for path, pin in draft.pins.items()]
        chosen = [*axes.values(), *(axis for axis in pinned if axis.block in blocks)]
        grids.append(sorted(chosen, key=lambda axis: axis.path.count(".")))  # A block is set before its keys.
        swept_blocks |= blocks
    if unused is None:
        overrides.warn_of_ignored_flags(draft, swept_blocks)
    return grids


def _is_foreign(config: Config, axis: Axis, axes: dict[str, Axis]) -> bool:
    """Return whether the axis names a key that the config's kernel or model lacks."""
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
    """Return the model's default axes crossed with the kernel's, scaled to the data if that could be read."""
    if config.searches_kernel:  # The search scales its grids to the data.
        return {}
    model = config.model.default_grid()
    kernel = {} if config.kernel.learns else config.kernel.default_grid()
    if chooser is not None:
        for key in model.keys() & config.model.in_target_units:
            model[key] = [chooser.in_target_units(value, config) for value in axis_values(model[key])]
        if isinstance(config.kernel, Rbf) and "gamma" in kernel:
            factor = chooser.gamma_grid_factor(config)
            kernel["gamma"] = [factor * value for value in axis_values(kernel["gamma"])]
    return {"model": model, "kernel": kernel}


def _axis(path: str, written: Any, origin: str, folder: str | None = None) -> Axis:
    if path.partition(".")[0] in ("sweep", "compare", "metric"):
        raise InputError(f"{origin}: {path} cannot be swept, since all trials are ranked together")
    try:
        return Axis(path, axis_values(written), origin, folder)
    except SettingError as error:
        raise InputError(f"{origin}: {path}: {error}") from None


def _point(base: Draft, axes: list[Axis], number: int, grid: int, has_folds: bool = True) -> GridPoint:
    """Return the `number`-th combination of these axes."""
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
    if has_folds:
        config = structs.replace(config, cv=config.cv or CvSpec())
    elif config.cv:
        raise InputError("--cv none: the grid sweeps the folds; leave one of them out")
    return GridPoint(config, values_at(config, paths), grid)


def values_at(config: Config, paths: Iterable[str]) -> dict[str, Any]:
    """Return the config's value at each of these swept paths."""
    tree = config.tree()
    return {path: value_at(tree, "dataset.train" if path == "dataset" else path) for path in paths}


def _values(axes: list[Axis], number: int) -> Iterator[Any]:
    """Yield the values of the `number`-th combination. The last axis changes fastest."""
    stride = math.prod(len(axis.values) for axis in axes)
    for axis in axes:
        stride //= len(axis.values)
        yield axis.values[number // stride % len(axis.values)]
