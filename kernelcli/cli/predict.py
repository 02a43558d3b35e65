from functools import partial
from typing import Annotated

from kernelcli.cli import options
from kernelcli.cli.flags import OutputFlags, ResourceFlags, new_data_draft
from kernelcli.cli.job import guard_files, running, write_file
from kernelcli.cli.options import FILES, argument, how_many, option
from kernelcli.datasets import load_new
from kernelcli.errors import InputError
from kernelcli.models.streaming import Wanted
from kernelcli.report.documents.formats import finish, json_pieces
from kernelcli.report.documents.predict import predict_document, predict_rows
from kernelcli.report.screens.predict import predict_screen
from kernelcli.store.model_file import load_model, warn_unless_converged

_SHOWN_ROWS = 20


def predict(
    *,
    model_path: Annotated[str, argument("MODEL")],
    data_path: Annotated[str, argument("DATA")],
    out: Annotated[
        str | None, option("--out FILE", "Write the predictions as CSV, or as .json.", FILES)
    ] = None,
    keep: options.Keep = None,
    interval: options.Interval = None,
    show: options.Show = None,
    assignments: options.DataKeys = None,
    output: OutputFlags,
    resource_flags: ResourceFlags,
) -> None:
    """Apply a saved model, and score it if the data has the target.

    MODEL was written by --save. DATA is a file, a built-in set, or - for stdin.

    Example: kernelcli predict iris.model flowers.csv --out predictions.csv
    """
    is_json_out = bool(out and out.lower().endswith(".json"))
    with running(output, writes_csv=bool(out) and not is_json_out) as job:
        draft = new_data_draft(data_path, assignments)
        config = draft.build()
        resources = resource_flags.resources()
        shown = how_many("--show", show)
        output.check_shown(shown)
        if shown is None:
            shown = 0 if out else _SHOWN_ROWS
        if out and out.lower().endswith((".xlsx", ".xls", ".parquet", ".npy", ".npz", ".gz")):
            raise InputError(f"--out: predictions are written as CSV or JSON, so {out} would be misnamed")
        guard_files({"--out": out}, model_path, config=config)

        model = load_model(model_path)
        warn_unless_converged(model)
        if interval is not None:
            model.check_interval(interval)
        with draft.blaming():
            data = load_new(data_path, model.layout, config.dataset, task=model.machine.data_task, keep=keep)
        model.preprocessor.warn_of_far_rows(data)
        progress = job.progress.stage("predicting", estimates=True)
        wanted: Wanted = "labels" if data.y is None else "metrics"
        if is_json_out or _prints_decisions(output):
            wanted = "decisions"
        predictions = model.predict(data, resources, progress, std=True, wanted=wanted, interval=interval)
        scores = model.machine.score(predictions, data)

        if (out and not is_json_out) or output.format == "csv":
            job.warn_of_escapes(data)
        document = partial(predict_document, model, predictions, data, scores)
        rows = partial(predict_rows, model, predictions, data)
        if out and is_json_out:
            job.add_file(out, lambda: write_file(out, json_pieces(finish(document(), job.warnings))))
        elif out:
            job.add_csv(out, rows)
        job.finish(document, lambda: predict_screen(model, predictions, data, scores, shown), rows)


def _prints_decisions(output: OutputFlags) -> bool:
    return output.format == "json" if output.get is None else output.get.startswith("decision")
