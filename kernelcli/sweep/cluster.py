"""Running chains on a Dask cluster. Only this process touches files, so workers need no shared disk."""

import logging
import pickle
import queue
import uuid
import warnings
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from importlib.util import find_spec
from typing import Any

from msgspec import structs

from kernelcli import __version__
from kernelcli.datasets import Dataset
from kernelcli.errors import InputError, KernelcliError, collect_warnings, missing_extra, warn
from kernelcli.files import unwinding_on_interrupt
from kernelcli.resources import Resources
from kernelcli.sweep.chains import Chain, Scorer
from kernelcli.sweep.executors import Executor, Finished
from kernelcli.sweep.records import Record

CONNECT_SECONDS = 10
WORKER_SECONDS = 600
_POLL_SECONDS = 0.05
_KILLED = "it killed each worker that ran it; lower --memory"

# On a worker: the latest sweep's scorer, which its threads share.
_scorers: dict[str, Scorer] = {}


@contextmanager
def on_dask(address: str, resources: Resources) -> Iterator[Executor]:
    if find_spec("distributed") is None:
        raise missing_extra("--scheduler", "dask[distributed]", "cluster")
    from distributed import Client, LocalCluster

    for name in ("distributed", "distributed.client"):  # Failures reach the user as our own errors.
        logging.getLogger(name).setLevel(logging.CRITICAL)
    with ExitStack() as stack, warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="distributed")
        target: Any = address
        memory = resources.memory
        if address == "local":
            stack.enter_context(unwinding_on_interrupt())
            cluster = LocalCluster(
                n_workers=resources.threads,
                threads_per_worker=1,
                host="127.0.0.1",
                dashboard_address="127.0.0.1:0",
                scheduler_kwargs={"dashboard": False},
                memory_limit=None,
                silence_logs=logging.CRITICAL,
            )
            target = stack.enter_context(cluster)
            memory //= resources.threads
        try:
            client = stack.enter_context(Client(target, timeout=CONNECT_SECONDS, set_as_default=False))
        except OSError:
            raise KernelcliError(
                f"cannot reach a Dask scheduler at {address} within {CONNECT_SECONDS} s; "
                "start one with `dask scheduler`, or use --scheduler local"
            ) from None
        except (ValueError, TypeError, RuntimeError) as error:
            raise InputError(
                f"--scheduler: '{address}' is not an address such as tcp://HOST:8786 ({error})"
            ) from None
        yield partial(_execute, client, memory)


def _execute(
    client: Any, memory: int, datasets: dict[str, Dataset], chains: Sequence[Chain], finished: Finished
) -> None:
    from distributed import KilledWorker

    sweep = f"kernelcli-{uuid.uuid4().hex}"
    arrivals: queue.SimpleQueue[Any] = queue.SimpleQueue()
    waiting = {blank.key for chain in chains for _, blank in chain.cells}

    def take(record: Record) -> None:
        if record.key in waiting:  # A chain whose worker died is run again from its start.
            waiting.remove(record.key)
            finished(record)

    with _connected():
        workers = _workers(client)
        client.subscribe_topic(sweep, lambda event: arrivals.put(event[1]))
        # As a task's result, the data reaches each worker once, and is remade if every copy dies.
        data = client.submit(bytes, pickle.dumps(datasets), key=f"{sweep}-data")
        running = {
            client.submit(
                _run_chain,
                sweep,
                __version__,
                data,
                pickle.dumps(chain),
                memory,
                key=f"{sweep}-{number}",
                workers=[workers[number % len(workers)]],
                allow_other_workers=True,
                priority=-number,
            ): chain
            for number, chain in enumerate(chains)
        }
    while running:
        try:
            take(pickle.loads(arrivals.get(timeout=_POLL_SECONDS)))
        except queue.Empty:
            if client.status != "running":
                raise _lost("the connection closed") from None
        for future in [future for future in running if future.done()]:
            chain = running.pop(future)
            with _connected():
                try:
                    records, messages = pickle.loads(future.result())
                except KilledWorker:
                    records = [
                        structs.replace(blank, status="failed", error=_KILLED) for _, blank in chain.cells
                    ]
                    messages = []
            for message in messages:
                warn(message)
            for record in records:
                take(record)


def _workers(client: Any) -> list[str]:
    if not client.nthreads():
        warn(f"the scheduler has no workers yet; waiting up to {WORKER_SECONDS} s for `dask worker`")
        client.wait_for_workers(1, timeout=WORKER_SECONDS)
    return [address for address, threads in client.nthreads().items() for _ in range(threads)]


def _lost(cause: object) -> KernelcliError:
    advice = "with --journal, running again resumes it"
    return KernelcliError(f"the Dask cluster failed the sweep ({cause}); {advice}")


@contextmanager
def _connected() -> Iterator[None]:
    try:
        yield
    except KernelcliError:
        raise
    except Exception as error:  # Dask has no common base for a lost connection, a timeout and a bad worker.
        raise _lost(f"{type(error).__name__}: {error!s:.300}") from None


def _run_chain(sweep: str, version: str, data: bytes, chain: bytes, memory: int) -> bytes:
    from distributed import get_worker

    if version != __version__:
        raise KernelcliError(
            f"a Dask worker has kernelcli {__version__}, but this is {version}; install the same"
        )
    if (scorer := _scorers.get(sweep)) is None:
        _scorers.clear()
        scorer = _scorers[sweep] = Scorer(pickle.loads(data), memory)
    records = []
    with collect_warnings() as messages:
        for record in scorer.run(pickle.loads(chain), Resources(1, memory)):
            get_worker().log_event(sweep, pickle.dumps(record))
            records.append(record)
    return pickle.dumps((records, messages))
