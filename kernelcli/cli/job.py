"""What every command does round its own work: collect warnings, show progress, print the result."""

import os
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from itertools import islice

from kernelcli.cli.flags import OutputFlags
from kernelcli.config import Config
from kernelcli.datasets import Dataset
from kernelcli.errors import InputError, KernelcliError, collect_warnings, warn
from kernelcli.files import check_outputs, replacing
from kernelcli.report.documents.formats import (
    Document,
    Rows,
    as_csv,
    escape_formula,
    finish,
    json_pieces,
    pick,
    with_common_keys,
)
from kernelcli.report.documents.typeset import ResultTable, typeset
from kernelcli.report.plots import check_plot_path
from kernelcli.report.screens import terminal
from kernelcli.report.screens.progress import ProgressDisplay
from kernelcli.wording import quoted

NOT_CONVERGED = 3


@dataclass
class Job:
    output: OutputFlags
    progress: ProgressDisplay
    warnings: list[str]

    def show(
        self,
        document: Callable[[], Document],
        screen: Callable[[], terminal.Lines],
        rows: Callable[[], Rows] | None = None,
        table: Callable[[], ResultTable] | None = None,
    ) -> None:
        """Print the result in the chosen format; only that one is built."""
        output = self.output
        pieces: Iterable[str]
        if output.get is not None:
            pieces = [pick(with_common_keys(document(), self.warnings), output.get)]
        elif output.format == "json":
            pieces = json_pieces(finish(document(), self.warnings))
        elif output.format == "table":
            pieces = [terminal.render(screen())]
        elif table and output.format != "csv":
            pieces = typeset(table(), output.format)
        elif rows is None:
            raise InputError("--format csv: this result is no table; use json")
        else:
            pieces = self._csv(rows())
        self.progress.close()
        write_stdout(pieces)

    def search_stage(self, name: str) -> Callable[[float], None]:
        """Cells finish at a steady pace, so there the bar shows the time left."""
        return self.progress.stage(name, estimates=name != "fitting")

    def warn_of_escapes(self, rows: Dataset) -> None:
        """Kept cells are meant for a join, which a changed one would miss."""
        for name, cells in (rows.written.columns if rows.written else {}).items():
            if changed := next((cell for cell in cells if escape_formula(cell) != cell), None):
                warn(
                    f"in CSV, {quoted(changed)} of column {quoted(name)} becomes {quoted(escape_formula(changed))}, so "
                    "that a spreadsheet takes it as text; join by `row`, or take `kept` from predict's JSON"
                )

    def write_csv(self, path: str, rows: Rows) -> None:
        write_file(path, self._csv(rows))

    def _csv(self, rows: Rows) -> Iterator[str]:
        return as_csv(islice(rows, int(self.output.no_header), None))


@contextmanager
def running(output: OutputFlags) -> Iterator[Job]:
    with closing(ProgressDisplay()) as progress, collect_warnings(progress.warn) as warnings:
        yield Job(output, progress, warnings)


def write_stdout(pieces: Iterable[str]) -> None:
    try:
        sys.stdout.writelines(pieces)
        sys.stdout.flush()
    except OSError as error:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # Or the flush at exit fails again.
        if not isinstance(error, BrokenPipeError):
            raise KernelcliError(f"cannot write the output: {error.strerror}") from None


def write_file(path: str, pieces: Iterable[str]) -> None:
    with replacing(path) as stream:
        stream.writelines(piece.encode() for piece in pieces)


def guard_files(outputs: dict[str, str | None], *inputs: str | None, config: Config | None = None) -> None:
    """Refuse bad output paths before the work, and not after it."""
    check_outputs(outputs, {*inputs, *(config.files() if config else [])})
    if journal := outputs.get("--journal"):
        from kernelcli.sweep.journal import check_journal

        check_journal(journal)
    if plot := outputs.get("--plot"):
        check_plot_path(plot)


def exit_unless_converged(status: str) -> None:
    if status != "converged":
        raise SystemExit(NOT_CONVERGED)
