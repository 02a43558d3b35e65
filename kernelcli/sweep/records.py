"""The result of one cell or one `train` run, as a journal holds it."""

import json
import math
from collections.abc import Hashable, Iterator, Sequence
from functools import lru_cache
from typing import Annotated, Any, Literal, get_args

import numpy as np
from msgspec import Meta, Struct, convert, structs

from kernelcli import __version__, metrics
from kernelcli.config import Config
from kernelcli.config.settings import stamped
from kernelcli.datasets import Data, Dataset, Fold
from kernelcli.datasets.dataset import content_hash
from kernelcli.datasets.spec import GENERATED_SETS
from kernelcli.errors import SettingError
from kernelcli.experiment.training import TrainingRun
from kernelcli.schema import build, json_safe
from kernelcli.solvers.budget import Status
from kernelcli.sweep.keys import cell_key, data_key

SCHEMA = 1

# An inner cell tunes for one outer fold. A sweep keeps all those folds as nested, and a comparison each as outer.
Kind = Literal["cell", "inner", "train", "nested", "outer"]


class Source(Struct, frozen=True):
    name: str
    hash: str


class Shard(Struct, frozen=True):
    """The part of a sweep or comparison that a record was computed in."""

    whole: str  # A hash of all the parts' work.
    number: int
    count: int  # Of the parts that have any work.
    size: int  # The records that this part should leave.


class Placing(Struct, frozen=True):
    """Where the score of one outer fold belongs in a comparison's table."""

    dataset: str
    method: str
    row: int
    column: int
    tuning: str  # A hash of the method's cells, which does not depend on the data or the seed.
    fold: Annotated[int, Meta(ge=0)]
    n_folds: Annotated[int, Meta(ge=2)]


