"""Encoding lists of objects that come from no table, as when a kernel is called on them."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
from msgspec import structs

from kernelcli.arrays import Matrix
from kernelcli.errors import InputError
from kernelcli.objects.column import Heading, ObjectColumn
from kernelcli.objects.encoding import Encoding, side_by_side, spans
from kernelcli.objects.graphs import Graph, Graphs
from kernelcli.objects.request import Block, Request


def encode_lists(
    requests: Sequence[Request], x: Any, z: Any
) -> tuple[list[Matrix], Callable[[Request], Block]]:
    """The matrices of `x` and, if given, of `z`, fitted on `x`; and where each request's features lie in them."""
    if len({request.column for request in requests} - {None}) > 1:
        raise InputError("the kernel reads several columns, so it takes a table; use `train` or an estimator")
    columns = [_column(items, name) for name, items in {"x": x, "z": z}.items() if items is not None]
    for column in columns:
        for request in requests:
            structs.replace(request, column=None).choose([Heading("x", 0, column.kind)])
    first = columns[0]
    heading = Heading("x", 0, first.kind)
    encodings = [
        Encoding.fit(0, heading, encoder, first, np.arange(len(first)), np.ones(len(first)))
        for encoder in dict.fromkeys(request.encoder for request in requests)
    ]
    width = sum(encoding.width for encoding in encodings)
    blocks: dict[object, Block] = {
        encoding.encoder: Block(span.start, span.stop, width, "x") for encoding, span in spans(0, encodings)
    }
    matrices = [
        side_by_side([encoding.transform(column, np.arange(len(column))) for encoding in encodings])
        for column in columns
    ]
    return matrices, lambda request: blocks[request.encoder]


def _column(items: Any, name: str) -> ObjectColumn:
    items = list(items) if hasattr(items, "__iter__") and not isinstance(items, str) else []
    if not items:
        raise InputError(f"{name}: expected a list of strings or of graphs, with at least one")
    where = partial(_row_of, name)
    if isinstance(items[0], Graph):
        return ObjectColumn(Graphs.of(items, name), "graph", where)
    for index, item in enumerate(items):
        if not isinstance(item, str):
            raise InputError(
                f"{where(index)}: expected a string or a kernelcli.Graph, got {type(item).__name__}"
            )
    return ObjectColumn(items, "string", where)


def _row_of(name: str, index: int) -> str:
    return f"{name}, row {index + 1}"
