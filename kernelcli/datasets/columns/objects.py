"""Picks the columns of objects that a kernel will read, and reads them."""

from collections.abc import Collection
from functools import partial
from unicodedata import normalize

from kernelcli.datasets.cells import Field, Place
from kernelcli.datasets.kinds import kind_of
from kernelcli.errors import InputError
from kernelcli.objects.column import Heading, Kind, ObjectColumn
from kernelcli.objects.request import Request


def most_telling(kinds: dict[Field, Kind]) -> dict[Field, Kind]:
    """Beside a molecule or a sequence, a text is most often its name; and so is a single word beside a text."""
    for wanted in (("graph", "smiles", "sequence"), ("text",)):
        if found := {field: kind for field, kind in kinds.items() if kind in wanted}:
            return found
    return kinds


def requested(candidates: list[Field], requests: Collection[Request]) -> dict[Field, Kind]:
    """The columns that these requests come to. A column of numbers is read as strings only if it is named."""
    named = {request.column for request in requests}
    fields = {}
    for field in candidates:
        is_named = field.name in named or field.position + 1 in named
        kind = None if field.aside and not is_named else kind_of(field)
        if kind or is_named:
            fields[heading_of(field, kind or "string")] = field
    chosen = {request.choose(list(fields)) for request in requests}
    return {field: heading.kind for heading, field in fields.items() if heading in chosen}


def heading_of(field: Field, kind: Kind) -> Heading:
    return Heading(field.name, field.position, kind)


def read_objects(field: Field, kind: Kind) -> ObjectColumn:
    """An empty cell is an empty string, and no gap. An accent counts alike as one character or, from macOS, two."""
    if (kind == "graph") != (field.graphs is not None):
        problem = (
            "graphs; give it a folder in the TU format" if kind == "graph" else "strings, and not graphs"
        )
        raise InputError(f"{field.place.origin}: the model reads {problem}")
    items = (
        [normalize("NFC", cell.strip()) for cell in field.texts()] if field.graphs is None else field.graphs
    )
    return ObjectColumn(items, kind, partial(_cell_at, field.place, None if field.holds else field.title))


def _cell_at(place: Place, title: str | None, row: int) -> str:
    """As `Field.at`, but it keeps no cells alive."""
    return f"{place.row(row)}, {title}" if title else place.row(row)
