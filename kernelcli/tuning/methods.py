"""Working out a comparison's data sets and methods from its config and flags, before any data is scored."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import product
from typing import Any

from msgspec import Struct

from kernelcli.config import Draft, overrides
from kernelcli.config.draft import Pin
from kernelcli.config.overrides import FAMILIES, Assignment
from kernelcli.config.settings import CompareSpec
from kernelcli.results.comparison import BASELINE
from kernelcli.results.data_sets import TASK_KEYS, distinct_names
from kernelcli.results.settings import outline
from kernelcli.system.errors import InputError, SettingError, warn, warn_of_unused
from kernelcli.system.schema import build, leaves_of, to_tree, under
from kernelcli.tuning.grid import MOST_TRIALS, Axis, SearchSpace, expand, untuned
from kernelcli.tuning.nested import Method
from kernelcli.tuning.values import axes_of

# All the methods must agree on these keys, or their scores would not compare.
_SHARED_KEYS = ("cv", "seed", "metric", "compare")
_SHARED_DATA_KEYS = (*TASK_KEYS, "test", "test_size", "split", "order", "group", "positive", "anomaly")


class MethodPlan(Struct, frozen=True, eq=False):
    """One method on one data set, with the points that it is tuned over."""

    method: Method
    space: SearchSpace  # The `cv` of its points is that of the outer folds.
    inner_folds: int
    draft: Draft  # It knows where each key was written, for messages.


class _Layer(Struct, frozen=True):
    """What one data set or method changes in the config: keys from the `compare` block, or flags."""

    name: str | None
    path: str = ""
    keys: dict[str, Any] = {}
    flags: dict[str, str | None] = {}


def plan_methods(
    base: Draft,
    flags: Mapping[str, str],
    assignments: Sequence[Assignment],
    datasets: Sequence[str],
    kernels: Sequence[str],
    models: Sequence[str],
    grid_flags: Sequence[str],
) -> list[MethodPlan]:
    """Return a plan for each method on each data set, ordered by data set.

    `base` is the config before any flag is applied. A data set's and a method's keys override it, and flags
    override those.
    """
    if (flags.get("cv") or "").casefold() in overrides.NO_FOLDS:
        raise InputError("--cv: a comparison scores on outer folds, so it needs 2 or more")
    own = [one for one in assignments if one.path.startswith("compare")]
    overrides.apply_flags(base, {}, own)
    with base.blaming(), under("compare"):
        spec = build(CompareSpec, base.tree.pop("compare", None) or {})
    with base.blaming():
        sources = _sources(spec, datasets)
        methods = _methods(spec, kernels, models)

    drafts = {}
    for (row, source), (column, layer) in product(enumerate(sources), enumerate(methods)):
        draft = drafts[row, column] = base.copy()
        _apply_source(draft, source, base)
        _apply_method(draft, layer, base)
        skipped = ("compare", "sweep.") if _is_untuned(draft) else ("compare",)
        rest = [one for one in assignments if not one.path.startswith(skipped)]
        overrides.apply_flags(draft, {**flags, **source.flags, **layer.flags}, rest)
        _refuse_overruled(draft, layer)
    _leave_samples_to_auto(drafts, methods)
    spaces = _search_spaces(drafts, grid_flags)
    configs = {position: space.points[0].config for position, space in spaces.items()}
    if any(config.dataset.train is None and config.dataset.x is None for config in configs.values()):
        raise InputError("no data is given; name each data set with --dataset, or under compare.datasets")
    blocks = [to_tree(configs[row, 0].dataset) for row in range(len(sources))]
    names = [source.name or name for source, name in zip(sources, distinct_names(blocks), strict=True)]
    _refuse_repeats("data set", names)
    if "compare.inner_folds" in base.pins and not any(one.auto or one.points[1:] for one in spaces.values()):
        raise InputError("--set compare.inner_folds: has no effect, since no method is tuned; leave it out")
    plans = []
    for (row, column), space in spaces.items():
        method = Method(
            dataset=names[row],
            name=methods[column].name or _default_name(spaces.values()),
            row=row,
            column=column,
            config=configs[row, column],
            n_trials=len(space.points),
            is_auto=space.auto is not None,
        )
        plans.append(MethodPlan(method, space, spec.inner_folds, drafts[row, column]))
    return plans


def _sources(spec: CompareSpec, flagged: Sequence[str]) -> list[_Layer]:
    """Return the data sets that `--dataset` names, or else those of the config."""
    if flagged:
        _refuse_repeats("data set", flagged)
        return [_Layer(None, flags={"dataset": text}) for text in flagged]
    layers = []
    for position, entry in enumerate(spec.datasets or []):
        keys = {"train": entry} if isinstance(entry, str) else dict(entry)
        name = keys.pop("name", None)
        layers.append(_Layer(name and str(name), f"compare.datasets.{position}", keys))
    return layers or [_Layer(None)]


def _methods(spec: CompareSpec, kernels: Sequence[str], models: Sequence[str]) -> list[_Layer]:
    """Return the methods that `--kernel` and `--model` name, or else those of the config.

    A single `--model` names no method. It applies to the config's methods, as any other flag does.
    """
    model = models[0] if len(models) == 1 else None
    if kernels or len(models) > 1:
        layers = []
        for model_name, kernel in product(models or [""], kernels or [""]):
            name = ", ".join(filter(None, [model_name if len(models) > 1 else "", kernel]))
            given = {"kernel": kernel if kernels else None, "model": model_name if models else None}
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
    for position, name in enumerate(names):
        if name in names[:position]:
            raise InputError(f"the {noun} '{name}' is given twice; give it once")


def _apply_source(draft: Draft, source: _Layer, base: Draft) -> None:
    if "train" in source.keys or source.flags:
        overrides.forget_source(draft, str(source.keys.get("train") or source.flags.get("dataset")))
        draft.set("dataset.hash", None, "compare")
    for key, value in source.keys.items():
        draft.set(f"dataset.{key}", value, base.origin_of(f"{source.path}.{key}") or source.path)


def _apply_method(draft: Draft, method: _Layer, base: Draft) -> None:
    """Set a method's keys in the draft. They define the method, so they are pinned unless its own grid sweeps them."""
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
    """Refuse a flag such as --gamma that overrides a value in a method's name, as in `--kernel 'rbf(gamma=1)'`."""
    alone = Draft({})
    overrides.apply_flags(alone, {} if method.path else method.flags, [])
    for path, pin in alone.pins.items():
        if method.name and (origin := draft.pins[path].origin) != pin.origin:
            raise InputError(f"{path} is given by {origin} and in '{method.name}'; give it once")


