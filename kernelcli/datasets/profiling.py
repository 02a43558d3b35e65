"""A summary of a data file, from which a starter config can be written."""

from typing import Literal

import numpy as np
from msgspec import Struct, structs

from kernelcli.datasets.columns.targets import class_index
from kernelcli.datasets.dataset import Dataset
from kernelcli.datasets.loading import load
from kernelcli.datasets.prepare.preprocessing import Preprocessor
from kernelcli.datasets.prepare.ranges import wild_ranges
from kernelcli.datasets.spec import DataSpec, Scale, Source
from kernelcli.objects.request import Needs, suggested_kernel

_FEW_ROWS = 5
_RARITY = 8


class Profile(Struct, frozen=True, kw_only=True):
    name: str
    task: Literal["classification", "regression", "unlabelled"]
    target: str | None  # The value for `dataset.target`; None where the labels are not a column.
    n_rows: int
    n_features: int  # After one-hot encoding.
    class_counts: dict[str, int]
    categorical: list[str]
    left_out: dict[str, str]  # The value for `dataset.ignore` -> why.
    with_gaps: list[str]
    scale: Scale  # What is advisable.
    wild_ranges: str | None
    guesses: dict[str, str]
    anomaly_share: float = 0.0  # Of the rows, if the spec names their label.
    kernel: str | None = None  # An expression, where some columns are objects.

    @property
    def rare_labels(self) -> list[str]:
        """Those so much rarer than the commonest that they may be slips of the hand."""
        most = max(self.class_counts.values(), default=0)
        return [label for label, size in self.class_counts.items() if size < min(_FEW_ROWS, most / _RARITY)]

    @property
    def class_sizes(self) -> list[int]:
        """Without the rare labels, if two classes remain."""
        rare = set(self.rare_labels)
        sizes = [size for label, size in self.class_counts.items() if label not in rare]
        return sizes if len(sizes) > 1 else list(self.class_counts.values())


def profile(source: Source, spec: DataSpec | None = None) -> Profile:
    """Read `source` once, as `train` would, and choose the task by the look of its target."""
    spec = spec or DataSpec()
    spec = structs.replace(
        spec, train=source, test=None, test_labels=None, test_size=None, split=None, scale="none"
    )
    data = load(spec, "suggest", needs=Needs(is_default=True))
    train = data.train
    layout = data.layout
    preprocessor = Preprocessor.fit(train, spec, memory=0)
    x = preprocessor.transform(train, memory=0)
    contrast = wild_ranges(x, preprocessor)
    already_scaled = not x.shape[1] or (contrast is None and max(x.max(), -x.min()) <= 1)
    scale: Scale = "maxabs" if layout.sparse else "standard"
    task: Literal["classification", "regression"] = "classification" if train.classes else "regression"
    counts = np.bincount(train.y.astype(np.int64)).tolist() if train.y is not None and train.classes else []
    anomalies = None if spec.anomaly is None else class_index(layout, spec.anomaly)
    return Profile(
        name=data.name,
        task="unlabelled" if train.y is None else task,
        target=spec.target or data.guesses.get("target"),
        n_rows=len(train),
        n_features=preprocessor.n_features + len(layout.objects),
        class_counts=dict(zip(train.classes or [], counts, strict=True)),
        categorical=[feature.name for feature in layout.features if feature.kind == "category"],
        left_out=data.left_out,
        with_gaps=[layout.column_name(at) for at in layout.gaps] if layout.columns else [],
        scale="none" if already_scaled else scale,
        wild_ranges=contrast,
        guesses=data.guesses,
        anomaly_share=0.0 if anomalies is None else counts[anomalies] / len(train),
        kernel=_kernel(train),
    )


def _kernel(train: Dataset) -> str | None:
    layout = train.layout
    if not (headings := list(layout.objects.values())):
        return None
    has_others = len(headings) < layout.n_inputs
    terms = [suggested_kernel(headings, with_names=has_others), *(["rbf"] if has_others else [])]
    first, *rest = train.objects.values()
    # Sequences of one length are most often aligned, and then a letter's place tells much.
    if first.kind == "sequence" and not rest and len(set(map(len, first.strings))) == 1:
        terms.insert(1, "normalize(weighted_degree)")
    return " + ".join(terms)
