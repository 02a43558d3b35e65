"""The memory that an encoder will need, estimated before it counts anything.

The figures are bytes at the peak of counting. tests/objects/test_sizes.py holds each against a measurement.
"""

import math
from collections import Counter
from functools import singledispatch

import numpy as np

from kernelcli.arrays import Floats, Ints, format_bytes
from kernelcli.errors import InputError
from kernelcli.limits import MAX_ALIGNED_LENGTH, MAX_PATH_NODES, MAX_SMILES_LENGTH, MAX_TEXT_LENGTH
from kernelcli.objects.column import ObjectColumn
from kernelcli.objects.encoder import Encoder
from kernelcli.objects.graphs import Graphs
from kernelcli.objects.kmers import Kmers, PlacedKmers
from kernelcli.objects.letters import Letters
from kernelcli.objects.molecules import MorganCounts
from kernelcli.objects.substructures import PAIRS_AT_ONCE, Paths, Subtrees
from kernelcli.objects.words import WordCounts

_SAMPLED_GRAPHS = 32
_SAMPLED_STRINGS = 200
_SAMPLED_LETTERS = 50_000
_SAMPLED_SOURCES = 8


def check_room_to_count(encoder: Encoder, column: ObjectColumn, kernel: str, memory: int) -> None:
    if (needed := bytes_to_count(encoder, column)) > memory:
        raise InputError(
            f"{kernel} on {len(column):,} rows needs about {format_bytes(needed)} to encode them, and --memory "
            f"allows {format_bytes(memory)}; raise --memory, or use fewer or smaller rows, or a simpler kernel"
        )


def bytes_to_count(encoder: Encoder, column: ObjectColumn) -> int:
    """Nothing, if the column has been counted already."""
    if column.has_kept(encoder) or not len(column):
        return 0
    if encoder not in column.estimates:
        column.estimates[encoder] = int(_estimate(encoder, column))
    return column.estimates[encoder]


@singledispatch
def _estimate(encoder: Encoder, column: ObjectColumn) -> float:
    """Each kind first refuses an item past its limit, since more memory would not help there."""
    raise NotImplementedError


@_estimate.register
def _of_letters(encoder: Letters, column: ObjectColumn) -> float:
    column.check_sizes(encoder.longest, encoder.kernel)
    return 32 * float(column.sizes.sum())


@_estimate.register
def _of_kmers(encoder: Kmers, column: ObjectColumn) -> float:
    column.check_sizes(MAX_TEXT_LENGTH, "spectrum")
    sizes = column.sizes
    windows = float((sizes - encoder.k + 1).clip(0).sum())
    terms = _expected_distinct(windows, _runs(_alphabet(column, encoder.case_sensitive), encoder.k))
    per_window = 90 if encoder.reverse_complement else 72
    return 8 * float(sizes.sum()) + per_window * windows + (20 + 12 * encoder.k) * terms


@_estimate.register
def _of_placed_kmers(encoder: PlacedKmers, column: ObjectColumn) -> float:
    column.check_sizes(MAX_ALIGNED_LENGTH, "weighted_degree")
    sizes = column.sizes
    needed = 90 * float(sizes.sum())
    alphabet = _alphabet(column, encoder.case_sensitive)
    for k in range(1, encoder.degree + 1):
        terms = max(int(sizes.max()) - k + 1, 0) * _expected_distinct(len(column), _runs(alphabet, k))
        needed += 24 * float((sizes - k + 1).clip(0).sum()) + (60 + 12 * k) * terms
    return needed


@_estimate.register
def _of_words(encoder: WordCounts, column: ObjectColumn) -> float:
    column.check_sizes(MAX_TEXT_LENGTH, "words")
    sample = _sample(column)
    counts = encoder.counts(sample)
    factor = column.sizes.sum() / max(sample.sizes.sum(), 1)
    terms = _distinct_at_scale(counts.matrix.sum(axis=0), factor)
    letters_a_term = len(counts.vocabulary.letters) / max(len(counts.vocabulary), 1)
    return 56 * factor * float(counts.matrix.sum()) + (150 + 36 * letters_a_term) * terms


