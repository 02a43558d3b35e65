"""The result of one cell or one `train` run, as a journal holds it."""

import json
import math
from collections.abc import Hashable, Iterator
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
from kernelcli.schema import build, json_safe, leaves_of
from kernelcli.solvers.budget import Status

SCHEMA = 1
DECISIVE_KEYS = ("kernel", "model", "approximation", "cv", "seed")  # With the rows, they decide the scores.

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
    dealing: str | None = None  # A hash of which rows each fold holds out. Equal ones pair up in a test.
    test_ratio: Annotated[float, Meta(ge=0)] | None = None  # A fold's held-out rows over its training rows.
    shard: Shard | None = None
    searched: bool = False  # Whether `--kernel auto` proposed it.
    placing: Placing | None = None  # Of an outer record.
    choices: list[dict[str, Any]] = []  # Of a nested record: the settings that each outer fold chose.

    def score(self, metric: str, split: str = "cv") -> float | None:
        value = self.metrics.get(split, {}).get(metric)
        return value if value is not None and math.isfinite(value) else None

    def fold_scores(self, metric: str, split: str = "cv") -> dict[Hashable, float]:
        """Each under a key that another record has if it held out the same rows. The test rows are one fold."""
        if split in ("cv", "baseline_cv"):
            values = (self.folds if split == "cv" else self.baseline_folds).get(metric, [])
            first = self.placing.fold if self.placing else 0
            keyed = {(self.dealing, place): value for place, value in enumerate(values, first)}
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


def data_key(rows: Dataset) -> str:
    """The rows' hash, with what else about them decides a score."""
    layout = rows.layout
    indicates = layout.missing if layout.missing == "indicate" and layout.gaps else None
    more = [part for part in (rows.times, layout.anomaly, indicates) if part is not None]
    return content_hash(rows.hash(), *more) if more else rows.hash()


def dealing_of(rows: Dataset, folds: list[Fold]) -> dict[str, Any]:
    """A record's fields that describe its folds."""
    held_out = np.concatenate([fold.held_out for fold in folds])
    sizes = np.array([(len(fold.held_out), fold.n_train) for fold in folds])
    dealing = content_hash(rows.y, rows.row_numbers[held_out], sizes)
    return {"dealing": dealing, "test_ratio": len(held_out) / int(sizes[:, 1].sum())}


def blank_record(
    kind: Kind, config: Config, data: str, settings: dict[str, Any], source: Data | None
) -> Record:
    """Its key is equal for two runs that would score alike: file names and the ranking metric do not count."""
    tree = stamped(config.tree(), None, None)
    tree.pop("compare", None)
    return Record(
        kind=kind,
        key=content_hash(decisive_text(tree), config.dataset.scale, data),
        data=data,
        config=json_safe(tree),
        settings=json_safe(settings),
        status="failed",
        version=__version__,
        dataset=Source(source.name, source.hash) if source else None,
    )


def on_rows(blank: Record, config: Config, data: str) -> Record:
    """The blank of the same cell on other rows."""
    decisive = decisive_text(config.tree())
    return structs.replace(blank, key=content_hash(decisive, config.dataset.scale, data), data=data)


def decisive_text(tree: dict[str, Any]) -> str:
    decisive = {name: tree.get(name) for name in DECISIVE_KEYS}
    kinds = (kind for _, kind in leaves_of(tree["kernel"], "kernel"))
    if tree["dataset"].get("scale", "none") != "none" and "periodic" in kinds:
        decisive["period"] = "own units"  # Journals of 0.2 hold scores for a period in scaled units.
    return json.dumps(decisive, sort_keys=True)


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
