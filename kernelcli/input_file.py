"""Reading files: bytes from a file or stdin, unpacked if need be, and the text that they spell."""

import codecs
import io
import math
import os
import re
import stat
import sys
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from copy import copy
from importlib import import_module
from itertools import chain
from typing import IO

from kernelcli import limits
from kernelcli.arrays import format_bytes
from kernelcli.errors import InputError

ZIP_MAGIC = b"PK\x03\x04"

_MACOS_JUNK = r"^__MACOSX|(^|/)(\.DS_Store|\._[^/]*)$"
_CHUNK = 1 << 20
_BLOCK = 1 << 16
_HEAD = 1 << 12
_PACKERS = {b"\x1f\x8b": "gzip", b"\xfd7zXZ\x00": "lzma", **{b"BZh%d1AY" % n: "bz2" for n in range(1, 10)}}
_ZERO_BYTES_OF = {"utf_16_be": slice(0, None, 2), "utf_16_le": slice(1, None, 2)}  # In Latin text.

_piped: ContextVar[dict[str, bytes] | None] = ContextVar("piped", default=None)


@contextmanager
def keeping_pipes() -> Iterator[None]:
    """Remember what is read from stdin and from named pipes, for a job that reads its data more than once."""
    token = _piped.set({})
    try:
        yield
    finally:
        _piped.reset(token)


class InputFile:
    """Content that can be read more than once. A plain file stays on disk, so that it can be streamed.

    If there is no such file, the message suggests a neighbour, or one of the `builtin_sets`.
    """

    def __init__(self, path: str, builtin_sets: Collection[str] = ()) -> None:
        self.origin = "stdin" if path == "-" else shown_path(path)
        self._path = path
        self._content: bytes | None = None
        self.members: list[str] = []  # The files inside, if this is a zip archive of several.
        try:
            self._fetch()
        except FileNotFoundError:
            raise InputError(f"{self.origin}: no such file{_near_miss(path, builtin_sets)}") from None
        except IsADirectoryError:
            raise InputError(f"{self.origin}: is a folder; name a file in it") from None
        except (OSError, ValueError) as error:
            raise InputError(f"{self.origin}: cannot be read: {getattr(error, 'strerror', error)}") from None
        packer = next((name for magic, name in _PACKERS.items() if self.head.startswith(magic)), None)
        if packer:
            with self.decoding(f"{packer.replace('lzma', 'xz')} file"), self.open() as packed:
                self._unpack(import_module(packer).open(packed))
        if self.head.startswith(ZIP_MAGIC):
            self._open_archive()

    def _fetch(self) -> None:
        kept = {} if (given := _piped.get()) is None else given
        if self._path in kept:
            self._hold(kept[self._path])
            return
        if self._path == "-":
            if sys.stdin is None or sys.stdin.isatty():
                raise OSError(0, "nothing is piped in")
            self._hold(kept.setdefault(self._path, sys.stdin.buffer.read()))
            return
        with open(self._path, "rb") as file:
            status = os.fstat(file.fileno())
            if stat.S_ISREG(status.st_mode):
                self.size = status.st_size
                self.head = file.read(_HEAD)
            elif stat.S_ISCHR(status.st_mode) and not file.isatty():
                raise OSError(0, "it is a device, not a file")
            else:
                self._hold(kept.setdefault(self._path, file.read()))

    def _hold(self, content: bytes) -> None:
        self._content = content
        self.size = len(content)
        self.head = content[:_HEAD]

    def _unpack(self, stream: IO[bytes]) -> None:
        unpacked = io.BytesIO()
        with stream:
            while chunk := stream.read(_CHUNK):
                unpacked.write(chunk)
                limits.check_unpacked_size(self.origin, unpacked.tell(), self.size)
        self._hold(unpacked.getvalue())

    def _open_archive(self) -> None:
        import zipfile

        with self.decoding("zip archive"), self.open() as packed, zipfile.ZipFile(packed) as archive:
            files = [file for file in archive.infolist() if not file.is_dir()]
            files = [file for file in files if not re.search(_MACOS_JUNK, file.filename)]
            limits.check_unpacked_size(self.origin, sum(file.file_size for file in files), self.size)
            if len(files) == 1 and not files[0].filename.endswith(".npy"):
                self._unpack(archive.open(files[0]))
            else:
                self.members = [file.filename for file in files]

    def member(self, name: str) -> "InputFile":
        """One of its `members`."""
        import zipfile

        inner = copy(self)
        inner.origin = f"{self.origin}/{name}"
        inner.members = []
        with self.decoding("zip archive"), self.open() as packed, zipfile.ZipFile(packed) as archive:
            inner._unpack(archive.open(name))
        return inner

    @property
    def path_on_disk(self) -> str | None:
        """None for content that was piped in or unpacked."""
        return self._path if self._content is None else None

    @property
    def is_model(self) -> bool:
        """Whether `--save` wrote it."""
        return "model.json" in self.members

    def open(self) -> IO[bytes]:
        return open(self._path, "rb") if self._content is None else io.BytesIO(self._content)

    @contextmanager
    def decoding(self, kind: str) -> Iterator[None]:
        """Turn a decoding library's failure into a message. Each has error types of its own."""
        try:
            yield
        except (InputError, KeyboardInterrupt, SystemExit):
            raise
        except BaseException as error:  # A panic in a Rust library is not an Exception.
            cause = " ".join(str(error).split())[:200] or type(error).__name__
            raise InputError(
                f"{self.origin}: is not a readable {kind} ({cause}); save or fetch it again"
            ) from None


