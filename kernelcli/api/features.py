"""The function `features`."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import Any

from kernelcli.analyses.features import FeatureStudy, all_features, count_features, study_features
from kernelcli.api.arguments import (
    Column,
    ConfigLike,
    Count,
    Data,
    Device,
    File,
    KernelLike,
    ModelLike,
    Overrides,
    count_or_all,
    file_path,
    resources_of,
    whole_number,
)
from kernelcli.api.drafts import draft_of, with_others
from kernelcli.api.job import guard_files, running
from kernelcli.api.result import Result
from kernelcli.api.sources import input_files
from kernelcli.api.unused import TEST_FILE, refuse_fitting_keys, refuse_unused
from kernelcli.api.views import Views
from kernelcli.models.svm.svc import Svc
from kernelcli.output.documents.features import features_document, features_rows
from kernelcli.output.documents.gram import SHOWN_ROWS
from kernelcli.output.frames import Library, frame_of_matrix, with_index
from kernelcli.output.plots import Figure
from kernelcli.output.screens.features import features_screen
from kernelcli.system.errors import InputError


def features(
    data: Data | ConfigLike | None = None,
    overrides: Overrides | None = None,
    *,
    config: ConfigLike | None = None,
    dataset: Data | None = None,
    target: Column | None = None,
    group: Column | None = None,
    scale: str | None = None,
    kernel: KernelLike | None = None,
    model: ModelLike | None = None,
    gamma: float | str | Sequence[float] | None = None,
    degree: int | None = None,
    coef0: float | None = None,
    C: float | None = None,
    seed: int | None = None,
    order: int | None = None,
    rows: int | None = None,
    columns: int | None = None,
    show: Count | None = None,
    plot: File | None = None,
    threads: int | None = None,
    memory: int | str | None = None,
    device: Device = "auto",
    **others: Any,
) -> Result:
    """Build a kernel's explicit feature map, check it and give its cost, as `kernelcli features` does.

        kernelcli.features("xor", kernel="poly").to_frame()

    `to_frame()` has the features of every row, or the table of costs if they are too many to build. The data and the
    kernel are given as for `train`, and with no data it uses xor. A keyword that would have no effect is refused.

    Args:
        C: The cost of the SVM that draws the figure's plane.
        order: The degree after which an infinite series is cut; 4 by default.
        rows, columns: The shape of data to estimate the cost for, in place of reading any.
        show: How many rows to build, or "all".
        plot: A file to write the figure to. It shows the rows in feature space, and one column's features as curves.
    """
    arguments = dict(locals())
    with running() as job:
        draft = draft_of(with_others(arguments), default_data="xor")
        settings = draft.build()
        if (rows is None) != (columns is None):
            raise InputError("--rows and --columns go together: they give the shape of data that is not read")
        order = None if order is None else whole_number("--order", order, 0, 150)
        shown = count_or_all("--show", show)
        resources = resources_of(threads, memory, device)
        plot = file_path("--plot", plot)
        guard_files({"--plot": plot}, *input_files(arguments), config=settings)
        # A Python caller may ask for the figure later.
        may_draw = bool(plot or job.returns_result) and rows is None
        refuse_fitting_keys(draft, settings, "features", fits=may_draw and isinstance(settings.model, Svc))
        refuse_unused(draft, [*TEST_FILE, "approximation"], "`features` maps the training rows exactly")
        if rows is not None:
            refuse_unused(draft, ["dataset"], "with --rows and --columns no data is read")
            if shown is not None or plot:
                flag = "--plot" if plot else "--show"
                raise InputError(f"{flag}: with --rows and --columns no features are built; leave it out")
        with draft.blaming():
            if rows is not None:
                shape = whole_number("--rows", rows, 1, 10**15), whole_number("--columns", columns, 1, 10**9)
                study = count_features(settings, *shape, order)
            else:
                built = shown or (None if job.format == "csv" else SHOWN_ROWS)
                study = study_features(settings, resources, order, built)
        if order is not None and study.order is None:
            raise InputError(f"--order: {study.kernel.name} has no infinite series to cut; leave it out")
        has_more_rows = study.matrix is not None and not shown
        views = Views(
            command="features",
            document=partial(features_document, study),
            screen=partial(features_screen, study, cut_to_fit=shown is None),
            rows=partial(features_rows, study),
            frame=partial(_frame, study, resources.memory) if has_more_rows else None,
            figure=partial(_figure, study, settings, resources),
        )
        return job.finish(Result(views), plot)


def _figure(*arguments: Any) -> Figure:
    from kernelcli.output.plots.features import plot_features

    return plot_features(*arguments)


def _frame(study: FeatureStudy, memory: int, library: Library | None) -> Any:
    assert study.prepared is not None
    frame = frame_of_matrix(all_features(study, memory), study.names or [], library)
    return with_index(frame, study.prepared.dataset.row_numbers)
