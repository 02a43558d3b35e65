"""Bytes from a file or stdin, unpacked if need be, and the text that they spell."""

import codecs
import io
import os
import stat
import sys
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from typing import IO

from kernelcli import limits
from kernelcli.arrays import format_bytes
from kernelcli.errors import InputError

_CHUNK = 1 << 20
_PACKERS = {b"\x1f\x8b": "gzip", b"\xfd7zXZ\x00": "lzma", **{b"BZh%d1AY" % n: "bz2" for n in range(1, 10)}}
_MARKED_ENCODINGS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}


class InputFile:
    """Content that can be read more than once. A plain file stays on disk, so that it can be streamed.

    If there is no such file, the message suggests a neighbour, or one of the `builtin_sets`.
    """

    def __init__(self, path: str, builtin_sets: Collection[str] = ()) -> None:
        self.origin = "stdin" if path == "-" else _shown(path)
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
            with self.blamed(f"{packer.replace('lzma', 'xz')} file"), self.open() as packed:
                self._unpack(__import__(packer).open(packed))
        if self.head.startswith(b"PK\x03\x04"):
            self._open_archive()

    def _fetch(self) -> None:
        if self._path == "-":
            if sys.stdin is None or sys.stdin.isatty():
                raise OSError(0, "nothing is piped in")
            self._hold(sys.stdin.buffer.read())
            return
        with open(self._path, "rb") as file:
            status = os.fstat(file.fileno())
            if stat.S_ISREG(status.st_mode):
                self.size, self.head = status.st_size, file.read(4096)
            elif stat.S_ISCHR(status.st_mode) and not file.isatty():
                raise OSError(0, "it is a device, not a file")
            else:
                self._hold(file.read())

    def _hold(self, content: bytes) -> None:
        self._content, self.size, self.head = content, len(content), content[:4096]

    def _unpack(self, stream: IO[bytes]) -> None:
        unpacked = io.BytesIO()
        with stream:
            while chunk := stream.read(_CHUNK):
                unpacked.write(chunk)
                limits.check_unpacked_size(self.origin, unpacked.tell(), self.size)
        self._hold(unpacked.getvalue())

    def _open_archive(self) -> None:
        import zipfile

        with self.blamed("zip archive"), self.open() as packed, zipfile.ZipFile(packed) as archive:
            files = [
                f for f in archive.infolist() if not f.is_dir() and not f.filename.startswith("__MACOSX")
            ]
            limits.check_unpacked_size(self.origin, sum(file.file_size for file in files), self.size)
            if len(files) == 1 and not files[0].filename.endswith(".npy"):
                self._unpack(archive.open(files[0]))
            else:
                self.members = [file.filename for file in files]

    @property
    def path_on_disk(self) -> str | None:
        """None for content that was piped in or unpacked."""
        return self._path if self._content is None else None

    def open(self) -> IO[bytes]:
        return open(self._path, "rb") if self._content is None else io.BytesIO(self._content)

    @contextmanager
    def blamed(self, kind: str) -> Iterator[None]:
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
    """A source as lines of text, whatever its encoding and line ends."""

    def __init__(self, source: InputFile, encoding: str | None) -> None:
        self.source = source
        self.origin = source.origin
        self.guesses: dict[str, str] = {}
        marked = encoding or _wide_encoding(source.head)
        for candidate in [marked] if marked else ["utf-8", "cp1252"]:
            self.encoding = codecs.lookup(candidate).name
            bad_line = self._first_undecodable_line()
            if bad_line is None:
                break
        else:
            raise InputError(
                f"{self.origin}, line {bad_line}: is not {marked or 'UTF-8 or Windows-1252'} text; "
                "save it as UTF-8, or set dataset.encoding"
            )
        if not encoding and self.encoding != "utf-8":
            self.guesses["encoding"] = self.encoding

    def open(self) -> IO[str]:
        return io.TextIOWrapper(
            self.source.open(), "utf-8-sig" if self.encoding == "utf-8" else self.encoding
        )

    def _first_undecodable_line(self) -> int | None:
        """Also refuses binary content and endless lines, before any parser meets them."""
        decoder = codecs.getincrementaldecoder(self.encoding)()
        unfinished = 0
        with self.source.open() as stream:
            while True:
                chunk = stream.read(_CHUNK)
                try:
                    text = decoder.decode(chunk, final=not chunk)
                except UnicodeError as error:
                    offset = stream.tell() - len(chunk) + getattr(error, "start", 0)
                    stream.seek(0)
                    return stream.read(offset).count(b"\n") + 1
                if not chunk:
                    return None
                if "\0" in text:
                    raise InputError(
                        f"{self.origin}: holds binary data, not text; kernelcli reads delimited text, "
                        "LIBSVM, ARFF, .npy, .npz, .xlsx and Parquet"
                    )
                end = text.rfind("\n") if "\n" in text else text.rfind("\r")
                unfinished = unfinished + len(text) if end < 0 else len(text) - end - 1
                if unfinished > limits.MAX_LINE_BYTES:
                    limit = format_bytes(limits.MAX_LINE_BYTES)
                    raise InputError(f"{self.origin}: has a line longer than {limit}; write one row a line")


def _wide_encoding(head: bytes) -> str | None:
    for mark, encoding in _MARKED_ENCODINGS.items():
        if head.startswith(mark):
            return encoding
    # Without a mark, UTF-16 shows as a zero in every other byte.
    even, odd = head[::2].count(0), head[1::2].count(0)
    if max(even, odd) > len(head) / 4 and min(even, odd) < len(head) / 40:
        return "utf-16-le" if odd > even else "utf-16-be"
    return None


def _shown(path: str) -> str:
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
