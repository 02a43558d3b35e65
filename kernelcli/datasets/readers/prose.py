"""Corrects a guessed dialect for files of free text, in which quotes and commas are often only punctuation."""

import csv
from collections.abc import Iterator

from msgspec import structs

from kernelcli.datasets.cells import fold_name
from kernelcli.datasets.dataset import Layout
from kernelcli.datasets.readers.dialect import WHOLE_LINES, Dialect
from kernelcli.datasets.spec import DataSpec
from kernelcli.input_file import TextFile


def suited_to_prose(
    dialect: Dialect,
    guesses: dict[str, str],
    text: TextFile,
    head: list[str],
    spec: DataSpec,
    layout: Layout | None,
) -> tuple[Dialect, dict[str, str]]:
    if layout and not spec.delimiter and _has_one_string_a_line(dialect, head, layout):
        dialect = Dialect(WHOLE_LINES, dialect.quote if spec.quote else '"', 1)
        guesses = {}
    if not spec.quote and dialect.delimiter in ("\t", WHOLE_LINES) and _has_stray_quotes(dialect, text):
        return structs.replace(dialect, quote=None), guesses | {"quote": "none"}
    return dialect, guesses


def _has_one_string_a_line(dialect: Dialect, head: list[str], layout: Layout) -> bool:
    """For a model whose only input is a string: whether the file shows no sign of other columns."""
    if not layout.objects or layout.n_inputs > 1:
        return False
    rows = [dialect.split(line) for line in head if line.strip()]
    if not rows or dialect.width == 1:
        return bool(rows)
    if dialect.delimiter == " ":  # Words, unless the strings hold no spaces, as in a .smi file.
        return layout.features[0].kind == "text"
    known = {fold_name(name) for name in (layout.column_name(0), *(layout.classes or ()))}
    if dialect.delimiter == "\t" or any(fold_name(cell) in known for row in rows for cell in row):
        return False
    # In prose a space follows each comma.
    is_punctuation = all(
        line.count(dialect.delimiter) == line.count(f"{dialect.delimiter} ") for line in head
    )
    return is_punctuation or (layout.features[0].kind == "text" and dialect.width != len(layout.file_columns))


def _has_stray_quotes(dialect: Dialect, text: TextFile) -> bool:
    """Whether a few cells start with a quote that is part of their text. Programs that quote cells close them."""
    opening = f"{dialect.delimiter}{dialect.quote}"
    lines = quoted = 0
    for line in text.lines():
        lines += 1
        quoted += line[0] == dialect.quote or opening in line
    if not quoted or (2 * quoted > lines > 10):
        return False
    pending: list[str] = []

    def feed() -> Iterator[str]:
        for line in text.lines():
            pending.append(line)
            yield line

    try:
        for _ in dialect.rows(feed(), strict=True):
            # Two stray quotes can close each other, and swallow the whole rows between them.
            if len(pending) > 1 < dialect.width and all(
                line.count("\t") == dialect.width - 1 for line in pending
            ):
                return True
            pending.clear()
    except csv.Error:
        return True
    return False
