"""The function `train`."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import Any

from msgspec import structs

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
    column_list,
    count_or_all,
    file_path,
    interval_level,
    resources_of,
)
from kernelcli.api.drafts import draft_of, overrides_text, with_inline_label_type
from kernelcli.api.held_out import HeldOutFiles
from kernelcli.api.job import Job, guard_files, running
from kernelcli.api.result import Result
from kernelcli.api.sources import input_files
from kernelcli.api.unused import refuse_learning_keys, refuse_no_folds, refuse_search_keys
from kernelcli.api.views import Views
from kernelcli.config import Config, Draft
from kernelcli.experiment.intervals import intervals_need_folds
from kernelcli.experiment.training import run
from kernelcli.models import Iterative
from kernelcli.output.documents.train import train_document, train_rows, train_table
from kernelcli.output.plots import Figure
from kernelcli.output.screens.train import train_screen
from kernelcli.system.errors import InputError, warn_of_unused


def train(
    data: Data | ConfigLike | None = None,
    overrides: Overrides | None = None,
    *,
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
    interval: float | None = None,
    support_vectors: Count | None = None,
    verify: bool = False,
    trace: bool = False,
    save: File | None = None,
    plot: File | None = None,
    journal: File | None = None,
    out_of_fold: File | None = None,
    errors: File | None = None,
    curves: File | None = None,
    keep: Column | Sequence[Column] | None = None,
    threads: int | None = None,
    memory: int | str | None = None,
    device: Device = "auto",
) -> Result:
    """Fit a model and score it, as `kernelcli train` does.

    Whatever you leave out is chosen from the data, and the result says what was chosen.

        result = kernelcli.train(frame, target="price", kernel="laplacian", cv=5)
        result.metrics["cv"]["r2"]
        result.model.predict(new_frame).values

    Args:
        data: A pandas or Polars frame, an Arrow table, a dict of columns, a pair `(X, y)`, a data file or the name
            of a built-in set. It may instead be a config, as a YAML file or a dict.
        overrides: Values for any config keys, by their dotted paths, as in `{"model.epsilon": 0.1}`.
        config: A config to go with `data`. The other arguments override it.
        dataset: Data to go with a config in `data`.
        test: Test data, in any of the forms of `data`.
        target: The column to predict, by its name or its number from 1.
        group: A column of groups, each of which stays within one fold.
        scale: "auto", "none", "standard", "rank", "minmax", "symmetric" or "maxabs".
        kernel: A name, an expression such as "rbf + 0.1 * linear", or a `Kernel`.
        model: A type such as "svc", "ridge" or "gp", or a dict of its keys.
        gamma, degree, coef0: The kernel's parameters. A list for `gamma` gives one value for each column.
        C: An SVM's cost of errors.
        cv: The number of folds, or a dict of the `cv` block's keys.
        metric: The headline score.
        seed: The seed of every split, fold and sample.
        interval: The level of prediction intervals, such as 0.9.
        support_vectors: How many to list, or "all".
        verify: Whether to recompute the KKT violation and the duality gap in float64.
        trace: Whether to record each SMO step of `svc`, on two classes and at most 200 rows. The steps are then the
            result's table.
        save, plot, journal: Files to write the model, the figure and a line of results to.
        out_of_fold, errors, curves: CSV files for the cross-validated predictions, the held-out mistakes, and the
            ROC, precision-recall and reliability curves.
        keep: Input columns to copy into those files.
        threads: By default, all available cores.
        memory: Working memory beyond the data, in bytes or as in "2GB".
        device: "cpu" or "gpu".

    Raises:
        InputError: The data or a setting is wrong, or a setting would have no effect.
    """
    arguments = dict(locals())
    with running() as job:
        draft = draft_of(arguments)
        if trace and device == "gpu":
            raise InputError("--trace: its steps are taken on the CPU; leave out --device gpu")
        resources = resources_of(threads, memory, device)
        level = interval_level(interval)
        listed = count_or_all("--support-vectors", support_vectors)
        settings = draft.build()
        _check_settings(job, draft, settings, verify)
        save, plot, journal = (
            file_path("--save", save),
            file_path("--plot", plot),
            file_path("--journal", journal),
        )
        held = HeldOutFiles(
            out_of_fold=file_path("--out-of-fold", out_of_fold),
            errors=file_path("--errors", errors),
            curves=file_path("--curves", curves),
            keep=column_list(keep),
        )
        outputs = {"--save": save, "--plot": plot, "--journal": journal, **held.outputs}
        guard_files(outputs, *input_files(arguments), config=settings)
        adds_folds = level is not None and intervals_need_folds(settings)
        if adds_folds:
            refuse_no_folds(draft, "--interval takes its errors from folds")
        held.check(settings, has_folds=settings.cv is not None or adds_folds)

        with draft.blaming():
            trained = run(
                settings,
                resources,
                verify=verify,
                stages=job.progress.stage,
                load=held.load,
                interval=level,
                traces=trace,
            )
        trained = structs.replace(trained, model=with_inline_label_type(trained.model, draft))
        views = Views(
            command="train",
            document=partial(train_document, trained, listed),
            screen=partial(train_screen, trained, listed),
            rows=partial(train_rows, trained, overrides_text(overrides)),
            table=partial(train_table, trained),
            figure=partial(_figure, trained, resources),
            status=trained.status,
        )
        if trace:
            from kernelcli.api.trace import with_trace

            views = with_trace(views, trained, listed, resources)
        result = Result(views, trained.model_to_keep)
        job.add_file(save, lambda path: result.model.save(path))
        if journal:
            from kernelcli.running.journal import record_training_run

            job.add_file(journal, lambda path: record_training_run(path, trained))
        held.add_files(job, trained, resources)
        return job.finish(result, plot)


def _check_settings(job: Job, draft: Draft, config: Config, verify: bool) -> None:
    """Refuse what `train` cannot honour, before any data is read."""
    refuse_search_keys(draft)
    refuse_learning_keys(draft, [config])
    model = config.model
    if job.format in ("markdown", "latex") and not model.all_metrics:
        raise InputError(f"--format: {model.name} has no scores to make a table of; use json")
    if verify and not isinstance(model, Iterative):
        warn_of_unused(f"--verify does not apply to the {model.name} model")


def _figure(*arguments: Any) -> Figure:
    from kernelcli.output.plots.train import plot_train

    return plot_train(*arguments)
