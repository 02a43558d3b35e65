"""A Gram matrix and its diagnostics, as JSON and as a screen."""

import numpy as np
from msgspec import structs

from kernelcli.experiment.gram_study import GramStudy
from kernelcli.report.documents.formats import Document
from kernelcli.report.screens.matrices import shaded_table
from kernelcli.report.screens.predict import spelled_values
from kernelcli.report.screens.settings import approximation_facts, data_facts, kernel_facts
from kernelcli.report.screens.terminal import Lines, heading, paragraphs, table
from kernelcli.report.text import number
from kernelcli.schema import to_tree

SHOWN_ROWS = 12


def matrix_title(study: GramStudy) -> str:
    return (
        "Distances in feature space"
        if study.distances
        else "Centred Gram matrix"
        if study.centred
        else "Gram matrix"
    )


def gram_document(study: GramStudy, shown: int | None) -> Document:
    matrix, rows, spectrum = (
        study.corner(SHOWN_ROWS if shown is None else shown or 1),
        study.rows,
        study.spectrum,
    )
    return {
        "config": study.config.tree(),
        "resolved": {"kernel": to_tree(study.kernel)},
        "n_rows": len(rows),
        "rows": rows.row_numbers[: len(matrix)],
        "labels": None if rows.y is None else spelled_values(rows.y[: len(matrix)], rows.classes),
        "matrix": matrix,
        "diagnosed_rows": len(study.sample),
        "sampled": len(study.sample) < len(rows),
        "always_psd": study.kernel.psd,
        "symmetric": spectrum.symmetric,
        "psd": spectrum.psd,
        "min_eigenvalue": spectrum.eigenvalues[-1],
        "max_eigenvalue": spectrum.eigenvalues[0],
        "tolerance": spectrum.tolerance,
        "rank": spectrum.rank,
        "effective_rank": spectrum.effective_rank,
        "condition_number": spectrum.condition_number,
        **structs.asdict(study.suitability),
        "approximation": study.approximation and structs.asdict(study.approximation),
    }


def gram_view(study: GramStudy, shown: int | None) -> Lines:
    rows = study.rows
    matrix = study.corner(SHOWN_ROWS if shown is None else shown or 1)
    names = [str(row) for row in rows.row_numbers[: len(matrix)]]
    lines, columns = shaded_table(matrix, rows, names, cut_to_fit=shown is None)
    size = f"{len(rows):,} × {len(rows):,}"
    note = (
        size
        if columns == len(rows)
        else f"{len(matrix)} × {columns} corner of {size}; --out K.npy writes all"
    )
    return paragraphs(
        data_facts(study.config, study.data, study.prepared.preprocessor.n_features)
        + kernel_facts(study.config.kernel, study.kernel)
        + approximation_facts(study.approximation),
        [heading(matrix_title(study), note), *lines],
        _diagnostics(study),
    )


def _diagnostics(study: GramStudy) -> Lines:
    spectrum, fit = study.spectrum, study.suitability
    smallest = spectrum.eigenvalues[-1] if abs(spectrum.eigenvalues[-1]) > spectrum.tolerance else 0
    if spectrum.psd:
        verdict = "passed", "symmetric, positive semi-definite"
        if study.kernel.psd is False:
            verdict = "passed", "on these rows; this kernel can fail on others"
    else:
        verdict = "FAILED", "not positive semi-definite" if spectrum.symmetric else "not symmetric"
    rows = [
        ["Mercer's check", *verdict],
        ["smallest eigenvalue", number(smallest), f"within ±{number(spectrum.tolerance, 2)} counts as 0"],
        ["largest eigenvalue", number(spectrum.eigenvalues[0]), ""],
        ["rank", str(spectrum.rank), f"of {len(study.sample):,}"],
        ["effective rank", number(spectrum.effective_rank, 4), "directions that carry the weight"],
        [
            "condition number",
            number(spectrum.condition_number, 4),
            "singular" if np.isinf(spectrum.condition_number) else "",
        ],
    ]
    optional = [
        ("alignment", fit.alignment, "with the target; 1 is ideal"),
        ("within-class similarity", fit.within_class, "mean over distinct rows"),
        ("between-class similarity", fit.between_class, ""),
    ]
    rows += [[name, number(value, 4), meaning] for name, value, meaning in optional if value is not None]
    sampled = len(study.sample) < len(study.rows)
    note = f"on a sample of {len(study.sample):,} rows, seed {study.config.seed}" if sampled else ""
    if sampled and study.centred and len(study.centred_on) < len(study.rows):
        note += "; centring uses it too"
    return [heading("Diagnostics", note), *table([], rows, left=[0, 2])]
