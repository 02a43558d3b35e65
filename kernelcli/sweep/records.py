"""The result of one cell or one `train` run, as a journal holds it, and the order in which results rank."""

import json
import math
from collections.abc import Sequence
from typing import Any, Literal

from msgspec import Struct

from kernelcli import metrics
from kernelcli.config import Config
from kernelcli.datasets import Dataset
from kernelcli.datasets.dataset import content_hash
from kernelcli.experiment.training import TrainingRun
from kernelcli.schema import json_safe, leaves_of

SCHEMA = 1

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
    kind: Literal["cell", "inner", "train"] = "cell"  # An inner cell belongs to nested cross-validation.
    key: str
    data: str  # A hash of the training rows.
    config: dict[str, Any]
    settings: dict[str, Any] = {}
    status: str
    error: str | None = None
    metrics: dict[str, dict[str, float | None]] = {}  # Under cv, cv_std, test and train.
    seconds: float = 0.0

    def score(self, metric: str, rows: str = "cv") -> float | None:
        value = self.metrics.get(rows, {}).get(metric)
        return value if value is not None and math.isfinite(value) else None


def data_key(rows: Dataset) -> str:
    return content_hash(rows.fingerprint(), rows.layout.columns)


def cell_key(config: Config, data: str) -> str:
    """Equal when two runs would give the same scores: file names and the ranking metric do not count."""
    tree = config.tree()
    decisive = {name: tree.get(name) for name in ("kernel", "model", "approximation", "cv", "seed")}
    return content_hash(json.dumps(decisive, sort_keys=True), config.dataset.scale, data)


def train_record(result: TrainingRun) -> Record:
    found = {name: scores.metrics for name, scores in result.scores.items()}
    data = data_key(result.data.train)
    return Record(
        kind="train",
        key=cell_key(result.config, data),
        data=data,
        config=json_safe(result.config.tree()),
        status=result.status,
        metrics=found | ({"cv_std": result.cv_std} if result.cv_std else {}),
        seconds=sum(result.seconds.get(stage) or 0 for stage in ("fit", "cv")),
    )


def ranked(records: Sequence[Record], metric: str, rows: str = "cv") -> list[Record]:
    """Best first: converged before not, then by score, then the simpler model. The input order never matters."""
    sign = 1 if metric in metrics.LOWER_IS_BETTER else -1

    def order(record: Record) -> tuple[Any, ...]:
        score = record.score(metric, rows)
        standing = score is None, record.status != "converged", sign * float(f"{score or 0:.12g}")
        return *standing, _complexity(record.config), record.key

    return sorted(records, key=order)


def _complexity(config: dict[str, Any]) -> tuple[float, ...]:
    leaves = [
        leaf
        for name in ("kernel", "model", "approximation")
        for leaf in leaves_of(config.get(name, {}), name)
    ]
    kinds = [value for path, value in leaves if path.startswith("kernel") and path.endswith(".type")]

    def total(key: str) -> float:
        values = (value for path, value in leaves if key in path.split(".")[-2:])
        return sum(float(value) for value in values if isinstance(value, int | float) or value == "inf")

    return len(kinds), kinds != ["linear"], *(sign * total(key) for key, sign in _SIMPLER.items())
