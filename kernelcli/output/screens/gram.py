"""The result of `gram` as a screen."""

import numpy as np

from kernelcli.analyses.gram import GramStudy
from kernelcli.output.documents.gram import shown_corner
from kernelcli.output.naming import matrix_title
from kernelcli.output.screens.learned import learned_screen
from kernelcli.output.screens.matrices import shaded_table
from kernelcli.output.screens.settings import approximation_lines, choice_lines, data_lines, kernel_lines
from kernelcli.output.screens.terminal import Lines, heading, paragraphs, table
from kernelcli.output.text import number


def gram_screen(study: GramStudy, shown: int | None, out: str | None = None) -> Lines:
    """Show the settings, a corner of the matrix and the diagnostics. `out` names any file for the whole matrix."""
    matrix = shown_corner(study, shown)
    names = [str(row) for row in study.rows.row_numbers[: matrix.shape[1]]]
    lines, columns = shaded_table(matrix, study.matrix_rows, names, cut_to_fit=shown is None)
    height, width = study.shape
    note = f"{height:,} × {width:,}"
    if study.test is not None:
        note = f"{height:,} test × {width:,} training rows"
    elif study.data.test is not None:
        note += " training rows"
    is_cut = (len(matrix), columns) != study.shape
    if is_cut:
        note = f"{len(matrix)} × {columns} corner of {note}"
    if out:
        note += f"; all of it goes to {out}"
    elif is_cut:
        note += "; --out K.npy writes all"
    return paragraphs(
        data_lines(study.config, study.data, study.prepared.preprocessor)
        + kernel_lines(study.config.kernel, study.kernel)
        + approximation_lines(study.approximation)
        + choice_lines(study.config.choices),
        learned_screen(study.prepared.learning),
        [
            heading(matrix_title(study.centred, study.distances, study.approximation is not None), note),
            *lines,
        ],
        _diagnostics(study),
    )


def _mercers_check(study: GramStudy) -> tuple[str, str]:
    """Return the verdict on whether the matrix is symmetric and positive semi-definite, and a note on it."""
    if not study.spectrum.psd:
        return "FAILED", "not positive semi-definite" if study.spectrum.symmetric else "not symmetric"
    if study.kernel.psd is False:
        return "passed", "on these rows; this kernel can fail on others"
    return "passed", "symmetric, positive semi-definite"


def _diagnostics(study: GramStudy) -> Lines:
    spectrum = study.spectrum
    smallest = spectrum.eigenvalues[-1] if abs(spectrum.eigenvalues[-1]) > spectrum.tolerance else 0
    condition = spectrum.condition_number
    rows = [
        ["Mercer's check", *_mercers_check(study)],
        ["smallest eigenvalue", number(smallest), f"within ±{number(spectrum.tolerance, 2)} counts as 0"],
        ["largest eigenvalue", number(spectrum.eigenvalues[0]), ""],
        ["rank", str(spectrum.rank), f"of {len(study.sample):,}"],
        ["effective rank", number(spectrum.effective_rank, 4), "directions that carry the weight"],
        ["condition number", number(condition, 4), "singular" if np.isinf(condition) else ""],
    ]
    optional = [
        ("alignment", study.suitability.alignment, "centred, with the target; 1 is ideal"),
        ("within-class similarity", study.suitability.within_class, "mean over distinct rows"),
        ("between-class similarity", study.suitability.between_class, ""),
    ]
    rows += [[name, number(value, 4), meaning] for name, value, meaning in optional if value is not None]
    sampled = len(study.sample) < len(study.rows)
    note = f"on a sample of {len(study.sample):,} rows, seed {study.config.seed}" if sampled else ""
    title = "Diagnostics"
    if study.test is not None:
        title = "Diagnostics of the training rows"
        note += f"{'; ' if note else ''}--part train gives their matrix"
    return [heading(title, note), *table([], rows, left=[0, 2])]
