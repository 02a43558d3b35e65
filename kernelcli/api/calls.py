"""What every call into the API shares: its resources, and how its warnings reach the caller."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from numbers import Integral

from kernelcli.errors import InputError, KernelcliWarning, collect_warnings
from kernelcli.resources import LEAST_MEMORY, Resources, parse_memory


def resources_of(threads: int | None, memory: int | str | None) -> Resources:
    if threads is not None and not (isinstance(threads, Integral) and threads >= 1):
        raise InputError(f"threads: expected a whole number from 1, or None for all, got {threads!r}")
    if isinstance(memory, str):
        memory = parse_memory(memory)
    if memory is not None and not (isinstance(memory, Integral) and memory >= LEAST_MEMORY):
        raise InputError(f"memory: expected a size such as '2GB', or {LEAST_MEMORY:,} bytes or more")
    return Resources(threads and int(threads), memory and int(memory))


@contextmanager
def relayed_warnings() -> Iterator[list[str]]:
    """Issues each distinct warning once, after the work, from the line that called the API."""
    with collect_warnings() as messages:
        yield messages
    for message in messages:
        warnings.warn(message, KernelcliWarning, stacklevel=4)  # Past contextlib and the API's function.


def check_level(interval: object) -> None:
    if interval is not None and not (isinstance(interval, float) and 0 < interval < 1):
        raise InputError(f"interval: expected a number between 0 and 1, such as 0.9, got {interval!r}")
