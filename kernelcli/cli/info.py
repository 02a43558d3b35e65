from typing import Annotated

from kernelcli.cli.flags import OutputFlags
from kernelcli.cli.job import running
from kernelcli.cli.options import argument
from kernelcli.errors import InputError
from kernelcli.report.documents.info import info_document
from kernelcli.report.documents.model import model_document
from kernelcli.report.screens.info import info_screen
from kernelcli.report.screens.model import model_screen
from kernelcli.store.model_file import load_model


def info(*, path: Annotated[str | None, argument("[MODEL]")] = None, output: OutputFlags) -> None:
    """Show the version, kernels, models and built-in data sets; or describe a saved model.

    With MODEL, it shows the columns that the model needs, how it was trained, and how well it scored.

    Example: kernelcli info --get backend
    """
    with running(output) as job:
        if output.format == "csv":
            raise InputError("--format csv: this result is no table; use json")
        if path is None:
            document = info_document()
            job.finish(lambda: document, lambda: info_screen(document))
        else:
            model = load_model(path)
            job.finish(lambda: model_document(model), lambda: model_screen(model))
