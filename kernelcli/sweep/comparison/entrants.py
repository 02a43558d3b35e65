"""From a config and flags to each method on each data set, with the cells that it is tuned over."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import product
from typing import Any

from msgspec import Struct

from kernelcli.config import Draft, overrides
from kernelcli.config.draft import Pin
from kernelcli.config.overrides import FAMILIES
from kernelcli.config.settings import CompareSpec
from kernelcli.errors import InputError, SettingError, warn
from kernelcli.kernels import Auto
from kernelcli.schema import build, leaves_of, to_tree, under
from kernelcli.sweep.grid import MOST_CELLS, Axis, Cell, expand, only_cell
from kernelcli.sweep.runs import TASK_KEYS, distinct_names
from kernelcli.sweep.settings import outline
from kernelcli.sweep.values import axes_of

BASELINE = "baseline"
_SHARED_KEYS = ("cv", "seed", "metric", "compare")
_SHARED_DATA_KEYS = (*TASK_KEYS, "test", "test_size", "split", "order", "group", "positive", "anomaly")


class Entrant(Struct, frozen=True, eq=False):
    dataset: str
    method: str
    row: int
    column: int
    cells: list[Cell]  # Their `cv` is that of the outer folds. Reading the data completes their configs.
    draft: Draft  # To say where a key was written.


class Lineup(Struct, frozen=True):
    entrants: list[Entrant]  # By data set, and then by method.
    inner_folds: int


class _Layer(Struct, frozen=True):
    """Keys from the config's `compare` block, and flags, to lay over the config."""

    name: str | None
    path: str = ""
    keys: dict[str, Any] = {}
    flags: dict[str, str | None] = {}


def line_up(
    base: Draft,
    flags: Mapping[str, Any],
    datasets: Sequence[str],
    kernels: Sequence[str],
    models: Sequence[str],
    grid_flags: Sequence[str],
) -> Lineup:
    """`base` has no flags applied yet. Flags outrank a method or a data set, as those do the config."""
    if (flags.get("cv") or "").casefold() in overrides.NO_FOLDS:
        raise InputError("--cv: a comparison scores on outer folds, so it needs 2 or more")
    assignments = flags.get("assignments") or []
    own = [text for text in assignments if text.strip().startswith("compare")]
    overrides.apply_flags(base, {}, own)
    with base.blaming(), under("compare"):
        spec = build(CompareSpec, base.tree.pop("compare", None) or {})
    with base.blaming():
        sources = _sources(spec, datasets)
        methods = _methods(spec, kernels, models)

    drafts = {}
    for (row, source), (column, method) in product(enumerate(sources), enumerate(methods)):
        draft = drafts[row, column] = base.copy()
        _lay_source(draft, source, base)
        _lay_method(draft, method, base)
        skipped = ("compare", "sweep.") if _is_untuned(draft) else ("compare",)
        rest = [text for text in assignments if not text.strip().startswith(skipped)]
        overrides.apply_flags(draft, {**flags, **source.flags, **method.flags}, rest)
        _refuse_overruled(draft, method)
    _leave_samples_to_auto(drafts, methods)
    cells = _cells(drafts, grid_flags)
    if any(own[0].config.dataset.train is None and own[0].config.dataset.x is None for own in cells.values()):
        raise InputError("no data is given; name each data set with --dataset, or under compare.datasets")
    blocks = [to_tree(cells[row, 0][0].config.dataset) for row in range(len(sources))]
    names = [source.name or name for source, name in zip(sources, distinct_names(blocks), strict=True)]
    _refuse_repeats("data set", names)
    titles = [method.name or _usual_name(cells.values()) for method in methods]
    entrants = [
        Entrant(names[row], titles[column], row, column, own_cells, drafts[row, column])
        for (row, column), own_cells in cells.items()
    ]
    if "compare.inner_folds" in base.pins and all(
        len(own) == 1 and not own[0].search for own in cells.values()
    ):
        raise InputError("--set compare.inner_folds: has no effect, since no method is tuned; leave it out")
    return Lineup(entrants, spec.inner_folds)


def _sources(spec: CompareSpec, flagged: Sequence[str]) -> list[_Layer]:
    if flagged:
        _refuse_repeats("data set", flagged)
        return [_Layer(None, flags={"dataset": text}) for text in flagged]
    layers = []
    for place, entry in enumerate(spec.datasets or []):
        keys = {"train": entry} if isinstance(entry, str) else dict(entry)
        name = keys.pop("name", None)
        layers.append(_Layer(name and str(name), f"compare.datasets.{place}", keys))
    return layers or [_Layer(None)]


def _methods(spec: CompareSpec, kernels: Sequence[str], models: Sequence[str]) -> list[_Layer]:
    """A single `--model` applies to the config's methods, as any other flag does."""
    model = models[0] if len(models) == 1 else None
    if kernels or len(models) > 1:
        layers = []
        for machine, kernel in product(models or [""], kernels or [""]):
            name = ", ".join(filter(None, [machine if len(models) > 1 else "", kernel]))
            given = {"kernel": kernel if kernels else None, "model": machine if models else None}
            layers.append(_Layer(name, flags=given))
        _refuse_repeats("method", [str(layer.name) for layer in layers])
        return layers
    layers = []
    for name, keys in (spec.methods or {}).items():
        path = f"compare.methods.{name}"
        if name.strip().casefold() == BASELINE:
            raise SettingError(path, "the table has a baseline of its own; choose another name")
        for key in axes_of(keys):
            block, _, rest = key.partition(".")
            if block in _SHARED_KEYS or (block == "dataset" and rest in ("", *_SHARED_DATA_KEYS)):
                raise SettingError(
                    f"{path}.{key}", "must be the same for all methods; set it outside `methods`"
                )
        layers.append(_Layer(name, path, keys, {"model": model}))
    return layers or [_Layer(None, flags={"model": model})]


