"""Graphs: `Graph` as a user writes one, `Graphs` as arrays that hold many, and a column of them."""

import operator
from collections.abc import Callable, Mapping, Sequence, Set
from itertools import chain
from typing import Any, ClassVar, Self

import numpy as np
from msgspec import Struct, structs

from kernelcli.objects.column import Kind, ObjectColumn
from kernelcli.system.arrays import Ints, Matrix
from kernelcli.system.errors import InputError
from kernelcli.system.wording import counted


class Graph(Struct, frozen=True):
    """An undirected graph on the nodes 0, 1, 2...

    `labels` holds a label for each node, in order or keyed by node. `nodes` is the number of nodes. It is needed
    only if there are no labels and the last nodes have no edge. `edge_labels` holds a label for each edge, in the
    order of `edges` or keyed by the pair of nodes.
    """

    edges: Sequence[tuple[int, int]]
    labels: Sequence[Any] | Mapping[int, Any] | None = None
    nodes: int | None = None
    edge_labels: Sequence[Any] | Mapping[tuple[int, int], Any] | None = None


class Graphs(Struct, frozen=True, eq=False):
    """Many graphs in one adjacency matrix. Graph i has the nodes from starts[i] up to starts[i + 1]."""

    starts: Ints
    adjacency: Matrix  # If the edges have labels, an entry is 1 more than its index in `edge_label_names`.
    labels: Ints | None  # Each node's index in `label_names`.
    label_names: list[str]
    edge_label_names: list[str]

    @classmethod
    def of_edges(
        cls, starts: Ints, edges: Ints, labels: Sequence[str] | None, edge_labels: Sequence[str] = ()
    ) -> "Graphs":
        """Build graphs from pairs of node numbers. An edge may be listed in either direction, and repeated."""
        from scipy.sparse import csr_array

        both_ways = np.vstack([edges, edges[:, ::-1]])
        entries: np.ndarray = np.ones(len(both_ways), np.bool_)
        edge_names: list[str] = []
        if edge_labels:
            codes, edge_names = _coded(edge_labels)
            both_ways, codes, edge_names = _without_repeats(both_ways, np.tile(codes, 2), edge_names)
            entries = codes.astype(np.int32) + 1
        adjacency = csr_array((entries, tuple(both_ways.T)), (starts[-1],) * 2)
        node_codes, node_names = (None, []) if labels is None else _coded(labels)
        return cls(starts, adjacency, node_codes, node_names, edge_names)

    @classmethod
    def of(cls, graphs: Sequence[Graph], where: Callable[[int], str]) -> "Graphs":
        """Check and join a user's graphs. `where` names a graph by its index, for messages."""
        counts = [_checked_node_count(graph, where(index)) for index, graph in enumerate(graphs)]
        starts = np.cumsum([0, *counts])
        owners = np.repeat(np.arange(len(graphs)), [len(graph.edges) for graph in graphs])
        ends = chain.from_iterable(chain.from_iterable(graph.edges for graph in graphs))
        edges = np.fromiter(ends, np.int64, 2 * len(owners)).reshape(-1, 2) + starts[owners, None]
        labels = [_in_order(graph.labels) for graph in graphs if graph.labels is not None]
        if 0 < len(labels) < len(graphs):
            index = [graph.labels is None for graph in graphs].index(True)
            raise InputError(f"{where(index)}: has no node labels; give them for all graphs or for none")
        edge_labels = []
        if any(graph.edge_labels is not None for graph in graphs):
            for index, graph in enumerate(graphs):
                edge_labels += _checked_edge_labels(graph, where(index))
        return cls.of_edges(starts, edges, list(map(str, chain(*labels))) if labels else None, edge_labels)

    def __len__(self) -> int:
        return len(self.starts) - 1

    @property
    def sizes(self) -> Ints:
        """The number of nodes in each graph."""
        return np.diff(self.starts)

    @property
    def owners(self) -> Ints:
        """The index of the graph that each node belongs to."""
        return np.repeat(np.arange(len(self)), self.sizes)

    def take(self, index: Ints) -> "Graphs":
        sizes = self.sizes[index]
        starts = np.append(0, sizes.cumsum())
        nodes = np.repeat(self.starts[index] - starts[:-1], sizes) + np.arange(starts[-1])
        labels = None if self.labels is None else self.labels[nodes]
        return structs.replace(self, starts=starts, adjacency=self.adjacency[nodes][:, nodes], labels=labels)

    def without_edge_labels(self) -> "Graphs":
        return structs.replace(self, adjacency=self.adjacency.astype(np.bool_), edge_label_names=[])


