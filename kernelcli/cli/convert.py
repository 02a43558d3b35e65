import os
import shlex
from typing import Annotated

from kernelcli.cli.job import guard_files, running, write_file
from kernelcli.cli.options import OutputFlags, argument, choice, option, whole
from kernelcli.datasets.limits import MAX_FEATURE_INDEX
from kernelcli.errors import InputError, warn
from kernelcli.files import replacing
from kernelcli.models import Model
from kernelcli.report.documents.formats import Document
from kernelcli.report.screens.settings import kernel_text
from kernelcli.report.screens.terminal import Lines, fact
from kernelcli.report.text import count
from kernelcli.schema import to_tree
from kernelcli.store.libsvm_export import to_libsvm
from kernelcli.store.libsvm_format import model_lines, read_model
from kernelcli.store.libsvm_import import from_libsvm
from kernelcli.store.libsvm_range import range_lines, read_ranges
from kernelcli.store.model_file import is_model_file, load_model, save_model

_CSV_COLUMNS = ("to", "out", "range", "model", "n_support_vectors", "n_features")


def convert(
    *,
    source: Annotated[str, argument("IN")],
    out: Annotated[str, argument("OUT")],
    to: Annotated[str | None, choice("--to", ("libsvm", "kernelcli"), "By default, what IN is not.")] = None,
    range_path: Annotated[
        str | None,
        option("--range", "FILE", "The svm-scale range file to read; or to write, in place of OUT.range."),
    ] = None,
    width: Annotated[
        int | None,
        whole(
            "--features",
            "How many a LIBSVM model's data has, if its vectors lack the last.",
            1,
            MAX_FEATURE_INDEX,
        ),
    ] = None,
    output: OutputFlags,
) -> None:
    """Write an SVM for LIBSVM's svm-predict, or read one that svm-train wrote.

    \b
    Example: kernelcli convert heart.model heart.libsvm --to libsvm
    """
    with running(output) as job:
        if to is None and source == "-":
            raise InputError("a model on stdin needs --to libsvm or --to kernelcli")
        ours = is_model_file(source)
        if to == "kernelcli" and ours:
            raise InputError(f"{source}: is already a kernelcli model; did you mean --to libsvm?")
        if to == "libsvm" or ours:
            if width is not None:
                raise InputError("--features: applies only with --to kernelcli; leave it out")
            model, document = _export(source, out, range_path)
        else:
            model, document = _import(source, out, range_path, width)
        job.show(
            lambda: document,
            lambda: _view(model, document),
            lambda: [_CSV_COLUMNS, [document[key] for key in _CSV_COLUMNS]],
        )


def _export(source: str, out: str, range_path: str | None) -> tuple[Model, Document]:
    guard_files({"OUT": out, "--range": range_path}, source)
    model = load_model(source)
    try:
        export = to_libsvm(model)
    except InputError as error:
        raise InputError(f"{source}: {error}") from None
    if model.fit.status != "converged":
        warn(f"this model did not converge when it was trained ({model.fit.status})")

    if export.ranges is None:
        if range_path or os.path.exists(f"{out}.range"):
            warn(
                f"the model has no scaling, so {range_path or out + '.range'} is not written; do not apply it"
            )
        range_path = None
        write_file(out, model_lines(export.model))
    else:
        if range_path is None and (
            out.startswith("/dev/std") or (os.path.exists(out) and not os.path.isfile(out))
        ):
            raise InputError(
                f"the model scales its data, and no range file can lie beside {out}; add --range"
            )
        range_path = range_path or f"{out}.range"
        guard_files({"OUT": out, "--range": range_path}, source)
        with replacing(
            range_path
        ) as stream:  # So that a failure to write the model leaves both as they were.
            stream.write("".join(range_lines(export.ranges)).encode())
            write_file(out, model_lines(export.model))
    document = _document("libsvm", out, range_path, model, export.labels)
    return model, document | {"n_support_vectors": len(export.model.vectors), "index_base": export.index_base}


def _import(source: str, out: str, range_path: str | None, width: int | None) -> tuple[Model, Document]:
    guard_files({"OUT": out}, source, range_path)
    content = read_model(source)
    model = from_libsvm(content, None if range_path is None else read_ranges(range_path), width)
    if range_path is None and os.path.isfile(f"{source}.range"):
        warn(f"the model takes data that is already scaled; add --range {source}.range to build that in")
    save_model(model, out)
    labels = {str(label): label for label in sorted(content.labels)}
    return model, _document("kernelcli", out, range_path, model, labels)


def _document(to: str, out: str, range_path: str | None, model: Model, labels: dict[str, int]) -> Document:
    layout = model.layout
    return {
        "to": to,
        "out": out,
        "range": range_path,
        "model": model.machine.name,
        "kernel": to_tree(model.kernel),
        "probability": "sigmoids" in model.fit.extras,
        "n_support_vectors": len(model.fit.support),
        "n_features": layout.n_inputs,
        "index_base": 1 if layout.precomputed else layout.index_base,
        "features": [feature.name for feature in layout.features] or None,
        "labels": labels or None,
    }


def _view(model: Model, document: Document) -> Lines:
    out, range_path, data = shlex.quote(document["out"]), document["range"], "DATA"
    vectors = count(document["n_support_vectors"], "support vector")
    lines = fact("Model", f"{model.machine.name}, {vectors}") + fact("Kernel", kernel_text(model.kernel))
    if document["to"] == "kernelcli":
        scaling = f", with the scaling of {range_path}" if range_path else ""
        return lines + fact("Wrote", document["out"] + scaling) + fact("Use", f"kernelcli predict {out} DATA")
    if names := document["features"]:
        numbered = ", ".join(f"{index}:{name}" for index, name in enumerate(names[:12], 1))
        lines += fact("Features", numbered + (", ..." if len(names) > 12 else ""))
    lines += fact("Wrote", document["out"] + (f" and {range_path}" if range_path else ""))
    if range_path:
        lines += fact("Scale", f"svm-scale -r {shlex.quote(range_path)} DATA > SCALED")
        data = "SCALED"
    return lines + fact("Use", f"svm-predict {'-b 1 ' * document['probability']}{data} {out} PREDICTIONS")
