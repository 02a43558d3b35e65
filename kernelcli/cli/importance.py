from typing import Annotated

from msgspec import structs

from kernelcli.cli import options
from kernelcli.cli.flags import ConfigFlags, OutputFlags, ResourceFlags, new_data_draft
from kernelcli.cli.job import Job, exit_unless_converged, guard_files, running
from kernelcli.cli.options import SCORING, argument, how_many, option, whole_number
from kernelcli.cli.unused import FOLDS, refuse_no_folds, refuse_search_keys, refuse_unused
from kernelcli.config import Draft
from kernelcli.datasets import load_new
from kernelcli.datasets.cells import Place
from kernelcli.datasets.prepare.gaps import drop_unlabelled_rows
from kernelcli.errors import InputError, warn
from kernelcli.experiment.importance import Importances, Shuffler, importances_of_config
from kernelcli.report.documents.importance import importance_document, importance_rows
from kernelcli.report.screens.importance import SHOWN_COLUMNS, importance_screen
from kernelcli.resources import Resources
from kernelcli.store.model_file import is_model_file, load_model, warn_unless_converged

_REPEATS_HELP = "How many times to shuffle each column; 5 by default."


def importance(
    *,
    path: Annotated[str | None, argument("[CONFIG_OR_MODEL]")] = None,
    data_path: Annotated[str | None, argument("[DATA]")] = None,
    flags: ConfigFlags,
    repeats: Annotated[
        int, option("--repeats N", _REPEATS_HELP, SCORING, parser=whole_number(1, 10_000))
    ] = 5,
    plot: options.Plot = None,
    show: options.Show = None,
    output: OutputFlags,
    resource_flags: ResourceFlags,
) -> None:
    """Show how much worse a model scores when each input column is shuffled.

    A config is scored on its test rows, or else on folds. A saved model needs DATA that it was not trained on.

    Example: kernelcli importance --dataset wine
    """
    with running(output) as job:
        resources = resource_flags.resources()
        shown = how_many("--show", show)
        if not plot:
            output.check_shown(shown)
        shown = SHOWN_COLUMNS if shown is None else shown
        if path and (data_path or is_model_file(path)):
            if data_path and flags.dataset not in (None, data_path):
                raise InputError(f"--dataset: the data is already given as {data_path}; give it once")
            found = _of_saved_model(job, path, data_path or flags.dataset, flags, repeats, plot, resources)
        else:
            draft = flags.draft(path)
            config = draft.build()
            refuse_search_keys(draft)
            if not config.has_test_rows:
                refuse_no_folds(draft, "with no test rows, columns are shuffled in folds")
            elif not config.model.tunes_threshold:
                refuse_unused(draft, FOLDS, "columns are shuffled in the test rows")
            guard_files({"--plot": plot}, path, config=config)
            with draft.blaming():
                found = importances_of_config(config, repeats, resources, job.search_stage("shuffling"))
        if plot:
            job.add_file(plot, lambda: _plot(found, shown, plot))
        job.finish(
            lambda: importance_document(found),
            lambda: importance_screen(found, shown),
            lambda: importance_rows(found),
        )
    exit_unless_converged(found.status)


def _plot(found: Importances, shown: int, path: str) -> None:
    from kernelcli.report.plots.bars import plot_importances

    plot_importances(found, shown, path)


def _of_saved_model(
    job: Job,
    path: str,
    data: str | None,
    flags: ConfigFlags,
    repeats: int,
    plot: str | None,
    resources: Resources,
) -> Importances:
    if data is None:
        raise InputError(f"{path} is a saved model; add the labelled DATA to score it on")
    if flags != ConfigFlags(
        dataset=flags.dataset, metric=flags.metric, seed=flags.seed, assignments=flags.assignments
    ):
        raise InputError(
            f"{path} is a saved model, so flags cannot change it; only --metric, --seed and --set apply"
        )
    draft = new_data_draft(data, flags.assignments)
    reading = draft.build()
    guard_files({"--plot": plot}, path, config=reading)
    model = load_model(path)
    warn_unless_converged(model)
    with draft.blaming():
        rows = load_new(data, model.layout, reading.dataset, task=model.machine.data_task)
    if rows.y is None and model.machine.data_task != "unlabelled":
        raise InputError(f"{data}: has no values of the target {model.layout.target!r} to score against")
    rows = drop_unlabelled_rows(rows, Place(data))
    model.preprocessor.warn_of_far_rows(rows)
    if rows.hash() == model.provenance.dataset.get("hash"):
        warn(
            "the model was trained on these rows, so this shows what it memorised too; give it held-out data"
        )

    stored = (model.provenance.config or {}).get("metric")
    # These rows may allow a better metric than the share of inliers.
    metric = flags.metric or (None if stored == "inlier_share" else stored)
    chosen = Draft({"model": model.machine, "metric": metric, "seed": flags.seed}).build()
    chosen = structs.replace(chosen, dataset=structs.replace(chosen.dataset, anomaly=model.layout.anomaly))
    metric = chosen.metric_for(model.machine.scored_classes(rows))
    shuffler = Shuffler(rows, metric, repeats, chosen.seed, resources)
    shuffler.add(model, rows, job.search_stage("shuffling"))
    return shuffler.result("data")
