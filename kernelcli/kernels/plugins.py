"""Loading users' kernels: from a file that the command line names, or from installed packages' entry points.

A config or a model file names only a kernel, and never code. Defining a kernel's class enters it in KINDS.
"""

import os
import sys
from functools import cache

from kernelcli.errors import InputError, warn

ENTRY_POINTS = "kernelcli.kernels"
ADVICE = "a kernel of your own needs --plugin FILE.py"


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
        # Unlike `exec_module`, this leaves no cache.
        exec(loader.source_to_code(loader.get_data(loader.path), loader.path), vars(module))
    except Exception as error:
        import traceback

        lines = [
            frame.lineno
            for frame in traceback.extract_tb(error.__traceback__)
            if frame.filename == loader.path
        ]
        where = f", line {lines[-1]}" if lines else ""
        raise InputError(f"--plugin {path}{where}: {type(error).__name__}: {error}") from None


@cache
def load_entry_points() -> None:
    """All of them, so that a name in a config never picks the code that runs. Finding them is slow."""
    from importlib.metadata import entry_points

    for entry in entry_points(group=ENTRY_POINTS):
        try:
            entry.load()
        except Exception as error:
            warn(f"the plugin {entry.name} ({entry.value}) did not load: {type(error).__name__}: {error}")
