"""Graphs in the format of the TU collection: NAME_A.txt and its companions, in a folder or a zip of one."""

import os
import re
from collections.abc import Callable, Iterable

import numpy as np

from kernelcli.arrays import Ints
from kernelcli.datasets.cells import Place, Table
from kernelcli.datasets.dataset import Layout
from kernelcli.datasets.readers.lone_column import table_of_objects
from kernelcli.datasets.spec import DataSpec
from kernelcli.errors import InputError
from kernelcli.input_file import InputFile, TextFile, shown_path
from kernelcli.objects.graphs import Graphs
from kernelcli.wording import counted, listed, quoted

_EDGES = r"_A\.txt(\.gz)?$"
_COMPANIONS = ("graph_indicator", "graph_labels", "graph_attributes", "node_labels")


class _Lines:
    """The lines of one file that are not blank."""

    def __init__(self, file: InputFile) -> None:
        self.origin = file.origin
        self._all = list(map(str.strip, TextFile(file).lines())) if file.size else []
        self.lines = list(filter(None, self._all))

    def __len__(self) -> int:
        return len(self.lines)

    def at(self, index: int) -> str:
        numbers = [number for number, line in enumerate(self._all, 1) if line]
        return f"{self.origin}, line {numbers[index]}"

    def numbers(self, width: int, wanted: str) -> Ints:
        """Whole numbers, `width` of them a line."""
        if not self.lines:
            return np.empty((0, width), np.int64)
        try:
            found = np.loadtxt(
                [line.replace(",", " ") for line in self.lines], np.int64, comments=None, ndmin=2
            )
            if found.shape == (len(self), width):
                return found
        except ValueError:
            pass
        row = r"[,\s]+".join([r"[-+]?[0-9]{1,18}"] * width)
        index = next(at for at, line in enumerate(self.lines) if not re.fullmatch(row, line))
        raise InputError(f"{self.at(index)}: expected {wanted}, got {quoted(self.lines[index])}")

    def one_each(self, count: int, noun: str) -> list[str]:
        if len(self) != count:
            raise InputError(f"{self.origin}: has {counted(len(self), 'line')} for {counted(count, noun)}")
        return self.lines


def edge_files(names: Iterable[str]) -> list[str]:
    return [name for name in names if re.search(_EDGES, name) and not os.path.basename(name).startswith("._")]


def files_of_folder(path: str) -> list[str]:
    """Those in it, or else those one level down, as unpacking a zip often leaves them."""
    from glob import escape, glob

    names = glob(os.path.join(escape(path), "*"))
    return names if edge_files(names) else glob(os.path.join(escape(path), "*", "*"))


def files_of_set(path: str) -> list[str]:
    """An edge file and its companions. Empty for any other file, since a table may be called group_A.txt."""
    if not edge_files([path]):
        return []
    prefix = re.sub(_EDGES, "", path)
    companions = [one for name in _COMPANIONS for one in _paths(prefix, name) if os.path.isfile(one)]
    return [path, *companions] if companions else []


def _paths(prefix: str, name: str) -> list[str]:
    return [f"{prefix}_{name}.txt{packed}" for packed in ("", ".gz")]


def read_tu(
    origin: str, names: list[str], opened: Callable[[str], InputFile], spec: DataSpec, layout: Layout | None
) -> Table:
    """`names` are the files of the folder or the zip."""
    found = sorted(edge_files(names))
    if len(found) > 1:
        sets = listed(map(os.path.basename, found))
        advice = "name one" if os.path.isdir(origin) else "unpack it and name one"
        raise InputError(
            f"{origin}: holds several sets of graphs ({sets}); {advice}, as in {shown_path(found[0])}"
        )
    if not found:
        raise InputError(
            f"{origin}: is a folder; name a file in it, or give graphs in the TU format (NAME_A.txt)"
        )
    prefix = re.sub(_EDGES, "", found[0])

    def part(name: str) -> _Lines | None:
        return next((_Lines(opened(path)) for path in _paths(prefix, name) if path in names), None)

    indicator = part("graph_indicator")
    if not indicator:
        wanted = f"{os.path.basename(prefix)}_graph_indicator.txt"
        raise InputError(
            f"{origin}: has no {wanted} to say which graph each node is in, or that file is empty"
        )
    targets = part("graph_labels") or part("graph_attributes")
    owners = _owners(indicator, targets)
    count = len(targets) if targets else int(owners.max()) + 1
    edges = _edges(_Lines(opened(found[0])), owners)

    order = owners.argsort(kind="stable")  # A graph's nodes need not lie together.
    labels = None
    if node_labels := part("node_labels"):
        written = node_labels.one_each(len(owners), "node")
        labels = [written[node] for node in order.tolist()]
    starts = np.append(0, np.bincount(owners, minlength=count).cumsum())
    graphs = Graphs.of_edges(starts, order.argsort()[edges], labels)
    y = targets.lines if targets else None
    table = table_of_objects("tu", Place(origin), "graph", graphs.summaries(), y, spec, layout)
    table.fields[0].graphs = graphs
    return table


def _owners(indicator: _Lines, targets: _Lines | None) -> Ints:
    """Each node's graph, from 0."""
    owners = indicator.numbers(1, "the number of a graph")[:, 0] - 1
    count = len(targets or indicator)
    if len(strays := np.flatnonzero((owners < 0) | (owners >= count))):
        known = f"{targets.origin} has labels for graphs 1 to {count:,}" if targets else "graphs count from 1"
        raise InputError(
            f"{indicator.at(strays[0])}: puts a node in graph {owners[strays[0]] + 1}, but {known}"
        )
    if targets and owners.max() + 1 < count:
        targets.one_each(int(owners.max()) + 1, "graph")
    return owners


def _edges(lines: _Lines, owners: Ints) -> Ints:
    edges = lines.numbers(2, "two node numbers, as in 1, 2") - 1
    if len(missing := np.argwhere((edges < 0) | (edges >= len(owners)))):
        index, end = missing[0]
        problem = f"an edge leads to node {edges[index, end] + 1}, but the nodes are 1 to {len(owners):,}"
        raise InputError(f"{lines.at(index)}: {problem}")
    graphs = owners[edges] + 1
    if len(crossing := np.flatnonzero(graphs[:, 0] != graphs[:, 1])):
        first, second = graphs[crossing[0]]
        raise InputError(f"{lines.at(crossing[0])}: an edge joins graph {first} to graph {second}")
    return edges
