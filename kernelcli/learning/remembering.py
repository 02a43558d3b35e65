"""A cache of learned kernels. The trials of a chain, and the refit after them, would learn on the same rows again."""

from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from kernelcli.learning.result import Learning

_known: ContextVar[dict[Hashable, Learning] | None] = ContextVar("known", default=None)


@contextmanager
def remembering(known: dict[Hashable, Learning] | None = None) -> Iterator[None]:
    """Keep the results of `recall` during the block, on all its threads.

    They are added to `known`, which may outlive the block, or else to those of an outer block.
    """
    known = _known.get() if known is None else known
    token = _known.set({} if known is None else known)
    try:
        yield
    finally:
        _known.reset(token)


def recall(key: Callable[[], Hashable], learn: Callable[[], Learning]) -> Learning:
    """Return the result of `learn`, or the one that is kept under the same key."""
    if (known := _known.get()) is None:
        return learn()
    own = key()
    return known.get(own) or known.setdefault(own, learn())
