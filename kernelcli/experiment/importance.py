"""Permutation importance: how much worse a model scores on held-out rows when one input column is shuffled."""

from functools import partial

import numpy as np
from msgspec import Struct, structs

from kernelcli.arrays import Floats, Ints, Matrix, is_sparse, to_dense
from kernelcli.config import Choice, Config
from kernelcli.datasets import CvSpec, Dataset, Layout, make_folds
from kernelcli.errors import InputError, warn
from kernelcli.experiment.advice import warn_of_status
from kernelcli.experiment.baseline import baseline_on, baseline_over
from kernelcli.experiment.defaults import load_data
from kernelcli.experiment.folds import fit_whole
from kernelcli.experiment.preparation import prepare
from kernelcli.metrics import LOWER_IS_BETTER
from kernelcli.models import TrainedModel
from kernelcli.resources import Resources
from kernelcli.solvers.budget import Progress, Tally, worst_status

MOST_COLUMNS = 10_000
_FEW_ROWS = 10


class Importance(Struct, frozen=True):
    column: str
    mean: float
    std: float  # Over the shuffles, and the folds.


class Importances(Struct, frozen=True, kw_only=True):
    columns: list[Importance]  # Largest first. A sparse matrix lists only the columns that these rows use.
    metric: str
    score: float  # With nothing shuffled.
    split: str
    n_rows: int
    repeats: int
    status: str
    choices: list[Choice] = []


class Shuffler:
    """A column is shuffled before preprocessing, so all its one-hot features or words move together."""

    def __init__(
        self, rows: Dataset, metric: str | None, repeats: int, seed: int, resources: Resources
    ) -> None:
        """`rows` are all those that will be held out."""
        if metric is None:
            raise InputError(
                "this model predicts nothing that could be scored, so no column is important to it"
            )
        self._columns = _input_columns(rows.x, rows.layout)
        self._layout = rows.layout
        self._metric = metric
        self._repeats = repeats
        self._random = np.random.default_rng(seed)
        self._resources = resources
        self._falls: list[Floats] = []
        self._scores: list[float] = []
        self._statuses: list[str] = []
        self._n_rows = 0

    def add(self, model: TrainedModel, rows: Dataset, progress: Progress) -> None:
        if len(rows) < _FEW_ROWS:
            warn(
                f"shuffling fewer than {_FEW_ROWS} held-out rows changes little; hold more out, or use fewer folds"
            )
        score = self._score(model, rows)
        falls = np.zeros((len(self._columns), self._repeats))
        x = rows.x.tocsc() if is_sparse(rows.x) else rows.x.copy()
        for place, column in enumerate(self._columns.tolist()):
            values = to_dense(x[:, [column]])[:, 0]
            for repeat in range(self._repeats if len(np.unique(values)) > 1 else 0):
                shuffled = _shuffled(x, column, self._random.permutation(len(rows)))
                falls[place, repeat] = score - self._score(model, structs.replace(rows, x=shuffled))
            if not is_sparse(x):
                x[:, column] = values
            progress((place + 1) / len(self._columns))
        self._falls.append(-falls + 0.0 if self._metric in LOWER_IS_BETTER else falls)
        self._scores.append(score)
        self._statuses.append(model.fit.status)
        self._n_rows += len(rows)

    def _score(self, model: TrainedModel, rows: Dataset) -> float:
        scores = model.score(rows, self._resources)
        if scores is None or (score := scores.metrics.get(self._metric)) is None:
            raise InputError(
                f"the held-out rows leave {self._metric} undefined; choose another --metric, or add rows"
            )
        return score

    def result(self, split: str) -> Importances:
        falls = np.hstack(self._falls)
        names = map(self._layout.column_name, self._columns.tolist())
        columns = list(map(Importance, names, falls.mean(axis=1).tolist(), falls.std(axis=1).tolist()))
        return Importances(
            columns=sorted(columns, key=lambda one: -one.mean),
            metric=self._metric,
            score=float(np.mean(self._scores)),
            split=split,
            n_rows=self._n_rows,
            repeats=self._repeats,
            status=worst_status(self._statuses),
        )


def _input_columns(x: Matrix, layout: Layout) -> Ints:
    if not layout.has_features:
        raise InputError("a precomputed kernel has no input columns to shuffle")
    columns = np.unique(x.indices) if is_sparse(x) else np.arange(layout.n_inputs)
    columns = columns[columns < layout.n_inputs]
    if len(columns) > MOST_COLUMNS:
        raise InputError(
            f"the rows use {len(columns):,} columns, over the limit of {MOST_COLUMNS:,} for importance"
        )
    return columns


def _shuffled(x: Matrix, column: int, order: Ints) -> Matrix:
    """A dense matrix is changed in place. A sparse one comes by columns, and goes by rows."""
    if not is_sparse(x):
        x[:, column] = x[order, column]
        return x
    moved = x.copy()
    entries = moved.indices[x.indptr[column] : x.indptr[column + 1]]
    entries[:] = order[entries]
    return moved.tocsr()


def importances_of_config(
    config: Config, repeats: int, resources: Resources, progress: Progress
) -> Importances:
    """On the test rows if there are any, and else on each fold's."""
    if not config.has_test_rows and config.model.all_metrics:
        config = structs.replace(config, cv=config.cv or CvSpec())
    config, data = load_data(config)
    metric = config.metric_for(config.model.scored_classes(data.test or data.train))
    config = structs.replace(config, metric=metric)
    config.model.check_rows(data.train)
    shuffler = Shuffler(data.test or data.train, metric, repeats, config.seed, resources)
    folds = make_folds(data.train, config.cv, config.seed) if config.cv and data.test is None else []
    parts = ((data.train.take(fold.train), data.train.take(fold.held_out)) for fold in folds)
    advance = Tally(len(folds) or 1, progress).advance
    for place, (train, held_out) in enumerate(parts if data.test is None else [(data.train, data.test)]):
        model = fit_whole(config, prepare(config, train, resources), resources)
        warn_of_status(model)
        shuffler.add(model, held_out, partial(advance, place))
    found = shuffler.result("cv" if folds else "test")
    machine = config.model
    baseline = (
        baseline_over(machine, data.train, folds)
        if data.test is None
        else baseline_on(machine, data.train, data.test)
    )
    if baseline:
        baseline.warn_unless_beaten("the model", found.metric, found.score, found.split)
    return structs.replace(found, choices=config.choices)
