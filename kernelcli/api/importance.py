"""The function `importance`."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

from kernelcli.analyses.importance import (
    Importances,
    importances_of_config,
    importances_of_model,
    load_labelled_rows,
)
from kernelcli.api.arguments import (
    Column,
    ConfigLike,
    Count,
    Data,
    Device,
    File,
    Folds,
    KernelLike,
    ModelLike,
    Overrides,
    count_or_all,
    file_path,
    resources_of,
    whole_number,
)
from kernelcli.api.drafts import draft_of, given_settings, new_data_draft
from kernelcli.api.job import Job, guard_files, running
from kernelcli.api.model import Model, describe_trained, given_model, trained_model
from kernelcli.api.result import Result
from kernelcli.api.sources import input_files, source_name
from kernelcli.api.unused import (
    FOLDS,
    refuse_learning_keys,
    refuse_no_folds,
    refuse_search_keys,
    refuse_unused,
)
from kernelcli.api.views import Views
from kernelcli.models import TrainedModel, tunes_threshold
from kernelcli.output.documents.importance import importance_document, importance_rows
from kernelcli.output.plots import Figure
from kernelcli.output.screens.importance import SHOWN_COLUMNS, importance_screen
from kernelcli.system.errors import InputError
from kernelcli.system.resources import Resources


def importance(
    data: Model | Data | ConfigLike | None = None,
    held_out: Data | None = None,
    *,
    overrides: Overrides | None = None,
    config: ConfigLike | None = None,
    dataset: Data | None = None,
    test: Data | None = None,
    target: Column | None = None,
    group: Column | None = None,
    scale: str | None = None,
    kernel: KernelLike | None = None,
    model: ModelLike | None = None,
    gamma: float | str | Sequence[float] | None = None,
    degree: int | None = None,
    coef0: float | None = None,
    C: float | None = None,
    cv: Folds | None = None,
    metric: str | None = None,
    seed: int | None = None,
    repeats: int = 5,
    show: Count | None = None,
    plot: File | None = None,
    threads: int | None = None,
    memory: int | str | None = None,
    device: Device = "auto",
) -> Result:
    """Measure how much worse a model scores when each column is shuffled, as `kernelcli importance` does.

        kernelcli.importance(frame, target="price").plot()
        kernelcli.importance(result.model, held_out_frame).to_frame()

    Args:
        data: Data or a config, with settings as for `train`. A model is then fitted, and scored on the test rows or
            else on folds. It may instead be a trained `Model` or its file.
        held_out: For a trained model, labelled rows that it was not trained on.
        repeats: How many times to shuffle each column.
        show: How many columns the screen and the figure show, or "all".
        plot: A file to write the figure to.
    """
    arguments = dict(locals())
    with running() as job:
        resources = resources_of(threads, memory, device)
        repeats = whole_number("--repeats", repeats, 1, 10_000)
        shown = count_or_all("--show", show)
        shown = SHOWN_COLUMNS if shown is None else shown
        plot = file_path("--plot", plot)
        saved = given_model(data, config)
        if saved is None and held_out is not None:
            if not isinstance(config, str | os.PathLike):
                raise InputError("held_out: goes with a trained model; beside data or a config, use `test`")
            saved = os.fspath(config)  # Reading it will say why it is no model.
        fitted: TrainedModel | str = "`importance` keeps no model that it fits; use `train`"
        if saved:
            fitted, found = _of_trained_model(job, saved, arguments, repeats, plot, resources)
        else:
            found = _of_config(job, arguments, repeats, plot, resources)
        views = Views(
            command="importance",
            document=partial(importance_document, found),
            screen=partial(importance_screen, found, shown),
            rows=partial(importance_rows, found),
            figure=partial(_figure, found, shown),
            status=found.status,
        )
        return job.finish(Result(views, fitted), plot)


def _of_config(
    job: Job, arguments: Mapping[str, Any], repeats: int, plot: str | None, resources: Resources
) -> Importances:
    draft = draft_of(arguments)
    config = draft.build()
    refuse_search_keys(draft)
    refuse_learning_keys(draft, [config])
    if not config.has_test_rows:
        refuse_no_folds(draft, "with no test rows, columns are shuffled in folds")
    elif not tunes_threshold(config.model):
        refuse_unused(draft, FOLDS, "columns are shuffled in the test rows")
    guard_files({"--plot": plot}, *input_files(arguments), config=config)
    with draft.blaming():
        return importances_of_config(config, repeats, resources, job.search_stage("shuffling"))


def _of_trained_model(
    job: Job,
    saved: Model | str,
    arguments: Mapping[str, Any],
    repeats: int,
    plot: str | None,
    resources: Resources,
) -> tuple[TrainedModel, Importances]:
    sources = [
        source_name(arguments[name]) for name in ("held_out", "dataset") if arguments[name] is not None
    ]
    if len(set(sources)) > 1:
        raise InputError(f"--dataset: the data is already given as {sources[0]}; give it once")
    if not sources:
        raise InputError(f"{describe_trained(saved)}; add the labelled DATA to score it on")
    if given_settings(arguments) - {"dataset", "metric", "seed", "overrides"}:
        problem = f"{describe_trained(saved)}, so flags cannot change it"
        raise InputError(f"{problem}; only --metric, --seed and --set apply")
    draft, config = new_data_draft(sources[0], arguments["overrides"])
    guard_files({"--plot": plot}, *input_files(arguments), config=config)
    model = trained_model(saved)
    with draft.blaming():
        rows = load_labelled_rows(model, sources[0], config.dataset)
    progress = job.search_stage("shuffling")
    return model, importances_of_model(
        model, rows, repeats, resources, progress, arguments["metric"], arguments["seed"]
    )


def _figure(*arguments: Any) -> Figure:
    from kernelcli.output.plots.bars import plot_importances

    return plot_importances(*arguments)
