"""A journal: one JSON record a line, appended safely by any number of processes. See docs/sweeps.md."""

import json
import os
import sys
from codecs import BOM_UTF8
from contextlib import suppress

import msgspec

from kernelcli.errors import InputError, KernelcliError, warn
from kernelcli.schema import json_safe
from kernelcli.sweep.records import SCHEMA, Record

_START = b'{"schema":'


def read_journal(path: str, missing_ok: bool = False) -> list[Record]:
    try:
        with open(sys.stdin.fileno() if path == "-" else path, "rb", closefd=path != "-") as stream:
            _lock(stream.fileno(), exclusive=False)
            lines = stream.read().removeprefix(BOM_UTF8).splitlines()
    except OSError as error:
        if missing_ok and isinstance(error, FileNotFoundError):
            return []
        raise InputError(f"{path}: cannot read the journal: {error.strerror}") from None
    records = []
    torn = []  # The numbers of lines that a killed process left unfinished.
    for number, line in enumerate(lines, 1):
        try:
            entry = json.loads(line)
            if entry["schema"] > SCHEMA:
                raise InputError(f"{path}, line {number}: is from a newer kernelcli; upgrade to read it")
            records.append(msgspec.convert(entry, Record, strict=False))
        except InputError:
            raise
        except (ValueError, TypeError, KeyError, RecursionError):
            if line.strip():
                torn.append(number)
    if torn and not records and not all(_may_be_torn(lines[number - 1]) for number in torn):
        raise _foreign(path)
    if torn:
        warn(f"{path}: skipped {len(torn)} incomplete line(s), the first being line {torn[0]}")
    return records


def check_journal(path: str) -> None:
    """Refuse to append to a file that is something else."""
    if os.path.isfile(path):
        with open(path, "rb") as stream:
            head = stream.read(64).removeprefix(BOM_UTF8).lstrip()
        if not _may_be_torn(head.partition(b"\n")[0]):
            raise _foreign(path)


def append(path: str, record: Record | None) -> None:
    """With no record, it only makes sure that the file exists."""
    line = json.dumps(json_safe(msgspec.to_builtins(record)), separators=(",", ":")).encode() + b"\n"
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


def _may_be_torn(line: bytes) -> bool:
    return line.startswith(_START) or _START.startswith(line)


def _foreign(path: str) -> InputError:
    return InputError(f"{path}: is not a kernelcli journal; name a new file, or one that --journal wrote")


def _lock(descriptor: int, exclusive: bool) -> None:
    """Held until the file closes. Where the system has no locks, appending in one write still keeps lines whole."""
    with suppress(ImportError, OSError):
        import fcntl

        fcntl.flock(descriptor, fcntl.LOCK_EX if exclusive else fcntl.LOCK_SH)
