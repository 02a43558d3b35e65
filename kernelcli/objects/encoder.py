"""What every encoder is: a small immutable value that turns a column of objects into a sparse matrix."""

from typing import ClassVar

from msgspec import Struct

from kernelcli.objects.column import ObjectColumn
from kernelcli.objects.vocabulary import Counts, Vocabulary, as_text


class Encoder(Struct, frozen=True, kw_only=True, tag_field="type"):
    # What its terms are called; None where its columns are not terms.
    noun: ClassVar[str | None] = "term"

    def counts(self, column: ObjectColumn) -> Counts:
        return column.kept(self, lambda: self._count(column))

    def _count(self, column: ObjectColumn) -> Counts:
        raise NotImplementedError

    def check_against(self, column: ObjectColumn, trained: Vocabulary) -> None:
        """Refuse new objects that cannot be compared with the training ones."""

    def can_name(self, vocabulary: Vocabulary) -> bool:
        """Whether a vocabulary from a model file has the spellings that `name` needs."""
        return True

    def name(self, vocabulary: Vocabulary, term: int) -> str:
        return as_text(vocabulary.spelling(term))

    def family(self, vocabulary: Vocabulary, term: int) -> str:
        """The name under which an explanation adds up terms that stand for one thing."""
        return self.name(vocabulary, term)
