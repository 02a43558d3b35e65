"""The hashes that identify trials, rows and folds. Two runs have the same key only if they would score alike.

Journals hold these hashes, so a change to what goes into one stops stored journals from resuming.
"""

import json
from typing import Any

import numpy as np

from kernelcli.config import Config
from kernelcli.datasets import Dataset, Fold
from kernelcli.datasets.dataset import content_hash
from kernelcli.datasets.prepare.encodings import requested_inputs
from kernelcli.kernels import Kernel, plugins
from kernelcli.kernels.added_keys import without_added_keys
from kernelcli.kernels.composite import Composite
from kernelcli.kernels.objects.base import ObjectKernel
from kernelcli.kernels.vectors.periodic import Periodic
from kernelcli.models import optimises_kernel
from kernelcli.objects.alphabet import mixes_t_and_u
from kernelcli.objects.column import ObjectColumn
from kernelcli.results.result import FoldScores
from kernelcli.system.errors import SettingError
from kernelcli.system.schema import json_safe, to_tree


def trial_key(config: Config, rows: Dataset, rows_hash: str, text: str | None = None) -> str:
    """Return the key of a config on these rows, which have this `hash_of_rows`. `text` is its `fit_text`, if known."""
    return content_hash(text or fit_text(config, rows), config.dataset.scale, rows_hash)


def fit_text(config: Config, rows: Dataset) -> str:
    """Return the part of a config that a fit on these rows reads, other than the scaling."""
    return json.dumps(_fit_tree(config, rows), sort_keys=True)


def tuning_text(config: Config, rows: Dataset) -> str:
    """Return the part of a trial's config that does not name its data set or its seed."""
    return json.dumps(json_safe(_fit_tree(config, rows) | {"seed": None}), sort_keys=True)


def hash_of_rows(rows: Dataset) -> str:
    """Return a hash of all that a fit reads in these rows."""
    layout = rows.layout
    indicates = layout.missing if layout.missing == "indicate" and layout.incomplete_inputs else None
    more = [part for part in (rows.times, layout.anomaly, indicates) if part is not None]
    return content_hash(rows.hash(), *more) if more else rows.hash()


def fold_id(rows: Dataset, fold: Fold) -> str:
    """Return a hash that is equal for two folds that hold out the same rows, whichever seed or repeat made them."""
    targets = None if rows.y is None else rows.y[fold.held_out]
    return content_hash(rows.row_numbers[fold.held_out], targets, fold.n_train)[:12]


def identify_folds(rows: Dataset, folds: list[Fold]) -> FoldScores:
    """Return the description of these folds that a result holds, as yet with no scores."""
    held_out = np.concatenate([fold.held_out for fold in folds])
    sizes = np.array([(len(fold.held_out), fold.n_train) for fold in folds])
    return FoldScores(
        ids=[fold_id(rows, fold) for fold in folds],
        assignment=content_hash(rows.y, rows.row_numbers[held_out], sizes),
        test_ratio=len(held_out) / int(sizes[:, 1].sum()),
    )


def _fit_tree(config: Config, rows: Dataset) -> dict[str, Any]:
    """Return the config that a fit is given, without `dataset`, and with a hash of any plugin's code.

    An entry is present only where it applies, so that adding a new one leaves the keys of other trials alone.
    """
    tree: dict[str, Any] = {"approximation": None, "cv": None} | config.as_fitted().tree()
    del tree["dataset"]
    if config.dataset.logs_target:
        tree["target_transform"] = "log"
    added = config.model.before_added.items()
    tree["model"] = {key: value for key, value in tree["model"].items() if (key, value) not in added}
    if not config.searches_kernel:
        tree["kernel"] = without_added_keys(to_tree(_canonical(config.kernel, rows)))
    if sources := [found for part in config.kernel.walk() if (found := plugins.source_hash(type(part)))]:
        tree["plugins"] = sources
    return tree | dict.fromkeys(_corrections(config, rows), "corrected")


def _canonical(kernel: Kernel, rows: Dataset) -> Kernel:
    """Return the kernel with each part on objects in its canonical form for the column that it reads."""
    if isinstance(kernel, Composite) and rows.objects:
        return kernel.with_parts([_canonical(part, rows) for part in kernel.parts])
    if isinstance(kernel, ObjectKernel):
        for column in _columns_read(kernel, rows):
            return kernel.canonical_on(column)
    return kernel


def _columns_read(kernel: Kernel, rows: Dataset) -> list[ObjectColumn]:
    """Return the columns of objects that a kernel reads. A kernel that does not suit the rows reads none."""
    try:
        return [rows.objects[at] for at, _ in requested_inputs(rows, kernel.needs.requests)]
    except SettingError:
        return []


def _corrections(config: Config, rows: Dataset) -> list[str]:
    """Return the computations that earlier versions got wrong for this config on these rows.

    Naming them in the key keeps their scores from being resumed.
    """
    is_periodic = any(isinstance(part, Periodic) for part in config.kernel.walk())
    is_grouped = config.dataset.group is not None
    calibrates = getattr(config.model, "probability", False)
    applies = {
        "period on scaled columns": is_periodic and config.dataset.scale != "none",
        "calibration": calibrates and (is_grouped or config.inner_cv().is_forward),
        "sample to learn on": (config.learns and is_grouped)
        or bool(config.approximation and optimises_kernel(config.model)),
        "U is T": any(map(mixes_t_and_u, _columns_read(config.kernel, rows))),
    }
    return [name for name, is_affected in applies.items() if is_affected]
