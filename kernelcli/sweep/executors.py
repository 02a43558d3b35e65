"""Running chains on this machine."""

import threading
from collections.abc import Callable, Iterator, Sequence
from contextvars import copy_context
from functools import partial

from kernelcli.arrays import bytes_of
from kernelcli.datasets import Dataset
from kernelcli.resources import Resources
from kernelcli.sweep.chains import Chain, Scorer
from kernelcli.sweep.records import Record
from kernelcli.sweep.worker import Worker

Finished = Callable[[Record], None]
# Runs the chains on the data, and tells of each finished cell once, from one thread at a time.
Executor = Callable[[dict[str, Dataset], Sequence[Chain], Finished], None]

# Fits on data this small spend much of their time in Python, where threads only take turns.
_PROCESSES_UP_TO_BYTES = 4_000_000


def locally(resources: Resources) -> Executor:
    def execute(datasets: dict[str, Dataset], chains: Sequence[Chain], finished: Finished) -> None:
        lock = threading.Lock()

        def tell(record: Record) -> None:
            with lock:
                finished(record)

        if resources.device:  # One chain at a time has the card.
            _on_threads(datasets, chains, tell, Resources(1, resources.memory, resources.device))
            return
        small = sum(bytes_of(rows.x) for rows in datasets.values()) <= _PROCESSES_UP_TO_BYTES
        (_on_processes if small and len(chains) > 1 else _on_threads)(datasets, chains, tell, resources)

    return execute


def _on_threads(
    datasets: dict[str, Dataset], chains: Sequence[Chain], tell: Finished, resources: Resources
) -> None:
    scorer = Scorer(datasets, resources.memory)

    def run(chain: Chain, share: Resources) -> None:
        for record in scorer.run(chain, share):
            tell(record)
            share.check_cancelled()

    resources.map(run, chains, max(chain.least_memory for chain in chains))


def _on_processes(
    datasets: dict[str, Dataset], chains: Sequence[Chain], tell: Finished, resources: Resources
) -> None:
    """This process starts on the chains at once, and helpers join as they come up, so a short sweep never waits."""
    lanes = resources.lanes(len(chains), max(chain.least_memory for chain in chains))
    share = Resources(1, resources.memory // lanes)
    waiting = iter(list(chains))
    done = threading.Semaphore(0)
    errors: list[BaseException] = []

    def drain(run: Callable[[Chain], Iterator[Record]]) -> None:
        for chain in waiting:
            for record in run(chain):
                tell(record)
                if errors:
                    return
            done.release()

    def help_out(worker: Worker) -> None:
        try:
            if worker.start(datasets, share.memory):
                drain(worker.run)
        except BaseException as error:
            errors.append(error)
            done.release(len(chains))

    workers = [Worker() for _ in range(lanes - 1)]
    threads = [threading.Thread(target=copy_context().run, args=(help_out, worker)) for worker in workers]
    try:
        for thread in threads:
            thread.start()
        drain(partial(Scorer(datasets, share.memory).run, resources=share))
        for _ in chains:
            done.acquire()
        if errors:
            raise errors[0]
    finally:
        for worker, thread in zip(workers, threads, strict=True):
            worker.stop()
            thread.join()
            worker.close()
