"""A journal: one JSON record a line, appended safely by any number of processes. See docs/sweeps.md."""

import json
import os
import re
import stat
from codecs import BOM_UTF8
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import msgspec
from msgspec import structs

from kernelcli.config.paths import absolute_from, converted, relative_to, with_paths
from kernelcli.datasets import PATH_KEYS
from kernelcli.errors import InputError, KernelcliError, warn
from kernelcli.schema import json_safe
from kernelcli.sweep.records import SCHEMA, Record, checked_record

_START = b'{"schema":'
_ALWAYS_WRITTEN = Record.__struct_fields__[: Record.__struct_fields__.index("version")]
_HEAD = 1 << 20  # A journal shows what it is within this many bytes.
_LINE = re.compile(rb"[^\0\r\n]+")  # A crash can leave NUL bytes where a line was, line end and all.


def read_journal(path: str, missing_ok: bool = False) -> list[Record]:
    if missing_ok and not os.path.exists(path):
        return []
    records = []
    faults: dict[int, str] = {}  # By line: the cause, where it is more than a tear.
    newer = None
    folder = os.path.dirname(path) if os.path.isfile(path) else ""
    for number, whole_line in enumerate(_content(path, whole=True).splitlines(), 1):
        _, zeroed, line = whole_line.rpartition(b"\0")
        if zeroed:
            faults[number] = ""
        try:
            entry = json.loads(line)
            if entry["schema"] > SCHEMA:
                newer = f"{path}, line {number}: is from a newer kernelcli; upgrade to read it"
                break
            records.append(_with_paths(checked_record(entry), absolute_from(folder)))
        except (InputError, msgspec.ValidationError) as error:
            faults[number] = f" ({error!s:.200})"
        except (ValueError, TypeError, LookupError, ArithmeticError, RecursionError):
            if line.strip():
                faults[number] = ""
    if newer:
        raise InputError(newer)
    if faults:
        first = f"line {min(faults)}{faults[min(faults)]}"
        warn(f"{path}: skipped {len(faults)} damaged or incomplete line(s), the first being {first}")
    return records


def check_journal(path: str) -> None:
    """Refuse to append to a file that is something else."""
    if not os.path.exists(path):
        return
    if stat.S_ISFIFO(os.stat(path).st_mode):
        raise InputError(f"{path}: is a pipe, and a journal must be read back; name a file")
    _content(path, whole=False)


def append(path: str, record: Record | None) -> None:
    """With no record, it only makes sure that the file exists."""
    record = record and _with_paths(record, relative_to(path))
    line = json.dumps(_fields(record), separators=(",", ":")).encode() + b"\n"
    try:
        with open(path, "ab+") as stream:
            if record is None:
                return
            _lock(stream.fileno(), exclusive=True)
            if stream.seek(0, os.SEEK_END):
                stream.seek(-1, os.SEEK_END)
                if stream.read(1) != b"\n":  # After a torn line.
                    line = b"\n" + line
            stream.write(line)
    except OSError as error:
        raise KernelcliError(f"cannot write {path}: {error.strerror or error}") from None


def _with_paths(record: Record, convert: Callable[[str], str]) -> Record:
    """In the file, the paths of data are relative to the journal. In memory they are absolute."""
    swept = {"dataset", *(f"dataset.{key}" for key in PATH_KEYS)}
    settings = {
        key: converted(value, convert) if key in swept else value for key, value in record.settings.items()
    }
    return structs.replace(record, config=with_paths(record.config, convert), settings=settings)


def _fields(record: Record | None) -> dict[str, Any]:
    fields = json_safe(msgspec.to_builtins(record)) or {}
    return {name: value for name, value in fields.items() if name in _ALWAYS_WRITTEN or value}


def _content(path: str, whole: bool) -> bytes:
    """Every command decides here what a journal is, so that they agree."""
    try:
        source = 0 if path == "-" else path
        status = os.stat(source)
        is_device = stat.S_ISCHR(status.st_mode) or stat.S_ISBLK(status.st_mode)
        if is_device and not os.path.samestat(status, os.stat(os.devnull)):
            raise InputError(f"{path}: is a device, not a journal; name a file")
        with open(source, "rb", closefd=path != "-") as stream:
            _lock(stream.fileno(), exclusive=False)
            head = stream.read(_HEAD)
            if not _starts_a_journal(head):
                raise InputError(
                    f"{path}: is not a kernelcli journal; name a new file, or one that --journal wrote"
                )
            return head.removeprefix(BOM_UTF8) + (stream.read() if whole else b"")
    except OSError as error:
        raise InputError(f"{path}: cannot read the journal: {error.strerror}") from None


def _starts_a_journal(head: bytes) -> bool:
    """It has a record, or else nothing but what a crash leaves of one."""
    only_scraps = len(head) < _HEAD
    for match in _LINE.finditer(head.removeprefix(BOM_UTF8)):
        line = match[0].strip()
        if line.startswith(_START):
            return True
        with suppress(msgspec.DecodeError, ValueError, RecursionError):
            msgspec.json.decode(line, type=Record, strict=False)  # Another tool may have reordered its keys.
            return True
        only_scraps &= _START.startswith(line)
    return only_scraps


def _lock(descriptor: int, exclusive: bool) -> None:
    """Held until the file closes. Where the system has no locks, appending in one write still keeps lines whole."""
    with suppress(ImportError, OSError):
        import fcntl

        fcntl.flock(descriptor, fcntl.LOCK_EX if exclusive else fcntl.LOCK_SH)
