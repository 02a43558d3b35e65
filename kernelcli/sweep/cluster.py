"""Running chains on a Dask cluster. Only this process touches files, so workers need no shared disk."""

import logging
import pickle
import queue
import time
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
from kernelcli.resources import Resources
from kernelcli.sweep.chains import RETRY_ADVICE, Chain, GoesOn, Scorer
from kernelcli.sweep.executors import Executor, Finished
from kernelcli.sweep.local_cluster import local_cluster
from kernelcli.sweep.records import Record

CONNECT_SECONDS = 10
WORKER_SECONDS = 600  # For the first worker, which may be in a job queue.
REPLACEMENT_SECONDS = 60
_ANSWER_SECONDS = 60  # A scheduler with a large sweep to place can be slow.
_ROLL_CALL_SECONDS = 1
_POLL_SECONDS = 0.05
_KILLED = f"it killed each worker that ran it; lower --memory; {RETRY_ADVICE}"

# On a worker: the latest sweep's scorer, which its threads share.
_scorers: dict[str, Scorer] = {}


@contextmanager
def on_dask(address: str, resources: Resources) -> Iterator[Executor]:
    if find_spec("distributed") is None:
        raise missing_extra("--scheduler", "dask[distributed]", "cluster")
    from distributed import Client

    for name in ("distributed", "distributed.client"):  # Failures reach the user as our own errors.
        logging.getLogger(name).setLevel(logging.CRITICAL)
    with ExitStack() as stack, warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="distributed")
        target: Any = address
        memory = resources.memory
        if address == "local":
            target = stack.enter_context(local_cluster(resources.threads))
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
    client: Any,
    memory: int,
    datasets: dict[str, Dataset],
    chains: Sequence[Chain],
    finished: Finished,
    goes_on: GoesOn,
) -> None:
    waiting = {blank.key for chain in chains for _, blank in chain.cells}

    def take(record: Record) -> None:
        if record.key in waiting:  # A chain whose worker died is run again from its start.
            waiting.remove(record.key)
            finished(record)

    workers = _workers(client, "the scheduler has no workers yet", WORKER_SECONDS)
    # Dask blames every chain that was queued on a few workers as they died, so each gets a second chance.
    for _ in range(2):
        chains = _attempt(client, workers, memory, datasets, chains, take, goes_on)
        if not chains:
            return
        workers = _surviving_workers(client)
    for chain in chains:
        for _, blank in chain.cells:
            take(structs.replace(blank, status="failed", error=_KILLED))


def _attempt(
    client: Any,
    workers: list[str],
    memory: int,
    datasets: dict[str, Dataset],
    chains: Sequence[Chain],
    take: Finished,
    goes_on: GoesOn,
) -> list[Chain]:
    """Runs the chains, and gives those that Dask blames for the deaths of workers."""
    from distributed import Event, KilledWorker

    sweep = f"kernelcli-{uuid.uuid4().hex}"
    arrivals: queue.SimpleQueue[Any] = queue.SimpleQueue()
    with _connected():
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
    blamed = []
    is_stopped = False
    roll_called = time.monotonic()
    while running:
        # Only this process reads the clock, since the workers' may differ.
        if not is_stopped and not goes_on():
            is_stopped = True
            with _connected():
                Event(sweep, client).set()
        try:
            take(pickle.loads(arrivals.get(timeout=_POLL_SECONDS)))
        except queue.Empty:
            if client.status != "running":
                raise _lost("the connection closed") from None
            if time.monotonic() > roll_called + _ROLL_CALL_SECONDS:
                _surviving_workers(client)
                roll_called = time.monotonic()
        for future in [future for future in running if future.done()]:
            with _connected():
                try:
                    records, messages = pickle.loads(future.result(timeout=CONNECT_SECONDS))
                except TimeoutError:  # The worker died with the result, which Dask will make again.
                    break
                except KilledWorker:
                    blamed.append(running.pop(future))
                    continue
            del running[future]
            for message in messages:
                warn(message)
            for record in records:
                take(record)
    if is_stopped:
        with _connected():
            Event(sweep, client).clear()  # Or the scheduler would keep it.
    return blamed


def _surviving_workers(client: Any) -> list[str]:
    return _workers(client, "every Dask worker has gone", REPLACEMENT_SECONDS)


def _workers(client: Any, if_none: str, seconds: float) -> list[str]:
    """An address for each thread, once there is any."""
    deadline = None
    with _connected():
        while not (threads := client.nthreads(callback_timeout=_ANSWER_SECONDS)):
            if deadline is None:
                warn(f"{if_none}; waiting up to {seconds} s for `dask worker`")
                deadline = time.monotonic() + seconds
            if time.monotonic() > deadline:
                raise _lost(f"no worker came within {seconds} s")
            time.sleep(_POLL_SECONDS)
    return [address for address, count in threads.items() for _ in range(count)]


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
    from distributed import Event, get_worker

    if version != __version__:
        raise KernelcliError(
            f"a Dask worker has kernelcli {__version__}, but this is {version}; install the same"
        )
    if (scorer := _scorers.get(sweep)) is None:
        _scorers.clear()
        scorer = _scorers[sweep] = Scorer(pickle.loads(data), memory)
    stop = Event(sweep)
    records = []
    with collect_warnings() as messages:
        for record in scorer.run(pickle.loads(chain), Resources(1, memory), lambda: not stop.is_set()):
            get_worker().log_event(sweep, pickle.dumps(record))
            records.append(record)
    return pickle.dumps((records, messages))
