"""Labelling results from several runs by the settings that tell them apart."""

import json
import os
from collections.abc import Callable
from typing import Any

from msgspec import structs

from kernelcli.datasets import PATH_KEYS
from kernelcli.datasets.spec import Source, paths_of
from kernelcli.results.data_sets import TASK_KEYS, grouped
from kernelcli.results.result import Result, fit_settings
from kernelcli.results.settings import outline, setting_text, settings_text
from kernelcli.system.errors import warn
from kernelcli.system.schema import leaves_of

_MOST_METHODS = 12  # With more distinct settings than this, a method is a kernel with its best settings.
_PATHS_OF_DATA = {"dataset", "data", "test_data", "dataset.test", *(f"dataset.{key}" for key in TASK_KEYS)}


def with_distinct_settings(results: list[Result]) -> list[Result]:
    """Add to each result's settings whatever tells it from the others.

    The values that vary between the configs come first. Results that still look alike then get their other
    keys, their files' whole paths, and at last the hashes of their rows.
    """
    results = _with_varying_values(results)
    for details_of in (_keys, _files, _hashes):
        alike = grouped(results, lambda result: json.dumps(result.settings, sort_keys=True)).values()
        groups = [list(map(details_of, group)) for group in alike if len(group) > 1]
        paths = {
            path
            for group in groups
            for path in set().union(*group)
            if any(details.get(path) != group[0].get(path) for details in group)
        }
        if paths:
            results = [_with_details(result, details_of(result), sorted(paths)) for result in results]
    return results


def _with_varying_values(results: list[Result]) -> list[Result]:
    leaves = [_leaves(result.config) for result in results]
    paths = dict.fromkeys(path for own in leaves for path in own)
    varying = [path for path in paths if len({json.dumps(own[path]) for own in leaves if path in own}) > 1]
    blocks = [block for block in ("kernel", "model") if f"{block}.type" in varying]
    completed = []
    for result, own in zip(results, leaves, strict=True):
        values = {block: result.config.get(block) for block in blocks}
        values |= {path: own[path] for path in varying if path in own and not path.endswith(".type")}
        values.pop("seed", None)  # Seeds are averaged, so the seed is no setting.
        completed.append(_with_settings(result, values))
    return completed


def _leaves(config: dict[str, Any]) -> dict[str, Any]:
    """Return the config's values that affect a fit, by their dotted path."""
    leaves = dict(leaf for name, block in fit_settings(config).items() for leaf in leaves_of(block, name))
    data = config.get("dataset", {})
    leaves["dataset.scale"] = data.get("scale")
    leaves["dataset.target_transform"] = data.get("target_transform", "none")
    leaves["dataset.train"] = _file_name(data.get("train", "inline"))
    return leaves


def _with_details(result: Result, details: dict[str, Any], paths: list[str]) -> Result:
    """Return the result with the settings at these paths taken from `details`."""
    kept = {path: value for path, value in result.settings.items() if path not in paths}
    return _with_settings(structs.replace(result, settings=kept), {path: details.get(path) for path in paths})


def _with_settings(result: Result, settings: dict[str, Any]) -> Result:
    """Return the result with these settings added, except for those that a swept block holds already."""
    swept = tuple(f"{path}." for path in result.settings)
    added = {path: value for path, value in settings.items() if not f"{path}.".startswith(swept)}
    return structs.replace(result, settings=added | result.settings)


def _keys(result: Result) -> dict[str, Any]:
    config = result.config
    keys = {name: config.get(name) for name in ("kernel", "approximation", "cv")}
    for block in ("model", "dataset"):
        keys |= {f"{block}.{key}": value for key, value in config[block].items() if key not in ("x", "y")}
    return keys | {path: _file_name(file) for path, file in _files(result).items()}


def _file_name(source: Source) -> str:
    return " and ".join(map(os.path.basename, paths_of(source)))


def _files(result: Result) -> dict[str, Any]:
    return {f"dataset.{key}": file for key in PATH_KEYS if (file := result.config["dataset"].get(key))}


def _hashes(result: Result) -> dict[str, Any]:
    return {"data": result.train_hash[:8], "test_data": result.test_hash and result.test_hash[:8]}


def method_namer(results: list[Result]) -> Callable[[Result], str]:
    """Return the function that says which method a result belongs to, in a table of several data sets.

    Each distinct setting is a method. If those are too many for the table, each kernel is one.
    """
    if len(set(map(_settings_name, results))) <= _MOST_METHODS:
        return _settings_name
    warn(
        "each column is a kernel's best trial, chosen on the very folds that score it, which flatters "
        "large grids; `kernelcli compare` tunes on inner folds"
    )
    has_several_models = len({result.config["model"]["type"] for result in results}) > 1
    return _model_and_kernel_name if has_several_models else _kernel_name


def _settings_name(result: Result) -> str:
    """Return the result's model and kernel, if those vary, followed by its other settings."""
    settings = {path: value for path, value in result.settings.items() if path not in _PATHS_OF_DATA}
    blocks = [setting_text(settings.pop(block)) for block in ("model", "kernel") if block in settings]
    rest = {path.removeprefix("kernel.").removeprefix("model."): value for path, value in settings.items()}
    return ", ".join([*blocks, *([settings_text(rest)] if rest else [])]) or _kernel_name(result)


def _kernel_name(result: Result) -> str:
    return outline(result.config["kernel"])


def _model_and_kernel_name(result: Result) -> str:
    return f"{result.config['model']['type']}, {_kernel_name(result)}"
