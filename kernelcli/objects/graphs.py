"""Graphs as a user writes one, and as arrays that hold many."""

import operator
from collections.abc import Mapping, Sequence, Set
from itertools import chain
from typing import Any

import numpy as np
from msgspec import Struct

from kernelcli.arrays import Ints, Matrix
from kernelcli.errors import InputError
from kernelcli.wording import counted


class Graph(Struct, frozen=True):
    """An undirected graph on the nodes 0, 1, 2...

    `labels` has one for each node, in order or keyed by node. Without them, `nodes` is needed only if the last
    nodes have no edge.
    """

    edges: Sequence[tuple[int, int]]
    labels: Sequence[Any] | Mapping[int, Any] | None = None
    nodes: int | None = None


class Graphs(Struct, frozen=True, eq=False):
    """Many graphs as one. Graph i has the nodes from starts[i] up to starts[i + 1]."""

    starts: Ints
    adjacency: Matrix
    labels: Ints | None  # Each node's place in `label_names`.
    label_names: list[str]

    @classmethod
    def of_edges(cls, starts: Ints, edges: Ints, labels: Sequence[str] | None) -> "Graphs":
        """An edge may be listed in one direction or both, and more than once."""
        from scipy.sparse import csr_array

        both_ways = np.vstack([edges, edges[:, ::-1]])
        adjacency = csr_array((np.ones(len(both_ways), np.bool_), tuple(both_ways.T)), (starts[-1],) * 2)
        if labels is None:
            return cls(starts, adjacency, None, [])
        names = sorted(set(labels))
        code_of = {name: code for code, name in enumerate(names)}
        return cls(starts, adjacency, np.array([code_of[label] for label in labels], np.int64), names)

    @classmethod
    def of(cls, graphs: Sequence[Graph], origin: str) -> "Graphs":
        counts = [_node_count(graph, f"{origin}, row {row}") for row, graph in enumerate(graphs, 1)]
        starts = np.cumsum([0, *counts])
        owners = np.repeat(np.arange(len(graphs)), [len(graph.edges) for graph in graphs])
        ends = chain.from_iterable(chain.from_iterable(graph.edges for graph in graphs))
        edges = np.fromiter(ends, np.int64, 2 * len(owners)).reshape(-1, 2) + starts[owners, None]
        labels = [_in_order(graph.labels) for graph in graphs if graph.labels is not None]
        if 0 < len(labels) < len(graphs):
            row = [graph.labels is None for graph in graphs].index(True) + 1
            raise InputError(f"{origin}, row {row}: has no node labels; give them for all graphs or for none")
        return cls.of_edges(starts, edges, list(map(str, chain(*labels))) if labels else None)

    def __len__(self) -> int:
        return len(self.starts) - 1

    @property
    def sizes(self) -> Ints:
        return np.diff(self.starts)

    @property
    def owners(self) -> Ints:
        """Each node's graph."""
        return np.repeat(np.arange(len(self)), self.sizes)

    def take(self, index: Ints) -> "Graphs":
        sizes = self.sizes[index]
        starts = np.append(0, sizes.cumsum())
        nodes = np.repeat(self.starts[index] - starts[:-1], sizes) + np.arange(starts[-1])
        labels = None if self.labels is None else self.labels[nodes]
        return Graphs(starts, self.adjacency[nodes][:, nodes], labels, self.label_names)

    def summaries(self) -> list[str]:
        """What a table shows in place of each graph."""
        return [f"{size} nodes" for size in self.sizes.tolist()]


def _in_order(labels: Sequence[Any] | Mapping[int, Any]) -> Sequence[Any]:
    return [labels[node] for node in range(len(labels))] if isinstance(labels, Mapping) else labels


def _label_count(labels: Sequence[Any] | Mapping[int, Any], nodes: int | None, where: str) -> int:
    if isinstance(labels, Set):
        raise InputError(f"{where}: a set of labels has no order; give a list, or a dict by node")
    if isinstance(labels, Mapping) and (bare := set(range(len(labels))).difference(labels)):
        raise InputError(f"{where}: node {min(bare)} has no label; key the labels by node numbers, from 0")
    if nodes not in (None, len(labels)):
        raise InputError(f"{where}: has {counted(len(labels), 'label')} for {nodes} nodes; give one each")
    return len(labels)


def _node_count(graph: Graph, where: str) -> int:
    """It checks the edges and the labels too."""
    if not isinstance(graph, Graph):
        raise InputError(f"{where}: expected a kernelcli.Graph, got {type(graph).__name__}")
    try:
        ends = set(map(operator.index, chain.from_iterable(graph.edges)))
        are_pairs = set(map(len, graph.edges)) <= {2}
    except TypeError:
        are_pairs = False
    if not are_pairs:
        raise InputError(f"{where}: each edge must be a pair of node numbers, from 0")
    count = graph.nodes if graph.labels is None else _label_count(graph.labels, graph.nodes, where)
    count = max(ends, default=-1) + 1 if count is None else count
    if missing := ends.difference(range(count)):
        raise InputError(f"{where}: an edge leads to node {min(missing)}, but the nodes are 0 to {count - 1}")
    return count
