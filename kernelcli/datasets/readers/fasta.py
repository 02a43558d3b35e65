"""FASTA: a header line that starts with >, and then a sequence on any number of lines."""

import os
import re
from bisect import bisect
from collections.abc import Iterable, Mapping
from itertools import accumulate

from kernelcli.datasets.cells import IDENTIFIER, Place, Table, fold_name
from kernelcli.datasets.dataset import Layout
from kernelcli.datasets.parsing import counts_rows, looks_numeric
from kernelcli.datasets.readers.lone_column import table_of_objects
from kernelcli.datasets.spec import DataSpec
from kernelcli.errors import InputError
from kernelcli.input_file import InputFile, TextFile
from kernelcli.wording import quoted

_NOT_A_RESIDUE = r"[^A-Za-z*.\-]"
_FEW_RECORDS = 4
_NEARLY_ALL = 0.8


class _SeveralFiles(Place, frozen=True):
    places: tuple[Place, ...] = ()
    starts: tuple[int, ...] = ()

    def row(self, index: int) -> str:
        at = bisect(self.starts, index) - 1
        return self.places[at].row(index - self.starts[at])


def looks_like_fasta(head: list[str]) -> bool:
    """A table's rows may start with > too, as in >50K."""
    lines = [line.strip() for line in head if line.strip() and not line.startswith((";", "#"))]
    first = next((line for line in lines if line[0] != ">"), None)
    return first is not None and lines[0][0] == ">" and not re.search(_NOT_A_RESIDUE, first.replace(" ", ""))


def read_fasta(text: TextFile, spec: DataSpec, layout: Layout | None) -> Table:
    """The first word of each header is its label, unless those words only name the sequences."""
    headers, sequences, place = _records(text.lines(), text.origin)
    words = [header.split()[0] if header else "" for header in headers]
    return _table(place, headers, sequences, words if _are_labels(words, layout) else None, spec, layout)


def read_class_files(paths: Mapping[str, str], spec: DataSpec, layout: Layout | None) -> Table:
    """A FASTA file for each class."""
    headers: list[str] = []
    sequences: list[str] = []
    labels: list[str] = []
    places = []
    for label, path in paths.items():
        text = TextFile(InputFile(path), spec.encoding)
        own_headers, own_sequences, place = _records(text.lines(), text.origin)
        headers += own_headers
        sequences += own_sequences
        labels += [label] * len(own_headers)
        places.append(place)
    origin = " and ".join(os.path.basename(place.origin) for place in places)
    starts = tuple(accumulate((len(place.lines or ()) for place in places), initial=0))
    return _table(
        _SeveralFiles(origin, places=tuple(places), starts=starts), headers, sequences, labels, spec, layout
    )


def _records(lines: Iterable[str], origin: str) -> tuple[list[str], list[str], Place]:
    headers = []
    pieces: list[list[str]] = []
    numbers = []
    for number, line in enumerate(lines, 1):
        line = line.strip().strip("\ufeff\x1a")  # Left by joining files, and by DOS.
        if not line or line[0] in ";#":
            continue
        if line[0] == ">":
            headers.append(line[1:].strip())
            pieces.append([])
            numbers.append(number)
            continue
        if not headers:
            raise InputError(f"{origin}, line {number}: is not FASTA, which starts with a line such as >name")
        piece = "".join(line.split())
        if stray := re.search(_NOT_A_RESIDUE, piece):
            advice = "start each header on a line of its own" if stray[0] == ">" else "correct it"
            where = f"{origin}, line {number} (row {len(headers)})"
            raise InputError(f"{where}: {quoted(stray[0])} is not a letter of a sequence; {advice}")
        pieces[-1].append(piece)
    if not headers:
        raise InputError(f"{origin}: has no sequences")
    return headers, list(map("".join, pieces)), Place(origin, numbers)


def _are_labels(words: list[str], layout: Layout | None) -> bool:
    if layout is None:
        are_distinct = len(set(words)) > max(_NEARLY_ALL * len(words), _FEW_RECORDS)
        # Distinct whole numbers are far more often identifiers than measurements.
        are_measured = all(map(looks_numeric, words)) and not all(map(str.isdecimal, words))
        return any(words) and (are_measured or not are_distinct)
    are_serial = len(words) > _FEW_RECORDS and counts_rows(words)
    if layout.classes is None:
        return all(map(looks_numeric, words)) and not are_serial
    classes = set(map(fold_name, layout.classes))
    return (all if are_serial else any)(fold_name(word) in classes for word in words)


def _table(
    place: Place,
    headers: list[str],
    sequences: list[str],
    labels: list[str] | None,
    spec: DataSpec,
    layout: Layout | None,
) -> Table:
    table = table_of_objects("fasta", place, "sequence", sequences, labels, spec, layout, {"header": headers})
    for field in table.fields[1:]:
        field.aside = None if field.is_target else IDENTIFIER
    return table
