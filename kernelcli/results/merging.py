"""Building a results table from the results that journals hold."""

from collections.abc import Iterable, Sequence

from msgspec import structs

from kernelcli.datasets.dataset import content_hash
from kernelcli.results.data_sets import by_data_set, by_seed, warn_unless_comparable
from kernelcli.results.labels import method_namer, with_distinct_settings
from kernelcli.results.outer_folds import method_rows, nested_row, with_distinct_data_sets
from kernelcli.results.result import Result
from kernelcli.results.seeds import averaged_over_seeds, mean_of_seeds
from kernelcli.results.table import ResultsTable, ranked_rows, unranked_rows
from kernelcli.system.errors import InputError, suggestion, warn


def hash_of_keys(keys: Iterable[str]) -> str:
    return content_hash(sorted(set(keys)))


def sweep_key(trial_keys: Iterable[str], metric: str) -> str:
    """Return a hash of a whole sweep, under which its nested score is kept."""
    return content_hash("nested", hash_of_keys(trial_keys), metric)


def table_of_outer_folds(outer_folds: list[Result], metric: str | None) -> ResultsTable:
    """Return the table of a comparison, scored by `metric` if that is given."""
    metric = metric and _metric(outer_folds, metric, "cv")
    rows = method_rows(with_distinct_data_sets(outer_folds), metric)
    return ResultsTable(rows=rows, is_nested=True, n_resumed=len({result.key for result in outer_folds}))


def table_of_runs(
    runs: list[Result], nested: dict[str, Result], metric: str | None, has_cells: bool = False
) -> ResultsTable:
    """Return the trials and `train` runs, averaged over seeds and ranked within each data set.

    `nested` has the nested scores of sweeps, by their `sweep_key`. If any of the runs are a sweep's cells, and there
    are only training scores, the table is not ranked.
    """
    split = _split(runs)
    if split == "train" and has_cells:
        metric = _metric(runs, metric, split)
        rows = unranked_rows(with_distinct_settings(runs), metric)
        return ResultsTable(rows=rows, metric=metric, n_resumed=len(runs))
    if split != "cv":
        ranking = f"they are ranked by their {split} scores, which flatters the best"
        warn(f"these runs have no cross-validation, so {ranking}")
    data_sets = by_data_set(runs)
    metrics = {name: _metric(group, metric, split, among=runs) for name, group in data_sets.items()}
    for name, group in data_sets.items():
        warn_unless_comparable(group, metrics[name], split)
    means = {name: averaged_over_seeds(group, split) for name, group in data_sets.items()}
    labelled = iter(with_distinct_settings([mean for group in means.values() for mean in group]))
    rows = []
    for name, group in means.items():
        rows += ranked_rows([next(labelled) for _ in group], metrics[name], split, name)
    table = ResultsTable(rows=rows, metric=rows[0].metric, n_resumed=len(runs))
    if table.is_comparison:
        method_of = method_namer(list(rows))
        return structs.replace(table, rows=[structs.replace(row, method=method_of(row)) for row in rows])
    # A nested score applies only if the runs are exactly that sweep's trials, for every seed.
    keys = [sweep_key((run.key for run in same_seed), table.metric) for same_seed in by_seed(runs)]
    if all(key in nested for key in keys):
        score = mean_of_seeds([nested[key] for key in keys], "cv")
        return structs.replace(table, nested=nested_row(score, table.metric))
    return table


def _split(runs: list[Result]) -> str:
    """Return the split to rank by: the folds if any run has them, else the test rows, else the training rows."""
    scored = {split for run in runs for split, scores in run.metrics.items() if scores}
    return next((split for split in ("cv", "test", "train") if split in scored), "cv")


def _metric(results: list[Result], wanted: str | None, split: str, among: Sequence[Result] = ()) -> str:
    """Return the `wanted` metric, or else the results' own.

    They keep their own too if they lack the wanted one and others `among` the runs have it, as happens when
    one table holds both classification and regression.
    """

    def available(runs: Sequence[Result]) -> list[str]:
        return list(dict.fromkeys(name for run in runs for name in run.metrics.get(split, {})))

    own = available(results)
    if wanted:
        wanted = wanted.casefold()
        anywhere = available(among) or own
        if anywhere and wanted not in anywhere:
            raise InputError(f"--metric: these runs have no '{wanted}'; {suggestion(wanted, anywhere)}")
        if wanted in own or not own:
            return wanted
    configured = [name for result in results if (name := result.config.get("metric")) in own]
    return str((configured or own or [results[-1].config.get("metric")])[-1]).casefold()
