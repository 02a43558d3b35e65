"""The result of `gram` with several kernels, as JSON and CSV."""

import math

from msgspec import structs

from kernelcli.analyses.kernel_comparison import KernelComparison
from kernelcli.output.documents.formats import Document, Rows


def cka_rows(found: KernelComparison) -> list[list[float | None]]:
    """Return the matrix of CKA, with None where a constant kernel leaves it undefined."""
    return [[None if math.isnan(value) else value for value in row] for row in found.cka.tolist()]


def comparison_document(found: KernelComparison) -> Document:
    return {
        "n_rows": found.n_rows,
        "diagnosed_rows": found.diagnosed_rows,
        "sampled": found.diagnosed_rows < found.n_rows,
        "kernels": [structs.asdict(one) | {"kernel": str(one.kernel)} for one in found.kernels],
        "cka": cka_rows(found),
    }


def comparison_rows(found: KernelComparison) -> Rows:
    yield [
        "kernel",
        "scale",
        "alignment",
        "effective_rank",
        "psd",
        *(f"cka_{at + 1}" for at in range(len(found.cka))),
    ]
    for one, row in zip(found.kernels, cka_rows(found), strict=True):
        yield [str(one.kernel), one.scale, one.alignment, one.effective_rank, one.psd, *row]
