"""The function `compare`."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from typing import Any

from kernelcli.api.arguments import (
    Column,
    ConfigLike,
    Data,
    Device,
    File,
    Folds,
    Grid,
    KernelLike,
    ModelLike,
    Overrides,
    file_path,
    resources_of,
)
from kernelcli.api.drafts import assignments_of, flags_of, refuse_two_stdins
from kernelcli.api.job import guard_files, running
from kernelcli.api.result import Result
from kernelcli.api.searching import Execution, grid_axes, refuse_lists, texts_of
from kernelcli.api.sources import input_files, is_columns, read_config, source_name, split_source
from kernelcli.api.tables import finish_table
from kernelcli.api.unused import TEST_FILE, refuse_learning_keys, refuse_unused
from kernelcli.config.overrides import Assignment
from kernelcli.config.paths import absolute_from, converted
from kernelcli.system.input_file import keeping_pipes
from kernelcli.tuning.compare import run_comparison
from kernelcli.tuning.methods import plan_methods


def compare(
    data: Data | ConfigLike | None = None,
    overrides: Overrides | None = None,
    *,
    config: ConfigLike | None = None,
    datasets: Data | None = None,
    kernels: KernelLike | Sequence[KernelLike] | None = None,
    models: ModelLike | Sequence[ModelLike] | None = None,
    target: Column | None = None,
    group: Column | None = None,
    scale: str | None = None,
    gamma: float | str | None = None,
    degree: int | None = None,
    coef0: float | None = None,
    C: float | None = None,
    cv: Folds | None = None,
    metric: str | None = None,
    seed: int | None = None,
    grid: Grid | None = None,
    journal: File | None = None,
    retry: bool = False,
    shard: str | None = None,
    scheduler: str | None = None,
    plot: File | None = None,
    threads: int | None = None,
    memory: int | str | None = None,
    device: Device = "auto",
) -> Result:
    """Tune several methods, score them on shared folds and test the differences, as `kernelcli compare` does.

        result = kernelcli.compare({"mine": frame, "wine": "wine"}, kernels=["linear", "rbf"])
        result.to_frame()

    Each method is tuned anew on the training rows of every outer fold. The other arguments are as for `sweep`.

    Args:
        data: One data set in any form that `train` takes, a list of them, or a dict of them by name. In that dict,
            a value such as `{"train": frame, "target": "price"}` gives one data set keys of its own, which
            outrank the keywords. `data` may instead be a config, with data sets and methods under `compare`.
        datasets: Data sets to go with a config in `data`.
        kernels: The kernels to tune and score.
        models: The models to pair with each kernel.
        cv: The number of outer folds, or a dict of the `cv` block's keys.
    """
    arguments = dict(locals())
    with running() as job, keeping_pipes():
        execution = Execution(file_path("--journal", journal), retry, shard, scheduler)
        source, data_sets = split_source(arguments | {"dataset": datasets})
        base = read_config(source)
        resources = resources_of(threads, memory, device)
        part = execution.part()
        refuse_lists(arguments)
        flags = flags_of(arguments)
        paths, named = _data_sets(data_sets, flags)
        assignments = [*named, *assignments_of(arguments)]
        plans = plan_methods(
            base,
            flags,
            assignments,
            paths,
            texts_of(kernels),
            texts_of(models),
            grid_axes(grid),
        )
        for plan in plans:
            refuse_unused(plan.draft, ["sweep.nested"], "a comparison is nested already, by --cv")
            refuse_unused(plan.draft, TEST_FILE, "a comparison scores on its outer folds")
        refuse_learning_keys(plans[0].draft, (point.config for plan in plans for point in plan.space.points))
        configs = [plan.method.config for plan in plans]
        refuse_two_stdins(source, [one.dataset.train for one in configs])
        plot = file_path("--plot", plot)
        files = [file for one in configs for file in one.files()]
        guard_files({"--plot": plot, "--journal": execution.journal}, *input_files(arguments), *files)

        with execution.tuner(job, resources) as tuner:
            table = run_comparison(plans, tuner, job.search_stage, part)
        return finish_table(job, "compare", table, plot=plot)


def _data_sets(data: Any, flags: dict[str, str]) -> tuple[list[str], list[Assignment]]:
    """Return unnamed data sets as `--dataset` takes them, or named ones as an assignment to `compare.datasets`.

    If a named data set has its own target, group or scale, that flag moves from `flags` to the other data sets.
    """
    if isinstance(data, Mapping) and not is_columns(data):
        entries = [_named_entry(str(name), value) for name, value in data.items()]
        for key in ("target", "group", "scale"):
            if key in flags and any(key in entry for entry in entries):
                shared = flags.pop(key)
                entries = [{key: shared} | entry for entry in entries]
        return [], [Assignment("compare.datasets", entries, "data")]
    is_several = isinstance(data, list) or (
        isinstance(data, tuple) and all(isinstance(one, str | os.PathLike) for one in data)
    )
    return [source_name(one) for one in (data if is_several else [data]) if one is not None], []


def _named_entry(name: str, value: Any) -> dict[str, Any]:
    keys = dict(value) if isinstance(value, Mapping) and not is_columns(value) else {"train": value}
    if keys.get("train") is not None:
        # A path is made absolute, since it would otherwise start at the folder of any config.
        keys["train"] = converted(source_name(keys["train"], name), absolute_from(""))
    return keys | {"name": name}
