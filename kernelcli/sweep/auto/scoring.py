"""A search whose cells go through the journal and the executor, as a grid's do."""

from msgspec import structs

from kernelcli.datasets import Data, Dataset
from kernelcli.resources import Resources
from kernelcli.solvers.budget import Progress
from kernelcli.sweep.auto.search import KernelSearch, Scored
from kernelcli.sweep.chains import GoesOn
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

    def score(cells: list[Cell], some: Dataset, scored: Scored, goes_on: GoesOn) -> None:
        key = data_key(some)
        blanks = [
            structs.replace(blank_record(kind, one.config, key, one.settings, source), searched=True)
            for one in cells
        ]
        groups = group_cells(
            {blank.key: (cell.config, blank) for cell, blank in zip(cells, blanks, strict=True)}.values()
        )

        def listen(record: Record, is_new: bool) -> None:
            for cell, blank in zip(cells, blanks, strict=True):
                if blank.key == record.key:
                    scored(cell, record, is_new)

        ledger.score(groups, {key: some}, execute, listen, goes_on)

    return KernelSearch(bases, rows, score, resources, progress).run()
