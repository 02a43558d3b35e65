"""The result of one cell or one `train` run, as a journal holds it, and the order in which results rank."""

import json
import math
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import Annotated, Any, Literal, get_args

from msgspec import Meta, Struct, convert, structs

from kernelcli import metrics
from kernelcli.config import Config
from kernelcli.datasets import Dataset
from kernelcli.datasets.dataset import content_hash
from kernelcli.errors import SettingError
from kernelcli.experiment.training import TrainingRun
from kernelcli.schema import build, json_safe, leaves_of
from kernelcli.solvers.budget import Status

SCHEMA = 1
DECISIVE_KEYS = ("kernel", "model", "approximation", "cv", "seed")  # With the rows, they decide the scores.

Kind = Literal["cell", "inner", "train"]  # An inner cell belongs to nested cross-validation.

# For a tie: 1 where a smaller value makes the simpler model, −1 where a larger one does. Earlier keys decide.
_SIMPLER = {
    "degree": 1,
    "C": 1,
    "lambda": -1,
    "nu": -1,
    "noise": -1,
    "epsilon": -1,
    "gamma": 1,
    "length_scale": -1,
    "rank": 1,
}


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
    metrics: dict[str, dict[str, float | None]] = {}  # Under cv, cv_std, test and train.
    seconds: Annotated[float, Meta(ge=0)] = 0.0

    def score(self, metric: str, split: str = "cv") -> float | None:
        value = self.metrics.get(split, {}).get(metric)
        return value if value is not None and math.isfinite(value) else None


def data_key(rows: Dataset) -> str:
    return content_hash(rows.fingerprint(), rows.layout.columns)


def blank_record(kind: Kind, config: Config, data: str, settings: dict[str, Any]) -> Record:
    """Its key is equal for two runs that would score alike: file names and the ranking metric do not count."""
    tree = config.tree()
    decisive = json.dumps({name: tree.get(name) for name in DECISIVE_KEYS}, sort_keys=True)
    key = content_hash(decisive, config.dataset.scale, data)
    return Record(
        kind=kind, key=key, data=data, config=json_safe(tree), settings=json_safe(settings), status="failed"
    )


def train_record(result: TrainingRun) -> Record:
    blank = blank_record("train", result.config, data_key(result.data.train), {})
    seconds = sum(result.seconds.get(stage) or 0 for stage in ("fit", "cv"))
    test_data = None if result.data.test is None else data_key(result.data.test)
    return structs.replace(
        blank, test_data=test_data, status=result.status, metrics=result.metrics, seconds=seconds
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
    tree = {name: _checked_block(name, json.dumps(block)) for name, block in written.items()}
    if "cv" in tree and record.status != "failed" and not record.metrics.get("cv"):
        raise SettingError("metrics", "lacks the scores of the folds")
    if any(value and value < 0 for value in record.metrics.get("cv_std", {}).values()):
        raise SettingError("metrics", "has a negative deviation")
    return structs.replace(record, config=tree, settings=_settings_in(tree, list(record.settings)))


@lru_cache(maxsize=1024)  # A sweep's lines repeat a few blocks many times.
def _checked_block(name: str, text: str) -> Any:
    if name == "metric":  # Config would check it against the default model.
        return convert(json.loads(text), str)
    return json_safe(build(Config, {name: json.loads(text)}).tree()[name])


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


def ranked(records: Sequence[Record], metric: str, split: str = "cv") -> list[Record]:
    """Best first: converged before not, then by score, then the simpler model. The input order never matters."""
    sign = 1 if metric in metrics.LOWER_IS_BETTER else -1

    def order(record: Record) -> tuple[Any, ...]:
        score = record.score(metric, split)
        loss = sign * float(f"{score or 0:.12g}")  # Rounded, so that noise in the last digits is a tie.
        return score is None, record.status != "converged", loss, _complexity(record.config), record.key

    return sorted(records, key=order)


def _complexity(config: dict[str, Any]) -> tuple[float, ...]:
    blocks = ("kernel", "model", "approximation")
    leaves = [leaf for name in blocks for leaf in leaves_of(config.get(name, {}), name)]
    kinds = [value for path, value in leaves if path.startswith("kernel") and path.endswith(".type")]

    def total(key: str) -> float:
        values = (value for path, value in leaves if key in path.split(".")[-2:])
        return sum(float(value) for value in values if isinstance(value, int | float) or value == "inf")

    return len(kinds), kinds != ["linear"], *(sign * total(key) for key, sign in _SIMPLER.items())
