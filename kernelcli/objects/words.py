"""Words and runs of words."""

import re
from itertools import chain
from typing import ClassVar

import numpy as np

from kernelcli.limits import MAX_TEXT_LENGTH
from kernelcli.objects.column import ObjectColumn
from kernelcli.objects.encoder import Encoder
from kernelcli.objects.vocabulary import Counts, Vocabulary, sparse_sums

_WORD = re.compile(r"\w\w+")  # As scikit-learn's TfidfVectorizer finds them.


class WordCounts(Encoder, frozen=True, kw_only=True, tag="words"):
    """Its counts become TF-IDF vectors once they are fitted to training rows."""

    noun: ClassVar = "word"
    ngrams: int
    idf: bool
    case_sensitive: bool

    def _count(self, column: ObjectColumn) -> Counts:
        column.check_sizes(MAX_TEXT_LENGTH, "words")
        number_of: dict[str, int] = {}
        # Each text's terms become numbers at once, since the strings would take many times the memory.
        numbered = [
            [number_of.setdefault(term, len(number_of)) for term in self._terms(text)]
            for text in column.strings
        ]
        terms = sorted(number_of)
        ranks = np.argsort([number_of[term] for term in terms])
        rows = np.repeat(np.arange(len(column)), list(map(len, numbered)))
        numbers = np.fromiter(chain.from_iterable(numbered), np.int64, len(rows))
        return Counts(
            sparse_sums(rows, ranks[numbers], None, (len(column), len(terms))), Vocabulary.of_texts(terms)
        )

    def _terms(self, text: str) -> list[str]:
        words = _WORD.findall(text if self.case_sensitive else text.lower())
        if self.ngrams == 1:
            return words
        sizes = range(1, self.ngrams + 1)
        return [" ".join(words[at : at + size]) for size in sizes for at in range(len(words) - size + 1)]
