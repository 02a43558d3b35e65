"""New molecules in a .smi file: no header, and on each line a SMILES and then its name, which may hold spaces."""

from collections.abc import Iterable

from kernelcli.datasets.cells import Place, Table, fold_name
from kernelcli.datasets.dataset import Layout
from kernelcli.datasets.kinds import may_be_number, may_be_smiles
from kernelcli.datasets.parsing import mostly
from kernelcli.datasets.readers.lone_column import table_of_objects
from kernelcli.datasets.spec import DataSpec


def looks_like_smi(head: list[str], spec: DataSpec, layout: Layout) -> bool:
    if layout.lone_kind != "smiles" or spec.format or spec.delimiter or spec.header:
        return False
    rows = [line.split("\t" if "\t" in line else None) for line in map(str.strip, head) if _is_row(line)]
    firsts = [row[0] for row in rows]
    if all(len(row) == 1 for row in rows) or not (may_be_smiles(firsts[0]) and mostly(may_be_smiles, firsts)):
        return False
    return not _has_training_columns(rows, layout)


def _has_training_columns(rows: list[list[str]], layout: Layout) -> bool:
    """With or without the target. Such a file is a table like any other."""
    width = len(layout.file_columns)
    at = layout.features[0].position
    is_even = {len(row) for row in rows} in ({width}, {width - 1})
    return is_even and (at > 0 or width > 2) and all(at < len(row) and may_be_smiles(row[at]) for row in rows)


def read_smi(lines: Iterable[str], origin: str, spec: DataSpec, layout: Layout) -> Table:
    """What follows each SMILES is its target only if it looks like the model's."""
    rows = {
        number: line.split(None, 1)
        for number, line in enumerate(lines, 1)
        if number > (spec.skip_rows or 0) and _is_row(line.strip())
    }
    smiles = [row[0] for row in rows.values()]
    rests = ["".join(row[1:]).strip() for row in rows.values()]
    labels, others = (rests, {}) if _are_targets(rests, layout) else (None, {"name": rests})
    return table_of_objects("csv", Place(origin, list(rows)), "smiles", smiles, labels, spec, layout, others)


def _is_row(line: str) -> bool:
    return bool(line) and not line.startswith("#")


def _are_targets(cells: list[str], layout: Layout) -> bool:
    if layout.classes is None:
        return mostly(may_be_number, list(filter(None, cells)))
    return not set(map(fold_name, cells)).isdisjoint(map(fold_name, layout.classes))
