"""Ranking the records of journals, with no data at hand."""

import json
import os
from collections.abc import Sequence
from typing import Any

from msgspec import structs

from kernelcli.errors import InputError, suggestion, warn
from kernelcli.schema import leaves_of
from kernelcli.sweep.grid import value_at
from kernelcli.sweep.journal import read_journal
from kernelcli.sweep.records import Record, ranked
from kernelcli.sweep.search import Standings


def merge(paths: Sequence[str], metric: str | None) -> Standings:
    """Of two records of one cell, the later counts."""
    found = (record for path in paths for record in read_journal(path) if record.kind != "inner")
    records = list({record.key: record for record in found}.values())
    if not records:
        raise InputError(f"{', '.join(paths)}: no finished cell is recorded there yet")
    rows = next(
        (name for name in ("cv", "test", "train") if any(name in record.metrics for record in records)), "cv"
    )
    if rows != "cv":
        warn(
            f"these runs have no cross-validation, so they are ranked by their {rows} scores, which flatters the best"
        )
    if len({record.data for record in records}) > 1:
        warn("these runs were not all on the same rows, so their scores may not compare")
    available = list(dict.fromkeys(name for record in records for name in record.metrics.get(rows, {})))
    metric = (metric or str(records[-1].config.get("metric"))).casefold()
    if available and metric not in available:
        raise InputError(f"--metric: these runs have no '{metric}'; {suggestion(metric, available)}")
    return Standings(
        records=ranked(_with_settings(records), metric, rows),
        metric=metric,
        rows=rows,
        n_resumed=len(records),
    )


def _with_settings(records: list[Record]) -> list[Record]:
    """Add to each record's swept paths whatever else tells it from the others."""
    flat = [_flat(record.config) for record in records]
    paths = dict.fromkeys(path for one in flat for path in one)
    varying = [path for path in paths if len({json.dumps(one[path]) for one in flat if path in one}) > 1]

    def settings(record: Record, own: dict[str, Any]) -> dict[str, Any]:
        whole = {path.partition(".")[0] for path in varying if path in ("kernel.type", "model.type")}
        wanted = [*sorted(whole), *(path for path in varying if path in own and not path.endswith(".type"))]
        new = [
            p for p in wanted if not any(p == known or p.startswith(f"{known}.") for known in record.settings)
        ]
        return {
            path: own[path] if path in own else value_at(record.config, path) for path in new
        } | record.settings

    return [
        structs.replace(record, settings=settings(record, own))
        for record, own in zip(records, flat, strict=True)
    ]


def _flat(config: dict[str, Any]) -> dict[str, Any]:
    blocks = ("kernel", "model", "approximation", "cv", "seed")
    leaves = {
        path: value for name in blocks if name in config for path, value in leaves_of(config[name], name)
    }
    data = config.get("dataset", {})
    return leaves | {
        "dataset.scale": data.get("scale"),
        "dataset.train": os.path.basename(data.get("train", "inline")),
    }
