"""A kernel's continuous parameters as one flat list, for an optimiser."""

from collections.abc import Callable, Sequence
from typing import Any

from msgspec import structs

from kernelcli.kernels.base import Kernel


def tunable_values(kernel: Kernel) -> list[float]:
    """Every real number above 0, depth first."""
    values: list[float] = []

    def note(value: float) -> float:
        values.append(value)
        return value

    _mapped(kernel, note)
    return values


def with_values(kernel: Kernel, values: Sequence[float]) -> Kernel:
    remaining = iter(values)
    return _mapped(kernel, lambda old: next(remaining))


def _mapped(value: Any, change: Callable[[float], float]) -> Any:
    if isinstance(value, Kernel):
        fields = (name for name in value.__struct_fields__ if name not in value.fixed_parameters)
        return structs.replace(value, **{name: _mapped(getattr(value, name), change) for name in fields})
    if isinstance(value, tuple):
        return tuple(_mapped(item, change) for item in value)
    return change(value) if isinstance(value, float) and value > 0 else value
