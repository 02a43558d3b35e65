"""An encoder fitted to training rows, and the matrix that several of them make together."""

from collections.abc import Iterator, Sequence
from typing import Any

import msgspec
import numpy as np
from msgspec import Struct, structs

from kernelcli.arrays import Bools, Floats, Ints, Matrix
from kernelcli.errors import warn
from kernelcli.objects.column import Heading, ObjectColumn
from kernelcli.objects.encoder import Encoder
from kernelcli.objects.kmers import Kmers, PlacedKmers
from kernelcli.objects.letters import Letters
from kernelcli.objects.molecules import MorganCounts
from kernelcli.objects.substructures import Paths, Subtrees
from kernelcli.objects.vocabulary import Vocabulary, sparse_sums
from kernelcli.objects.words import WordCounts
from kernelcli.wording import quoted

_AnyEncoder = WordCounts | Kmers | PlacedKmers | Letters | MorganCounts | Subtrees | Paths


class Encoding(Struct, frozen=True, kw_only=True, eq=False):
    """The block of features of one column.

    After the terms comes one more feature: the length of a row's counts of terms that the vocabulary lacks. It is 0
    in training rows, so it adds to a new row's own norm and to no product with them. TF-IDF has none, and drops
    such terms, as scikit-learn does.
    """

    input: int  # Its column of `Dataset.x`.
    heading: Heading
    encoder: _AnyEncoder
    vocabulary: Vocabulary
    idf: Any = None  # A factor for each term, if the rows become TF-IDF vectors.
    has_node_labels: bool | None = None  # None for strings, and where a model file does not say.

    @classmethod
    def fit(
        cls,
        input: int,
        heading: Heading,
        encoder: Encoder,
        column: ObjectColumn,
        rows: Ints,
        weights: Floats | None,
    ) -> "Encoding":
        """`rows` are the training rows' places in the column.

        Plain counts keep the terms of the whole column. A term that no training row has changes no kernel value, so
        nothing leaks, and folds can share one matrix.
        """
        assert isinstance(encoder, _AnyEncoder)
        counts = encoder.counts(column)
        if encoder.noun and not counts.matrix.nnz:
            warn(
                f"no row of {quoted(heading.name)} has a {encoder.noun} to count, so the kernel learns nothing from it"
            )
        if heading.kind == "smiles" and not getattr(encoder, "case_sensitive", True):
            warn(
                f"{quoted(heading.name)} holds SMILES, where letter case tells benzene from cyclohexane, and the "
                "kernel ignores case; give it case_sensitive=true, or use morgan"
            )
        if not isinstance(encoder, WordCounts):
            return cls(
                input=input,
                heading=heading,
                encoder=encoder,
                vocabulary=counts.vocabulary,
                has_node_labels=column.has_node_labels,
            )
        matrix = counts.matrix[rows]
        weights = np.ones(len(rows)) if weights is None else weights
        frequencies = np.bincount(matrix.indices, np.repeat(weights, np.diff(matrix.indptr)), matrix.shape[1])
        is_used = frequencies > 0
        idf = np.log((1 + weights.sum()) / (1 + frequencies[is_used])) + 1
        vocabulary = counts.vocabulary.only(is_used)
        idf = idf if encoder.idf else np.ones(len(idf))
        return cls(input=input, heading=heading, encoder=encoder, vocabulary=vocabulary, idf=idf)

    @property
    def width(self) -> int:
        if isinstance(self.encoder, Letters):
            return self.encoder.width
        return max(len(self.vocabulary) + (self.idf is None), 1)

    @property
    def n_features(self) -> int:
        """As a user would count them: a string that is compared directly is one."""
        return 1 if self.encoder.noun is None else len(self.vocabulary)

    def naming_only(self, is_used: Bools) -> "Encoding":
        """Without the spellings of the features that are not used. Their hashes stay, for the norms of new rows."""
        vocabulary = self.vocabulary.spelling_only(is_used[: len(self.vocabulary)])
        return structs.replace(self, vocabulary=vocabulary)

    def name(self, feature: int) -> str:
        if feature < len(self.vocabulary):
            is_spelled = self.vocabulary.is_spelled(feature)
            return self.encoder.name(self.vocabulary, feature) if is_spelled else "(not saved)"
        return f"letter {feature + 1}" if self.encoder.noun is None else "(unseen)"

    def entries_a_row(self, column: ObjectColumn) -> int:
        return self.encoder.counts(column).matrix.nnz // len(column) + 1

    def _check_node_labels(self, column: ObjectColumn) -> None:
        """Degrees stand in for missing labels, and would match labels that are numbers."""
        if self.has_node_labels in (None, column.has_node_labels):
            return
        problem = "has no node labels, but the training graphs do; add them"
        if column.has_node_labels:
            problem = "has node labels, but the training graphs do not; remove them"
        raise column.refusal(0, f"{problem} (NAME_node_labels.txt, or a Graph's `labels`), or train again")

    def transform(self, column: ObjectColumn, rows: Ints) -> Matrix:
        self._check_node_labels(column)
        # A saved model without support vectors has nothing to check against.
        if self.vocabulary.letters.any():
            self.encoder.check_against(column, self.vocabulary)
        counts = self.encoder.counts(column)
        matrix = counts.matrix[rows]
        shape = len(rows), self.width
        if isinstance(self.encoder, Letters) or counts.vocabulary is self.vocabulary:
            return type(matrix)((matrix.data, matrix.indices, matrix.indptr), shape)

        keys = counts.vocabulary.keys
        find = self.vocabulary.find
        terms = find(keys)[matrix.indices] if len(keys) < matrix.nnz else find(keys[matrix.indices])
        owners = np.repeat(np.arange(len(rows)), np.diff(matrix.indptr))
        is_known = terms >= 0
        values = matrix.data[is_known]
        if self.idf is not None:
            values *= self.idf[terms[is_known]]
            values /= np.sqrt(np.bincount(owners[is_known], values**2))[owners[is_known]]
            return sparse_sums(owners[is_known], terms[is_known], values, shape)
        unseen = np.sqrt(np.bincount(owners[~is_known], matrix.data[~is_known] ** 2))
        lacking = np.flatnonzero(unseen)
        features = np.append(terms[is_known], np.full(len(lacking), self.width - 1))
        return sparse_sums(
            np.append(owners[is_known], lacking), features, np.append(values, unseen[lacking]), shape
        )

    def content(self) -> tuple[object, ...]:
        """All that decides its features, for a hash."""
        return self.input, self.encoder, self.vocabulary.keys, self.idf

    def state(self) -> dict[str, Any]:
        names = "input", "heading", "encoder", "has_node_labels"
        plain = {name: msgspec.to_builtins(getattr(self, name)) for name in names}
        return plain | {"vocabulary": structs.asdict(self.vocabulary), "idf": self.idf}

    @property
    def is_consistent(self) -> bool:
        if not self.vocabulary.is_consistent or not self.encoder.can_name(self.vocabulary):
            return False
        if not isinstance(self.encoder, WordCounts):
            return self.idf is None
        idf = self.idf
        is_array = isinstance(idf, np.ndarray) and idf.dtype == np.float64
        return (
            is_array and idf.shape == (len(self.vocabulary),) and bool((np.isfinite(idf) & (idf > 0)).all())
        )


