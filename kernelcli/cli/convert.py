import os
from typing import Annotated, Literal

from kernelcli.cli.flags import OutputFlags
from kernelcli.cli.job import Job, guard_files, running, write_file
from kernelcli.cli.options import argument, option, whole_number
from kernelcli.errors import InputError, warn
from kernelcli.files import is_stdout, is_stream, replacing
from kernelcli.limits import MAX_FEATURE_INDEX
from kernelcli.models import TrainedModel
from kernelcli.report.documents.convert import convert_document, convert_rows
from kernelcli.report.documents.formats import Document
from kernelcli.report.screens.convert import convert_screen
from kernelcli.store.libsvm_export import to_libsvm
from kernelcli.store.libsvm_format import lines_of_model, read_model
from kernelcli.store.libsvm_import import from_libsvm
from kernelcli.store.libsvm_range import range_lines, read_ranges
from kernelcli.store.model_file import is_model_file, load_model, save_model, warn_unless_converged

_FEATURES_HELP = "How many a LIBSVM model's data has, if its vectors lack the last."


def convert(
    *,
    source: Annotated[str, argument("IN")],
    out: Annotated[str, argument("OUT")],
    to: Annotated[
        Literal["libsvm", "kernelcli"] | None, option("--to libsvm|kernelcli", "By default, what IN is not.")
    ] = None,
    range_path: Annotated[
        str | None,
        option("--range FILE", "The svm-scale range file to read; or to write, in place of OUT.range."),
    ] = None,
    n_features: Annotated[
        int | None, option("--features N", _FEATURES_HELP, parser=whole_number(1, MAX_FEATURE_INDEX))
    ] = None,
    output: OutputFlags,
) -> None:
    """Write an SVM for LIBSVM's svm-predict, or read one that svm-train wrote.

    Example: kernelcli convert heart.model heart.libsvm --to libsvm
    """
    with running(output) as job:
        if to is None and source == "-":
            raise InputError("a model on stdin needs --to libsvm or --to kernelcli")
        ours = is_model_file(source)
        if to == "kernelcli" and ours:
            raise InputError(f"{source}: is already a kernelcli model; did you mean --to libsvm?")
        if to == "libsvm" or ours:
            if n_features is not None:
                raise InputError("--features: applies only with --to kernelcli; leave it out")
            model, document = _export(job, source, out, range_path)
        else:
            model, document = _import(job, source, out, range_path, n_features)
        job.finish(lambda: document, lambda: convert_screen(model, document), lambda: convert_rows(document))


def _export(job: Job, source: str, out: str, range_path: str | None) -> tuple[TrainedModel, Document]:
    guard_files({"OUT": out, "--range": range_path}, source)
    model = load_model(source)
    try:
        export = to_libsvm(model)
    except InputError as error:
        raise InputError(f"{source}: {error}") from None
    warn_unless_converged(model)

    ranges_out = range_path or f"{out}.range"
    if export.ranges is None:
        if range_path or os.path.exists(ranges_out):
            warn(f"the model has no scaling, so {ranges_out} is not written; do not apply it")
    else:
        if range_path is None and is_stream(out):
            problem = f"the model scales its data, and no range file can lie beside {out}"
            raise InputError(f"{problem}; add --range")
        guard_files({"OUT": out, "--range": ranges_out}, source)

    def write() -> None:
        if export.ranges is None:
            write_file(out, lines_of_model(export.model))
            return
        # Each is wrong without the other, so if the model cannot be written, both stay as they were.
        with replacing(ranges_out) as stream:
            stream.write("".join(range_lines(export.ranges)).encode())
            stream.flush()
            write_file(out, lines_of_model(export.model))

    job.add_file(ranges_out if is_stdout(ranges_out) else out, write)
    written = None if export.ranges is None else ranges_out
    document = convert_document("libsvm", out, written, model, export.labels)
    return model, document | {"n_support_vectors": len(export.model.vectors), "index_base": export.index_base}


def _import(
    job: Job, source: str, out: str, range_path: str | None, n_features: int | None
) -> tuple[TrainedModel, Document]:
    guard_files({"OUT": out}, source, range_path)
    content = read_model(source)
    model = from_libsvm(content, None if range_path is None else read_ranges(range_path), n_features)
    if range_path is None and os.path.isfile(f"{source}.range"):
        warn(f"the model takes data that is already scaled; add --range {source}.range to build that in")
    job.add_file(out, lambda: save_model(model, out))
    labels = {str(label): label for label in sorted(content.labels)}
    return model, convert_document("kernelcli", out, range_path, model, labels)
