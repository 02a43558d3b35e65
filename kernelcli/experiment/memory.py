"""Refusing beforehand a fit that the memory budget rules out."""

from kernelcli.config import Config
from kernelcli.datasets import Dataset
from kernelcli.gram.low_rank.base import check_memory
from kernelcli.gram.low_rank.nystrom import Nystrom
from kernelcli.objects.column import ObjectColumn
from kernelcli.objects.encoder import Encoder
from kernelcli.objects.sizes import bytes_to_count, check_room_to_count
from kernelcli.resources import Resources


def check_room_to_fit(config: Config, rows: Dataset, resources: Resources) -> None:
    """Raises the error that a fit on these rows is bound to meet, and computes none of it."""
    check_room_to_encode(config, rows, resources.memory)
    if (approximation := config.approximation) is None:
        config.model.check_memory(rows, resources)
    elif isinstance(approximation, Nystrom):
        candidates = len(rows) if rows.weights is None else int((rows.weights > 0).sum())
        check_memory(min(approximation.rank, candidates), 0, resources)
    else:
        check_memory(approximation.rank, 0, resources)


def check_room_to_encode(config: Config, rows: Dataset, memory: int) -> None:
    for column, encoder, kernel in _encoded(config, rows):
        check_room_to_count(encoder, column, kernel, memory)


def bytes_to_encode(config: Config, rows: Dataset) -> int:
    """For the hardest of the columns of objects, which are encoded in turn."""
    return max((bytes_to_count(encoder, column) for column, encoder, _ in _encoded(config, rows)), default=0)


def _encoded(config: Config, rows: Dataset) -> list[tuple[ObjectColumn, Encoder, str]]:
    """Each column of objects that the kernel reads, with its encoder and the name of the part that reads it."""
    if not rows.objects:
        return []
    columns = {heading: rows.objects[at] for at, heading in rows.layout.objects.items()}
    return [
        (columns[one.choose(list(columns))], one.encoder, one.kernel) for one in config.kernel.needs.requests
    ]
