"""How much of the machine this process may use: its cores, and its container's limits."""

import os
from collections.abc import Iterator
from contextlib import suppress
from functools import cache

MEMBERSHIPS = "/proc/self/cgroup"
CGROUPS = "/sys/fs/cgroup"


def visible_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def usable_cores() -> int:
    return min((visible_cores(), *_cpu_quotas()))


def available_threads() -> int:
    """The default. OMP_NUM_THREADS is also how joblib, Dask and job schedulers give a worker its share."""
    outermost = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0]  # It may list nested levels.
    return min([usable_cores(), *_positive(outermost)])


@cache
def memory_limits() -> list[int]:
    """In bytes: those of the cgroups, and the machine's own."""
    names = ("memory.max", "memory.high", "memory.limit_in_bytes")
    texts = [_read(f"{folder}/{name}") for folder in _cgroups("memory") for name in names]
    with suppress(AttributeError, ValueError, OSError):
        texts.append(str(os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")))
    return _positive(*texts)


@cache
def _cpu_quotas() -> list[int]:
    """In whole cores, rounded down: threads that outrun a quota are all paused."""
    quotas = []
    for folder in _cgroups("cpu"):
        words = _read(f"{folder}/cpu.max").split()
        words = words or [_read(f"{folder}/cpu.cfs_{name}_us") for name in ("quota", "period")]
        match _positive(*words):
            case [quota, period]:
                quotas.append(max(1, quota // period))
    return quotas


def _cgroups(controller: str) -> Iterator[str]:
    """The folders of this process's cgroup and of those above it, whose limits all apply."""
    mount, path = CGROUPS, ""
    for line in _read(MEMBERSHIPS).splitlines():
        controllers, _, path_there = line.partition(":")[2].partition(":")
        if controller in controllers.split(","):  # Version 1 has a tree for each controller.
            mount, path = f"{CGROUPS}/{controller}", path_there
            break
        if not controllers:
            path = path_there
    steps = [step for step in path.split("/") if step not in ("", "..")]
    # A container may see the host's path, while only its own part of the tree is mounted.
    while steps and not os.path.isdir(os.path.join(mount, *steps)):
        del steps[0]
    return (os.path.join(mount, *steps[:depth]) for depth in range(len(steps) + 1))


def _read(path: str) -> str:
    with suppress(OSError), open(path, "rb") as file:
        return os.fsdecode(file.read())
    return ""


def _positive(*texts: str) -> list[int]:
    """Those that are whole numbers above 0. The rest, such as `max` and -1, set no limit."""
    return [int(text) for text in texts if len(text) < 30 and text.strip().isdecimal() and int(text)]
