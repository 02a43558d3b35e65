"""The options that `sweep` and `compare` share: the grid, the journal, and where the cells run."""

import re
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from typing import Annotated

from kernelcli.cli import options
from kernelcli.cli.job import Job
from kernelcli.cli.options import option
from kernelcli.errors import InputError, warn
from kernelcli.resources import Resources
from kernelcli.sweep.cluster import on_dask
from kernelcli.sweep.executors import Executor, locally
from kernelcli.sweep.ledger import Ledger
from kernelcli.sweep.records import Record


class _JobLedger(Ledger):
    """A journal that fails part of the way does not end the search, whose result can still be printed."""

    def __init__(self, job: Job, journal: str | None, retry: bool) -> None:
        super().__init__(journal, retry)
        self._job = job

    def keep(self, record: Record | None) -> None:
        if not self.journal:
            return
        with self._job.attempting(self.journal):
            super().keep(record)
        if self._job.has_failed(self.journal):
            warn(f"{self.journal} cannot be written, so the search goes on without recording every cell")


@dataclass(frozen=True, kw_only=True)
class SearchFlags:
    grid: Annotated[
        list[str] | None, option("--grid PATH=VALUES", "An axis, as 1,10,100 or log2:-15:3:2; repeatable.")
    ] = None
    journal: options.Journal = None
    retry: Annotated[bool, option("--retry", "Run again the journal's cells that did not converge.")] = False
    shard: Annotated[str | None, option("--shard I/N", "Run the I-th of N parts; `report` merges them.")] = (
        None
    )
    scheduler: Annotated[
        str | None, option("--scheduler ADDRESS", "Run on Dask; local starts a cluster.")
    ] = None

    def __post_init__(self) -> None:
        if self.retry and self.journal is None:
            raise InputError("--retry: runs a journal's cells again; add --journal FILE, or leave it out")

    def part(self) -> tuple[int, int] | None:
        if self.shard is None:
            return None
        match = re.fullmatch(r"(\d{1,9})/(\d{1,9})", self.shard.strip())
        if not match or not 1 <= int(match[1]) <= int(match[2]):
            raise InputError(f"--shard: expected I/N with I from 1 to N, as in 2/8; got '{self.shard}'")
        return int(match[1]), int(match[2])

    def ledger(self, job: Job) -> Ledger:
        return _JobLedger(job, self.journal, self.retry)

    def executor(self, resources: Resources) -> AbstractContextManager[Executor]:
        if not self.scheduler:
            return nullcontext(locally(resources))
        if resources.device:
            raise InputError("--scheduler: Dask workers use their CPUs; leave out --device gpu")
        return on_dask(self.scheduler, resources)
