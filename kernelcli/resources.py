"""The threads and memory that a job may use."""

import os
import re
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import copy_context
from functools import cache
from typing import TYPE_CHECKING, Any, TypeVar

from kernelcli.errors import InputError

if TYPE_CHECKING:
    from concurrent.futures import ThreadPoolExecutor

Item = TypeVar("Item")
Result = TypeVar("Result")

DEFAULT_MEMORY = 2 * 10**9
LEAST_MEMORY = 10**6


class CancelledError(Exception):
    """Ends a worker whose result is no longer wanted."""


class Resources:
    """A number of threads and a budget, in bytes, for working memory beyond the data itself."""

    def __init__(self, threads: int | None = None, memory: int | None = None) -> None:
        self.threads = threads or available_threads()
        self.memory = memory or DEFAULT_MEMORY
        self._cancelled: tuple[threading.Event, ...] = ()

    def with_memory(self, memory: int) -> "Resources":
        other = Resources(self.threads, memory)
        other._cancelled = self._cancelled
        return other

    def check_cancelled(self) -> None:
        if any(flag.is_set() for flag in self._cancelled):
            raise CancelledError

    def map(self, work: Callable[[Item, "Resources"], Result], items: Sequence[Item]) -> list[Result]:
        """Run `work` on each item, in parallel, giving each its share of these resources."""
        lanes = min(self.threads, len(items))
        if lanes <= 1:
            self.check_cancelled()
            return [work(item, self) for item in items]

        failed = threading.Event()
        share = Resources(self.threads // lanes, self.memory // lanes)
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


def available_threads() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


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
def _blas() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")


_blas_lock = threading.Lock()
_blas_limits: list[Any] = []


@contextmanager
def single_threaded_blas() -> Iterator[None]:
    """Keep BLAS from competing with our threads. Its setting is global, so the last user restores it."""
    with _blas_lock:
        _blas_limits.append(None if _blas_limits else _blas().limit(limits=1))
    try:
        yield
    finally:
        with _blas_lock:
            if limit := _blas_limits.pop():
                limit.restore_original_limits()
