"""One reader a format, chosen by a file's content. Each is imported only when a file needs it."""

from kernelcli.datasets.cells import Cells, Field, Place, RawMatrix, Table
from kernelcli.datasets.dataset import Layout
from kernelcli.datasets.spec import BUILTIN_SETS, DataSpec
from kernelcli.errors import InputError
from kernelcli.wording import counted

_MAGIC = {b"\x93NUMPY": "npy", b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1": "xlsx", b"PAR1\x15": "parquet"}
_WORKBOOK_MEMBERS = {"xl/workbook.xml", "xl/workbook.bin", "content.xml"}


def read(
    path: str, spec: DataSpec, layout: Layout | None = None, *, seed: int = 0, precomputed: bool = False
) -> Table | RawMatrix:
    """The content of a file, stdin or a built-in set. `layout` is the training data's, if this is not it."""
    if path in BUILTIN_SETS:
        from kernelcli.datasets.readers.builtin import read_builtin

        return read_builtin(path, spec, seed)

    from kernelcli.input_file import InputFile

    source = InputFile(path, BUILTIN_SETS)
    if not source.size:
        raise InputError(f"{source.origin}: is empty, so it has no rows")
    format = spec.format or _binary_format(source.head, source.members, source.origin)
    raw: Table | RawMatrix
    if format in ("npy", "npz"):
        from kernelcli.datasets.readers.arrays import read_npy, read_npz

        wanted = [name for name in (spec.weight, spec.group) if name]
        raw = read_npy(source) if format == "npy" else read_npz(source, wanted)
    elif format in ("xlsx", "parquet"):
        from kernelcli.datasets.readers.sheets import read_parquet, read_workbook

        raw = read_workbook(source, spec, layout) if format == "xlsx" else read_parquet(source)
    else:
        from kernelcli.datasets.readers.text import read_text

        raw = read_text(source, spec, layout, precomputed)
    if not spec.format:
        raw.guesses = {"format": raw.format, **raw.guesses}
    return raw


def _binary_format(head: bytes, members: list[str], origin: str) -> str | None:
    if not members:
        return next((format for magic, format in _MAGIC.items() if head.startswith(magic)), None)
    if _WORKBOOK_MEMBERS.intersection(members):
        return "xlsx"
    if all(member.endswith(".npy") for member in members):
        return "npz"
    raise InputError(
        f"{origin}: is a zip archive of {len(members)} files; unpack the one that holds the data"
    )


def read_labels(path: str, n_rows: int) -> Field:
    """A file of labels: a .npy vector, or text with one label a line or all of them on one line."""
    from kernelcli.input_file import InputFile, TextFile

    source = InputFile(path, BUILTIN_SETS)
    cells: Cells
    if source.head.startswith(b"\x93NUMPY"):
        from kernelcli.datasets.readers.arrays import cells_of, load_array

        cells = cells_of(load_array(source), source.origin)
    else:
        from kernelcli.datasets.readers.text import split_labels

        cells = split_labels(TextFile(source), n_rows)
    if len(cells) != n_rows:
        raise InputError(
            f"{source.origin}: has {counted(len(cells), 'label')} for {counted(n_rows, 'row')}; give one each"
        )
    return Field("label", cells, Place(source.origin))
