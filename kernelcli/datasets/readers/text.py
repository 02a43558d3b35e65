"""Tells the text formats apart by their first lines."""

from itertools import islice

from kernelcli.datasets.cells import Raw
from kernelcli.datasets.dataset import Layout
from kernelcli.datasets.readers.arff import read_arff
from kernelcli.datasets.readers.delimited import read_delimited
from kernelcli.datasets.readers.fasta import looks_like_fasta, read_fasta
from kernelcli.datasets.readers.libsvm import looks_like_libsvm, read_libsvm
from kernelcli.datasets.readers.smi import looks_like_smi, read_smi
from kernelcli.datasets.spec import DataSpec
from kernelcli.errors import InputError
from kernelcli.input_file import InputFile, TextFile

_HEAD_ROWS = 100
_HEAD_CHARACTERS = 500_000
_FOREIGN_STARTS = {
    ("<!doctype", "<html", "<?xml"): "is a web page or XML, not a table; save the data itself as CSV",
    ('{"', '[{"', "[[", '[ {"'): "looks like JSON, which is not a data format here; save the table as CSV",
    ("version https://git-lfs",): "is a Git LFS pointer; run `git lfs pull` to fetch the data",
}


def read_text(
    file: InputFile, spec: DataSpec, layout: Layout | None, index_base: int | None, verbatim: bool
) -> Raw:
    text = TextFile(file, spec.encoding)
    head = _head_lines(text, spec.skip_rows or 0)
    raw: Raw
    match spec.format or _guess_format(head, layout, text.origin):
        case "libsvm":
            bases = (index_base, spec.index_base, layout.index_base if layout else None)
            base = next((base for base in bases if base is not None), None)
            raw = read_libsvm(text.lines(), text.origin, base, spec.skip_rows or 0)
        case "arff":
            raw = read_arff(text.lines(), text.origin)
        case "fasta":
            raw = read_fasta(text, spec, layout)
        case _ if layout and looks_like_smi(head, spec, layout):
            raw = read_smi(text.lines(), text.origin, spec, layout)
        case _:
            raw = read_delimited(text, head, spec, layout, verbatim)
    if not spec.encoding and text.encoding != "utf-8":
        raw.guesses = {"encoding": text.encoding, **raw.guesses}
    return raw


def _head_lines(text: TextFile, skip: int) -> list[str]:
    """The lines that hold the first rows, with any comments among them."""
    lines: list[str] = []
    rows = characters = 0
    for line in islice(text.lines(), skip, skip + 100_000):
        lines.append(line)
        rows += bool(line.strip()) and not line.startswith(("#", "%"))
        characters += len(line)
        if rows >= _HEAD_ROWS or (rows >= 10 and characters > _HEAD_CHARACTERS):
            break
    return lines


def _guess_format(head: list[str], layout: Layout | None, origin: str) -> str:
    content = [line.strip() for line in head if line.strip() and line.lstrip()[0] not in "%#"]
    start = "".join(content[:3])[:100].lower()
    if start.startswith(("@relation", "@attribute")):
        return "arff"
    expects_text = layout is not None and layout.lone_kind == "text"  # A message may start with > or a time.
    if not expects_text and looks_like_fasta(head):
        return "fasta"
    for starts, problem in _FOREIGN_STARTS.items():
        if start.startswith(starts):
            raise InputError(f"{origin}: {problem}")
    return "libsvm" if not expects_text and looks_like_libsvm(head, layout) else "csv"
