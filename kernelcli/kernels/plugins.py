"""Loading users' kernels: from a file that the command line names, or from installed packages' entry points.

A config or a model file names only a kernel, and never code. Defining a kernel's class enters it in KINDS.
"""

import os
import sys
from collections.abc import Collection
from functools import cache
from typing import Any

from kernelcli.errors import InputError, warn
from kernelcli.input_file import shown_path

ENTRY_POINTS = "kernelcli.kernels"
ADVICE = "a kernel of your own needs --plugin FILE.py"
_NOT_USERS = ("kernelcli", "msgspec", "builtins")  # The packages that built-in kernels inherit from.

_loaded_sources: dict[str, bytes] = {}  # The code that --plugin ran, by the name of its module.


def load_file(path: str) -> None:
    from importlib.machinery import SourceFileLoader
    from importlib.util import module_from_spec, spec_from_loader

    if not os.path.isfile(path):
        raise InputError(f"--plugin {path}: no such file")
    name = f"kernelcli_plugin_{os.urandom(4).hex()}"  # Its own name might hide an installed module.
    loader = SourceFileLoader(name, os.path.abspath(path))
    spec = spec_from_loader(name, loader)
    assert spec is not None
    module = sys.modules[name] = module_from_spec(spec)
    try:
        source = _loaded_sources[name] = loader.get_data(loader.path)
        # Unlike `exec_module`, this leaves no cache.
        exec(loader.source_to_code(source, loader.path), vars(module))
    except (Exception, SystemExit) as error:
        failure = failure_in([name], error) or f"{path}: {described(error)}"
        raise InputError(f"--plugin {failure}") from None


def source_hash(kernel_class: type) -> str | None:
    """A hash of the files that define a user's kernel and its base classes. None if there are none."""
    import hashlib

    ancestors = [one for one in kernel_class.__mro__ if one.__module__.partition(".")[0] not in _NOT_USERS]
    sources = [_loaded_sources.get(one.__module__) or _module_source(one) for one in ancestors]
    code = b"".join(dict.fromkeys(filter(None, sources)))
    return hashlib.sha256(code).hexdigest()[:32] if code else None


@cache
def _module_source(kernel_class: type) -> bytes | None:
    """It is read once for each class, because a later edit does not change the code that is running."""
    module: Any = sys.modules.get(kernel_class.__module__)
    try:
        source: bytes = module.__loader__.get_data(module.__file__)  # It can read inside a zip file too.
    except (AttributeError, OSError):
        return None
    return source


def failure_in(modules: Collection[str], error: BaseException) -> str | None:
    """The error, with the last line that it passed through in these modules, if there is one."""
    from traceback import walk_tb

    for frame, line in reversed(list(walk_tb(error.__traceback__))):
        if frame.f_globals.get("__name__") in modules:
            return f"{shown_path(frame.f_code.co_filename)}, line {line}: {described(error)}"
    return None


def described(error: BaseException) -> str:
    if isinstance(error, SystemExit):
        return f"called sys.exit({error.code!r}), but a plugin must not end the program"
    return f"{type(error).__name__}: {error}"


@cache
def load_entry_points() -> None:
    """All of them, so that a name in a config never picks the code that runs. Finding them is slow."""
    from importlib.metadata import entry_points

    for entry in entry_points(group=ENTRY_POINTS):
        try:
            entry.load()
        except SystemExit as error:
            raise InputError(f"the plugin {entry.name} ({entry.value}) {described(error)}") from None
        except Exception as error:
            warn(f"the plugin {entry.name} ({entry.value}) did not load: {described(error)}")
