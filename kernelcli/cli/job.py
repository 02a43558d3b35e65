"""What every command does round its own work: collect warnings, print the result, and write the files."""

import os
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import islice

from kernelcli.cli.flags import OutputFlags
from kernelcli.config import Config
from kernelcli.datasets import Dataset
from kernelcli.errors import InputError, KernelcliError, collect_warnings, gpu_errors, out_of_memory, warn
from kernelcli.files import check_outputs, is_stdout, replacing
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
from kernelcli.report.text import safe
from kernelcli.wording import quoted

NOT_CONVERGED = 3


class Job:
    """A command adds its files, and then calls `finish`. No output that fails costs it another."""

    def __init__(self, output: OutputFlags) -> None:
        self.output = output
        self.progress = ProgressDisplay()
        self.warnings: list[str] = []
        self._files: list[tuple[str, Callable[[], None]]] = []
        self._failures: dict[str, str] = {}  # By path.

    def add_file(self, path: str, write: Callable[[], None]) -> None:
        """`write` runs once the result is printed, so a warning that it raises reaches only stderr."""
        self._files.append((path, write))

    def add_csv(self, path: str, rows: Callable[[], Rows]) -> None:
        self.add_file(path, lambda: write_file(path, self._csv(rows())))

    @contextmanager
    def attempting(self, path: str) -> Iterator[None]:
        """Work on one file. If it fails, the job goes on, and `finish` reports the failure."""
        try:
            with gpu_errors():
                yield
        except Exception as error:
            self._failures.setdefault(path, _failure_text(path, error))

    def has_failed(self, path: str) -> bool:
        return path in self._failures

    def finish(
        self,
        document: Callable[[], Document],
        screen: Callable[[], terminal.Lines],
        rows: Callable[[], Rows] | None = None,
        table: Callable[[], ResultTable] | None = None,
    ) -> None:
        """Print the result, try every file, and only then raise what went wrong."""
        self.progress.close()
        # A file that is sent to stdout goes first, since its reader looks for it at the start.
        self._write([(path, write) for path, write in self._files if is_stdout(path)])
        unprinted = None
        try:
            if sys.stdout is None:
                raise KernelcliError("cannot write the output: stdout is closed")
            write_stdout(self._formatted(document, screen, rows, table))
        except Exception as error:
            unprinted = error
            if isinstance(error, InputError):
                _show_on_stderr(screen)
        self.progress = ProgressDisplay()
        self._write([(path, write) for path, write in self._files if not is_stdout(path)])
        self.progress.close()

        messages = list(self._failures.values())
        last = unprinted or (KernelcliError(messages.pop()) if messages else None)
        for message in messages:
            print(f"error: {safe(message)}", file=sys.stderr)
        if last:
            raise last

    def _write(self, files: list[tuple[str, Callable[[], None]]]) -> None:
        for path, write in files:
            with self.attempting(path):
                write()

    def _formatted(
        self,
        document: Callable[[], Document],
        screen: Callable[[], terminal.Lines],
        rows: Callable[[], Rows] | None,
        table: Callable[[], ResultTable] | None,
    ) -> Iterable[str]:
        """The result in the chosen format; only that one is built."""
        output = self.output
        if output.get is not None:
            return [pick(with_common_keys(document(), self.warnings), output.get)]
        if output.format == "json":
            return json_pieces(finish(document(), self.warnings))
        if output.format == "table":
            return [terminal.render(screen())]
        if table and output.format != "csv":
            return typeset(table(), output.format)
        assert rows is not None
        return self._csv(rows())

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

    def _csv(self, rows: Rows) -> Iterator[str]:
        return as_csv(islice(rows, int(self.output.no_header), None))


@contextmanager
def running(output: OutputFlags, writes_csv: bool = False) -> Iterator[Job]:
    """`writes_csv` says whether one of the command's files is a CSV."""
    output.check(writes_csv)
    job = Job(output)
    try:
        with collect_warnings(lambda message: job.progress.warn(message)) as job.warnings:
            yield job
    finally:
        job.progress.close()


def _failure_text(path: str, error: Exception) -> str:
    if isinstance(error, MemoryError):
        cause = out_of_memory(error)
    elif isinstance(error, KernelcliError):
        cause = str(error)
    else:
        cause = f"{type(error).__name__}: {' '.join(str(error).split()):.300}"
    return cause if cause.startswith("cannot write") else f"cannot write {path}: {cause}"


def _show_on_stderr(screen: Callable[[], terminal.Lines]) -> None:
    """Keep a result that cannot be printed as asked. On stdout, a script would take it for the value."""
    with suppress(Exception):
        print("\n".join(line.plain.rstrip() for line in screen()), file=sys.stderr)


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
