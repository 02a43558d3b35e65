"""What an executor is, and the one that runs chains on this machine."""

import threading
from collections.abc import Callable, Sequence

from kernelcli.datasets import Dataset
from kernelcli.learning.remembering import remembering
from kernelcli.results.result import Result
from kernelcli.running.chains import Chain, ChainScorer, MayStart
from kernelcli.system.resources import Resources, single_threaded_blas

OnFinished = Callable[[Result], None]
# An executor runs chains on data sets, which it is given by their hashes. It reports each finished trial once, from
# one thread at a time. It starts a trial only if `MayStart` allows it, and finishes those that it has started.
Executor = Callable[[dict[str, Dataset], Sequence[Chain], OnFinished, MayStart], None]

_THREADED_FROM_ROWS = 400  # Smaller chains spend most of their time in Python, where threads only queue.


def locally(resources: Resources) -> Executor:
    """Return an executor that runs chains on threads, which is enough since the solver releases the GIL."""

    @remembering()
    def execute(
        datasets: dict[str, Dataset], chains: Sequence[Chain], on_finished: OnFinished, may_start: MayStart
    ) -> None:
        scorer = ChainScorer(datasets, resources.memory)
        lock = threading.Lock()

        def run(chain: Chain, share: Resources) -> None:
            for result in scorer.run(chain, share, may_start):
                with lock:
                    on_finished(result)
                share.check_cancelled()

        is_small = all(len(rows) < _THREADED_FROM_ROWS for rows in datasets.values())
        if is_small or resources.device:  # The planner gives each chain the whole of a GPU's memory.
            with single_threaded_blas():  # Each trial then finds the limit already in force.
                for chain in chains:
                    run(chain, resources)
        else:
            # Grids rise, and a larger gamma or degree takes longer. With those first, the threads finish together.
            if resources.threads > 1 and not chains[0].is_timed:
                chains = chains[::-1]
            resources.map(run, chains, max(chain.least_memory(datasets[chain.rows_hash]) for chain in chains))

    return execute
