"""The GPU back end. CuPy is slow to import, so only `open_device` imports it."""

from importlib.util import find_spec
from typing import TYPE_CHECKING

from kernelcli.errors import InputError

if TYPE_CHECKING:
    from kernelcli.backends.gpu.device import Device


def open_device() -> "Device":
    if find_spec("cupy") is None:
        raise InputError(
            "--device gpu needs CuPy; install kernelcli with its `gpu` extra, or the CuPy build for your CUDA, "
            "such as `pip install cupy-cuda12x`"
        )
    from kernelcli.backends.gpu.device import Device

    try:
        import cupy

        return Device(cupy)
    except (ImportError, OSError, RuntimeError) as error:
        cause = " ".join(str(error).split())[:200]
        raise InputError(f"--device gpu: CuPy finds no usable GPU ({cause}); use --device cpu") from None


def gpu_name() -> str | None:
    try:
        return open_device().name
    except InputError:
        return None
