"""Ranking the records of journals, with no data at hand."""

import json
import os
from collections.abc import Sequence
from typing import Any

from msgspec import structs

from kernelcli.datasets import PATH_KEYS
from kernelcli.datasets.spec import Source, paths_of
from kernelcli.errors import InputError, suggestion, warn
from kernelcli.schema import leaves_of
from kernelcli.sweep.comparison.gathering import of_outer_folds, of_standings
from kernelcli.sweep.comparison.table import Comparison
from kernelcli.sweep.journal import read_journal
from kernelcli.sweep.ranking import ranked
from kernelcli.sweep.records import Record, fit_settings, with_fold_ids
from kernelcli.sweep.runs import by_seed, data_sets, over_seeds, warn_unless_comparable
from kernelcli.sweep.shards import warn_of_missing_shards
from kernelcli.sweep.standings import NestedScores, Standings, nested_key
from kernelcli.wording import counted


def merge(paths: Sequence[str], metric: str | None) -> Standings | Comparison:
    """A comparison, if the journals are those of `compare`."""
    lines = with_fold_ids([record for path in paths for record in read_journal(path)])
    records = _latest([record for record in lines if record.kind in ("cell", "train")])
    outer = [record for record in lines if record.kind == "outer"]
    if not records and not outer:
        raise InputError(f"{', '.join(paths)}: no finished cell can be read there")
    warn_of_missing_shards(lines)
    if outer:
        if records:
            warn(
                f"left out {counted(len(records), 'run')} of sweep or train, which are no part of the comparison"
            )
        return of_outer_folds(outer, metric and _metric(outer, metric, "cv"))
    split = _split(records)
    nested = _nested(records, [record for record in lines if record.kind == "nested"])
    by_data = data_sets(records)
    metrics = {name: _metric(group, metric, split, among=records) for name, group in by_data.items()}
    for name, group in by_data.items():
        warn_unless_comparable(group, metrics[name], split)
    averaged = {name: over_seeds(group, split) for name, group in by_data.items()}
    told_apart = iter(
        _told_apart(_with_settings([record for group in averaged.values() for record in group]))
    )
    each = {
        name: Standings(
            records=ranked([next(told_apart) for _ in group], metrics[name], split),
            metric=metrics[name],
            split=split,
            n_resumed=len(by_data[name]),
        )
        for name, group in averaged.items()
    }
    if len(each) > 1:
        return of_standings(each)
    [standings] = each.values()
    return structs.replace(standings, nested=nested.get(standings.metric))


def _split(records: list[Record]) -> str:
    scored = {split for record in records for split, scores in record.metrics.items() if scores}
    split = next((split for split in ("cv", "test", "train") if split in scored), "cv")
    if split != "cv":
        ranking = f"they are ranked by their {split} scores, which flatters the best"
        warn(f"these runs have no cross-validation, so {ranking}")
    return split


def _metric(records: list[Record], wanted: str | None, split: str, among: Sequence[Record] = ()) -> str:
    """The one wanted; or the records' own, if they lack it and others `among` the runs have it."""

    def available(runs: Sequence[Record]) -> list[str]:
        return list(dict.fromkeys(name for record in runs for name in record.metrics.get(split, {})))

    own = available(records)
    if wanted:
        wanted = wanted.casefold()
        anywhere = available(among) or own
        if anywhere and wanted not in anywhere:
            raise InputError(f"--metric: these runs have no '{wanted}'; {suggestion(wanted, anywhere)}")
        if wanted in own or not own:
            return wanted
    usual = [name for record in records if (name := record.config.get("metric")) in own]
    return str((usual or own or [records[-1].config.get("metric")])[-1]).casefold()


def _nested(records: list[Record], nested: list[Record]) -> dict[str, NestedScores]:
    """By the metric that chose: the score of the search that had just these cells, if every seed has one."""
    found = {}
    known = {record.key: record for record in nested}
    for metric in {str(record.config.get("metric")) for record in nested}:
        keys = [nested_key(same_seed, metric) for same_seed in by_seed(records).values()]
        if all(key in known for key in keys):
            found[metric] = NestedScores.of([known[key] for key in keys], metric)
    return found


