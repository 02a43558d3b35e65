"""Reads a column of ordered levels, such as small, medium and large, as the numbers 0, 1, 2 and so on."""

import re

import numpy as np

from kernelcli.datasets.cells import Field, FieldIndex
from kernelcli.datasets.columns.levels import code_values, match_levels, repeated_level
from kernelcli.datasets.spec import DataSpec
from kernelcli.system.arrays import Floats
from kernelcli.system.errors import InputError, SettingError
from kernelcli.system.wording import listed, quoted


def stated_orders(index: FieldIndex, spec: DataSpec) -> dict[Field, list[str]]:
    """Return the levels of each column that `dataset.ordinal` lists."""
    orders: dict[Field, list[str]] = {}
    categorical = {index.require("categorical", name) for name in spec.categorical} if spec.ordinal else set()
    for reference, levels in (spec.ordinal or {}).items():
        field = index.require("ordinal", reference)
        key = f"dataset.ordinal.{reference}"
        if field in orders:
            raise SettingError(key, f"{field.title} is listed twice; give its levels once")
        if field in categorical:
            raise SettingError(
                key, f"{field.title} is also under dataset.categorical; list it under only one"
            )
        if (level := repeated_level(levels, spec.merge_labels)) is not None:
            raise SettingError(key, f"the level {quoted(level)} repeats an earlier one; list each once")
        orders[field] = levels
    return orders


def read_ordinal(field: Field, levels: list[str], merge: bool, missing_values: list[str] | None) -> Floats:
    """Return the position of each row's level, or NaN if it is missing. Refuse a level that has no position."""
    found, codes = match_levels(field, levels, merge, missing_values)
    respelled = {_plain_interval(level): at for at, level in enumerate(levels)}
    others = [respelled.get(_plain_interval(level), len(levels)) for level in found[len(levels) :]]
    positions = np.array([*range(len(levels)), *others, -1])[codes]
    if len(levels) in others:
        row = int(positions.argmax())
        raise InputError(
            f"{field.at(row)}: {quoted(found[codes[row]])} is not among the ordered levels, {listed(levels, 12)}; "
            "correct it, or train with it listed under dataset.ordinal or dataset.missing_values"
        )
    return code_values(positions)


def _plain_interval(level: str) -> str:
    """Write the interval (0.0, 10.0] as (0, 10]. pandas uses the first form if its column has a missing value."""
    return re.sub(r"\.0(?=, |[])]$)", "", level)