class GraphColumn(ObjectColumn):
    """Graphs, which come from a folder in the TU format or from `Graph` objects, and never from a table's cells."""

    kind = "graph"
    plural = "graphs"
    kernels: ClassVar[tuple[str, ...]] = (
        "normalize(weisfeiler_lehman({}))",
        "normalize(weisfeiler_lehman(rounds=2, {}))",
        "normalize(shortest_path({}))",
    )
    outranks = ("text", "string")
    form = "graphs"
    size_unit = "nodes"
    if_absent = "the data has none; give it a folder in the TU format, or a zip of one"
    items: Graphs

    @classmethod
    def from_cells(cls, cells: list[str], where: Callable[[int], str], origin: str) -> Self:
        raise InputError(f"{origin}: the model reads graphs; give it a folder in the TU format")

    @classmethod
    def from_values(cls, values: Any, where: Callable[[int], str]) -> Any:
        return cls.of(Graphs.of(list(values), where), where) if isinstance(values[0], Graph) else None

    @staticmethod
    def of(graphs: Graphs, where: Callable[[int], str]) -> "GraphColumn":
        """Return a column of the kind that suits these graphs."""
        return (EdgeLabelledColumn if graphs.edge_label_names else GraphColumn)(graphs, where)

    def as_kind(self, kind: Kind) -> ObjectColumn:
        if kind == self.kind:
            return self
        if kind == GraphColumn.kind:
            return GraphColumn(self.items.without_edge_labels(), self._where, self._rows)
        if self.items.adjacency.nnz:
            raise self.error_at(
                int(self.items.owners[self.items.adjacency.indices.min()]),
                "has no edge labels, but the training graphs do; add them (NAME_edge_labels.txt, or a Graph's "
                "`edge_labels`), or train again with a kernel that does not read them",
            )
        return self

    def joined(self, other: Self, where: Callable[[int], str]) -> ObjectColumn:
        first, second = self.items, other.items
        if self.kind != other.kind or self.has_node_labels != other.has_node_labels:
            raise other.error_at(
                0, "has labels on its nodes or edges where the other graphs have none, or the reverse"
            )
        edges, labels, edge_labels = [], [], []
        for graphs, offset in ((first, 0), (second, first.starts[-1])):
            entries = graphs.adjacency.tocoo()
            edges.append(np.column_stack(entries.coords) + offset)
            if graphs.labels is not None:
                labels += [graphs.label_names[code] for code in graphs.labels.tolist()]
            if graphs.edge_label_names:
                edge_labels += [graphs.edge_label_names[code - 1] for code in entries.data.tolist()]
        starts = np.append(first.starts, second.starts[1:] + first.starts[-1])
        return self.of(Graphs.of_edges(starts, np.vstack(edges), labels or None, edge_labels), where)

    def _items_at(self, index: Ints) -> Graphs:
        return self.items.take(index)

    def texts(self) -> list[str]:
        return [f"{size} nodes" for size in self.sizes.tolist()]

    def hash_parts(self) -> tuple[object, ...]:
        graphs = self.items
        structure = graphs.starts, graphs.adjacency.indptr, graphs.adjacency.indices
        return *(array.astype(np.int64) for array in structure), graphs.labels, graphs.label_names

    @property
    def sizes(self) -> Ints:
        return self.items.sizes

    @property
    def has_node_labels(self) -> bool:
        return self.items.labels is not None

    def check_like_training(self, has_node_labels: bool | None) -> None:
        # Unlabelled nodes take their degrees as labels, which would wrongly match labels that are numbers.
        if has_node_labels in (None, self.has_node_labels):
            return
        problem = "has no node labels, but the training graphs do; add them"
        if self.has_node_labels:
            problem = "has node labels, but the training graphs do not; remove them"
        raise self.error_at(0, f"{problem} (NAME_node_labels.txt, or a Graph's `labels`), or train again")


class EdgeLabelledColumn(GraphColumn):
    """Graphs whose edges have labels. For a kernel that does not use those, they are read as plain graphs."""

    kind = "edge_labelled_graph"
    plural = "graphs with edge labels"
    kernels = (
        "normalize(weisfeiler_lehman(edges=true, {}))",
        "normalize(weisfeiler_lehman(rounds=2, edges=true, {}))",
        *GraphColumn.kernels,
    )
    plain_kind = GraphColumn.kind
    if_read_as_plain = (
        "left out the edge labels, which the kernel does not read; weisfeiler_lehman(edges=true) does"
    )

    def hash_parts(self) -> tuple[object, ...]:
        return *super().hash_parts(), self.items.adjacency.data, self.items.edge_label_names


