"""The option `--plugin`, which every command takes."""

import inspect
from collections.abc import Callable
from functools import wraps
from typing import Annotated, Any

from kernelcli.cli.options import option
from kernelcli.errors import InputError, KernelcliError

_Plugins = Annotated[
    list[str] | None,
    option("--plugin FILE.py", "Run this file, for the kernels that it defines; repeatable."),
]


def with_plugins(command: Callable[..., None]) -> Callable[..., None]:
    @wraps(command)
    def call(*, plugins: list[str] | None, **values: Any) -> None:
        if plugins and values.get("scheduler"):
            raise InputError(
                "--plugin: Dask workers cannot load a file; leave out --scheduler, or install the kernel on "
                "each worker as a package with a `kernelcli.kernels` entry point"
            )
        for path in plugins or []:
            _load(path)
        try:
            command(**values)
        except (KernelcliError, MemoryError):
            raise
        except (Exception, SystemExit) as error:
            _blame_plugin(error)
            raise

    extra = inspect.Parameter("plugins", inspect.Parameter.KEYWORD_ONLY, default=None, annotation=_Plugins)
    parameters = [*inspect.signature(command).parameters.values(), extra]
    call.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    return call


def _blame_plugin(error: BaseException) -> None:
    """A traceback would bury the one line that is the user's. Installed kernels count too."""
    from kernelcli.kernels import KINDS
    from kernelcli.kernels.plugins import failure_in

    modules = {kind.__module__ for kind in KINDS.values() if not kind.__module__.startswith("kernelcli.")}
    if failure := failure_in(modules, error):
        raise InputError(failure) from None


def _load(path: str) -> None:
    from kernelcli.kernels import KINDS
    from kernelcli.kernels.plugins import load_file

    before = dict(KINDS)
    load_file(path)
    if before == KINDS:
        raise InputError(
            f"--plugin {path}: defines no kernel; write a subclass of kernelcli.CustomKernel in it"
        )
