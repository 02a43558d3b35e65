"""Graphs as a user writes one, and as arrays that hold many."""

from collections.abc import Sequence
from itertools import chain
from typing import Any

import numpy as np
from msgspec import Struct

from kernelcli.arrays import Ints, Matrix
from kernelcli.errors import InputError


class Graph(Struct, frozen=True):
    """An undirected graph on the nodes 0, 1, 2...

    `labels` has one label for each node. Without them, `nodes` is needed only if the last nodes have no edge.
    """

    edges: Sequence[tuple[int, int]]
    labels: Sequence[Any] | None = None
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
        checked = [_checked(graph, f"{origin}, row {row}") for row, graph in enumerate(graphs, 1)]
        starts = np.cumsum([0, *(count for _, count in checked)])
        edges = np.vstack([own + start for (own, _), start in zip(checked, starts, strict=False)])
        labels = [graph.labels for graph in graphs if graph.labels is not None]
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


def _checked(graph: Graph, where: str) -> tuple[Ints, int]:
    """Its edges, and how many nodes it has."""
    if not isinstance(graph, Graph):
        raise InputError(f"{where}: expected a kernelcli.Graph, got {type(graph).__name__}")
    try:
        edges = np.array(list(chain.from_iterable(graph.edges))).reshape(len(graph.edges), 2)
    except (ValueError, TypeError):
        edges = np.empty((1, 2), object)
    if len(edges) and edges.dtype.kind not in "iu":
        raise InputError(f"{where}: each edge must be a pair of node numbers, from 0")
    edges = edges.astype(np.int64)
    count = graph.nodes if graph.labels is None else len(graph.labels)
    count = int(edges.max(initial=-1)) + 1 if count is None else count
    if len(missing := edges[(edges < 0) | (edges >= count)]):
        raise InputError(f"{where}: an edge leads to node {missing[0]}, but the nodes are 0 to {count - 1}")
    return edges, count
