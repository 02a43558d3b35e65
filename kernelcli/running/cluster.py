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

from kernelcli import __version__
from kernelcli.datasets import Dataset
from kernelcli.learning.remembering import remembering
from kernelcli.results.result import Result
from kernelcli.running.chains import RETRY_ADVICE, Chain, ChainScorer, MayStart
from kernelcli.running.executors import Executor, OnFinished
from kernelcli.running.local_cluster import local_cluster
from kernelcli.system.errors import InputError, KernelcliError, collect_warnings, missing_extra, warn
from kernelcli.system.resources import Resources

CONNECT_SECONDS = 10
WORKER_SECONDS = 600  # The wait for the first worker, which may be in a job queue.
REPLACEMENT_SECONDS = 60  # The wait for a new worker after all have gone.
_ANSWER_SECONDS = 60  # A scheduler with a large sweep to place can be slow.
_WORKER_CHECK_SECONDS = 1
_POLL_SECONDS = 0.05
_KILLED = f"it killed each worker that ran it; lower --memory; {RETRY_ADVICE}"

# A worker keeps the latest sweep's scorer here, so that its threads share it.
_scorers: dict[str, ChainScorer] = {}


@contextmanager
def on_dask(address: str, resources: Resources) -> Iterator[Executor]:
    """Connect to the scheduler at this address, or start a cluster if it is `local`, and yield its executor."""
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
    on_finished: OnFinished,
    may_start: MayStart,
) -> None:
    """Run the chains on Dask. A chain that is twice blamed for the death of workers gives failed results."""
    waiting = {key for chain in chains for key in chain.configs}

    def take(result: Result) -> None:
        if result.key in waiting:  # A chain whose worker died is run again from its start.
            waiting.remove(result.key)
            on_finished(result)

    workers = _workers(client, "the scheduler has no workers yet", WORKER_SECONDS)
    # Dask blames every chain that was queued on a few workers as they died, so each gets a second chance.
    for _ in range(2):
        chains = _attempt(client, workers, memory, datasets, chains, take, may_start)
        if not chains:
            return
        workers = _surviving_workers(client)
    for chain in chains:
        for key in chain.configs:
            take(Result(key=key, status="failed", error=_KILLED))


def _attempt(
    client: Any,
    workers: list[str],
    memory: int,
    datasets: dict[str, Dataset],
    chains: Sequence[Chain],
    take: OnFinished,
    may_start: MayStart,
) -> list[Chain]:
    """Run the chains, and return those that Dask blames for the deaths of workers."""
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
    workers_checked = time.monotonic()
    while running:
        # Only this process reads the clock, since the workers' may differ.
        if not is_stopped and not may_start():
            is_stopped = True
            with _connected():
                Event(sweep, client).set()
        try:
            take(pickle.loads(arrivals.get(timeout=_POLL_SECONDS)))
        except queue.Empty:
            if client.status != "running":
                raise _lost("the connection closed") from None
            if time.monotonic() > workers_checked + _WORKER_CHECK_SECONDS:
                _surviving_workers(client)
                workers_checked = time.monotonic()
        for future in [future for future in running if future.done()]:
            with _connected():
                try:
                    results, messages = pickle.loads(future.result(timeout=CONNECT_SECONDS))
                except TimeoutError:  # The worker died with the result, which Dask will make again.
                    break
                except KilledWorker:
                    blamed.append(running.pop(future))
                    continue
            del running[future]
            for message in messages:
                warn(message)
            for result in results:
                take(result)
    if is_stopped:
        with _connected():
            Event(sweep, client).clear()  # Otherwise the scheduler would keep the event.
    return blamed


def _surviving_workers(client: Any) -> list[str]:
    return _workers(client, "every Dask worker has gone", REPLACEMENT_SECONDS)


def _workers(client: Any, if_none: str, seconds: float) -> list[str]:
    """Return a worker's address for each of its threads. If there is no worker, warn and wait so many seconds."""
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
    """Turn any failure of Dask inside the block into an error for the user."""
    try:
        yield
    except KernelcliError:
        raise
    except Exception as error:  # Dask has no common base for a lost connection, a timeout and a bad worker.
        raise _lost(f"{type(error).__name__}: {error!s:.300}") from None


def _run_chain(sweep: str, version: str, data: bytes, chain: bytes, memory: int) -> bytes:
    """Score one chain on a worker. Each result is sent as it finishes, and all are returned with the warnings."""
    from distributed import Event, get_worker

    if version != __version__:
        raise KernelcliError(
            f"a Dask worker has kernelcli {__version__}, but this is {version}; install the same"
        )
    if (scorer := _scorers.get(sweep)) is None:
        _scorers.clear()
        scorer = _scorers[sweep] = ChainScorer(pickle.loads(data), memory)
    stop = Event(sweep)
    results = []
    with collect_warnings() as messages, remembering():
        for result in scorer.run(pickle.loads(chain), Resources(1, memory), lambda: not stop.is_set()):
            get_worker().log_event(sweep, pickle.dumps(result))
            results.append(result)
    return pickle.dumps((results, messages))
