"""Prints the warnings and the result of the function that a command calls."""

import errno
import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from types import FrameType

from kernelcli.api.job import Job, next_job
from kernelcli.api.views import BaseResult, Views
from kernelcli.cli.command import typed_words
from kernelcli.cli.flags import OutputFlags
from kernelcli.output.documents.formats import json_document, json_pieces, pick, with_common_keys
from kernelcli.output.documents.typeset import typeset
from kernelcli.output.screens import terminal
from kernelcli.output.screens.progress import ProgressDisplay, terminal_progress
from kernelcli.output.text import safe
from kernelcli.system.errors import InputError, KernelcliError, collect_warnings

NOT_CONVERGED = 3
_CLOSED_PIPE = (errno.EPIPE, errno.EINVAL) if os.name == "nt" else (errno.EPIPE,)


class _PrintingJob(Job):
    """A job that prints each warning as it comes, and prints the result before the files are written."""

    returns_result = False

    def __init__(self, output: OutputFlags) -> None:
        super().__init__()
        self.format = output.format
        self.has_csv_header = not output.no_header
        self._output = output
        self._print_error: Exception | None = None

    def new_progress(self) -> ProgressDisplay:
        return terminal_progress()

    def listening(self) -> AbstractContextManager[list[str]]:
        return collect_warnings(lambda message: self.progress.warn(message))

    def note_call(self, frame: FrameType) -> None:
        """Do nothing, since the command line is the call."""

    def call(self) -> str:
        from kernelcli.api.call import command_text

        return command_text(typed_words.get())

    def needs_key(self, key: str) -> bool:
        return self.format == "json" if self._output.get is None else self._output.get.startswith(key)

    def present(self, result: BaseResult) -> None:
        """Print the result. An error is kept for `conclude`, so that the files are still written."""
        try:
            if sys.stdout is None:
                raise KernelcliError("cannot write the output: stdout is closed")
            write_stdout(self._formatted(result._views))
        except Exception as error:
            self._print_error = error
            if isinstance(error, InputError):
                # The result is not lost, and on stderr a script cannot mistake it for the value that it asked for.
                with suppress(Exception):
                    print(result, file=sys.stderr)

    def conclude(self, result: BaseResult) -> None:
        """Report every failure, and then exit with NOT_CONVERGED if a fit did not converge."""
        messages = list(self.failures.values())
        last = self._print_error or (KernelcliError(messages.pop()) if messages else None)
        for message in messages:
            print(f"error: {safe(message)}", file=sys.stderr)
        if last:
            raise last
        if result._views.status != "converged":
            raise SystemExit(NOT_CONVERGED)

    def _formatted(self, views: Views) -> Iterable[str]:
        """Return the result as text in the chosen format. The other formats are not built."""
        output = self._output
        if output.get is not None:
            return [pick(with_common_keys(views.document(), self.warnings), output.get)]
        if output.format == "json":
            return json_pieces(json_document(views.document(), self.warnings))
        if output.format == "table":
            return [terminal.render(views.screen())]
        if views.table and output.format != "csv":
            return typeset(views.table(), output.format)
        assert views.rows is not None
        return self.csv(views.rows())


@contextmanager
def printing(output: OutputFlags, writes_csv: bool = False) -> Iterator[None]:
    """Make the function that the block calls print its result as these flags say.

    `writes_csv` says whether one of the command's files is a CSV.
    """
    output.check(writes_csv)
    token = next_job.set(_PrintingJob(output))
    try:
        yield
    finally:
        next_job.reset(token)


def write_stdout(pieces: Iterable[str]) -> None:
    """Write to stdout. A closed pipe is ignored, and any other failure raises KernelcliError."""
    try:
        sys.stdout.writelines(pieces)
        sys.stdout.flush()
    except OSError as error:
        # Without this, the flush at exit would fail again.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        if error.errno not in _CLOSED_PIPE:
            raise KernelcliError(f"cannot write the output: {error.strerror}") from None
