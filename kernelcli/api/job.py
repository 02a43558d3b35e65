"""The steps that every function shares: collecting warnings, showing progress, and writing files."""

import inspect
import os
import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from itertools import islice
from types import FrameType
from typing import TypeVar

from kernelcli.api.views import BaseResult
from kernelcli.config import Config
from kernelcli.datasets import Dataset
from kernelcli.datasets.in_memory import holding_data
from kernelcli.output.documents.formats import Rows, as_csv, escape_formula
from kernelcli.output.plots import NothingToPlotError, check_plot_path, is_page, save_figure
from kernelcli.output.screens.notebook import NotebookBar, is_in_notebook
from kernelcli.output.screens.progress import ProgressDisplay
from kernelcli.system.cupy_errors import gpu_errors
from kernelcli.system.errors import (
    KernelcliError,
    KernelcliWarning,
    collect_warnings,
    out_of_memory,
    refusing_unused_settings,
    warn,
)
from kernelcli.system.files import check_outputs, is_stdout, write_file
from kernelcli.system.wording import quoted

Writer = Callable[[str], None]  # Writes a file at the path that it is given.
AnyResult = TypeVar("AnyResult", bound=BaseResult)


class Job:
    """One call of a function, with its progress display, its warnings and the files that it will write.

    A function adds its files and then calls `finish`. If one file fails, the others are still written. This class
    serves a Python caller. The command line has a subclass, which prints the warnings and the result.
    """

    # The format that the result will be printed in. It is None for a Python caller, who may ask for any.
    format: str | None = None
    has_csv_header = True
    returns_result = True  # Whether the caller keeps the result, and so may ask for its model.

    def __init__(self) -> None:
        self.progress = self.new_progress()
        self.warnings: list[str] = []
        self.failures: dict[str, str] = {}  # The error message for each path that failed.
        self.paths: set[str] = set()  # The absolute paths of the files that the call reads and writes.
        self._call = ""
        self._files: list[tuple[str, Writer]] = []

    # What the command line overrides.

    def new_progress(self) -> ProgressDisplay:
        return ProgressDisplay(NotebookBar if is_in_notebook() else None)

    def listening(self) -> AbstractContextManager[list[str]]:
        """Return a context that gathers the call's warnings in a list."""
        return _listening_for_python()

    def note_call(self, frame: FrameType) -> None:
        """Record the call that has just entered this frame, before its function changes any argument."""
        from kernelcli.api.call import call_text

        self._call = call_text(frame)

    def call(self) -> str:
        """Return the call as a page shows it."""
        return self._call

    def needs_key(self, key: str) -> bool:
        """Return whether this key of the result's JSON may be read."""
        return True

    def present(self, result: BaseResult) -> None:
        """Show the result, before the files are written."""

    def conclude(self, result: BaseResult) -> None:
        """Raise an error if any file could not be written. The error holds the result, so that it is not lost."""
        if self.failures:
            error = KernelcliError("; ".join(self.failures.values()))
            error.result = result
            raise error

    # What functions call.

    def add_file(self, path: str | None, write: Writer) -> None:
        """Queue the call `write(path)`, or do nothing if no path was given."""
        if path:
            self._files.append((path, write))

    def add_csv(self, path: str | None, rows: Callable[[], Rows]) -> None:
        self.add_file(path, lambda file: write_file(file, self.csv(rows())))

    def csv(self, rows: Rows) -> Iterator[str]:
        return as_csv(rows if self.has_csv_header else islice(rows, 1, None))

    @contextmanager
    def attempting(self, path: str) -> Iterator[None]:
        """Record an error in the block as a failure to write `path`, and continue. `finish` reports the failure."""
        try:
            with gpu_errors():
                yield
        except Exception as error:
            self.failures.setdefault(path, _failure_text(path, error))

    def finish(self, result: AnyResult, plot: str | None = None) -> AnyResult:
        """Present the result, try to write its figure to `plot` and every other file, and only then raise any error."""
        result._warnings = self.warnings
        if self.returns_result or is_page(plot):
            result._call, result._paths = self.call(), self.paths
        self.add_file(plot, lambda path: self._write_plot(result, path))
        self.progress.close()
        # A file that is sent to stdout goes first, since the program that reads it expects it at the start.
        self._write([(path, write) for path, write in self._files if is_stdout(path)])
        self.present(result)
        self.progress = self.new_progress()
        self._write([(path, write) for path, write in self._files if not is_stdout(path)])
        self.progress.close()
        self.conclude(result)
        return result

    def _write(self, files: list[tuple[str, Writer]]) -> None:
        for path, write in files:
            with self.attempting(path):
                write(path)

    def _write_plot(self, result: BaseResult, path: str) -> None:
        try:
            if is_page(path):
                write_file(path, [result._page(self.progress.stage("drawing", estimates=True))])
            else:
                save_figure(result.plot(), path)
        except NothingToPlotError as error:
            warn(f"{error}, so {path} is not written")

    def search_stage(self, name: str) -> Callable[[float], None]:
        """Start a stage of a search in the progress display, and return its progress callback.

        Trials finish at a steady pace, so every stage but the final fit shows the time left.
        """
        return self.progress.stage(name, estimates=name != "fitting")


