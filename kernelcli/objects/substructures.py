"""The subtrees and the shortest paths of graphs."""

from collections.abc import Iterator
from typing import Any, ClassVar

import numpy as np

from kernelcli.arrays import Ints
from kernelcli.backends.reference import Strings
from kernelcli.limits import MAX_PATH_NODES
from kernelcli.objects.column import ObjectColumn
from kernelcli.objects.encoder import Encoder
from kernelcli.objects.graphs import Graphs
from kernelcli.objects.vocabulary import (
    Counts,
    Vocabulary,
    as_strings,
    as_text,
    distinct,
    hashes_of,
    joined,
    mix,
    span_sums,
    sparse_sums,
)

_SHOWN_DEPTH = 2  # A subtree's name grows exponentially with its depth.
_NODES_AT_ONCE = 200
PAIRS_AT_ONCE = 100_000  # Of nodes, whose distances are held together.
_TERMS_AT_ONCE = 10_000  # That are Python strings together.


class Subtrees(Encoder, frozen=True, kw_only=True, tag="subtrees"):
    """Weisfeiler-Lehman labels. One of round 0 is spelled as 0 and its letters; a later one as its round, the
    node's term of the round before, and those of its neighbours."""

    noun: ClassVar = "subtree"
    rounds: int

    def _count(self, column: ObjectColumn) -> Counts:
        graphs = column.graphs
        adjacency = graphs.adjacency
        labels = np.diff(adjacency.indptr) if graphs.labels is None else graphs.labels
        terms: Ints
        used, terms = np.unique(labels, return_inverse=True)
        names = [str(code) if graphs.labels is None else graphs.label_names[code] for code in used.tolist()]
        spellings = [as_strings([f"\0{name}" for name in names])]
        keys = [hashes_of(spellings[0])]
        node_keys = keys[0][terms]
        node_terms: list[Ints] = [terms]
        for depth in range(1, self.rounds + 1):
            # A sum of hashes does not depend on the neighbours' order.
            node_keys = mix(mix(~node_keys) + span_sums(mix(node_keys)[adjacency.indices], adjacency.indptr))
            examples, terms = distinct(node_keys)
            spellings.append(self._spellings(graphs, depth, examples, node_terms[-1]))
            node_terms.append(terms + sum(map(len, keys)))
            keys.append(node_keys[examples])
        vocabulary = Vocabulary.of(np.concatenate(keys), joined(spellings))
        rows = np.tile(graphs.owners, self.rounds + 1)
        return Counts(
            sparse_sums(rows, np.concatenate(node_terms), None, (len(graphs), len(vocabulary))), vocabulary
        )

    @staticmethod
    def _spellings(graphs: Graphs, depth: int, nodes: Ints, earlier: Ints) -> Strings:
        neighbours = graphs.adjacency[nodes]
        heads = np.column_stack([np.full(len(nodes), depth), earlier[nodes]]).ravel()
        letters = np.insert(earlier[neighbours.indices], np.repeat(neighbours.indptr[:-1], 2), heads)
        return Strings(letters, neighbours.indptr + 2 * np.arange(len(nodes) + 1))

    def can_name(self, vocabulary: Vocabulary) -> bool:
        """Each later term must be made of terms of the round before."""
        lengths = np.diff(vocabulary.starts)
        depths = vocabulary.letters[vocabulary.starts[:-1]]
        wanted = np.repeat(depths - 1, lengths)
        wanted[vocabulary.starts[:-1]] = -1
        parts = vocabulary.letters[wanted >= 0]
        return bool(
            ((depths >= 0) & (lengths > np.sign(depths))).all()
            and ((parts >= 0) & (parts < len(vocabulary))).all()
            and (depths[parts] == wanted[wanted >= 0]).all()
        )

    def name(self, vocabulary: Vocabulary, term: int) -> str:
        """C(C,O) is a node labelled C whose neighbours are labelled C and O."""
        depth = int(vocabulary.spelling(term)[0])
        top = term
        for _ in range(depth - _SHOWN_DEPTH):
            top = vocabulary.spelling(top)[1]
        tree = self._tree(vocabulary, top, min(depth, _SHOWN_DEPTH))
        return tree if top == term else f"{tree} to depth {depth} #{int(vocabulary.keys[term]) % 2**24:06x}"

    def _tree(self, vocabulary: Vocabulary, term: int, depth: int) -> str:
        spelling = vocabulary.spelling(term)
        if not depth:
            return as_text(spelling[1:])
        root = term
        for _ in range(depth):
            root = vocabulary.spelling(root)[1]
        branches = sorted(self._tree(vocabulary, branch, depth - 1) for branch in spelling[2:])
        return f"{self._tree(vocabulary, root, 0)}({','.join(branches)})"


