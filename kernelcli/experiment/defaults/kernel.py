"""The kernel for a table that holds texts, sequences, molecules or graphs."""

from collections.abc import Iterator

from kernelcli.config import Choice, Config
from kernelcli.datasets import Dataset
from kernelcli.objects.request import suggested_kernel
from kernelcli.wording import quoted

_CONTENTS = {
    "text": "text",
    "string": "strings",
    "sequence": "sequences",
    "smiles": "SMILES",
    "graph": "graphs",
}


def choose_kernel(config: Config, rows: Dataset) -> Iterator[Choice]:
    """A term for each column of objects, and rbf for the other columns. Without objects, the kernel stays rbf."""
    headings = list(rows.layout.objects.values())
    if not config.leaves_out("kernel") or not headings:
        return
    has_others = len(headings) < rows.layout.n_inputs
    terms = [suggested_kernel(headings, with_names=has_others), *(["rbf"] if has_others else [])]
    first, *rest = rows.objects.values()
    # Sequences of one length are most often aligned, and then a letter's position tells much.
    if first.kind == "sequence" and not rest and len(set(map(len, first.strings))) == 1:
        terms.insert(1, "normalize(weighted_degree)")
    reason = " and ".join(f"{quoted(one.name)} holds {_CONTENTS[one.kind]}" for one in headings)
    yield Choice("kernel", " + ".join(terms), reason)