# The command line puts its own job here, for the function that it calls next.
next_job: ContextVar[Job | None] = ContextVar("next_job", default=None)
_running_job: ContextVar[Job] = ContextVar("running_job")


@contextmanager
def running() -> Iterator[Job]:
    """Yield the job of one call. The block's warnings are collected, and it may hold data in memory."""
    job = next_job.get() or Job()
    next_job.set(None)
    job.note_call(sys._getframe(2))  # The frame between this one and the function's is contextlib's.
    token = _running_job.set(job)
    try:
        with holding_data(), job.listening() as job.warnings, gpu_errors():
            yield job
    finally:
        _running_job.reset(token)
        job.progress.close()


@contextmanager
def relayed_warnings() -> Iterator[list[str]]:
    """Collect the block's warnings, and then issue each distinct one from the line that called kernelcli."""
    with collect_warnings() as messages:
        yield messages
    level, frame = 1, inspect.currentframe()
    while frame and frame.f_globals.get("__name__", "").partition(".")[0] in ("kernelcli", "contextlib"):
        level += 1
        frame = frame.f_back
    for message in messages:
        warnings.warn(message, KernelcliWarning, stacklevel=level)


@contextmanager
def _listening_for_python() -> Iterator[list[str]]:
    with relayed_warnings() as messages, refusing_unused_settings():
        yield messages


def _failure_text(path: str, error: Exception) -> str:
    if isinstance(error, MemoryError):
        cause = out_of_memory(error)
    elif isinstance(error, KernelcliError):
        cause = str(error)
    else:
        cause = f"{type(error).__name__}: {' '.join(str(error).split()):.300}"
    return cause if cause.startswith("cannot write") else f"cannot write {path}: {cause}"


def guard_files(outputs: dict[str, str | None], *inputs: str | None, config: Config | None = None) -> None:
    """Refuse unusable output paths before the work starts. `outputs` maps each flag to its path."""
    read = {*inputs, *(config.files() if config else [])}
    check_outputs(outputs, read)
    _running_job.get().paths |= {os.path.abspath(path) for path in (*read, *outputs.values()) if path}
    if journal := outputs.get("--journal"):
        from kernelcli.running.journal import check_journal

        check_journal(journal)
    if plot := outputs.get("--plot"):
        check_plot_path(plot)


def warn_of_escapes(rows: Dataset) -> None:
    """Warn if CSV escaping changes a value in a `--keep` column, since a join on that column would miss it."""
    for name, cells in (rows.raw_columns.columns if rows.raw_columns else {}).items():
        if changed := next((cell for cell in cells if escape_formula(cell) != cell), None):
            warn(
                f"in CSV, {quoted(changed)} of column {quoted(name)} becomes {quoted(escape_formula(changed))}, so "
                "that a spreadsheet takes it as text; join by `row`, or take `kept` from predict's JSON"
            )
