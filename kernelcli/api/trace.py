"""What `trace=True` changes in the result of `train`. An ordinary fit does not import this."""

from functools import partial
from typing import Any

from msgspec import structs

from kernelcli.api.views import Views
from kernelcli.experiment.training import TrainingRun
from kernelcli.output.documents.formats import Document
from kernelcli.output.documents.trace import trace_document, trace_rows, trace_table
from kernelcli.output.documents.train import train_document
from kernelcli.output.screens.terminal import Lines
from kernelcli.output.screens.trace import trace_lines
from kernelcli.output.screens.train import train_screen
from kernelcli.system.resources import Resources


def with_trace(views: Views, trained: TrainingRun, listed: int | None, resources: Resources) -> Views:
    """Return the views with the steps added to the JSON and to the screen, and with the steps as their table."""
    return structs.replace(
        views,
        document=partial(_document, trained, listed),
        screen=partial(_screen, trained, listed),
        rows=partial(trace_rows, trained),
        table=partial(trace_table, trained),
        sliders=partial(_sliders, trained, resources),
    )


def _sliders(trained: TrainingRun, resources: Resources) -> Any:
    from kernelcli.output.page.trace import trace_sliders

    return trace_sliders(trained, resources)


def _document(trained: TrainingRun, listed: int | None) -> Document:
    return train_document(trained, listed) | {"trace": trace_document(trained)}


def _screen(trained: TrainingRun, listed: int | None) -> Lines:
    return train_screen(trained, listed, trace_lines(trained))