def spans(first: int, encodings: Sequence[Encoding]) -> Iterator[tuple[Encoding, slice]]:
    """Each encoding's features, where they lie side by side from the feature `first`."""
    for encoding in encodings:
        yield encoding, slice(first, first + encoding.width)
        first += encoding.width


def side_by_side(blocks: Sequence[Matrix]) -> Matrix:
    from scipy.sparse import csr_array, hstack

    filled = [csr_array(block) for block in blocks if block.shape[1]]
    return filled[0] if len(filled) == 1 else hstack(filled, format="csr")


class FeatureNames(Sequence[str]):
    """The other features' names, and then each encoding's. There may be millions, so each is made on request."""

    def __init__(
        self, others: Sequence[str], encodings: Sequence[Encoding], span: range | None = None
    ) -> None:
        self._others = others
        self._encodings = encodings
        self._span = range(len(others) + sum(each.width for each in encodings)) if span is None else span

    def __len__(self) -> int:
        return len(self._span)

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return FeatureNames(self._others, self._encodings, self._span[index])
        feature = self._span[index]
        if feature < len(self._others):
            return self._others[feature]
        encoding, term = self._term(feature)
        return self._qualified(encoding, encoding.name(term))

    def family(self, index: int) -> str:
        """The name of a term, which those that stand for one thing share."""
        encoding, term = self._term(self._span[index])
        return self._qualified(encoding, encoding.encoder.family(encoding.vocabulary, term))

    def _term(self, feature: int) -> tuple[Encoding, int]:
        blocks = spans(len(self._others), self._encodings)
        return next((encoding, feature - span.start) for encoding, span in blocks if feature < span.stop)

    def _qualified(self, encoding: Encoding, term: str) -> str:
        """With its column's name, if there are several columns of objects."""
        is_alone = all(other.input == encoding.input for other in self._encodings)
        return term if is_alone else f"{encoding.heading.name}: {term}"
