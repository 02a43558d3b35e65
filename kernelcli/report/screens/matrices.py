"""Matrices as shaded tables, and as files."""

from collections.abc import Iterable, Sequence

import numpy as np

from kernelcli.arrays import Floats
from kernelcli.datasets import Dataset
from kernelcli.files import replacing
from kernelcli.report.screens import terminal
from kernelcli.report.screens.terminal import Lines
from kernelcli.report.text import number, shorten


def label_text(value: float, classes: Sequence[str] | None) -> str:
    return classes[int(value)] if classes is not None else number(value)


def row_heads(rows: Dataset, count: int) -> tuple[list[str], list[list[str]]]:
    """The header and cells that identify the first `count` rows."""
    numbers = [str(row) for row in rows.row_numbers[:count]]
    if rows.y is None:
        return ["row"], [[row] for row in numbers]
    labels = [shorten(label_text(value, rows.classes), 12) for value in rows.y[:count].tolist()]
    return ["row", "label"], [list(cells) for cells in zip(numbers, labels, strict=True)]


def spelled(matrix: Floats, digits: int) -> list[list[str]]:
    """Entries to `digits` figures of the largest one, so that a column reads at a glance."""
    largest = float(np.abs(matrix).max(initial=0))
    if np.array_equal(matrix, np.round(matrix)) and largest < 10**7:
        return [[f"{value + 0.0:.0f}" for value in row] for row in matrix.tolist()]
    if not 0.01 <= largest < 10**5:
        return [[number(value, max(digits - 2, 2)) for value in row] for row in matrix.tolist()]
    decimals = max(digits - len(f"{largest:.0f}"), 0)
    return [[f"{round(value, decimals) + 0.0:.{decimals}f}" for value in row] for row in matrix.tolist()]


def shaded_table(
    matrix: Floats, rows: Dataset, names: Sequence[str], *, cut_to_fit: bool, most_digits: int = 7
) -> tuple[Lines, int]:
    """The table, and how many columns it shows. Digits go first when it is too wide, then columns."""
    header, heads = row_heads(rows, len(matrix))
    room = terminal.width() - terminal.span_of(terminal.table(header, heads, gap=1))
    fewest = min(max(len(f"{np.abs(matrix).max():.0f}") + 2, 3), most_digits, 6)
    for digits in range(most_digits, fewest - 1, -1):
        texts = spelled(matrix, digits)
        widest = max(len(text) for row in texts for text in row)
        widths = [max(widest, terminal.line(name).cell_len, 2) + 1 for name in names]
        if sum(widths) <= room or (digits == 4 and not cut_to_fit):
            break
    strengths, left = matrix / (np.abs(matrix).max() or 1), terminal.table(header, heads, left=[1], gap=1)
    panels: list[Lines] = []
    shown = 0
    while shown < len(names) and not (cut_to_fit and panels):  # What does not fit goes on below.
        columns = range(shown, shown + max(1, int(np.searchsorted(np.cumsum(widths[shown:]), room, "right"))))
        body = [
            [terminal.shaded(texts[i][j], strengths[i, j], widths[j]) for j in columns]
            for i in range(len(matrix))
        ]
        right = terminal.table([names[j] for j in columns], body, gap=0)
        panels.append(terminal.table([], zip(left, right, strict=True), left=[0], gap=0))
        shown = columns.stop
    return terminal.paragraphs(*panels), shown


def write_matrix(path: str, shape: tuple[int, int], blocks: Iterable[Floats]) -> None:
    """Stream rows to a .npy file, or else as plain CSV with every digit."""
    with replacing(path) as stream:
        if path.lower().endswith(".npy"):
            np.lib.format.write_array_header_1_0(
                stream, {"descr": "<f8", "fortran_order": False, "shape": shape}
            )
            for block in blocks:
                stream.write(np.ascontiguousarray(block, "<f8").data)
            return
        for block in blocks:
            for row in block:
                stream.write(",".join(map(repr, row.tolist())).encode() + b"\n")