def _coded(labels: Sequence[str]) -> tuple[Ints, list[str]]:
    """Return each label's index among the sorted distinct labels, and those labels."""
    names = sorted(set(labels))
    code_of = {name: code for code, name in enumerate(names)}
    return np.array([code_of[label] for label in labels], np.int64), names


def _without_repeats(pairs: Ints, codes: Ints, names: list[str]) -> tuple[Ints, Ints, list[str]]:
    """Return each pair of nodes once, the code of its label, and the labels.

    A pair that is listed with different labels, such as 1 and 2, gets the label 1|2.
    """
    keys = pairs[:, 0] * (pairs.max() + 1) + pairs[:, 1]
    order = np.lexsort((codes, keys))
    keys, codes = keys[order], codes[order]
    firsts = np.flatnonzero(np.diff(keys, prepend=-1))
    stops = np.append(firsts[1:], len(keys))
    merged = codes[firsts]
    mixed = np.flatnonzero(merged != codes[stops - 1])
    joined = ["|".join(names[code] for code in np.unique(codes[firsts[at] : stops[at]])) for at in mixed]
    merged[mixed] = len(names) + np.arange(len(mixed))
    recoded, names = _coded(names + joined)
    return pairs[order[firsts]], recoded[merged], names


def _checked_edge_labels(graph: Graph, where: str) -> list[str]:
    """Check that there is one label for each edge, and return the labels in the order of the edges."""
    labels = graph.edge_labels
    if labels is None:
        if len(graph.edges):
            raise InputError(f"{where}: has no edge labels; give them for all graphs or for none")
        return []
    if isinstance(labels, Mapping):
        keys = [(a, b) if (a, b) in labels else (b, a) for a, b in graph.edges]
        if unlabelled := [(int(a), int(b)) for b, a in keys if (b, a) not in labels]:
            raise InputError(f"{where}: the edge {unlabelled[0]} has no label")
        return [str(labels[key]) for key in keys]
    if isinstance(labels, Set) or isinstance(graph.edges, set | frozenset):
        raise InputError(f"{where}: a set has no order; give `edge_labels` as a dict by pair of nodes")
    if not hasattr(labels, "__len__"):
        raise InputError(f"{where}: `edge_labels` must be a list, or a dict by pair of nodes")
    if len(labels) != len(graph.edges):
        counts = f"{counted(len(labels), 'edge label')} for {counted(len(graph.edges), 'edge')}"
        raise InputError(f"{where}: has {counts}; give one each")
    return list(map(str, labels))


def _in_order(labels: Sequence[Any] | Mapping[int, Any]) -> Sequence[Any]:
    return [labels[node] for node in range(len(labels))] if isinstance(labels, Mapping) else labels


def _checked_label_count(labels: Sequence[Any] | Mapping[int, Any], nodes: int | None, where: str) -> int:
    """Check that there is one label for each node, and return their number."""
    if isinstance(labels, Set):
        raise InputError(f"{where}: a set of labels has no order; give a list, or a dict by node")
    if isinstance(labels, Mapping) and (unlabelled := set(range(len(labels))).difference(labels)):
        raise InputError(
            f"{where}: node {min(unlabelled)} has no label; key the labels by node numbers, from 0"
        )
    if nodes not in (None, len(labels)):
        raise InputError(f"{where}: has {counted(len(labels), 'label')} for {nodes} nodes; give one each")
    return len(labels)


def _checked_node_count(graph: Graph, where: str) -> int:
    """Check a graph's edges and labels, and return its number of nodes."""
    if not isinstance(graph, Graph):
        raise InputError(f"{where}: expected a kernelcli.Graph, got {type(graph).__name__}")
    try:
        ends = set(map(operator.index, chain.from_iterable(graph.edges)))
        are_pairs = set(map(len, graph.edges)) <= {2}
    except TypeError:
        are_pairs = False
    if not are_pairs:
        raise InputError(f"{where}: each edge must be a pair of node numbers, from 0")
    count = graph.nodes if graph.labels is None else _checked_label_count(graph.labels, graph.nodes, where)
    count = max(ends, default=-1) + 1 if count is None else count
    if missing := ends.difference(range(count)):
        raise InputError(f"{where}: an edge leads to node {min(missing)}, but the nodes are 0 to {count - 1}")
    return count
