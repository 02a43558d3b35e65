"""The first stage: bytes to cells. There is one reader a format, chosen by a file's content."""

import os

import numpy as np

from kernelcli.datasets.cells import Field, Place, Raw, RawMatrix, Table
from kernelcli.datasets.dataset import Layout
from kernelcli.datasets.readers.arrays import NPY_MAGIC, read_mat, read_npy, read_npz
from kernelcli.datasets.readers.builtin import read_builtin
from kernelcli.datasets.readers.fasta import read_class_files
from kernelcli.datasets.readers.labels import read_labels
from kernelcli.datasets.readers.parquet import read_parquet
from kernelcli.datasets.readers.summaries import drop_summary_rows
from kernelcli.datasets.readers.text import read_text
from kernelcli.datasets.readers.tu import edge_files, files_of_folder, files_of_set, read_tu
from kernelcli.datasets.readers.workbook import read_workbook
from kernelcli.datasets.spec import BUILTIN_SETS, DataSpec, Source
from kernelcli.errors import InputError, SettingError
from kernelcli.input_file import InputFile, shown_path

_MAGIC = {
    NPY_MAGIC: "npy",
    b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1": "xlsx",
    b"PAR1\x15": "parquet",
    b"MATLAB 5.0 MAT-file": "mat",
}
_FOREIGN_MAGIC = {
    (b"MATLAB 7.3 MAT-file",): "a MATLAB 7.3 file; save it again with save(FILE, 'X', 'y', '-v7')",
    (b"\x89HDF\r\n",): "an HDF5 file; save the table as CSV, or the arrays as .npz",
    (b"RDX2\n", b"RDX3\n", b"X\n\0\0\0"): "an R data file; save the table with write.csv",
    (b"\x80\x04\x95", b"\x80\x05\x95"): "a pickle, which is never loaded; save the table as CSV or Parquet",
    (b"ARROW1\0",): "an Arrow or Feather file; save the table as Parquet",
    (b"SQLite format 3\0",): "an SQLite database; export the table as CSV",
}
_WORKBOOK_MEMBERS = {"xl/workbook.xml", "xl/workbook.bin", "content.xml"}


def read_training(spec: DataSpec, seed: int, index_base: int | None, verbatim: bool = False) -> Raw:
    """`index_base` overrides the config's. With `verbatim`, numbers in delimited text keep their spelling."""
    if spec.x is not None:
        return RawMatrix("inline", Place("inline"), np.array(spec.x, dtype=np.float64))
    if spec.train is None:
        raise InputError("no data is given; name a file or a built-in set with --dataset, or in the config")
    raw = _read(spec.train, spec, None, seed, index_base, verbatim)
    if isinstance(raw, Table) and spec.names is not None:
        raw.rename(spec.names)
    return raw


def read_new(
    path: Source, spec: DataSpec, layout: Layout, seed: int, index_base: int | None, verbatim: bool = False
) -> Raw:
    """Test or prediction data. The training data's `layout` settles what the file leaves open."""
    raw = _read(path, spec, layout, seed, index_base, verbatim)
    # Where both files have a header, the headers tell the order, whatever the columns were renamed to.
    lacks_header = layout.header is None or (isinstance(raw, Table) and raw.header is None)
    if isinstance(raw, Table) and lacks_header and spec.names and len(spec.names) == len(raw.fields):
        raw.rename(spec.names)
    return raw


def _read(
    path: Source, spec: DataSpec, layout: Layout | None, seed: int, index_base: int | None, verbatim: bool
) -> Raw:
    if isinstance(path, dict):
        return read_class_files(path, spec, layout)
    if path in BUILTIN_SETS:
        return read_builtin(path, spec, seed)
    if os.path.isdir(path):
        return read_tu(shown_path(os.path.normpath(path)), files_of_folder(path), InputFile, spec, layout)
    file = InputFile(path, BUILTIN_SETS)
    if not spec.format and (names := files_of_set(path)):
        return read_tu(file.origin, names, InputFile, spec, layout)
    if edge_files(file.members):
        return read_tu(file.origin, file.members, file.member, spec, layout)
    if not file.size:
        raise InputError(f"{file.origin}: is empty, so it has no rows")
    raw: Raw
    per_row = [name for name in (spec.weight, spec.group) if name]
    match spec.format or _checked_format(file):
        case "npy":
            raw = read_npy(file)
        case "npz":
            raw = read_npz(file, per_row)
        case "mat":
            raw = read_mat(file, per_row)
        case "xlsx":
            raw = read_workbook(file, spec, layout)
        case "parquet":
            raw = read_parquet(file)
        case _:
            raw = read_text(file, spec, layout, index_base, verbatim)
    if isinstance(raw, Table) and raw.format in ("csv", "xlsx", "parquet"):
        drop_summary_rows(raw, layout)
    if not spec.format:
        raw.guesses = {"format": raw.format, **raw.guesses}
    return raw


def binary_format(file: InputFile) -> str | None:
    """None for text, and for anything else that is not a data format."""
    if not file.members:
        return next((format for magic, format in _MAGIC.items() if file.head.startswith(magic)), None)
    if _WORKBOOK_MEMBERS.intersection(file.members):
        return "xlsx"
    return "npz" if all(member.endswith(".npy") for member in file.members) else None


def _checked_format(file: InputFile) -> str | None:
    if format := binary_format(file):
        return format
    if file.is_model:
        raise InputError(f"{file.origin}: is a saved model, not data; run `kernelcli predict MODEL DATA`")
    if count := len(file.members):
        problem = f"is a zip archive of {count} files"
        raise InputError(f"{file.origin}: {problem}; unpack the one that holds the data")
    for magic, what in _FOREIGN_MAGIC.items():
        if file.head.startswith(magic):
            raise InputError(f"{file.origin}: is {what}")
    return None


def read_training_labels(spec: DataSpec, raw: Raw) -> Field | None:
    """The labels that the config gives apart from the data, if any."""
    if spec.y is None:
        return read_labels(spec.labels, raw.n_rows)
    if len(spec.y) != raw.n_rows:
        problem = f"has {len(spec.y)} labels for {raw.n_rows} rows of {raw.place.origin}"
        raise SettingError("dataset.y", problem)
    return Field("y", [str(label) for label in spec.y], Place("dataset.y"))
