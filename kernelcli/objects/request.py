"""What a kernel asks of the data, and which column answers."""

import json
from collections.abc import Sequence
from keyword import iskeyword

from msgspec import Struct

from kernelcli.arrays import Matrix
from kernelcli.errors import SettingError, suggestion
from kernelcli.objects.column import Heading, Kind
from kernelcli.objects.encoder import Encoder
from kernelcli.wording import listed, quoted

_DENSE_UP_TO_FEATURES = 2000


class Request(Struct, frozen=True):
    kernel: str
    column: int | str | None  # A name, or a number from 1 in the file.
    suits: tuple[Kind, ...]
    encoder: Encoder

    def choose(self, headings: Sequence[Heading]) -> Heading:
        """The column that it names; else the only one that suits it best."""
        wants_graphs = "graph" in self.suits
        usable = [heading for heading in headings if (heading.kind == "graph") == wants_graphs]
        if not usable:
            what = "graphs, and the data has none; give it a folder in the TU format, or a zip of one"
            if not wants_graphs:
                what = "strings, and the data has no column of them beside the target; check dataset.target"
            raise SettingError("kernel", f"{self.kernel} reads {what}")
        if self.column is not None:
            return self._named(usable)
        suited = [heading for heading in usable if heading.kind in self.suits]
        best = suited or [heading for heading in usable if heading.kind != "string"] or usable
        if len(best) > 1:
            example = best[0].name if best[0].name.isidentifier() else f'"{best[0].name}"'
            raise SettingError(
                "kernel",
                f"{self.kernel} could read any of {listed(heading.name for heading in best)}; "
                f"name one, as in {self.kernel}(columns=[{example}])",
            )
        return best[0]

    def _named(self, headings: Sequence[Heading]) -> Heading:
        wanted = str(self.column)
        found = [heading for heading in headings if heading.name == self.column]
        found += [heading for heading in headings if heading.position + 1 == self.column]
        found += [heading for heading in headings if heading.name.casefold() == wanted.strip().casefold()]
        if not found:
            advice = suggestion(wanted, [heading.name for heading in headings])
            shown = quoted(wanted) if isinstance(self.column, str) else wanted
            raise SettingError("kernel", f"{self.kernel} has no column {shown} to read; {advice}")
        return found[0]


class Needs(Struct, frozen=True):
    """What a whole kernel asks of a table."""

    requests: tuple[Request, ...] = ()
    vectors: bool = True  # Whether any part reads the other columns.
    is_default: bool = False  # No kernel was named, so one may be chosen to suit the data.

    @property
    def reading(self) -> list[str]:
        """Equal for two kernels that a table is read alike for."""
        columns = sorted({f"{request.column!r}{request.suits}" for request in self.requests})
        return [*columns, f"{self.vectors}{self.is_default}"]


class Block(Struct, frozen=True):
    """The features from `start` up to `stop`, of `width` in all. They encode `column`, or else the other columns."""

    start: int
    stop: int
    width: int
    column: str | None = None

    @property
    def is_whole(self) -> bool:
        return self.stop - self.start == self.width

    def of(self, x: Matrix) -> Matrix:
        """Its features of the sparse rows `x`. Numbers are quicker dense, unless one-hot columns make them many."""
        own = x[:, self.start : self.stop]
        return own.toarray() if self.column is None and self.stop <= _DENSE_UP_TO_FEATURES else own


# For each kind of object, the kernels that suit it. The first is the default, and `{}` stands for its `columns`.
SUITED = {
    "text": ["words({})", "words(ngrams=2, {})", "normalize(spectrum(k=4, {}))"],
    "sequence": [f"normalize(spectrum(k={k}, {{}}))" for k in (5, 3, 7)],
    "string": ["normalize(spectrum({}))", "normalize(spectrum(k=2, {}))"],
    "smiles": ["morgan({})", "morgan(radius=1, {})"],
    "graph": [
        "normalize(weisfeiler_lehman({}))",
        "normalize(weisfeiler_lehman(rounds=2, {}))",
        "normalize(shortest_path({}))",
    ],
}


def on_column(template: str, name: str | None) -> str:
    """One of `SUITED`, on the column of that name, or on whichever suits it."""
    if name is None:
        return template.replace("({})", "").replace(", {}", "")
    is_plain = name.isascii() and name.isidentifier() and not iskeyword(name)
    return template.format(f"columns=[{name if is_plain else json.dumps(name, ensure_ascii=False)}]")


def suggested_kernel(headings: Sequence[Heading], with_names: bool = False) -> str:
    """The expression of a kernel that reads these columns."""
    is_named = with_names or len(headings) > 1
    return " + ".join(on_column(SUITED[one.kind][0], one.name if is_named else None) for one in headings)