def _leave_samples_to_auto(drafts: dict[tuple[int, int], Draft], methods: list[_Layer]) -> None:
    """Apply a shared `sweep.samples` only to the methods that use `auto`, if there are any.

    There it counts kernels. It would cut the other methods' grids to a few random trials, and so flatter `auto`.
    """
    others = {position: one for position, one in drafts.items() if not one.searches_kernel}
    if len(others) == len(drafts):
        return
    for (_, column), draft in others.items():
        if isinstance(sweep := draft.tree.get("sweep"), dict):
            sweep["samples"] = dict(leaves_of(methods[column].keys, "")).get(".sweep.samples")


def _search_spaces(
    drafts: dict[tuple[int, int], Draft], grid_flags: Sequence[str]
) -> dict[tuple[int, int], SearchSpace]:
    """Expand each draft's grid. Refuse an axis that applies to none of the methods."""
    if grid_flags and all(map(_is_untuned, drafts.values())):
        raise InputError("--grid: every method has `sweep: none`, so nothing would be tuned on it")
    unused: dict[str, Axis] = {}
    spaces = {}
    for position, draft in drafts.items():
        _drop_test_file(draft)
        if _is_untuned(draft):
            del draft.tree["sweep"]
            spaces[position] = untuned(draft)
        else:
            spaces[position] = expand(draft, grid_flags, unused)
        _check_shared(spaces[position])
        if sum(len(space.points) for space in spaces.values()) > MOST_TRIALS:
            raise InputError(
                f"the comparison has over the limit of {MOST_TRIALS:,} trials; set sweep.samples"
            )
    used = {path for space in spaces.values() for point in space.points for path in point.settings}
    for path, axis in unused.items():
        if path not in used and not any(_has_pinned(draft, path) for draft in drafts.values()):
            raise InputError(f"{axis.origin}: {path} applies to none of the methods")
    for path, pin in next(iter(drafts.values())).pins.items():
        if pin.complaint and not any(_has_pinned(draft, path) for draft in drafts.values()):
            warn_of_unused(f"{pin.origin} applies to none of the methods")
    return spaces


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


def _check_shared(space: SearchSpace) -> None:
    """Refuse an axis that would change a method's rows, folds or metric."""
    for path in {path for point in space.points for path in point.settings}:
        block, _, rest = path.partition(".")
        if block in _SHARED_KEYS or (block == "dataset" and rest not in ("scale", "target_transform")):
            problem = "cannot be tuned in a comparison, whose methods share their rows and folds"
            raise InputError(f"{path} {problem}; give it one value for each method")


def _default_name(spaces: Iterable[SearchSpace]) -> str:
    """Return a name for the config's own method: its kernel, unless each data set has another default kernel."""
    names = {
        "/".join(dict.fromkeys(outline(point.config.tree()["kernel"]) for point in space.points))
        for space in spaces
    }
    return names.pop() if len(names) == 1 else "default kernel"
