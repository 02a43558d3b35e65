"""Runs of k letters: wherever they lie, or each at its own place."""

from typing import ClassVar

import numpy as np

from kernelcli.arrays import Ints
from kernelcli.backends.reference import Strings
from kernelcli.limits import MAX_ALIGNED_LENGTH, MAX_TEXT_LENGTH
from kernelcli.objects.column import ObjectColumn
from kernelcli.objects.encoder import Encoder
from kernelcli.objects.letters import complements, letters_of
from kernelcli.objects.vocabulary import (
    Counts,
    Vocabulary,
    as_text,
    distinct,
    joined,
    mix,
    places_in,
    sparse_sums,
)


def _windows(strings: Strings, k: int) -> tuple[Ints, Ints]:
    """The string and the first letter of each run of k letters."""
    owners = np.repeat(np.arange(len(strings)), np.diff(strings.starts))
    firsts = np.flatnonzero(np.arange(len(owners)) + k <= strings.starts[1:][owners])
    return owners[firsts], firsts


def _hashes(letters: Ints, firsts: Ints, steps: range) -> Ints:
    keys: Ints = np.zeros(len(firsts), np.int64)
    for step in steps:
        keys = mix(keys + letters[firsts + step])
    return keys


def _in_order(keys: Ints, spellings: Ints) -> tuple[Vocabulary, Ints]:
    """The terms in alphabetical order, and the rank of each. `spellings` has a row for each."""
    order = np.lexsort(spellings.T[::-1])
    starts = np.arange(len(order) + 1) * spellings.shape[1]
    return Vocabulary(keys[order], spellings[order].astype(np.int32).ravel(), starts), order.argsort()


def _shown(letters: Ints, column: ObjectColumn, case_sensitive: bool) -> Ints:
    """Sequences are written in capitals."""
    if case_sensitive or column.kind != "sequence":
        return letters
    return np.where((letters >= ord("a")) & (letters <= ord("z")), letters - (ord("a") - ord("A")), letters)


class Kmers(Encoder, frozen=True, kw_only=True, tag="kmers"):
    noun: ClassVar = "k-mer"
    k: int
    case_sensitive: bool
    reverse_complement: bool

    def _count(self, column: ObjectColumn) -> Counts:
        column.check_sizes(MAX_TEXT_LENGTH, "spectrum")
        strings = letters_of(column, self.case_sensitive, self.reverse_complement)
        rows, firsts = _windows(strings, self.k)
        keys = _hashes(strings.letters, firsts, range(self.k))
        values = None
        if self.reverse_complement:
            # A k-mer and its reverse complement are one term. A palindrome matches on both strands.
            opposite = _hashes(complements(strings.letters), firsts, range(self.k)[::-1])
            values = np.where(keys == opposite, np.sqrt(2), 1)
            keys = np.minimum(keys, opposite)
        places, terms = distinct(keys)
        spellings = _shown(strings.letters, column, self.case_sensitive)[
            firsts[places, None] + np.arange(self.k)
        ]
        vocabulary, ranks = _in_order(keys[places], spellings)
        return Counts(sparse_sums(rows, ranks[terms], values, (len(column), len(places))), vocabulary)

    def name(self, vocabulary: Vocabulary, term: int) -> str:
        letters = vocabulary.spelling(term)
        if not self.reverse_complement:
            return as_text(letters)
        return "/".join(sorted({as_text(letters), as_text(complements(letters[::-1]))}))


class PlacedKmers(Encoder, frozen=True, kw_only=True, tag="placed_kmers"):
    """A term is spelled as its place and then its letters. Its value is √βₖ."""

    noun: ClassVar = "k-mer"
    degree: int
    case_sensitive: bool

    def _count(self, column: ObjectColumn) -> Counts:
        from scipy.sparse import hstack

        column.check_sizes(MAX_ALIGNED_LENGTH, "weighted_degree")
        strings = letters_of(column, self.case_sensitive)
        shown = _shown(strings.letters, column, self.case_sensitive)
        places = places_in(strings)
        keys = mix(places)
        blocks = []
        vocabularies = []
        for k in range(1, self.degree + 1):
            rows, firsts = _windows(strings, k)
            keys[firsts] = mix(keys[firsts] + strings.letters[firsts + k - 1])
            examples, terms = distinct(keys[firsts])
            starts = firsts[examples]
            spellings = np.column_stack([places[starts], shown[starts[:, None] + np.arange(k)]])
            vocabulary, ranks = _in_order(keys[starts], spellings)
            beta = 2 * (self.degree - k + 1) / (self.degree * (self.degree + 1))
            blocks.append(sparse_sums(rows, ranks[terms], None, (len(column), len(starts))) * np.sqrt(beta))
            vocabularies.append(vocabulary)
        all_keys = np.concatenate([vocabulary.keys for vocabulary in vocabularies])
        all_spellings = joined([Strings(part.letters, part.starts) for part in vocabularies])
        return Counts(hstack(blocks, format="csr"), Vocabulary.of(all_keys, all_spellings))

    def check_against(self, column: ObjectColumn, trained: Vocabulary) -> None:
        lengths = column.kept("lengths", lambda: np.diff(letters_of(column, self.case_sensitive).starts))
        if not lengths.any():
            return
        usual = int(np.bincount(lengths[lengths > 0]).argmax())
        others = "most rows have"
        if trained is not self.counts(column).vocabulary and len(trained):
            usual = int(trained.letters[trained.starts[:-1]].max()) + 1
            others = "the training rows have"
        if len(odd := np.flatnonzero((lengths > 0) & (lengths != usual))):
            raise column.refusal(
                int(odd[0]),
                f"has {lengths[odd[0]]:,} letters, but {others} {usual:,}; weighted_degree compares letters "
                "place by place, so cut the sequences to one length, or use spectrum or gapped",
            )

    def name(self, vocabulary: Vocabulary, term: int) -> str:
        spelling = vocabulary.spelling(term)
        return f"{as_text(spelling[1:])} at {spelling[0] + 1}"