def _refuse_repeats(noun: str, names: Sequence[str]) -> None:
    for place, name in enumerate(names):
        if name in names[:place]:
            raise InputError(f"the {noun} '{name}' is given twice; give it once")


def _lay_source(draft: Draft, source: _Layer, base: Draft) -> None:
    if "train" in source.keys or source.flags:
        overrides.forget_source(draft, str(source.keys.get("train") or source.flags.get("dataset")))
        draft.set("dataset.hash", None, "compare")
    for key, value in source.keys.items():
        draft.set(f"dataset.{key}", value, base.origin_of(f"{source.path}.{key}") or source.path)


def _lay_method(draft: Draft, method: _Layer, base: Draft) -> None:
    """What a method states is what sets it apart, so only a grid of its own may vary that."""
    pins = {}
    for key, value in method.keys.items():
        origin = base.origin_of(f"{method.path}.{key}") or method.path
        if key in FAMILIES and (not isinstance(value, dict) or "type" in value):
            overrides.replace_block(draft, key, value, origin)
            pins[key] = Pin(value, origin)
            stated = Draft({key: value}, origins={key: origin}).block(key)
            pins |= {
                path: Pin(leaf, origin) for path, leaf in leaves_of(stated, key) if not path.endswith(".type")
            }
        elif key in ("sweep", "approximation"):
            draft.set(key, value, origin)
        else:
            for path, leaf in axes_of({key: value}).items():
                draft.set(path, leaf, origin)
                pins[path] = Pin(leaf, origin)
    sweep = method.keys.get("sweep")
    grids = sweep.get("grid") if isinstance(sweep, dict) else None
    listed = grids if isinstance(grids, list) else [grids]
    swept = {path for grid in listed if isinstance(grid, dict) for path in axes_of(grid)}
    draft.pins |= {path: pin for path, pin in pins.items() if path not in swept}


def _refuse_overruled(draft: Draft, method: _Layer) -> None:
    """A method from flags is named by what they say, so that must be what runs."""
    alone = Draft({})
    overrides.apply_flags(alone, {} if method.path else method.flags, [])
    for path, pin in alone.pins.items():
        if method.name and (origin := draft.pins[path].origin) != pin.origin:
            raise InputError(f"{path} is given by {origin} and in '{method.name}'; give it once")


def _leave_samples_to_auto(drafts: dict[tuple[int, int], Draft], methods: list[_Layer]) -> None:
    """A count of kernels for the search would cut its rivals' grids to a few random cells, and so flatter it."""
    rivals = {place: one for place, one in drafts.items() if overrides.kind_of(one, "kernel") is not Auto}
    if len(rivals) == len(drafts):
        return
    for (_, column), draft in rivals.items():
        if isinstance(sweep := draft.tree.get("sweep"), dict):
            sweep["samples"] = dict(leaves_of(methods[column].keys, "")).get(".sweep.samples")


def _cells(
    drafts: dict[tuple[int, int], Draft], grid_flags: Sequence[str]
) -> dict[tuple[int, int], list[Cell]]:
    if grid_flags and all(map(_is_untuned, drafts.values())):
        raise InputError("--grid: every method has `sweep: none`, so nothing would be tuned on it")
    unused: dict[str, Axis] = {}
    cells = {}
    for place, draft in drafts.items():
        _drop_test_file(draft)
        if _is_untuned(draft):
            del draft.tree["sweep"]
            cells[place] = [only_cell(draft)]
        else:
            cells[place] = expand(draft, grid_flags, unused)
        _check_shared(cells[place])
        if sum(map(len, cells.values())) > MOST_CELLS:
            raise InputError(f"the comparison has over the limit of {MOST_CELLS:,} cells; set sweep.samples")
    used = {path for own in cells.values() for cell in own for path in cell.settings}
    for path, axis in unused.items():
        if path not in used and not any(_has_pinned(draft, path) for draft in drafts.values()):
            raise InputError(f"{axis.origin}: {path} applies to none of the methods")
    for path, pin in next(iter(drafts.values())).pins.items():
        if pin.complaint and not any(_has_pinned(draft, path) for draft in drafts.values()):
            warn(f"{pin.origin} applies to none of the methods, and is ignored")
    return cells


def _is_untuned(draft: Draft) -> bool:
    sweep = draft.tree.get("sweep")
    return isinstance(sweep, str) and sweep.casefold() == "none"


def _has_pinned(draft: Draft, path: str) -> bool:
    return path in draft.pins and not draft.pins[path].complaint


def _drop_test_file(draft: Draft) -> None:
    block = draft.block("dataset")
    if isinstance(block, dict) and (block.get("test") or block.get("test_size")):
        warn("a comparison scores on its outer folds, so the test rows are not used")
        if block.pop("test", None):
            block.pop("test_labels", None)
            block.pop("split", None)


def _check_shared(cells: list[Cell]) -> None:
    for path in {path for cell in cells for path in cell.settings}:
        block, _, rest = path.partition(".")
        if block in _SHARED_KEYS or (block == "dataset" and rest != "scale"):
            problem = "cannot be tuned in a comparison, whose methods share their rows and folds"
            raise InputError(f"{path} {problem}; give it one value for each method")


def _usual_name(rows: Iterable[list[Cell]]) -> str:
    """For the config's own method, which takes each data set's default kernel if it names none."""
    names = {"/".join(dict.fromkeys(outline(to_tree(cell.config.kernel)) for cell in own)) for own in rows}
    return names.pop() if len(names) == 1 else "default kernel"
