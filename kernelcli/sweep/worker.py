"""A helper process for a local sweep, and its parent's handle on it. They exchange pickles over pipes."""

import os
import pickle
import queue
import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import suppress
from typing import IO, Any

from kernelcli.datasets import Dataset
from kernelcli.errors import KernelcliError, collect_warnings, warn
from kernelcli.resources import Resources
from kernelcli.sweep.chains import Chain, Scorer
from kernelcli.sweep.records import Record


class Worker:
    def __init__(self) -> None:
        # Detached from the terminal, it never sees Ctrl-C; it ends when its parent's pipe closes.
        command = [sys.executable, "-P", "-m", __name__]
        self._process: Any = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, start_new_session=True
        )

    def start(self, datasets: dict[str, Dataset], memory: int) -> bool:
        """Whether it came up. One that does not only leaves more chains to the others."""
        try:
            _send(self._process.stdin, (datasets, memory))
            return pickle.load(self._process.stdout)
        except (OSError, EOFError, pickle.UnpicklingError):
            return False

    def run(self, chain: Chain) -> Iterator[Record]:
        try:
            _send(self._process.stdin, chain)
            for _ in chain.cells:
                record, messages = pickle.load(self._process.stdout)
                for message in messages:
                    warn(message)
                yield record
        except (OSError, EOFError, pickle.UnpicklingError):
            raise KernelcliError(
                "a process of the sweep died, perhaps for lack of memory; lower --threads"
            ) from None

    def stop(self) -> None:
        self._process.kill()
        self._process.wait()

    def close(self) -> None:
        for pipe in (self._process.stdin, self._process.stdout):
            with suppress(OSError):
                pipe.close()


def _send(pipe: IO[bytes], message: Any) -> None:
    pickle.dump(message, pipe)
    pipe.flush()


def _serve() -> None:
    inbox: queue.SimpleQueue[Any] = queue.SimpleQueue()

    def listen() -> None:
        try:
            while True:
                inbox.put(pickle.load(sys.stdin.buffer))
        finally:
            os._exit(0)

    threading.Thread(target=listen, daemon=True).start()
    datasets, memory = inbox.get()
    scorer = Scorer(datasets, memory)
    _send(sys.stdout.buffer, True)
    with collect_warnings() as messages:
        while True:
            for record in scorer.run(inbox.get(), Resources(1, memory)):
                _send(sys.stdout.buffer, (record, messages))


if __name__ == "__main__":
    try:
        _serve()
    except BrokenPipeError:
        os._exit(0)
