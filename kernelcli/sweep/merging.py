"""Ranking the records of journals, with no data at hand."""

import json
import os
from collections.abc import Sequence
from typing import Any

from msgspec import structs

from kernelcli.errors import InputError, suggestion, warn
from kernelcli.schema import leaves_of
from kernelcli.sweep.journal import read_journal
from kernelcli.sweep.records import DECISIVE_KEYS, Record, ranked
from kernelcli.sweep.standings import Standings


def merge(paths: Sequence[str], metric: str | None) -> Standings:
    """Of two records of one cell, the later counts."""
    found = (record for path in paths for record in read_journal(path) if record.kind != "inner")
    records = list({record.key: record for record in found}.values())
    if not records:
        raise InputError(f"{', '.join(paths)}: no finished cell is recorded there yet")
    scored = {split for record in records for split in record.metrics}
    split = next((split for split in ("cv", "test", "train") if split in scored), "cv")
    if split != "cv":
        ranking = f"they are ranked by their {split} scores, which flatters the best"
        warn(f"these runs have no cross-validation, so {ranking}")
    if len({record.data for record in records}) > 1:
        warn("these runs were not all on the same rows, so their scores may not compare")
    available = list(dict.fromkeys(name for record in records for name in record.metrics.get(split, {})))
    metric = (metric or str(records[-1].config.get("metric"))).casefold()
    if available and metric not in available:
        raise InputError(f"--metric: these runs have no '{metric}'; {suggestion(metric, available)}")
    records = ranked(_with_settings(records), metric, split)
    return Standings(records=records, metric=metric, split=split, n_resumed=len(records))


def _with_settings(records: list[Record]) -> list[Record]:
    """Add to each record's swept paths whatever else tells it from the others."""
    flat = [_flat(record.config) for record in records]
    paths = dict.fromkeys(path for one in flat for path in one)
    varying = [path for path in paths if len({json.dumps(one[path]) for one in flat if path in one}) > 1]
    blocks = [block for block in ("kernel", "model") if f"{block}.type" in varying]
    completed = []
    for record, own in zip(records, flat, strict=True):
        telling = {block: record.config.get(block) for block in blocks}
        telling |= {path: own[path] for path in varying if path in own and not path.endswith(".type")}
        swept = tuple(f"{path}." for path in record.settings)
        added = {path: value for path, value in telling.items() if not f"{path}.".startswith(swept)}
        completed.append(structs.replace(record, settings=added | record.settings))
    return completed


def _flat(config: dict[str, Any]) -> dict[str, Any]:
    leaves = dict(leaf for name in DECISIVE_KEYS if name in config for leaf in leaves_of(config[name], name))
    data = config.get("dataset", {})
    leaves["dataset.scale"] = data.get("scale")
    leaves["dataset.train"] = os.path.basename(data.get("train", "inline"))
    return leaves
