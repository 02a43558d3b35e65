"""The sliders of a sweep on one or two columns, which show each trial's fit."""

from functools import partial
from typing import Any

from kernelcli.output.page import check_frames
from kernelcli.output.page.sliders import Frame, Sliders
from kernelcli.output.plots import canvas
from kernelcli.output.plots.cells import draw_cell
from kernelcli.output.score_grid import score_title
from kernelcli.output.text import with_spread
from kernelcli.results.settings import axis_text, settings_order, settings_text
from kernelcli.results.table import ResultsTable, Row
from kernelcli.tuning.cells import Cells

_MOST_KERNELS = 12


def sweep_sliders(table: ResultsTable, cells: Cells) -> Sliders | None:
    """Return a slider for each swept path that varies. The trials of `auto` lie on no grid, and get one for kernels."""
    if table.is_from_auto:
        rows = table.leading_rows(_MOST_KERNELS)
        values = {"kernel": list(dict.fromkeys(axis_text(row.settings, "kernel") for row in rows))}
    else:
        rows = table.rows
        check_frames(len(rows))
        values = {
            path: _values(rows, path) for path in dict.fromkeys(path for row in rows for path in row.settings)
        }
    values = {path: texts for path, texts in values.items() if len(texts) > 1}
    if not values:
        return None
    frames = [
        Frame(
            [
                texts.index(axis_text(row.settings, path)) if path in row.settings else None
                for path, texts in values.items()
            ],
            _caption(row, table),
            partial(_draw, row=row, cells=cells),
        )
        for row in rows
    ]
    return Sliders(
        title="Each trial", note="fitted on all training rows", values=values, frames=frames, first=0
    )


def _values(rows: list[Row], path: str) -> list[str]:
    """Return the distinct values of a path as text, with numbers rising and then words."""
    having = [row for row in rows if path in row.settings]
    having.sort(key=lambda row: settings_order({path: row.settings[path]}))
    return list(dict.fromkeys(axis_text(row.settings, path) for row in having))


def _caption(row: Row, table: ResultsTable) -> str:
    parts = [] if row.score is None else [f"{score_title(table)} {with_spread(row.score, row.score_std)}"]
    if row.status != "converged":
        parts.append(row.status)
    elif row.is_best:
        parts.append("the best trial")
    elif row.rank:
        parts.append(
            f"rank {row.rank} of {len(table.rows)}" + ", tied with the best" * bool(row.tied_with_best)
        )
    return f"{settings_text(row.settings)}: {', '.join(parts)}"


def _draw(axes: Any, row: Row, cells: Cells) -> canvas.Legend:
    return draw_cell(axes, next(cells.fitted([row])), cells.resources)
