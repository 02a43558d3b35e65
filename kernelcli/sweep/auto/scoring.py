"""A search whose cells go through the journal and the executor, as a grid's do."""

from msgspec import structs

from kernelcli.datasets import Data, Dataset
from kernelcli.resources import Resources
from kernelcli.solvers.budget import Progress
from kernelcli.sweep.auto.search import KernelSearch
from kernelcli.sweep.executors import Executor
from kernelcli.sweep.grid import Cell
from kernelcli.sweep.grouping import group_cells
from kernelcli.sweep.keys import data_key
from kernelcli.sweep.ledger import Ledger
from kernelcli.sweep.records import Kind, Record, blank_record


def search_kernels(
    bases: list[Cell],
    source: Data,
    rows: Dataset,
    kind: Kind,
    ledger: Ledger,
    execute: Executor,
    resources: Resources,
    progress: Progress,
) -> list[tuple[Cell, Record]]:
    """Best first. `rows` are those of `source`, or an outer fold's share of them."""

    def score(cells: list[Cell], some: Dataset) -> list[tuple[Record, bool]]:
        key = data_key(some)
        blanks = [
            structs.replace(blank_record(kind, one.config, key, one.settings, source), searched=True)
            for one in cells
        ]
        are_known = [ledger.known(blank.key) is not None for blank in blanks]
        groups = group_cells(
            {blank.key: (cell.config, blank) for cell, blank in zip(cells, blanks, strict=True)}.values()
        )
        records = {
            record.key: record for record in ledger.score(groups, {key: some}, execute, lambda *_: None)
        }
        return [(records[blank.key], is_known) for blank, is_known in zip(blanks, are_known, strict=True)]

    return KernelSearch(bases, rows, score, resources, progress).run()
