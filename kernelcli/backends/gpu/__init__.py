"""The GPU back end. CuPy is slow to import, so only `open_device` imports it."""

from importlib.util import find_spec
from typing import TYPE_CHECKING

from kernelcli.errors import INSTALL_CUPY, GpuError, InputError, gpu_errors, out_of_memory, warn

if TYPE_CHECKING:
    from kernelcli.backends.gpu.device import Device


def open_device() -> "Device":
    """A card that has compiled the kernels and run a product, so that a broken install is found before any work."""
    if find_spec("cupy") is None:
        raise InputError(f"--device gpu needs CuPy; {INSTALL_CUPY}")
    from kernelcli.backends.gpu.device import Device

    try:
        with gpu_errors():
            import cupy

            return Device(cupy)
    except GpuError as error:
        raise InputError(f"--device gpu: {error}") from None


def gpu_name() -> str | None:
    """None if no card works; with a warning that says why, if CuPy is installed."""
    if find_spec("cupy") is None:
        return None
    try:
        return open_device().name
    except InputError as error:
        warn(str(error))
    except MemoryError as error:
        warn(out_of_memory(error))
    return None
