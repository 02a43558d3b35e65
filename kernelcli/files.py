"""Writing files so that nothing is lost: never over an input, and never half way."""

import os
import stat
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import BinaryIO

from kernelcli.errors import InputError, KernelcliError
from kernelcli.signals import cleaning_up


def check_outputs(outputs: dict[str, str | None], inputs: Iterable[str | None]) -> None:
    """Refuse, before any work is done, an output that cannot be written or that is another file of the job."""
    taken = {path: "an input" for path in inputs if path and path != "-" and os.path.isfile(path)}
    for option, path in outputs.items():
        if path is None or is_stream(path):
            continue
        if path in ("", "-") or os.path.isdir(path) or path.endswith(os.sep):
            raise InputError(f"{option}: '{path}' is not the name of a file")
        folder = os.path.dirname(os.path.realpath(path))
        if not os.path.isdir(folder):
            raise InputError(f"{option}: the folder of {path} does not exist")
        if not os.access(folder, os.W_OK) or (os.path.exists(path) and not os.access(path, os.W_OK)):
            raise InputError(f"{option}: there is no permission to write {path}")
        for other, role in taken.items():
            if _same_file(path, other):
                problem = f"{path} is also {role}, and would be overwritten"
                raise InputError(f"{option}: {problem}; choose another name")
        taken[path] = f"the file of {option}"


def _same_file(path: str, other: str) -> bool:
    if os.path.exists(path) and os.path.exists(other):
        return os.path.samefile(path, other)
    return os.path.realpath(path) == os.path.realpath(other)


def is_stream(path: str) -> bool:
    """A pipe or a device, which cannot be replaced as a file can."""
    if path.startswith("/dev/std"):
        return True
    return os.path.exists(path) and not os.path.isfile(path) and not os.path.isdir(path)


@contextmanager
def replacing(path: str) -> Iterator[BinaryIO]:
    """A new file that takes the place of `path` only once it is complete."""
    try:
        if is_stream(path):
            with open(path, "ab") as stream:
                yield stream
            return
        final = os.path.realpath(path)
        temporary = os.path.join(os.path.dirname(final), f".kernelcli-{os.urandom(6).hex()}.tmp")
        with cleaning_up(lambda: os.unlink(temporary)):
            with open(temporary, "xb") as stream:
                yield stream
                stream.flush()
                os.fsync(stream.fileno())
            if os.path.exists(final):
                os.chmod(temporary, stat.S_IMODE(os.stat(final).st_mode))
            os.replace(temporary, final)
    except OSError as error:
        raise KernelcliError(f"cannot write {path}: {error.strerror or error}") from None
