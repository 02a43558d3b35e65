from typing import Annotated

import numpy as np

from kernelcli.arrays import Matrix
from kernelcli.cli import options
from kernelcli.cli.flags import ConfigFlags, OutputFlags, ResourceFlags
from kernelcli.cli.job import exit_unless_converged, guard_files, running
from kernelcli.cli.options import argument, how_many, option, whole_number
from kernelcli.cli.unused import FOLDS, TEST_FILE, refuse_search_keys, refuse_unused
from kernelcli.datasets import Dataset, load_new, parse_point
from kernelcli.errors import InputError
from kernelcli.experiment.advice import warn_if_indefinite, warn_of_status
from kernelcli.experiment.defaults import load_data
from kernelcli.experiment.folds import fit_whole
from kernelcli.experiment.preparation import prepare
from kernelcli.models import TrainedModel
from kernelcli.models import explanation as explanations
from kernelcli.report.documents.explain import explain_document, explain_rows
from kernelcli.report.screens.explain import explain_screen
from kernelcli.report.screens.train import SHOWN_SUPPORT_VECTORS
from kernelcli.resources import Resources
from kernelcli.store.model_file import is_model_file, load_model


def explain(
    *,
    path: Annotated[str | None, argument("[CONFIG_OR_MODEL]")] = None,
    point: Annotated[str | None, option("--point X1,X2,...", "A point in the data's own units.")] = None,
    row: Annotated[
        int | None, option("--row N", "A row of the training file, from 1.", parser=whole_number(1))
    ] = None,
    flags: ConfigFlags,
    support_vectors: options.SupportVectors = None,
    plot: options.Plot = None,
    output: OutputFlags,
    resource_flags: ResourceFlags,
) -> None:
    """Show one prediction as a sum over support vectors. With no data it uses xor.

    Example: kernelcli explain --kernel poly --point 0.5,0.5
    """
    with running(output) as job:
        if (point is None) == (row is None):
            raise InputError("say what to explain: either --point 0.5,0.5 or --row N")
        resources = resource_flags.resources()
        listed = how_many("--support-vectors", support_vectors)
        choices = []
        if path and is_model_file(path):
            if flags != ConfigFlags(dataset=flags.dataset):
                problem = f"{path} is a saved model, so flags cannot change it"
                raise InputError(f"{problem}; only --dataset applies")
            if flags.dataset is not None and point is not None:
                raise InputError("--dataset: beside a saved model it only supplies --row; leave it out")
            guard_files({"--plot": plot}, path, flags.dataset)
            model = load_model(path)
            sources = (
                [load_new(flags.dataset, model.layout, task=model.machine.data_task)] if flags.dataset else []
            )
        else:
            draft = flags.draft(path, default_data="xor")
            config = draft.build()
            refuse_search_keys(draft)
            refuse_unused(
                draft, TEST_FILE, "`explain` reads no test file; save the model, and give it --dataset"
            )
            if not config.model.tunes_threshold:
                refuse_unused(draft, ["metric", *FOLDS], "`explain` scores nothing")
            guard_files({"--plot": plot}, path, config=config)
            with draft.blaming():
                config, data = load_data(config)
                choices = config.choices
                prepared = prepare(config, data.train, resources)
                warn_if_indefinite(prepared)
                config.model.check_rows(data.train)
                model = fit_whole(config, prepared, resources, progress=job.progress.stage("fitting"))
            sources = [data.train, *([data.test] if data.test and config.dataset.test_size else [])]
        warn_of_status(model)

        if point is not None:
            x = _transformed(parse_point(point, model.layout), model, resources)
        else:
            x = _numbered_row(row or 0, model, sources, resources)
        explanation = explanations.explain(model, x, resources)
        shown = SHOWN_SUPPORT_VECTORS if listed is None else listed
        title = f"row {row}" if point is None else point

        def draw(file: str) -> None:
            from kernelcli.report.plots.explain import plot_explain

            plot_explain(model, explanation, title, shown, file)

        if plot:
            job.add_file(plot, lambda: draw(plot))
        job.finish(
            lambda: explain_document(model, explanation, listed),
            lambda: explain_screen(model, explanation, title, shown, choices),
            lambda: explain_rows(model, explanation, listed),
        )
    exit_unless_converged(model.fit.status)


def _transformed(row: Dataset, model: TrainedModel, resources: Resources) -> Matrix:
    model.preprocessor.warn_of_far_rows(row)
    return model.preprocessor.transform(row, memory=resources.memory)


def _numbered_row(row: int, model: TrainedModel, sources: list[Dataset], resources: Resources) -> Matrix:
    for rows in sources:
        if len(places := np.flatnonzero(rows.row_numbers == row)):
            return _transformed(rows.take(places), model, resources)
    if sources:
        last = max(int(rows.row_numbers.max()) for rows in sources)
        reason = "it was dropped" if row < last else f"the last is {last}"
        raise InputError(f"--row: the data has no row {row}; {reason}")
    holds_rows = model.layout.has_features and not model.approximation
    if holds_rows and len(places := np.flatnonzero(model.row_numbers == row)):
        return model.vectors[places]
    problem = f"a saved model holds only its support vectors, and not row {row}"
    raise InputError(f"--row: {problem}; add --dataset FILE")
