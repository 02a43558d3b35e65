"""What every result offers: its JSON, its table, its figure, its screen and its web page."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING, Any

from msgspec import Struct

from kernelcli.output.documents.formats import Document, Rows, json_document
from kernelcli.output.documents.typeset import TextTable
from kernelcli.output.frames import Library, frame_of_rows
from kernelcli.output.plots import Figure, NothingToPlotError, require_matplotlib
from kernelcli.output.screens.notebook import as_html
from kernelcli.output.screens.terminal import Lines, plain_text, without_terminal
from kernelcli.solvers.budget import Progress, no_progress
from kernelcli.system.errors import InputError, collect_warnings, warn

if TYPE_CHECKING:
    from kernelcli.output.page.sliders import Sliders


class Views(Struct, frozen=True, kw_only=True):
    """The functions that build one result in each form. None of them is called until its form is wanted.

    Each is a `partial` of a module's function, so that a result can be pickled.
    """

    command: str
    document: Callable[[], Document]
    screen: Callable[[], Lines]
    rows: Callable[[], Rows] | None = None  # For CSV.
    table: Callable[[], TextTable] | None = None  # For Markdown and LaTeX.
    frame: Callable[[Library | None], Any] | None = None  # For a data frame, if `rows` would not serve.
    figure: Callable[[], Figure] | None = None
    sliders: Callable[[], Sliders | None] | None = None  # For the page.
    status: str = "converged"


class BaseResult:
    """The forms that every result can take."""

    def __init__(self, views: Views) -> None:
        self._views = views
        self._warnings: list[str] = []
        # For the page: the call that made the result, and the absolute paths of the files that it read and wrote.
        self._call = ""
        self._paths: set[str] = set()

    @cached_property
    def document(self) -> dict[str, Any]:
        """The document that the command prints with `--format json`."""
        with collect_warnings() as raised:
            body = self._views.document()
        return json_document(body, self._with_new_warnings(raised))

    def to_frame(self, library: Library | None = None) -> Any:
        """Return the main table, which the command prints with `--format csv`, as a data frame.

        `library` is "pandas", "polars" or "pyarrow". By default it is the first of those that is installed.
        """
        views = self._views
        if views.frame:
            return views.frame(library)
        if views.rows is None:
            raise InputError(f"the result of `{views.command}` is no table; use its `document`")
        return frame_of_rows(views.rows(), library)

    def plot(self) -> Figure:
        """Return the figure that the command draws with `--plot`, as a new matplotlib figure."""
        if self._views.figure is None:
            raise NothingToPlotError(f"the result of `{self._views.command}` has no figure")
        require_matplotlib("plot()")
        return self._views.figure()

    def to_html(self) -> str:
        """Return the web page that the command writes with `--plot FILE.html`."""
        return self._page(no_progress)

    def _page(self, progress: Progress) -> str:
        require_matplotlib("to_html()")
        from kernelcli.output.folders import without_folders
        from kernelcli.output.page.document import page_html
        from kernelcli.output.page.images import figure_html
        from kernelcli.output.page.sliders import sliders_html

        views = self._views
        player = figure = ""
        with collect_warnings() as raised:
            if views.sliders and (sliders := views.sliders()):
                player = sliders_html(sliders, progress)
            try:
                figure = figure_html(views.figure()) if views.figure else ""
            except NothingToPlotError as error:
                warn(f"the page has no figure: {error}")
        warnings = self._with_new_warnings(raised)
        with without_terminal():
            screen = views.screen()
        hidden = {path: without_folders(path) for path in self._paths}
        return page_html(
            views.command, self._call, warnings, screen, player=player, figure=figure, hidden=hidden
        )

    def _with_new_warnings(self, raised: list[str]) -> list[str]:
        """Issue the warnings of building a form that the call itself did not give, and return those of both."""
        new = [message for message in raised if message not in self._warnings]
        warnings = self._warnings + new
        for message in new:
            warn(message)
        return warnings

    def __str__(self) -> str:
        """Return the text that the command prints."""
        return plain_text(self._views.screen())

    def __repr__(self) -> str:
        return f"<{type(self).__name__} of {self._views.command}: {self._views.status}>"

    def _repr_html_(self) -> str:
        return as_html(self._views.screen())

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        printer.text(str(self))