class Paths(Encoder, frozen=True, kw_only=True, tag="paths"):
    """A term is spelled as two labels and a distance, with a NUL between each."""

    noun: ClassVar = "path"

    def _count(self, column: ObjectColumn) -> Counts:
        column.check_sizes(MAX_PATH_NODES, "shortest_path")
        graphs = column.graphs
        names = graphs.label_names or ["node"]
        shape = len(names), len(names), MAX_PATH_NODES
        rows, codes, counts = np.hstack([np.zeros((3, 0), np.int64), *self._batches(graphs, shape)])
        used, terms = np.unique(codes, return_inverse=True)
        matrix = sparse_sums(rows, terms, counts, (len(graphs), len(used)))
        return Counts(matrix, self._vocabulary(used, names, shape))

    @staticmethod
    def _vocabulary(codes: Ints, names: list[str], shape: tuple[int, int, int]) -> Vocabulary:
        spellings = []
        for some in np.array_split(codes, 1 + len(codes) // _TERMS_AT_ONCE):
            triples = np.transpose(np.unravel_index(some, shape)).tolist()
            spellings.append(
                as_strings([f"{names[a]}\0{names[b]}\0{distance}" for a, b, distance in triples])
            )
        return Vocabulary.of(np.concatenate([hashes_of(some) for some in spellings]), joined(spellings))

    @staticmethod
    def _batches(graphs: Graphs, shape: tuple[int, int, int]) -> Iterator[Ints]:
        """Each graph's codes of (label, label, distance), and their counts. Small graphs share a call to SciPy."""
        from scipy.sparse.csgraph import dijkstra

        owners = graphs.owners
        labels = np.zeros(len(owners), np.int64) if graphs.labels is None else graphs.labels
        start = 0
        while start < len(owners):
            stop = graphs.starts[owners[min(start + _NODES_AT_ONCE, len(owners)) - 1] + 1]
            adjacency = graphs.adjacency[start:stop, start:stop]
            step = 1 + PAIRS_AT_ONCE // (stop - start)
            tallies: list[Ints] = []
            for first in range(start, stop, step):
                sources = np.arange(first, min(first + step, stop))
                distances = dijkstra(adjacency, indices=sources - start, unweighted=True)
                i, j = np.nonzero(np.isfinite(distances) & (distances > 0))
                triples = labels[first + i], labels[start + j], distances[i, j].astype(np.int64)
                tallies.append(_summed(owners[first + i], np.ravel_multi_index(triples, shape), None))
                # A large graph's batches repeat the same terms, so they are added up whenever they have doubled.
                if sum(tally.size for tally in tallies) > 2 * tallies[0].size:
                    tallies = [_summed(*np.hstack(tallies))]
            yield from tallies
            start = stop

    def name(self, vocabulary: Vocabulary, term: int) -> str:
        *ends, distance = super().name(vocabulary, term).split("\0")
        return f"{' to '.join(ends)}, distance {distance}"

    def family(self, vocabulary: Vocabulary, term: int) -> str:
        *ends, distance = super().name(vocabulary, term).split("\0")
        return f"{' to '.join(sorted(ends))}, distance {distance}"


def _summed(rows: Ints, codes: Ints, counts: Any) -> Ints:
    """The rows, codes and counts, with each pair of a row and a code listed once. A count is 1 by default."""
    if not len(rows):
        return np.zeros((3, 0), np.int64)
    first = rows.min()
    used, terms = np.unique(codes, return_inverse=True)
    tally = sparse_sums(rows - first, terms, counts, (rows.max() + 1 - first, len(used))).tocoo()
    return np.array([tally.row + first, used[tally.col], tally.data], np.int64)
