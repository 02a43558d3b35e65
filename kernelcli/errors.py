"""What goes wrong, and how the user hears of it: errors stop the work, warnings are collected."""

import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar


class KernelcliError(Exception):
    """A failure with a message meant for the user. The system's fault, unless it is an InputError."""

    exit_code = 1


class InputError(KernelcliError, ValueError):
    """Bad usage, config or data. The message names the place, the cause and the fix."""

    exit_code = 2


class SettingError(InputError):
    """A bad value for one key, so that whoever knows where the key was written can say so."""

    def __init__(self, key: str, problem: str) -> None:
        super().__init__(key, problem)
        self.key = key
        self.problem = problem

    def __str__(self) -> str:
        return f"{self.key}: {self.problem}" if self.key else self.problem


class GpuError(KernelcliError):
    """CuPy, a CUDA library or the card has failed."""


class GpuMemoryError(MemoryError):
    """The card is full."""


class KernelcliWarning(UserWarning):
    """How a warning reaches a Python caller. The command line collects and prints its own."""


def suggestion(word: str, choices: Iterable[str]) -> str:
    """The end of a message about an unknown word: the nearest choice, or else the choices."""
    from difflib import get_close_matches

    by_folded = {choice.casefold(): choice for choice in choices}
    if near := get_close_matches(word.casefold(), by_folded, n=1):
        return f"did you mean '{by_folded[near[0]]}'?"
    shown = list(by_folded.values())
    return f"choose from {', '.join(shown[:24])}{', ...' if len(shown) > 24 else ''}"


def out_of_memory(error: MemoryError) -> str:
    if isinstance(error, GpuMemoryError):
        return "the GPU ran out of memory; stop other programs that use it, or use --device cpu"
    return "the system ran out of memory; lower --memory or --threads, or use fewer rows"


INSTALL_CUPY = (
    "install kernelcli with its `gpu` extra (CUDA 12) or its `gpu-cuda13` extra, "
    "which bring `cupy-cuda12x[ctk]` or `cupy-cuda13x[ctk]` with the CUDA libraries"
)
_CUPY_PACKAGES = ("cupy", "cupy_backends", "cupyx")
# As CUDA's runtime, its driver, and cuBLAS or cuSOLVER say it, when they allocate outside CuPy's pool.
_CARD_IS_FULL = ("cudaErrorMemoryAllocation", "CUDA_ERROR_OUT_OF_MEMORY", "_STATUS_ALLOC_FAILED")
_NO_CARD = ("NoDevice", "NO_DEVICE", "InsufficientDriver", "DevicesUnavailable", "driver is not found")


@contextmanager
def gpu_errors() -> Iterator[None]:
    """Turns CuPy's failures into a GpuError or a GpuMemoryError. Any operation on its arrays can raise them."""
    try:
        yield
    except Exception as error:
        if not _is_from_cupy(error):
            raise
        if isinstance(error, MemoryError) or any(sign in str(error) for sign in _CARD_IS_FULL):
            raise GpuMemoryError from error
        raise GpuError(f"{_gpu_failure(error)}, or use --device cpu") from error


def _is_from_cupy(error: Exception) -> bool:
    """By its class; or, since a missing library raises one of Python's or the loader's, by where it was raised."""
    modules = [type(error).__module__]
    trace = error.__traceback__ if isinstance(error, ImportError | OSError | RuntimeError) else None
    while trace:
        modules.append(trace.tb_frame.f_globals.get("__name__", ""))
        trace = trace.tb_next
    return any(module.partition(".")[0] in _CUPY_PACKAGES for module in modules)


def _gpu_failure(error: Exception) -> str:
    # CuPy wraps a failed import in a page of advice.
    origin = error.__cause__ if isinstance(error, ImportError) and error.__cause__ else error
    cause = " ".join(str(origin).split())[:200]
    kind = type(error).__name__
    if any(sign in cause for sign in _NO_CARD):
        return f"CuPy finds no usable GPU ({cause}); check the card and its driver with `nvidia-smi`"
    if kind in ("CompileException", "NVRTCError") or "headers" in cause:
        return f"CuPy cannot compile for this GPU ({cause}); {INSTALL_CUPY}"
    if isinstance(error, ImportError | OSError) or "NotFound" in kind or "failed to load" in cause:
        return f"CuPy cannot load a library ({cause}); {INSTALL_CUPY}"
    return f"the GPU failed ({cause}); check it with `nvidia-smi` and run again"


def missing_extra(feature: str, package: str, extra: str) -> InputError:
    return InputError(
        f"{feature} needs {package}; install it with `pip install {package}`, or kernelcli with its `{extra}` extra"
    )


_listener: ContextVar[Callable[[str], None] | None] = ContextVar("warning_listener", default=None)


def warn(message: str) -> None:
    if listener := _listener.get():
        listener(message)
    else:
        warnings.warn(message, KernelcliWarning, stacklevel=2)


@contextmanager
def collect_warnings(echo: Callable[[str], None] | None = None) -> Iterator[list[str]]:
    """Gather each distinct warning raised inside the block, passing it to `echo` when first seen."""
    seen: list[str] = []

    def listen(message: str) -> None:
        if message not in seen:
            seen.append(message)
            if echo:
                echo(message)

    token = _listener.set(listen)
    try:
        yield seen
    finally:
        _listener.reset(token)


@contextmanager
def warnings_about(subject: str) -> Iterator[None]:
    """Put `subject` in front of each warning raised inside the block, unless that names it already."""
    messages: list[str] = []
    try:
        with collect_warnings(messages.append):
            yield
    finally:
        for message in messages:
            warn(message if subject in message.partition(": ")[0] else f"{subject}: {message}")
