"""Running an experiment, as `kernelcli train` does."""

import os
from collections.abc import Mapping
from functools import cached_property
from typing import Any

from kernelcli.api.calls import check_level, relayed_warnings, resources_of
from kernelcli.api.model import Model
from kernelcli.config import Draft
from kernelcli.errors import InputError
from kernelcli.experiment import training
from kernelcli.kernels import Kernel
from kernelcli.report.documents.formats import finish
from kernelcli.report.documents.train import train_document
from kernelcli.schema import to_tree


class Result:
    """What `train` returns."""

    def __init__(self, run: training.TrainingRun, warnings: list[str]) -> None:
        self._run = run
        self._warnings = warnings

    @cached_property
    def document(self) -> dict[str, Any]:
        """What `kernelcli train --format json` prints."""
        return finish(train_document(self._run), self._warnings)

    @property
    def metrics(self) -> dict[str, dict[str, float | None]]:
        """By part, then by name: `metrics["test"]["accuracy"]`."""
        return self.document["metrics"]

    @property
    def status(self) -> str:
        """`converged`, or else the worst status of the fit and its folds."""
        return self._run.status

    @cached_property
    def model(self) -> Model:
        return Model(self._run.model_to_keep())

    def __repr__(self) -> str:
        return f"<Result of {self._run.model.machine.name} on {self._run.data.name}: {self.status}>"


def train(
    config: str | os.PathLike[str] | Mapping[str, Any],
    overrides: Mapping[str, Any] | None = None,
    *,
    interval: float | None = None,
    threads: int | None = None,
    memory: int | str | None = None,
) -> Result:
    """Fit and score the model of a config: a YAML file, or its keys as a dict.

    `overrides` are dotted paths and their values, as `--set` takes them. `interval` is as `--interval`.
    """
    check_level(interval)
    resources = resources_of(threads, memory)
    if not isinstance(config, str | os.PathLike | Mapping):
        raise InputError(f"config: expected a path or a dict, got {type(config).__name__}")
    with relayed_warnings() as warnings:
        draft = Draft(_plain(config)) if isinstance(config, Mapping) else Draft.read(os.fspath(config))
        for path, value in (overrides or {}).items():
            draft.set(path, _plain(value), "overrides", folder="")
        settings = draft.build()
        with draft.blaming():
            run = training.run(settings, resources, interval=interval)
    return Result(run, warnings)


def _plain(value: Any) -> Any:
    """A kernel object as its block of keys, so that an override can reach inside it."""
    if isinstance(value, Mapping):
        return {key: _plain(item) for key, item in value.items()}
    return to_tree(value) if isinstance(value, Kernel) else value
