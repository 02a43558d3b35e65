"""The SMO steps of `train --trace`, as a part of its screen."""

from kernelcli.experiment.training import TrainingRun
from kernelcli.output.documents.trace import trace_table
from kernelcli.output.screens.terminal import Lines, fits, heading, line, table

_FIRST_STEPS = 40
_LAST_STEPS = 10


def trace_lines(result: TrainingRun) -> Lines:
    """Return the table of steps. A long one is shown without its middle."""
    steps = trace_table(result)
    rows = [[str(cell) for cell in row] for row in steps.rows]
    hidden = len(rows) - _FIRST_STEPS - _LAST_STEPS
    if hidden > 1:
        del rows[_FIRST_STEPS:-_LAST_STEPS]
    if not fits(lines := table(steps.header, rows)):
        lines = table(steps.header, rows, gap=1)
    if hidden > 1:
        lines.insert(-_LAST_STEPS, line(f"and {hidden:,} more (--format csv lists them all)", "dim"))
    notes = [line(text, "dim") for text in steps.notes]
    return [heading("SMO steps", "from alpha = 0, objective 0 and violation 2"), *lines, *notes]
