"""A comparison's entries from records: the outer folds of `compare`, or other runs on several data sets."""

from collections.abc import Iterable
from typing import Any

from msgspec import structs

from kernelcli.errors import warn, warnings_about
from kernelcli.solvers.budget import worst_status
from kernelcli.sweep.comparison.table import Comparison, Entry
from kernelcli.sweep.records import Placing, Record
from kernelcli.sweep.runs import TASK_KEYS, by_seed, data_sets, test_ratio, warn_unless_comparable
from kernelcli.sweep.settings import outline, setting_text, settings_text
from kernelcli.sweep.standings import Standings
from kernelcli.wording import listed

_MOST_METHODS = 12  # With more settings than this, a column is the best cell of a kernel.
_OF_DATA = {"dataset", "data", "test_data", "dataset.test", *(f"dataset.{key}" for key in TASK_KEYS)}


def of_outer_folds(records: list[Record], metric: str | None) -> Comparison:
    entries = entries_of(_namesakes_apart(records), metric)
    return Comparison.of(entries, n_resumed=len({record.key for record in records}))


def _namesakes_apart(records: list[Record]) -> list[Record]:
    """Separate runs may have given one name to different data, as they do to a/train.csv and b/train.csv."""
    by_name: dict[str, list[Record]] = {}
    for record in records:
        by_name.setdefault(_placing(record).dataset, []).append(record)
    names: dict[int, str] = {}
    for group in by_name.values():
        if len(each := data_sets(group)) > 1:
            names |= {id(record): name for name, own in each.items() for record in own}
    return [
        structs.replace(one, placing=structs.replace(_placing(one), dataset=names[id(one)]))
        if id(one) in names
        else one
        for one in records
    ]


def entries_of(records: Iterable[Record], metric: str | None) -> list[Entry]:
    """Where a name has been used for several methods or for changed data, the latest counts."""
    by_name: dict[tuple[str, str], list[Record]] = {}
    for record in records:
        by_name.setdefault((_placing(record).dataset, _placing(record).method), []).append(record)
    rows: dict[str, list[list[list[Record]]]] = {}  # For each data set, each method's runs.
    for (dataset, method), own in by_name.items():
        last = _placing(own[-1])
        current = [
            record for record in own if _placing(record).tuning == last.tuning and record.reads_as(own[-1])
        ]
        runs = [[one for one in run if one.data == run[-1].data] for run in by_seed(current).values()]
        n_loaded = sum(bool(record.data) for record in own)
        if sum(map(len, runs)) < n_loaded:
            warn(f"{dataset}, {method}: was run with different settings or data; only the latest counts")
        rows.setdefault(dataset, []).append(runs)
    entries = []
    for dataset, methods in rows.items():
        with warnings_about(dataset):
            shared = _shared_metric([one for runs in methods for run in runs for one in run], metric)
        entries += [(_placing(runs[-1][-1]), _entry(runs, shared)) for runs in methods]
    return [entry for _, entry in sorted(entries, key=lambda placed: (placed[0].row, placed[0].column))]


def _shared_metric(records: list[Record], wanted: str | None) -> str | None:
    """That of a data set's row, whose methods may come from separate runs."""
    scored = [record for record in records if record.metrics.get("cv")]
    if not scored:
        return records[-1].config.get("metric")
    tuned_by = list(dict.fromkeys(str(record.config["metric"]) for record in scored))
    metric = wanted if wanted and any(wanted in record.metrics["cv"] for record in scored) else tuned_by[-1]
    if len(tuned_by) > 1:
        warn(f"its methods were tuned by different metrics, {listed(tuned_by)}; all are scored by {metric}")
    warn_unless_comparable(scored, metric, "cv")
    return metric


def _placing(record: Record) -> Placing:
    assert record.placing is not None
    return record.placing


def _entry(runs: list[list[Record]], metric: str | None) -> Entry:
    """`runs` has the outer folds of each seed."""
    latest = {(one.seeds[0], _placing(one).fold): one for run in runs for one in run}
    records = [latest[key] for key in sorted(latest)]
    first = records[0]
    placing = _placing(first)

    def scores(split: str) -> dict[Any, float]:
        each = {one.fold_keys[0]: one.score(metric or "", split) for one in records}
        return {fold: score for fold, score in each.items() if score is not None}

    status = worst_status(record.status for record in records)
    n_folds = placing.n_folds * len(runs)
    return Entry(
        dataset=placing.dataset,
        method=placing.method,
        metric=metric,
        status="incomplete" if len(records) < n_folds and status != "failed" else status,
        error=next((record.error for record in records if record.error), None),
        folds=scores("cv"),
        baseline_folds=scores("baseline_cv"),
        test_ratio=first.test_ratio,
        choices=[record.settings for record in records],
        hash=first.data_hash,
    ).with_mean()


def of_standings(each: dict[str, Standings]) -> Comparison:
    """Runs of `train` and `sweep`, ranked within each data set."""
    records = [record for standings in each.values() for record in standings.records]
    name_of = _method_name
    if len(set(map(_method_name, records))) > _MOST_METHODS:
        has_models = len({record.config["model"]["type"] for record in records}) > 1
        name_of = _model_and_kernel if has_models else _kernel_name
        warn(
            "each column is a kernel's best cell, chosen on the very folds that score it, which flatters "
            "large grids; `kernelcli compare` tunes on inner folds"
        )
    entries = []
    leaders: dict[tuple[str, str], Record] = {}
    for dataset, standings in each.items():
        for record in standings.records:
            if leaders.setdefault((dataset, name_of(record)), record) is record:
                entries.append(_entry_of_run(dataset, name_of(record), record, standings))
    comparison = Comparison.of(
        sorted(entries, key=lambda entry: entry.method),
        datasets=list(each),
        n_resumed=sum(standings.n_resumed for standings in each.values()),
    )
    best = next((record for (_, method), record in leaders.items() if method == comparison.leader), None)
    return structs.replace(comparison, standings=each, best=best)


def _entry_of_run(dataset: str, method: str, record: Record, standings: Standings) -> Entry:
    split = standings.split
    return Entry(
        dataset=dataset,
        method=method,
        metric=standings.metric,
        status=record.status,
        error=record.error,
        score=standings.score(record),
        score_std=standings.score_std(record),
        folds=record.fold_scores(standings.metric, split),
        baseline_folds=record.fold_scores(standings.metric, f"baseline_{split}"),
        baseline=standings.baseline(record),
        test_ratio=test_ratio(record, split),
        choices=[record.settings],
        hash=record.data_hash,
    )


def _method_name(record: Record) -> str:
    """Its settings; a kernel or a model is named by its type, and the keys that vary follow."""
    settings = {path: value for path, value in record.settings.items() if path not in _OF_DATA}
    blocks = [setting_text(settings.pop(block)) for block in ("model", "kernel") if block in settings]
    rest = {path.removeprefix("kernel.").removeprefix("model."): value for path, value in settings.items()}
    return ", ".join([*blocks, *([settings_text(rest)] if rest else [])]) or _kernel_name(record)


def _kernel_name(record: Record) -> str:
    return outline(record.config["kernel"])


def _model_and_kernel(record: Record) -> str:
    return f"{record.config['model']['type']}, {_kernel_name(record)}"
