"""The function `explain`."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

from msgspec import structs

from kernelcli.analyses.explain import Explainer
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
from kernelcli.api.drafts import draft_of, given_settings, with_inline_label_type, with_others
from kernelcli.api.job import Job, guard_files, running
from kernelcli.api.model import Model, describe_trained, given_model, trained_model
from kernelcli.api.result import Result
from kernelcli.api.sources import input_files, is_columns, source_name
from kernelcli.api.unused import FOLDS, TEST_FILE, refuse_learning_keys, refuse_search_keys, refuse_unused
from kernelcli.api.views import Views
from kernelcli.datasets import Dataset, load_new, parse_point
from kernelcli.models import TrainedModel, tunes_threshold
from kernelcli.output.documents.explain import explain_document, explain_rows
from kernelcli.output.plots import Figure
from kernelcli.output.screens.explain import explain_screen
from kernelcli.output.screens.train import SHOWN_SUPPORT_VECTORS
from kernelcli.system.errors import InputError
from kernelcli.system.resources import Resources


def explain(
    data: Model | Data | ConfigLike | None = None,
    overrides: Overrides | None = None,
    *,
    point: Data | None = None,
    row: int | None = None,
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
    cv: Folds | None = None,
    metric: str | None = None,
    seed: int | None = None,
    support_vectors: Count | None = None,
    plot: File | None = None,
    threads: int | None = None,
    memory: int | str | None = None,
    device: Device = "auto",
    **others: Any,
) -> Result:
    """Show one prediction as a sum over support vectors, as `kernelcli explain` does.

        kernelcli.explain(result.model, point={"length": 39.1, "island": "Dream"})
        kernelcli.explain(frame, target="species", row=3)

    Args:
        data: A trained `Model` or its file. Or data or a config, with settings as for `train`, to fit a model first.
            By default it fits a model to xor.
        point: A new row in the data's own units: a list of values, a dict by column, or one row of a frame.
        row: In place of `point`, the number of a row of the data, from 1.
        dataset: With a trained model, the data to take `row` from.
        cv, metric: The folds and the score that `model.threshold=auto` is tuned by.
        support_vectors: How many to list, or "all".
        plot: A file to write the figure to.
    """
    arguments = dict(locals())
    with running() as job:
        arguments = with_others(arguments)
        if (point is None) == (row is None):
            raise InputError("say what to explain: either --point 0.5,0.5 or --row N")
        number = None if row is None else whole_number("--row", row, 1)
        resources = resources_of(threads, memory, device)
        listed = count_or_all("--support-vectors", support_vectors)
        plot = file_path("--plot", plot)
        if saved := given_model(data, config):
            explainer = _of_trained_model(saved, arguments, plot)
        else:
            explainer = _of_config(job, arguments, plot, resources)

        fitted = explainer.model
        explanation = explainer.explain(number or _read_point(point, fitted), resources)
        shown = SHOWN_SUPPORT_VECTORS if listed is None else listed
        title = f"row {number}" if number else point if isinstance(point, str) else "the given point"
        views = Views(
            command="explain",
            document=partial(explain_document, fitted, explanation, listed),
            screen=partial(explain_screen, fitted, explanation, title, shown, explainer.choices),
            rows=partial(explain_rows, fitted, explanation, listed),
            figure=partial(_figure, fitted, explanation, title, shown),
            status=fitted.fit.status,
        )
        return job.finish(Result(views, fitted), plot)


def _of_trained_model(saved: Model | str, arguments: Mapping[str, Any], plot: str | None) -> Explainer:
    if hasattr(arguments["overrides"], "shape"):
        raise InputError("overrides: is data; give the data to take `row` from as dataset=")
    if given_settings(arguments) - {"dataset"}:
        raise InputError(f"{describe_trained(saved)}, so flags cannot change it; only --dataset applies")
    dataset = arguments["dataset"]
    if dataset is not None and arguments["point"] is not None:
        raise InputError("--dataset: beside a saved model it only supplies --row; leave it out")
    guard_files({"--plot": plot}, *input_files(arguments))
    return Explainer.of_model(
        trained_model(saved, warns=False), None if dataset is None else source_name(dataset)
    )


def _of_config(job: Job, arguments: Mapping[str, Any], plot: str | None, resources: Resources) -> Explainer:
    draft = draft_of(arguments, default_data="xor")
    config = draft.build()
    refuse_search_keys(draft)
    refuse_learning_keys(draft, [config])
    refuse_unused(draft, TEST_FILE, "`explain` reads no test file; save the model, and give it --dataset")
    if not tunes_threshold(config.model):
        refuse_unused(draft, ["metric", *FOLDS], "`explain` scores nothing")
    guard_files({"--plot": plot}, *input_files(arguments), config=config)
    with draft.blaming():
        explainer = Explainer.of_config(config, resources, job.progress.stage("fitting"))
    return structs.replace(explainer, model=with_inline_label_type(explainer.model, draft))


def _read_point(point: Any, model: TrainedModel) -> Dataset:
    """Read one new row, which is written as `--point` takes it or is in memory."""
    if isinstance(point, str):
        return parse_point(point, model.layout)
    is_table = len(getattr(point, "shape", ())) == 2 or (isinstance(point, Mapping) and is_columns(point))
    if not is_table:
        # A dict has `items`, and so has a row of a pandas frame.
        point = {name: [value] for name, value in point.items()} if hasattr(point, "items") else [point]
    rows = load_new(
        source_name(point, "point"), model.layout, task=model.spec.data_task, needs=model.kernel.needs
    )
    if len(rows) != 1:
        raise InputError(f"point: has {len(rows):,} rows; give one")
    return rows


def _figure(*arguments: Any) -> Figure:
    from kernelcli.output.plots.explain import plot_explain

    return plot_explain(*arguments)