def _latest(records: list[Record]) -> list[Record]:
    """Of two records of one run, the later counts. A key leaves out the test rows, so they count besides."""
    runs = [(record.key, _test_source(record)) for record in records]
    # An older line has no hash of its test rows, so it stands for the same run as a line that has.
    hashes = {run: record.test_data for run, record in zip(runs, records, strict=True) if record.test_data}
    tested = {(record.key, record.status) for record in records if record.metrics.get("test")}
    latest = {}
    for run, record in zip(runs, records, strict=True):
        if record.kind == "train" or (record.key, record.status) not in tested:  # Or the cell adds nothing.
            latest[run, record.test_data or hashes.get(run)] = record
    return list(latest.values())


def _test_source(record: Record) -> str | None:
    """The test file that a run scored, and how it was read."""
    data = record.config["dataset"]
    if record.kind != "train" or "test" not in data:
        return None
    return json.dumps({key: value for key, value in data.items() if key not in ("train", "labels", "x", "y")})


def _with_settings(records: list[Record]) -> list[Record]:
    """Add to each record's swept paths the other values that vary."""
    flat = [_flat(record.config) for record in records]
    paths = dict.fromkeys(path for one in flat for path in one)
    varying = [path for path in paths if len({json.dumps(one[path]) for one in flat if path in one}) > 1]
    blocks = [block for block in ("kernel", "model") if f"{block}.type" in varying]
    completed = []
    for record, own in zip(records, flat, strict=True):
        telling = {block: record.config.get(block) for block in blocks}
        telling |= {path: own[path] for path in varying if path in own and not path.endswith(".type")}
        telling.pop("seed", None)  # Seeds are averaged, and so are no setting.
        completed.append(_adding(record, telling))
    return completed


def _told_apart(records: list[Record]) -> list[Record]:
    """Where runs still look alike, add what else differs: other keys, then whole paths, then content."""
    for details_of in (_keys, _files, _hashes):
        alike: dict[str, list[Record]] = {}
        for record in records:
            alike.setdefault(json.dumps(record.settings, sort_keys=True), []).append(record)
        groups = [list(map(details_of, group)) for group in alike.values() if len(group) > 1]
        paths = {
            path
            for group in groups
            for path in set().union(*group)
            if any(details.get(path) != group[0].get(path) for details in group)
        }
        if paths:
            records = [_with_details(record, details_of(record), sorted(paths)) for record in records]
    return records


def _with_details(record: Record, details: dict[str, Any], paths: list[str]) -> Record:
    kept = {path: value for path, value in record.settings.items() if path not in paths}
    return _adding(structs.replace(record, settings=kept), {path: details.get(path) for path in paths})


def _keys(record: Record) -> dict[str, Any]:
    config = record.config
    keys = {name: config.get(name) for name in ("kernel", "approximation", "cv")}
    for block in ("model", "dataset"):
        keys |= {f"{block}.{key}": value for key, value in config[block].items() if key not in ("x", "y")}
    return keys | {path: _file_name(file) for path, file in _files(record).items()}


def _file_name(source: Source) -> str:
    return " and ".join(map(os.path.basename, paths_of(source)))


def _files(record: Record) -> dict[str, Any]:
    return {f"dataset.{key}": file for key in PATH_KEYS if (file := record.config["dataset"].get(key))}


def _hashes(record: Record) -> dict[str, Any]:
    return {"data": record.data[:8], "test_data": record.test_data and record.test_data[:8]}


def _adding(record: Record, settings: dict[str, Any]) -> Record:
    """Leaves out what a swept block holds already."""
    swept = tuple(f"{path}." for path in record.settings)
    added = {path: value for path, value in settings.items() if not f"{path}.".startswith(swept)}
    return structs.replace(record, settings=added | record.settings)


def _flat(config: dict[str, Any]) -> dict[str, Any]:
    leaves = dict(leaf for name, block in fit_settings(config).items() for leaf in leaves_of(block, name))
    data = config.get("dataset", {})
    leaves["dataset.scale"] = data.get("scale")
    leaves["dataset.train"] = _file_name(data.get("train", "inline"))
    return leaves
