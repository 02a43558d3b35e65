"""The threads, memory and time that a job may use."""

import math
import os
import re
import sys
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar, copy_context
from functools import cache
from typing import TYPE_CHECKING, Any, TypeVar

from kernelcli.errors import InputError
from kernelcli.host import available_threads, memory_limits, usable_cores

if TYPE_CHECKING:
    from concurrent.futures import ThreadPoolExecutor

Item = TypeVar("Item")
Result = TypeVar("Result")

DEFAULT_MEMORY = 2 * 10**9
LEAST_MEMORY = 10**6
_SECONDS_BETWEEN_CHECKS = 0.02


class CancelledError(Exception):
    """Ends a worker whose result is no longer wanted."""


class OutOfTimeError(Exception):
    """Ends the work inside an `until` block."""


_deadline: ContextVar[float] = ContextVar("deadline", default=math.inf)


@contextmanager
def until(deadline: float) -> Iterator[None]:
    """Abandon the block at this reading of time.monotonic(), on all its threads, and go on after it."""
    outer = _deadline.get()
    token = _deadline.set(min(outer, deadline))
    try:
        yield
    except OutOfTimeError:
        if outer <= deadline:  # The time of an enclosing block is up.
            raise
    finally:
        _deadline.reset(token)


def check_deadline() -> None:
    """Long work calls this between its pieces, so that `until` can end it."""
    deadline = _deadline.get()
    if deadline < math.inf and time.monotonic() > deadline:
        raise OutOfTimeError


def timely_spans(count: int) -> Iterator[slice]:
    """Spans of so many items, for work of unknown cost: one without a deadline, and else short ones with checks."""
    start, size = 0, count if _deadline.get() == math.inf else 1
    while start < count:
        check_deadline()
        began = time.monotonic()
        yield slice(start, min(start + size, count))
        start += size
        if time.monotonic() - began < _SECONDS_BETWEEN_CHECKS:
            size *= 4


class Resources:
    """A number of threads and a budget, in bytes, for working memory beyond the data itself."""

    def __init__(self, threads: int | None = None, memory: int | None = None, device: Any = None) -> None:
        self.threads = threads or available_threads()
        self.memory = memory or default_memory()
        self.device = device  # A backends.gpu.device.Device, or None for the CPU.
        self._cancelled: tuple[threading.Event, ...] = ()

    def with_memory(self, memory: int) -> "Resources":
        other = Resources(self.threads, memory, self.device)
        other._cancelled = self._cancelled
        return other

    def with_threads(self, threads: int) -> "Resources":
        other = self.with_memory(self.memory)
        other.threads = threads
        return other

    def on_host(self) -> "Resources":
        other = self.with_threads(min(self.threads, usable_cores()))
        other.device = None
        return other

    def blas(self) -> AbstractContextManager[None]:
        """Lends these threads to BLAS, for one large factorisation or product."""
        return _blas_threads(1 if self._cancelled else min(self.threads, usable_cores()))

    def check_cancelled(self) -> None:
        if any(flag.is_set() for flag in self._cancelled):
            raise CancelledError
        check_deadline()

    def lanes(self, items: int, least_memory: int = 0) -> int:
        """How many items can be worked on at once, if each needs `least_memory`."""
        return max(1, min(self.threads, items, self.memory // max(least_memory, 1)))

    @contextmanager
    def with_helpers(self, help_out: Callable[[], None], dismiss: Callable[[], None]) -> Iterator[None]:
        """Meanwhile, run `help_out` on each of the other threads. It must return once `dismiss` is called."""
        try:
            for _ in range(min(self.threads, usable_cores()) - 1):
                _pool().submit(help_out)
            yield
        finally:
            dismiss()

    def map(
        self, work: Callable[[Item, "Resources"], Result], items: Sequence[Item], least_memory: int = 0
    ) -> list[Result]:
        """Run `work` on each item, in parallel, giving each its share of these resources."""
        lanes = self.lanes(len(items), least_memory)
        if lanes <= 1:
            done = []
            for item in items:
                self.check_cancelled()
                done.append(work(item, self))
            return done

        failed = threading.Event()
        share = Resources(self.threads // lanes, self.memory // lanes, self.device)
        share._cancelled = (*self._cancelled, failed)
        queue = iter(list(enumerate(items)))  # A list iterator hands each item to one thread only.
        results: list[Any] = [None] * len(items)
        errors: list[BaseException] = []

        def drain() -> None:
            try:
                for position, item in queue:
                    share.check_cancelled()
                    results[position] = work(item, share)
            except BaseException as error:
                errors.append(error)
                failed.set()

        with single_threaded_blas():
            helpers = [_pool().submit(copy_context().run, drain) for _ in range(lanes - 1)]
            try:
                drain()
                for helper in helpers:
                    if not helper.cancel():
                        helper.result()
            finally:
                failed.set()
        if errors:
            raise errors[0]
        return results


def block_limit(memory: int) -> int:
    """The side of the largest block for this memory. With its products and a few copies, an entry takes 48 bytes."""
    return max(8, int((memory / 48) ** 0.5))


def default_memory() -> int:
    """At most half of any limit, which leaves the rest for the data and the model."""
    return max(LEAST_MEMORY, min([DEFAULT_MEMORY, *(limit // 2 for limit in memory_limits())]))


def parse_memory(text: str) -> int:
    """Bytes from text such as `2GB`, `500M` or `1.5GiB`."""
    match = re.fullmatch(r"\s*(\d{1,15}\.?\d*|\.\d+)\s*([kmgt])(i?)b?\s*", text, re.IGNORECASE)
    if not match:
        raise InputError(f"--memory: '{text}' is not a size with a unit, such as 500MB or 2GB")
    size = int(float(match[1]) * (1024 if match[3] else 1000) ** ("kmgt".index(match[2].lower()) + 1))
    if size < LEAST_MEMORY:
        raise InputError(f"--memory: '{text}' is too little; give at least 1MB")
    return size


@cache
def _pool() -> "ThreadPoolExecutor":
    from concurrent.futures import ThreadPoolExecutor

    return ThreadPoolExecutor(max_workers=1024, thread_name_prefix="kernelcli")  # Started only as needed.


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.cache_clear)


@cache
def _blas_libraries(with_scipy: bool) -> dict[Any, int]:
    """Each loaded BLAS, with the threads that it had when first seen. SciPy brings its own."""
    from threadpoolctl import ThreadpoolController

    known = {one.filepath: threads for one, threads in _blas_libraries(False).items()} if with_scipy else {}
    found = ThreadpoolController().select(user_api="blas").lib_controllers
    return {one: known.get(one.filepath, one.num_threads) for one in found}


_blas_lock = threading.Lock()
_blas_wishes: list[int] = []


@contextmanager
def _blas_threads(count: int) -> Iterator[None]:
    """The setting is global, so the latest wish holds, and the last user restores it."""

    def apply() -> None:
        for library, original in _blas_libraries("scipy.linalg" in sys.modules).items():
            library.set_num_threads(_blas_wishes[-1] if _blas_wishes else original)

    with _blas_lock:
        _blas_wishes.append(count)
        apply()
    try:
        yield
    finally:
        with _blas_lock:
            del _blas_wishes[len(_blas_wishes) - 1 - _blas_wishes[::-1].index(count)]
            apply()


def single_threaded_blas() -> AbstractContextManager[None]:
    """Keeps BLAS from competing with our own threads."""
    return _blas_threads(1)