class Record(Struct, kw_only=True):
    schema: int = SCHEMA
    kind: Kind = "cell"
    key: str
    data: str  # A hash of the training rows.
    test_data: str | None = None  # The same of the test rows, if they were scored.
    config: dict[str, Any]
    settings: dict[str, Any] = {}
    status: str
    error: str | None = None
    metrics: dict[str, dict[str, float | None]] = {}  # Under cv, cv_std, test, train and baseline_*.
    seconds: Annotated[float, Meta(ge=0)] = 0.0
    # Older lines lack the rest.
    version: str | None = None
    dataset: Source | None = None
    folds: dict[str, list[float | None]] = {}  # By metric.
    baseline_folds: dict[str, list[float | None]] = {}
    dealing: str | None = None  # A hash of which rows all the folds hold out.
    fold_ids: list[str] = []  # The same for each fold. Equal ones pair up in a test, and count once.
    test_ratio: Annotated[float, Meta(ge=0)] | None = None  # A fold's held-out rows over its training rows.
    shard: Shard | None = None
    searched: bool = False  # Whether `--kernel auto` proposed it.
    placing: Placing | None = None  # Of an outer record.
    choices: list[dict[str, Any]] = []  # Of a nested record: the settings that each outer fold chose.

    def score(self, metric: str, split: str = "cv") -> float | None:
        value = self.metrics.get(split, {}).get(metric)
        return value if value is not None and math.isfinite(value) else None

    @property
    def fold_positions(self) -> list[tuple[str | None, int]]:
        """Each of its folds, as a place in the whole assignment of rows to folds."""
        count = max(map(len, [*self.folds.values(), *self.baseline_folds.values()]), default=0)
        return [(self.dealing, place) for place in ([self.placing.fold] if self.placing else range(count))]

    @property
    def fold_keys(self) -> Sequence[Hashable]:
        repeats = self.config.get("cv", {}).get("repeats", 1)
        if self.fold_ids or repeats == 1 or "group" not in self.config["dataset"]:
            return self.fold_ids or self.fold_positions
        # An older line cannot say whether its repeats gave new folds, so one repeat stands for them all.
        per_repeat = max((self.placing.n_folds if self.placing else len(self.fold_positions)) // repeats, 1)
        return [(dealing, place % per_repeat) for dealing, place in self.fold_positions]

    def fold_scores(self, metric: str, split: str = "cv") -> dict[Hashable, float]:
        """Each under a key that another record has if it held out the same rows. The test rows are one fold."""
        if split in ("cv", "baseline_cv"):
            values = (self.folds if split == "cv" else self.baseline_folds).get(metric, [])
            keyed = dict(zip(self.fold_keys, values, strict=False))
        elif self.test_data and split != "train":
            keyed = {(self.test_data, 0): self.score(metric, split)}
        else:
            return {}
        return {key: value for key, value in keyed.items() if value is not None and math.isfinite(value)}

    @property
    def seeds(self) -> list[int]:
        """Those of the runs that it stands for."""
        return [self.config.get("seed", 0)]

    @property
    def data_hash(self) -> str | None:
        return self.dataset.hash if self.dataset else None

    def reads_as(self, other: "Record") -> bool:
        """Whether both read the same file's content, as far as they say. A generated set changes with the seed."""
        is_generated = str(self.config["dataset"].get("train")) in GENERATED_SETS
        return is_generated or None in (self.data_hash, other.data_hash) or self.data_hash == other.data_hash

    def stamped_config(self) -> dict[str, Any]:
        return stamped(self.config, self.version, self.data_hash)


def fold_id(rows: Dataset, fold: Fold) -> str:
    """Equal for two folds that hold out the same rows, whichever seed or repeat made them."""
    targets = None if rows.y is None else rows.y[fold.held_out]
    return content_hash(rows.row_numbers[fold.held_out], targets, fold.n_train)[:12]


def dealing_of(rows: Dataset, folds: list[Fold]) -> dict[str, Any]:
    """A record's fields that describe its folds."""
    held_out = np.concatenate([fold.held_out for fold in folds])
    sizes = np.array([(len(fold.held_out), fold.n_train) for fold in folds])
    return {
        "dealing": content_hash(rows.y, rows.row_numbers[held_out], sizes),
        "fold_ids": [fold_id(rows, fold) for fold in folds],
        "test_ratio": len(held_out) / int(sizes[:, 1].sum()),
    }


def with_fold_ids(records: list[Record]) -> list[Record]:
    """Give older lines the fold ids of any newer line that has the same folds, so that their scores pair up."""
    known = {
        key: name
        for record in records
        for key, name in zip(record.fold_positions, record.fold_ids, strict=False)
    }
    return [
        structs.replace(record, fold_ids=[known[key] for key in record.fold_positions])
        if not record.fold_ids and all(key in known for key in record.fold_positions)
        else record
        for record in records
    ]


def blank_record(
    kind: Kind, config: Config, data: str, settings: dict[str, Any], source: Data | None
) -> Record:
    """The record of a run that has no result yet."""
    tree = stamped(config.tree(), None, None)
    tree.pop("compare", None)
    return Record(
        kind=kind,
        key=cell_key(config, data),
        data=data,
        config=json_safe(tree),
        settings=json_safe(settings),
        status="failed",
        version=__version__,
        dataset=Source(source.name, source.hash) if source else None,
    )


def on_rows(blank: Record, config: Config, data: str) -> Record:
    """The blank of the same cell on other rows."""
    return structs.replace(blank, key=cell_key(config, data), data=data)


def fit_settings(tree: dict[str, Any]) -> dict[str, Any]:
    """The blocks of a record's config that a report tells runs apart by. The metric counts if it tuned a threshold."""
    unread = {"dataset", "sweep", "compare", "version"}
    unread |= set() if tree["model"].get("threshold") == "auto" else {"metric"}
    return {name: block for name, block in tree.items() if name not in unread}


def train_record(result: TrainingRun) -> Record:
    data = result.data
    record = structs.replace(
        blank_record("train", result.config, data_key(data.train), {}, data),
        test_data=None if data.test is None else data_key(data.test),
        status=result.status,
        metrics=result.metrics,
        seconds=sum(result.seconds.get(stage) or 0 for stage in ("fit", "cv")),
    )
    if not result.folds:
        return record
    return structs.replace(
        record,
        folds=metrics.by_fold([one.scores for one in result.folds], result.cv_std or {}),
        baseline_folds=result.baselines["cv"].folds,
        **dealing_of(data.train, [one.fold for one in result.folds]),
    )


def checked_record(entry: Any) -> Record:
    """A journal's line, as sound as a record that was just made. Anything else raises."""
    record = convert(entry, Record, strict=False)
    if record.status not in (*get_args(Status), "failed"):
        raise SettingError("status", "is unknown")
    written = {name: block for name, block in record.config.items() if block is not None}
    # A config may leave these to defaults, but a record never does.
    for name, keys in {"kernel": {"type"}, "model": {"type"}, "dataset": {"train", "x"}}.items():
        if not any(written[name][key] for key in keys.intersection(written[name])):
            raise SettingError(name, "is incomplete")
    machine = convert(written["model"]["type"], str)
    tree = {name: _checked_block(name, json.dumps(block), machine) for name, block in written.items()}
    if "cv" in tree and record.status != "failed" and not record.metrics.get("cv"):
        raise SettingError("metrics", "lacks the scores of the folds")
    if any(value and value < 0 for value in record.metrics.get("cv_std", {}).values()):
        raise SettingError("metrics", "has a negative deviation")
    if (record.kind == "outer") != (record.placing is not None):
        raise SettingError("placing", "belongs to each outer fold, and to nothing else")
    if record.kind == "nested" and not (record.choices and record.metrics.get("cv_std")):
        raise SettingError("choices", "is incomplete")
    return structs.replace(record, config=tree, settings=_settings_in(tree, list(record.settings)))


@lru_cache(maxsize=1024)  # A sweep's lines repeat a few blocks many times.
def _checked_block(name: str, text: str, machine: str) -> Any:
    if name == "metric":  # Config would check it against the default model.
        return convert(json.loads(text), str)
    beside = {"model": machine} if name == "dataset" else {}  # `anomaly` suits only one model.
    return json_safe(build(Config, beside | {name: json.loads(text)}).tree()[name])


def _settings_in(tree: dict[str, Any], paths: list[str]) -> dict[str, Any]:
    """The checked config's values at these paths. A key that it leaves unset is None."""
    values = dict(_nodes(tree)) | {"": tree}
    settings = {}
    for path in filter(None, paths):
        block, _, key = path.rpartition(".")
        if path in values or (key.isidentifier() and isinstance(values.get(block), dict)):
            settings[path] = values.get("dataset.train" if path == "dataset" else path)
    return settings


def _nodes(tree: Any, prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in tree.items() if isinstance(tree, dict) else enumerate(tree):
        yield f"{prefix}{key}", value
        if isinstance(value, dict | list):
            yield from _nodes(value, f"{prefix}{key}.")