@_estimate.register
def _of_molecules(encoder: MorganCounts, column: ObjectColumn) -> float:
    column.check_sizes(MAX_SMILES_LENGTH, "morgan")
    return 70 * (encoder.radius + 1) * float(column.sizes.sum())


@_estimate.register
def _of_subtrees(encoder: Subtrees, column: ObjectColumn) -> float:
    """After a few rounds nearly every node has a term of its own, which lists its neighbours."""
    graphs = column.graphs
    nodes = float(graphs.starts[-1])
    ends = float(graphs.adjacency.nnz)
    return 64 * nodes + encoder.rounds * (90 * nodes + 20 * ends)


@_estimate.register
def _of_paths(encoder: Paths, column: ObjectColumn) -> float:
    """Each distance is shared by so many pairs of nodes, which fall at random among the pairs of labels."""
    column.check_sizes(MAX_PATH_NODES, "shortest_path")
    graphs = column.graphs
    # Graphs at even steps in size stand for those between them.
    sample = graphs.take(graphs.sizes.argsort()[_spread(len(graphs), _SAMPLED_GRAPHS)])
    pairs = np.square(graphs.sizes, dtype=float).sum()
    factor = pairs / max(np.square(sample.sizes, dtype=float).sum(), 1)
    entries = 0.0
    at_each_distance = np.zeros(MAX_PATH_NODES)
    for number in np.flatnonzero(sample.sizes):
        graph = sample.take(np.array([number]))
        own = _pairs_at_each_distance(graph)
        entries += factor * _expected_distinct(own, _labels_in_effect(graph) ** 2)
        at_each_distance[: len(own)] += factor * own
    terms = _expected_distinct(at_each_distance, _labels_in_effect(graphs) ** 2)
    letters_a_term = 4 + 2 * max(map(len, graphs.label_names), default=4)
    return 120 * min(pairs, PAIRS_AT_ONCE) + 70 * entries + (30 + 12 * letters_a_term) * terms


def _pairs_at_each_distance(graph: Graphs) -> Floats:
    """From the paths of a few of its nodes."""
    from scipy.sparse.csgraph import dijkstra

    nodes = int(graph.starts[-1])
    sources = np.random.default_rng(0).permutation(nodes)[:_SAMPLED_SOURCES]
    distances = dijkstra(graph.adjacency, indices=sources, unweighted=True)
    return (
        np.bincount(distances[np.isfinite(distances) & (distances > 0)].astype(np.int64))
        * nodes
        / len(sources)
    )


def _labels_in_effect(graphs: Graphs) -> float:
    return 1.0 if graphs.labels is None else _in_effect(np.bincount(graphs.labels))


def _alphabet(column: ObjectColumn, case_sensitive: bool) -> float:
    text = "".join(_sample(column).strings)
    return _in_effect(np.array(list(Counter(text if case_sensitive else text.lower()).values())))


def _in_effect(counts: Ints) -> float:
    """The number of equally common kinds that are as varied as these: the exponential of their entropy."""
    shares = counts[counts > 0] / counts.sum()
    return math.exp(-float(shares @ np.log(shares)))


def _runs(alphabet: float, k: int) -> float:
    """The possible runs of k letters, up to a number that cannot overflow."""
    return math.exp(min(k * math.log(alphabet), 100))


def _expected_distinct(draws: Floats | float, kinds: float) -> float:
    """The kinds that turn up in so many random draws; for several numbers of draws, the sum."""
    return float(-kinds * np.sum(np.expm1(-draws / kinds)))


def _distinct_at_scale(counts: Floats, factor: float) -> float:
    """The terms of a text `factor` times as long as one with these counts.

    By Heaps' law they grow as a power of the length, and that power is the share of terms that occur once.
    """
    return len(counts) * factor ** float(np.mean(counts == 1)) if len(counts) else 0.0


def _spread(count: int, most: int) -> Ints:
    """Places at even steps, from the first to the last."""
    return np.unique(np.linspace(0, count - 1, most).astype(np.int64))


def _sample(column: ObjectColumn) -> ObjectColumn:
    """The starts of some strings, spread over the column."""
    sample = column.take(_spread(len(column), _SAMPLED_STRINGS))
    sample.items = [text[: _SAMPLED_LETTERS // len(sample)] for text in sample.strings]
    return sample