class TextFile:
    """A file as lines of text, whatever its encoding and line ends."""

    def __init__(self, file: InputFile, encoding: str | None = None) -> None:
        self.file = file
        self.origin = file.origin
        self.encoding = codecs.lookup(encoding or _detect_encoding(file)).name

    def lines(self) -> Iterator[str]:
        """Refuses bad bytes, binary content and endless lines before a parser meets them."""
        return chain.from_iterable(map(io.StringIO, self._passages()))

    def _passages(self) -> Iterator[str]:
        """Many whole lines at a time, since checking each line alone would slow every reader."""
        encoding = "utf-8-sig" if self.encoding == "utf-8" else self.encoding
        with self.file.open() as raw, io.TextIOWrapper(raw, encoding) as stream:
            try:
                while passage := stream.read(_BLOCK):
                    rest_of_line = stream.readline(limits.MAX_LINE_BYTES)
                    passage += rest_of_line
                    if "\0" in passage:
                        raise InputError(
                            f"{self.origin}: holds binary data, not text; kernelcli reads delimited text, "
                            "LIBSVM, ARFF, FASTA, .npy, .npz, .mat, .xlsx and Parquet"
                        )
                    if len(rest_of_line) == limits.MAX_LINE_BYTES:
                        limit = format_bytes(limits.MAX_LINE_BYTES)
                        raise InputError(
                            f"{self.origin}: has a line longer than {limit}; write one row a line"
                        )
                    yield passage
            except UnicodeError as error:
                raise InputError(
                    f"{self.origin}, line {_line_of(error, raw)}: is not {self.encoding} text; "
                    "save it as UTF-8, or set dataset.encoding"
                ) from None


def _detect_encoding(file: InputFile) -> str:
    from charset_normalizer import from_bytes

    # Almost any bytes decode as UTF-16, and the library can mistake its byte order. So without a byte order
    # mark it is offered only where its zero bytes show.
    head = file.head
    unmarked = [name for name, places in _ZERO_BYTES_OF.items() if head[places].count(0) > len(head) / 4]
    # The library weighs text as prose, and reads a table's €5 as â‚¬5. Given one byte to weigh, it goes by
    # the byte order mark, or else takes the first encoding that decodes.
    match = from_bytes(
        _sample(file),
        cp_isolation=["utf_16", "utf_32", *(unmarked or ["utf_8", "cp1252"])],
        steps=1,
        chunk_size=1,
        threshold=math.inf,
        preemptive_behaviour=False,
    ).best()
    if match is None:
        raise InputError(
            f"{file.origin}: is not UTF-8, Windows-1252, UTF-16 or UTF-32 text; "
            "save it as UTF-8, or set dataset.encoding"
        )
    return match.encoding


def _sample(file: InputFile) -> bytes:
    """The first block and those that are not ASCII. The library would hold a large file whole, twice over."""
    with file.open() as stream:
        sample = bytearray(stream.read(_BLOCK))
        while block := stream.read(_BLOCK):
            if not block.isascii():
                sample += block
            if len(sample) > _CHUNK and sample[-4:].isascii():  # Never stop inside a character.
                break
    return bytes(sample)


def _line_of(error: UnicodeError, stream: IO[bytes]) -> int:
    """The line of the byte at which decoding `stream` has just failed."""
    if not isinstance(error, UnicodeDecodeError):
        return 1
    offset = stream.tell() - len(error.object) + error.start
    stream.seek(0)
    return stream.read(offset).count(b"\n") + 1


def shown_path(path: str) -> str:
    try:
        return path.removeprefix(os.getcwd() + os.sep)
    except OSError:
        return path


def _near_miss(path: str, builtin_sets: Collection[str]) -> str:
    from difflib import get_close_matches

    folder, name = os.path.split(path)
    try:
        neighbours = os.listdir(folder or ".")
    except OSError:
        neighbours = []
    if near := get_close_matches(name, [*neighbours, *builtin_sets], n=1, cutoff=0.7):
        kind = "" if near[0] in neighbours else "the built-in set "
        return f"; did you mean {kind}'{near[0]}'?"
    if builtin_sets and "." not in name:
        return f"; the built-in sets are {', '.join(builtin_sets)}"
    return ""
