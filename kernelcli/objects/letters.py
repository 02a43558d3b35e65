"""Strings as arrays of letters, and the two strands of DNA."""

from typing import ClassVar

import numpy as np

from kernelcli.arrays import Ints, Matrix
from kernelcli.backends.reference import Strings
from kernelcli.limits import check_sparse_size
from kernelcli.objects.column import ObjectColumn
from kernelcli.objects.encoder import Encoder
from kernelcli.objects.vocabulary import Counts, Vocabulary, as_strings, places_in
from kernelcli.wording import quoted

_BASES = "ACGTRYKMBVDHSWN"  # With IUPAC's codes for uncertain ones.
_PARTNERS = "TGCAYRMKVBHDSWN"
_COMPLEMENTS = np.zeros(128, np.int32)
_COMPLEMENTS[list((_BASES + _BASES.lower() + "-").encode())] = list(
    (_PARTNERS + _PARTNERS.lower() + "-").encode()
)
_AS_DNA = str.maketrans("Uu", "Tt")


def letters_of(column: ObjectColumn, case_sensitive: bool, are_bases: bool = False) -> Strings:
    """With `are_bases`, every letter must have a complement, and U is read as T."""
    texts = column.strings if case_sensitive else [text.lower() for text in column.strings]
    if not are_bases:
        return as_strings(texts)
    strings = as_strings([text.translate(_AS_DNA) for text in texts])
    if len(strays := np.flatnonzero(_COMPLEMENTS.take(strings.letters, mode="clip") == 0)):
        index = int(strings.starts.searchsorted(strays[0], side="right")) - 1
        letter = quoted(chr(strings.letters[strays[0]]))
        problem = f"{letter} is not a base of DNA or RNA, so it has no complement"
        raise column.refusal(index, f"{problem}; correct it, or set reverse_complement to false")
    return strings


def complements(letters: Ints) -> Ints:
    return _COMPLEMENTS.take(letters, mode="clip")


def reverse_complements(strings: Strings) -> Strings:
    lasts = np.repeat(strings.starts[1:] - 1, np.diff(strings.starts))
    return Strings(complements(strings.letters[lasts - places_in(strings)]), strings.starts)


def as_block(strings: Strings, width: int) -> Matrix:
    """Column j holds each string's letter j plus 1, so a sparse row's entries are the string itself."""
    from scipy.sparse import csr_array

    check_sparse_size(width, len(strings.letters))
    parts = strings.letters + 1.0, places_in(strings).astype(np.int32), strings.starts.astype(np.int32)
    return csr_array(parts, (len(strings), width))


def of_block(block: Matrix) -> Strings:
    return Strings(block.data.astype(np.int32) - 1, block.indptr.astype(np.int64))


class Letters(Encoder, frozen=True, kw_only=True, tag="letters"):
    """The strings themselves, for a kernel that compares them directly."""

    noun: ClassVar = None
    kernel: str
    longest: int
    case_sensitive: bool
    are_bases: bool = False

    def _count(self, column: ObjectColumn) -> Counts:
        column.check_sizes(self.longest, self.kernel)
        strings = letters_of(column, self.case_sensitive, self.are_bases)
        return Counts(as_block(strings, self.width), Vocabulary.of_texts([]))

    @property
    def width(self) -> int:
        return 2 * self.longest  # The lower case of İ is two letters.
