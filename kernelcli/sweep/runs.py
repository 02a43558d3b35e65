"""Which of a journal's runs belong together: those on one data set, and those that differ only in their seed."""

import json
import math
import os
from collections import Counter
from collections.abc import Hashable
from statistics import fmean
from typing import Any

from msgspec import structs

from kernelcli.datasets.spec import paths_of
from kernelcli.errors import warn
from kernelcli.metrics import Metrics
from kernelcli.solvers.budget import worst_status
from kernelcli.sweep.records import Record, fit_settings

# These dataset keys make another task. The others only read or prepare the same one differently.
TASK_KEYS = ("train", "x", "y", "labels", "sheet", "target", "rows", "noise")


class Averaged(Record, kw_only=True):
    """The mean of runs that differ only in their seed. Its config is the first one's."""

    runs: list[Record]

    def fold_scores(self, metric: str, split: str = "cv") -> dict[Hashable, float]:
        return {key: score for run in self.runs for key, score in run.fold_scores(metric, split).items()}

    @property
    def seeds(self) -> list[int]:
        return [seed for run in self.runs for seed in run.seeds]


def test_ratio(record: Record, split: str) -> float | None:
    """Held-out rows over training rows, where that is known."""
    if split == "cv":
        return record.test_ratio
    share = record.config["dataset"].get("test_size")
    return share / (1 - share) if share and split == "test" else None


def by_seed(records: list[Record]) -> dict[int, list[Record]]:
    groups: dict[int, list[Record]] = {}
    for record in records:
        groups.setdefault(record.seeds[0], []).append(record)
    return groups


def data_sets(records: list[Record]) -> dict[str, list[Record]]:
    """By name. Runs are on one data set if they name the same task, or if their rows are the same."""
    leaders: dict[str, str] = {}

    def leader(mark: str) -> str:
        while leaders.setdefault(mark, mark) != mark:
            mark = leaders[mark]
        return mark

    for record in records:
        if record.data:  # It is empty where the data failed to load.
            leaders[leader(record.data)] = leader(_task(record))
    groups: dict[str, list[Record]] = {}
    for record in records:
        groups.setdefault(leader(_task(record)), []).append(record)
    names = distinct_names([group[0].config["dataset"] for group in groups.values()])
    return dict(zip(names, groups.values(), strict=True))


def _task(record: Record) -> str:
    return json.dumps([record.config["dataset"].get(key) for key in TASK_KEYS])


def distinct_names(blocks: list[dict[str, Any]]) -> list[str]:
    """For `dataset` blocks: the file's name, with the keys that tell namesakes apart."""
    files = [next(iter(paths_of(block.get("train"))), "inline") for block in blocks]
    names = []
    for file, block in zip(files, blocks, strict=True):
        alike = [at for at, other in enumerate(files) if os.path.basename(other) == os.path.basename(file)]
        paths = {os.path.dirname(os.path.abspath(files[at])) for at in alike}
        name = os.path.relpath(file, os.path.commonpath(paths)) if len(paths) > 1 else os.path.basename(file)
        same_file = [blocks[at] for at in alike if files[at] == file]
        telling = [key for key in block if any(other.get(key) != block[key] for other in same_file)]
        details = ", ".join(f"{key}={block[key]}" for key in telling if key not in ("x", "y"))
        names.append(f"{name} ({details})" if details else name)
    seen: Counter[str] = Counter()
    for place, name in enumerate(names):
        seen[name] += 1
        names[place] = name if seen[name] == 1 else f"{name} #{seen[name]}"
    return names


def warn_unless_comparable(records: list[Record], metric: str, split: str) -> None:
    """Seeds may split the same rows differently, and a comparison's methods may read them differently."""
    has_changed = not all(record.reads_as(records[-1]) for record in records)
    for same_seed in by_seed([record for record in records if record.kind != "outer"]).values():
        has_changed |= len({record.data for record in same_seed}) > 1
        has_changed |= split == "test" and _tests_differ(same_seed)
    if has_changed:
        warn("these runs were not all on the same rows, so their scores may not compare")
    forward = {one.config["cv"].get("type") == "forward" for one in records if one.config.get("cv")}
    if split == "cv" and len(forward) > 1:
        warn(
            "only some of these runs have forward folds; the others trained on the future, which flatters them"
        )
    costs = {json.dumps(one.config["model"].get("costs"), sort_keys=True) for one in records}
    if metric == "cost" and len(costs) > 1:
        warn("these runs differ in model.costs, and each is scored by its own, so the lowest costs win")


def _tests_differ(records: list[Record]) -> bool:
    """By content; or by name, if some lines are too old to hold a hash."""
    tested = [record for record in records if record.metrics.get("test")]
    if all(record.test_data for record in tested):
        return len({record.test_data for record in tested}) > 1
    return len({record.config["dataset"].get("test") for record in tested}) > 1


def over_seeds(records: list[Record], split: str) -> list[Record]:
    """One record for each group of runs on one data set that differ only in their seed."""
    groups: dict[tuple[str, int], list[Record]] = {}
    repeats: Counter[tuple[str, int]] = Counter()
    for record in records:
        alike = _all_but_seed(record)
        repeats[alike, record.seeds[0]] += 1  # A second run with this seed had other rows, and stays apart.
        groups.setdefault((alike, repeats[alike, record.seeds[0]]), []).append(record)
    found = [group[0] if len(group) == 1 else _mean_of(group, split) for group in groups.values()]
    if len({tuple(record.seeds) for record in found}) > 1:
        warn("not every setting was run with the same seeds, so their scores compare less well")
    return found


def _all_but_seed(record: Record) -> str:
    if record.kind == "nested":
        return ""
    reading = {key: value for key, value in record.config["dataset"].items() if key not in TASK_KEYS}
    return json.dumps([fit_settings(record.config) | {"seed": None}, reading], sort_keys=True)


def _mean_of(runs: list[Record], split: str) -> Averaged:
    runs = sorted(runs, key=lambda run: run.seeds)
    parts = {part: scores for run in runs for part, scores in run.metrics.items() if part != "cv_std"}
    metrics: dict[str, Metrics] = {
        part: {name: _mean([run.score(name, part) for run in runs]) for name in scores}
        for part, scores in parts.items()
    }
    metrics[f"{split}_std"] = {name: _deviation(runs, name, split) for name in metrics.get(split, {})}
    changes = {
        "settings": {path: value for path, value in runs[0].settings.items() if path != "seed"},
        "status": worst_status(run.status for run in runs),
        "error": next((run.error for run in runs if run.error), None),
        "metrics": metrics,
        "seconds": sum(run.seconds for run in runs),
    }
    return Averaged(**structs.asdict(runs[0]) | changes, runs=runs)


def _mean(scores: list[float | None]) -> float | None:
    """None unless every seed has one, since the seeds that failed may have been the hard ones."""
    known = [score for score in scores if score is not None]
    return fmean(known) if len(known) == len(scores) else None


def _deviation(runs: list[Record], metric: str, split: str) -> float | None:
    """Over the folds of all the seeds, by the law of total variance."""
    if (mean := _mean([run.score(metric, split) for run in runs])) is None:
        return None
    between = [(run.score(metric, split) or 0) - mean for run in runs]
    within = [run.score(metric, f"{split}_std") or 0 for run in runs]
    return math.hypot(*between, *within) / math.sqrt(len(runs))
