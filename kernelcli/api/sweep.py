"""The function `sweep`."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

from kernelcli.api.arguments import (
    Column,
    ConfigLike,
    Count,
    Data,
    Device,
    File,
    Folds,
    Grid,
    KernelLike,
    ModelLike,
    Overrides,
    column_list,
    count_or_all,
    file_path,
    resources_of,
)
from kernelcli.api.drafts import draft_of, flag_text, with_inline_label_type
from kernelcli.api.held_out import HeldOutFiles
from kernelcli.api.job import guard_files, running
from kernelcli.api.result import Result
from kernelcli.api.searching import Execution, grid_axes, refuse_lists, texts_of
from kernelcli.api.sources import input_files
from kernelcli.api.tables import finish_table
from kernelcli.api.unused import refuse_learning_keys, refuse_unused, states_no_folds
from kernelcli.config import Config, Draft
from kernelcli.config.overrides import parse_value, replace_block
from kernelcli.evaluation.metrics import REGRESSION
from kernelcli.output.page import check_frames
from kernelcli.output.plots import is_page
from kernelcli.store.model_file import save_model
from kernelcli.system.errors import InputError, warn
from kernelcli.system.input_file import keeping_pipes
from kernelcli.tuning.grid import expand
from kernelcli.tuning.sweep import Sweep


def sweep(
    data: Data | ConfigLike | None = None,
    overrides: Overrides | None = None,
    *,
    config: ConfigLike | None = None,
    dataset: Data | None = None,
    test: Data | None = None,
    target: Column | None = None,
    group: Column | None = None,
    scale: str | None = None,
    kernel: KernelLike | Sequence[KernelLike] | None = None,
    model: ModelLike | Sequence[ModelLike] | None = None,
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
    show: Count | None = None,
    save: File | None = None,
    out: File | None = None,
    plot: File | None = None,
    out_of_fold: File | None = None,
    keep: Column | Sequence[Column] | None = None,
    threads: int | None = None,
    memory: int | str | None = None,
    device: Device = "auto",
) -> Result:
    """Cross-validate a grid of settings, rank them and refit the best, as `kernelcli sweep` does.

        search = kernelcli.sweep(frame, target="price", grid={"model.C": [1, 10, 100]})
        search.to_frame()
        search.model.save("best.model")

    The data and the settings are given as for `train`. A setting that you give as a keyword is not searched over.

    Args:
        kernel: One kernel, a list of kernels to try, or "auto" to search for the kernel too. That search takes
            60 seconds, or as many as `overrides={"sweep.budget": 20}` gives it.
        model: One model, or a list of models to try.
        grid: The values to try for each dotted path, as a list or as a range such as "log2:-15:3:2". By default
            the grid suits the kernel, the model and the data.
        cv: The folds. With "none", each trial is fitted and scored on all the training rows, and none is best.
        metric: The score to rank by.
        journal: A file that records each trial, so that an interrupted sweep resumes.
        retry: Whether to run again the journal's trials that did not converge.
        shard: The part of the sweep to run, as in "2/8". `report` merges the parts' journals.
        scheduler: The address of a Dask scheduler, or "local" to start a cluster.
        show: How many trials the screen lists, or "all".
        save, out, plot: Files to write the refitted model, its config and the figure to.
        out_of_fold: A CSV file for the best trial's cross-validated predictions.
        keep: Input columns to copy into that file.
    """
    arguments = dict(locals())
    with running() as job, keeping_pipes():
        execution = Execution(file_path("--journal", journal), retry, shard, scheduler)
        refuse_lists(arguments)
        blocks, axes = _split_axes(arguments, grid_axes(grid))
        draft = draft_of(arguments | blocks, sweeping=True)
        refuse_unused(draft, ["compare"], "only `compare` reads it")
        has_folds = not states_no_folds(draft)
        resources = resources_of(threads, memory, device)
        shown = count_or_all("--show", show)
        settings = draft.build()
        if not has_folds:
            _refuse_choosing(settings, {"--save": save, "--out": out, "--out-of-fold": out_of_fold})
        space = expand(draft, axes, has_folds=has_folds)
        refuse_learning_keys(draft, (point.config for point in space.points))
        part = execution.part()
        save, out, plot = file_path("--save", save), file_path("--out", out), file_path("--plot", plot)
        held = HeldOutFiles(out_of_fold=file_path("--out-of-fold", out_of_fold), keep=column_list(keep))
        held.check(settings, has_folds=True)
        if part and (save or out or out_of_fold):
            fix = "use `kernelcli report --out FILE` afterwards"
            raise InputError(f"--shard: one part cannot know the best trial; {fix}")
        outputs = {"--save": save, "--out": out, "--plot": plot, "--journal": execution.journal}
        data_files = (file for point in space.points for file in point.config.files())
        guard_files(outputs | held.outputs, *input_files(arguments), *data_files)

        keeps_model = bool(save) or job.returns_result
        with draft.blaming():
            search = Sweep(settings, space, resources, part, held.keep)
            if is_page(plot) and search.fits_a_plane and not space.auto:
                check_frames(len(space.points))
            has_intervals = keeps_model and search.metric in REGRESSION
            with execution.tuner(job, resources) as tuner:
                table = search.run(
                    tuner,
                    job.search_stage,
                    wants_model=keeps_model,
                    wants_rows=bool(out_of_fold or has_intervals),
                )
        cause = "the refit failed" if table.best else "no trial has a score"
        if not has_folds:
            cause = "without folds no trial is best"
        elif part:
            cause = "a shard does not refit its best trial"
        best = table.model_to_keep() if keeps_model else None
        if best:
            best = with_inline_label_type(best, draft)
            job.add_file(save, partial(save_model, best))
        elif save:
            warn(f"{cause}, so {save} is not written")
        if table.refit:
            held.add_files(job, table.refit, resources)
        elif out_of_fold:
            warn(f"{cause}, so {out_of_fold} is not written")
        return finish_table(
            job,
            "sweep",
            table,
            out=out,
            plot=plot,
            shown=shown,
            config=search.completed_tree(),
            model=best or cause,
            cells=search.cells() if plot or job.returns_result else None,
        )


def _refuse_choosing(config: Config, outputs: Mapping[str, File | None]) -> None:
    """Refuse whatever needs a best trial, for a sweep without folds."""
    choosing = {
        **outputs,
        "--kernel auto": config.searches_kernel,
        "sweep.nested": config.sweep and config.sweep.nested,
    }
    for name, value in choosing.items():
        if value:
            raise InputError(f"{name}: needs a best trial, and with --cv none no trial is best; give --cv 5")


def _split_axes(arguments: Mapping[str, Any], axes: list[str]) -> tuple[dict[str, str | None], list[str]]:
    """Return the kernel and the model if one of each is given, and `axes` with an axis added for a list of several."""
    swept = {text.partition("=")[0].strip().removesuffix(".type") for text in axes}
    single = {}
    added = []
    for name in ("kernel", "model"):
        texts = list(dict.fromkeys(texts_of(arguments[name])))
        single[name] = texts[0] if len(texts) == 1 else None
        if len(texts) < 2:
            continue
        if name in swept:
            raise InputError(f"--grid: {name} is also given by --{name}; give it once")
        values = [parse_value(text, f"--{name}") for text in texts]
        for value in values:
            if value is None:
                raise InputError(f"--{name}: has an empty value")
            # The value is checked here, so that an error names this flag and not --grid.
            replace_block(Draft({}), name, value, f"--{name}")
        added.append(f"{name}={flag_text(values)}")
    return single, [*added, *axes]
