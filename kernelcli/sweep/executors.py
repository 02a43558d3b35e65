"""Where chains run."""

import threading
from collections.abc import Callable, Sequence

from kernelcli.datasets import Dataset
from kernelcli.resources import Resources
from kernelcli.sweep.chains import Chain, Scorer
from kernelcli.sweep.records import Record

# Runs the chains on the data, and tells of each finished cell once, from one thread at a time.
Executor = Callable[[dict[str, Dataset], Sequence[Chain], Callable[[Record], None]], None]


def on_threads(resources: Resources) -> Executor:
    def execute(
        datasets: dict[str, Dataset], chains: Sequence[Chain], finished: Callable[[Record], None]
    ) -> None:
        scorer, lock = Scorer(datasets, resources.memory), threading.Lock()

        def run(chain: Chain, share: Resources) -> None:
            for record in scorer.run(chain, share):
                with lock:
                    finished(record)
                share.check_cancelled()

        resources.map(run, chains)

    return execute
