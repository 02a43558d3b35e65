"""Deciding which results are on the same data set, naming those data sets, and checking that scores compare."""

import json
import os
from collections import Counter
from collections.abc import Callable, Hashable, Iterable
from itertools import count
from pathlib import PurePath
from typing import Any, TypeVar

from kernelcli.datasets.in_memory import is_in_memory, label_of
from kernelcli.datasets.spec import GENERATED_SETS, paths_of
from kernelcli.results.result import Result
from kernelcli.system.errors import warn

# Changing one of these `dataset` keys makes another task. The other keys only change how it is read or prepared.
TASK_KEYS = ("train", "x", "y", "labels", "sheet", "target", "rows", "noise")

Key = TypeVar("Key", bound=Hashable)
Item = TypeVar("Item")


def grouped(items: Iterable[Item], key: Callable[[Item], Key]) -> dict[Key, list[Item]]:
    """Return the items by their key, in the order in which they came."""
    groups: dict[Key, list[Item]] = {}
    for item in items:
        groups.setdefault(key(item), []).append(item)
    return groups


def by_seed(results: Iterable[Result]) -> list[list[Result]]:
    return list(grouped(results, lambda result: result.seed).values())


def by_data_set(results: list[Result]) -> dict[str, list[Result]]:
    """Return the results by their data set's name.

    Two results are on one data set if they name the same task, or if their files or training rows are the same.
    """
    parents: dict[str, str] = {}  # A union-find forest of tasks and hashes of rows.

    def root(node: str) -> str:
        while parents.setdefault(node, node) != node:
            node = parents[node]
        return node

    for result in results:
        for digest in filter(None, (result.train_hash, result.file_hash)):
            parents[root(digest)] = root(_task(result))
    # Data that failed to load has no guessed target, so it belongs with the last run that read it.
    loaded = {_task(result, has_target=False): _task(result) for result in results if result.train_hash}

    def group_of(result: Result) -> str:
        task = _task(result)
        return root(task if result.train_hash else loaded.get(task, task))

    groups = grouped(results, group_of).values()
    names = distinct_names([group[0].config["dataset"] for group in groups])
    return dict(zip(names, groups, strict=True))


def _task(result: Result, has_target: bool = True) -> str:
    """Return a text that identifies the result's task. Any frame may be called `<data>`, so its checksum counts too."""
    block = result.config["dataset"] | ({} if has_target else {"target": None})
    return json.dumps([result.source and result.source.checksum, *(block.get(key) for key in TASK_KEYS)])


def distinct_names(blocks: list[dict[str, Any]]) -> list[str]:
    """Return a name for each `dataset` block: its file's name, with whatever tells it from others of that name."""
    files = [next(iter(paths_of(block.get("train"))), "inline") for block in blocks]
    files = [label_of(file) if is_in_memory(file) else file for file in files]
    names = []
    for file, block in zip(files, blocks, strict=True):
        alike = [at for at, other in enumerate(files) if os.path.basename(other) == os.path.basename(file)]
        name = _distinct_end(file, [files[at] for at in alike])
        same_file = [blocks[at] for at in alike if files[at] == file]
        differing = [key for key in block if any(other.get(key) != block[key] for other in same_file)]
        details = ", ".join(f"{key}={block[key]}" for key in differing if key not in ("x", "y"))
        names.append(f"{name} ({details})" if details else name)
    seen: Counter[str] = Counter()
    for index, name in enumerate(names):
        seen[name] += 1
        names[index] = name if seen[name] == 1 else f"{name} #{seen[name]}"
    return names


def _distinct_end(file: str, alike: list[str]) -> str:
    """Return a file's name, with as few of its last folders as tell it from the other files of that name."""
    own = PurePath(os.path.abspath(file)).parts
    others = {PurePath(os.path.abspath(other)).parts for other in alike} - {own}
    length = next(n for n in count(1) if all(other[-n:] != own[-n:] for other in others))
    return PurePath(*own[-length:]).as_posix()


def read_same_file(result: Result, other: Result) -> bool:
    """Return whether both read the same content, as far as they record it."""
    # A generated set changes with the seed, and is the same task all the same.
    is_generated = str(result.config["dataset"].get("train")) in GENERATED_SETS
    return is_generated or None in (result.file_hash, other.file_hash) or result.file_hash == other.file_hash


def warn_unless_comparable(results: list[Result], metric: str, split: str) -> None:
    """Warn if the results on one data set differ in their rows, their kind of folds or their costs."""
    has_changed = not all(read_same_file(result, results[-1]) for result in results)
    # Seeds may split the same file differently, and so may the methods of a comparison read it differently.
    for same_seed in by_seed(result for result in results if not result.outer_fold):
        has_changed |= len({result.train_hash for result in same_seed}) > 1
        has_changed |= split == "test" and _test_rows_differ(same_seed)
    if has_changed:
        warn("these runs were not all on the same rows, so their scores may not compare")
    forward = {one.config["cv"].get("type") == "forward" for one in results if one.config.get("cv")}
    if split == "cv" and len(forward) > 1:
        warn(
            "only some of these runs have forward folds; the others trained on the future, which flatters them"
        )
    costs = {json.dumps(one.config["model"].get("costs"), sort_keys=True) for one in results}
    if metric == "cost" and len(costs) > 1:
        warn("these runs differ in model.costs, and each is scored by its own, so the lowest costs win")


def _test_rows_differ(results: list[Result]) -> bool:
    """Compare the test rows by their hashes, or by their file's name if some results have no hash."""
    tested = [result for result in results if result.metrics.get("test")]
    if all(result.test_hash for result in tested):
        return len({result.test_hash for result in tested}) > 1
    return len({result.config["dataset"].get("test") for result in tested}) > 1
