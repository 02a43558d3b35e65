"""The bar itself. It has a module of its own so that a short job never imports rich.progress."""

from datetime import timedelta

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn


class _ConsoleWithCursor(Console):
    def show_cursor(self, show: bool = True) -> bool:
        """Never hides the cursor, since Ctrl-C ends the process with no chance to show it again."""
        return False


class ProgressBar(Progress):
    def __init__(self) -> None:
        columns = ("{task.description}", BarColumn(24), TaskProgressColumn(), "{task.fields[times]}")
        console = _ConsoleWithCursor(stderr=True, force_terminal=True)
        super().__init__(*columns, console=console, auto_refresh=False, transient=True, redirect_stdout=False)
        self._task = self.add_task("", total=1, times="")
        self.start()

    def draw(self, name: str, share: float, elapsed: float, estimates: bool) -> None:
        times = str(timedelta(seconds=round(elapsed)))
        if estimates and share:
            times += f", about {timedelta(seconds=round(elapsed / share - elapsed))} left"
        self.update(self._task, description=name, completed=share, times=times, refresh=True)
