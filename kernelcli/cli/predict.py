from itertools import chain
from typing import Annotated

from kernelcli.cli import options
from kernelcli.cli.job import guard_files, running, write_file
from kernelcli.cli.options import ConfigFlags, OutputFlags, ResourceFlags, argument, how_many, option
from kernelcli.datasets import load_new
from kernelcli.datasets.spec import FORMATS_OF_KEY
from kernelcli.errors import InputError, warn
from kernelcli.report.documents.formats import Rows, as_json, finish
from kernelcli.report.screens.predict import predict_document, predict_view, prediction_columns
from kernelcli.store.model_file import load_model

_SHOWN_ROWS = 20
_READING_KEYS = {*FORMATS_OF_KEY, "train", "format", "names", "labels", "missing_values", "rows", "noise"}


def predict(
    *,
    model_path: Annotated[str, argument("MODEL")],
    data_path: Annotated[str, argument("DATA")],
    out: Annotated[str | None, option("--out", "FILE", "Write the predictions as CSV, or as .json.")] = None,
    show: options.Show = None,
    assignments: options.DataKeys = (),
    output: OutputFlags,
    limits: ResourceFlags,
) -> None:
    """Apply a saved model, and score it if the data has the target.

    MODEL was written by --save. DATA is a file, a built-in set, or - for stdin.

    \b
    Example: kernelcli predict iris.model flowers.csv --out predictions.csv
    """
    with running(output) as job:
        draft = ConfigFlags.for_reading(data_path, assignments).draft(None)
        config, resources, shown = draft.build(), limits.resources(), how_many("--show", show)
        if fixed := [path for path in draft.pins if path.removeprefix("dataset.") not in _READING_KEYS]:
            hint = (
                "give other labels with dataset.labels=FILE"
                if "target" in fixed[0]
                else "only keys that say how to read a file apply"
            )
            raise InputError(f"--set {fixed[0]}: was fixed when the model was trained; {hint}")
        if out and out.lower().endswith((".xlsx", ".xls", ".parquet", ".npy", ".npz", ".gz")):
            raise InputError(f"--out: predictions are written as CSV or JSON, so {out} would be misnamed")
        guard_files({"--out": out}, model_path, config=config)

        model = load_model(model_path)
        if model.fit.status != "converged":
            warn(f"this model did not converge when it was trained ({model.fit.status})")
        with draft.blaming():
            data = load_new(data_path, model.layout, config.dataset)
        predictions = model.predict(data, resources, job.bar.stage("predicting", estimates=True), std=True)
        scores = model.machine.score(predictions, data)

        def rows() -> Rows:
            columns = prediction_columns(model, predictions, data)
            return chain([list(columns)], zip(*columns.values(), strict=True))

        if out and out.lower().endswith(".json"):
            write_file(
                out, [as_json(finish(predict_document(model, predictions, data, scores), job.warnings))]
            )
        elif out:
            job.write_csv(out, rows())
        listed = shown if shown is not None else 0 if out else _SHOWN_ROWS
        job.show(
            lambda: predict_document(model, predictions, data, scores),
            lambda: predict_view(model, predictions, data, scores, listed),
            rows,
        )
