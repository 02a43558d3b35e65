"""Running chains on this machine."""

import threading
from collections.abc import Callable, Sequence

from kernelcli.datasets import Dataset
from kernelcli.resources import Resources
from kernelcli.sweep.chains import Chain, GoesOn, Scorer
from kernelcli.sweep.records import Record

Finished = Callable[[Record], None]
# Runs the chains on the data, and tells of each finished cell once, from one thread at a time. It starts a cell only
# while `GoesOn` says so, and finishes those that it has started.
Executor = Callable[[dict[str, Dataset], Sequence[Chain], Finished, GoesOn], None]

_THREADED_FROM_ROWS = 400  # Smaller chains are mostly Python, where threads only queue.


def locally(resources: Resources) -> Executor:
    """On threads, since the solver holds no GIL."""

    def execute(
        datasets: dict[str, Dataset], chains: Sequence[Chain], finished: Finished, goes_on: GoesOn
    ) -> None:
        scorer = Scorer(datasets, resources.memory)
        lock = threading.Lock()

        def run(chain: Chain, share: Resources) -> None:
            for record in scorer.run(chain, share, goes_on):
                with lock:
                    finished(record)
                share.check_cancelled()

        is_small = all(len(rows) < _THREADED_FROM_ROWS for rows in datasets.values())
        if is_small or resources.device:  # The planner gives each chain the whole of a card's budget.
            for chain in chains:
                run(chain, resources)
        else:
            resources.map(run, chains, max(chain.least_memory(datasets[chain.rows]) for chain in chains))

    return execute
