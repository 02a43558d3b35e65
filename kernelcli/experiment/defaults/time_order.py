"""Keeps the future out of the training rows, where the rows are in time order."""

from collections.abc import Iterator

import numpy as np
from msgspec import structs

from kernelcli.arrays import Ints
from kernelcli.config import Choice, Config
from kernelcli.datasets import Data, Dataset
from kernelcli.datasets.prepare.forward import forward_folds, split_last
from kernelcli.errors import InputError, collect_warnings, warn
from kernelcli.wording import quoted


def with_time_order(config: Config, whole: Data) -> tuple[list[Choice], Data]:
    """Choose the column that orders the rows, and which of them `test_size` holds out."""
    spec = config.data_spec
    reason = _reason_for_time_order(config, whole)
    holds_rows_out = config.cv is not None or spec.test_size is not None or config.model.makes_inner_splits
    if reason is None or not holds_rows_out:
        return [], whole
    choices = []
    if column := whole.time_column:
        # Forward folds that the user asks for go down the file, unless its newest rows come first.
        needs_order = column.direction == "falling" or not _states_time_order(config)
        if column.times is not None and needs_order:
            choices.append(
                Choice("dataset.order", column.key, f"the rows are in order of {quoted(column.key)}")
            )
            whole = structs.replace(whole, train=structs.replace(whole.train, times=column.times))
        elif column.direction == "unordered" and _states_time_order(config):
            warn(
                f"the file's order is taken as that of time, but {quoted(column.key)} does not rise down it; "
                "name it in dataset.order"
            )
    if spec.test_size is not None and spec.split is None:
        try:
            with collect_warnings():
                _check_classes_are_known(whole.train, split_last(whole.train, spec.test_size)[0])
            choices.append(Choice("dataset.split", "last", reason))
        except InputError as obstacle:
            choices.append(_giving_up("dataset.split", "random", reason, obstacle))
    return choices, whole


def choose_folds(config: Config, data: Data) -> Iterator[Choice]:
    cv = config.cv
    if cv is None or cv.type is not None or (reason := _reason_for_time_order(config, data)) is None:
        return
    try:
        if cv.repeats > 1:
            raise InputError("forward folds cannot be repeated")
        with collect_warnings():
            _check_classes_are_known(data.train, forward_folds(data.train, cv)[0].train)
    except InputError as obstacle:
        yield _giving_up("cv.type", "kfold", reason, obstacle)
    else:
        yield Choice("cv.type", "forward", reason)


def _states_time_order(config: Config) -> bool:
    return config.dataset.split == "last" or (config.cv is not None and config.cv.is_forward)


def _reason_for_time_order(config: Config, data: Data) -> str | None:
    """Why the held-out rows should be later than the training rows; None if they need not be."""
    spec = config.data_spec
    if spec.group is not None:
        return None
    is_stated = _states_time_order(config)
    if not is_stated and (spec.split == "random" or (config.cv is not None and config.cv.type == "kfold")):
        return None
    column = data.time_column
    if name := spec.order or (column.key if column and column.direction != "unordered" else None):
        return f"the rows are in order of {quoted(name)}"
    return "the rows are taken to be in time order" if is_stated else None


def _check_classes_are_known(rows: Dataset, past: Ints) -> None:
    if rows.classes is not None and rows.y is not None and len(late := np.setdiff1d(rows.y, rows.y[past])):
        raise InputError(f"the past would lack the class {quoted(rows.classes[int(late[0])])}")


def _giving_up(key: str, value: str, reason: str, obstacle: InputError) -> Choice:
    cause = getattr(obstacle, "problem", str(obstacle)).partition(";")[0]
    warn(
        f"{reason}, but {cause}, so the model trains on the future too, which flatters a forecast (see {key})"
    )
    return Choice(key, value, cause)
