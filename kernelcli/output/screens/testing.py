"""The results of `mmd` and `hsic` as screens: the answer in a sentence, where it comes from, and the method."""

import numpy as np
from msgspec import structs

from kernelcli.analyses.hsic import IndependenceTest
from kernelcli.analyses.mmd import TwoSampleTest
from kernelcli.analyses.permutation.study import ColumnTest, Outcome
from kernelcli.output.answers import hsic_answer, mmd_answer
from kernelcli.output.naming import kernel_text
from kernelcli.output.screens import terminal
from kernelcli.output.screens.settings import choice_lines, data_lines, variant_text
from kernelcli.output.screens.terminal import Cell, Lines, fact, heading, line, paragraphs, table
from kernelcli.output.text import count, number, safe, score_column, shorten
from kernelcli.system.arrays import to_dense
from kernelcli.system.wording import MISSING_LEVEL, listed, quoted

_SHOWN_ROWS = 5
_SHOWN_VALUES = 3
_NOTABLE_CHANGE_IN_MISSING = 0.02


def mmd_screen(found: TwoSampleTest, shown: int) -> Lines:
    outcome = found.outcome
    sizes = " against ".join(
        f"{size:,} in {name}" for name, size in zip(found.titles, found.sizes, strict=True)
    )
    details = [_summaries(found, one) for one in outcome.columns[:shown]]
    return paragraphs(
        _answer_lines(mmd_answer(found), outcome),
        _column_lines(outcome, shown, "MMD²", [shorten(name, 22) for name in found.titles], details),
        _witness_lines(found) if shown and outcome.kernel_p_value < outcome.options.alpha else [],
        _method_lines(outcome, fact("Rows", sizes), [], f"MMD² = {number(found.statistic)}", within=True),
    )


def hsic_screen(found: IndependenceTest, shown: int) -> Lines:
    outcome = found.outcome
    guessed = "; guessed (see --target)" if "target" in outcome.variable.data.guesses else ""
    y_kernel = kernel_text(found.y_kernel) if found.y_kernel else "1 within a class, and 0 between classes"
    return paragraphs(
        _answer_lines(hsic_answer(found), outcome),
        _column_lines(outcome, shown, "HSIC", [], [[]] * len(outcome.columns[:shown])),
        _method_lines(
            outcome,
            fact("Against", ", ".join(found.y_columns) + guessed),
            fact("", f"for y: {y_kernel}"),
            f"HSIC = {number(found.statistic)}, CKA = {number(found.cka)}",
            within=False,
        ),
    )


def _answer_lines(answer: str, outcome: Outcome) -> Lines:
    lines = [line(piece, "bold") for piece in terminal.wrapped(safe(answer), terminal.width())]
    units = outcome.units
    notes = []
    if outcome.significant_columns and not (outcome.is_significant or outcome.counts_columns):
        names = listed(one.column for one in outcome.significant_columns)
        notes.append(
            f"That is the named kernel's test, and it misses what the test of {names} alone finds. To count the "
            "columns too, name no kernel, or remove a config's with --set kernel=null."
        )
    if units.time_column is not None:
        caution = "but were permuted singly, so p is too small if neighbouring rows are alike"
        if units.kind == "blocks":
            caution = (
                f"so blocks of {units.block_rows:,} rows were permuted; p is still too small if a trend or a "
                "cycle outlasts a block"
            )
        notes.append(f"The rows are in order of {quoted(units.time_column)}, {caution}.")
    return lines + [line(piece) for note in notes for piece in terminal.wrapped(safe(note), terminal.width())]


def _column_lines(
    outcome: Outcome, shown: int, statistic: str, header: list[str], details: list[list[str]]
) -> Lines:
    columns = outcome.columns[:shown]
    # The test of a lone column of objects only repeats the answer.
    if not columns or (outcome.prepared.dataset.layout.lone_kind and not outcome.target):
        return []
    figures = score_column([*(one.statistic for one in columns), 1.0])
    rows: list[list[Cell]] = []
    for one, figure, detail in zip(columns, figures, details, strict=False):
        style = "" if one.p_value < outcome.options.alpha else "dim"
        cells = terminal.to_fit(one.column, 24), figure, number(one.p_value, 3), *detail
        rows.append([line(cell, style) for cell in cells])
    note = f"each alone; {len(outcome.significant_columns):,} of {len(outcome.columns):,} significant"
    if len(columns) < len(outcome.columns):
        note += "; --show all lists every one"
    return [
        heading("Columns", note),
        *table(["column", statistic, "adjusted p", *header], rows, left=[0, 3, 4]),
    ]


def _summaries(found: TwoSampleTest, column: ColumnTest) -> list[str]:
    """Describe a column in each sample: by its mean and deviation, or by the level whose share changes most."""
    rows = found.outcome.prepared.dataset
    at = column.index
    if target := found.outcome.target_of(column):
        kind, values, names = "category" if target.levels else "number", target.values, target.levels
    else:
        kind = rows.layout.features[at].kind if rows.layout.features else "number"
        values, names = to_dense(rows.x[:, [at]]).ravel(), rows.levels.get(at)
    samples = values[found.in_first], values[~found.in_first]
    if kind == "category":
        levels = [*(names or []), ""]
        codes = (np.nan_to_num(one, nan=len(levels) - 1).astype(np.int64) for one in samples)
        first, second = (np.bincount(one, minlength=len(levels)) / len(one) for one in codes)
        code = int((np.abs(first - second) / np.sqrt(first + second + 0.01)).argmax())
        return [
            f"{shares[code]:.1%} {shorten(levels[code] or MISSING_LEVEL, 14)}" for shares in (first, second)
        ]
    if kind not in ("number", "date"):
        return ["", ""]
    missing = [float(np.isnan(one).mean()) for one in samples]
    texts = []
    for one, share in zip(samples, missing, strict=True):
        known = one[~np.isnan(one)]
        parts = [f"{share:.0%} missing"] if np.ptp(missing) >= _NOTABLE_CHANGE_IN_MISSING else []
        if len(known) and kind == "date":
            parts.insert(0, f"median {np.datetime64(int(np.median(known)), 'D')}")
        elif len(known):
            parts.insert(0, f"{_rounded(known.mean(), 4)} ± {_rounded(known.std(), 2)}")
        texts.append(", ".join(parts))
    return texts


def _rounded(value: float, digits: int) -> str:
    """Return a number to these significant digits, with an exponent only if it is very large or very small."""
    return number(float(number(value, digits)), 7)


def _witness_lines(found: TwoSampleTest) -> Lines:
    """List the rows that are most typical of each sample, with their values in the columns that differ most."""
    outcome = found.outcome
    rows = outcome.prepared.dataset
    inputs = [one for one in outcome.columns if not outcome.target_of(one)]
    columns = ([one for one in inputs if one in outcome.significant_columns] or inputs)[:_SHOWN_VALUES]
    chosen = [
        at
        for members, sign in ((found.in_first, -1), (~found.in_first, 1))
        for at in np.flatnonzero(members)[np.argsort(sign * found.witness[members])[:_SHOWN_ROWS]].tolist()
    ]
    points = rows.raw_points(chosen) if columns else [[]] * len(chosen)
    room = 45 // max(len(columns), 1)
    cells = []
    for at, figure, point in zip(chosen, score_column(found.witness[chosen]), points, strict=True):
        values = (point[one.index] for one in columns)
        texts = (shorten(value, room) if isinstance(value, str) else number(value) for value in values)
        cells.append(
            [shorten(found.titles[not found.in_first[at]], 22), str(found.row_numbers[at]), figure, *texts]
        )
    header = ["sample", "row", "witness", *(shorten(one.column, room) for one in columns)]
    return [
        heading("Rows", "the most typical of each sample, and least like the other"),
        *table(header, cells, left=[0, 3, 4, 5]),
    ]


def _method_lines(outcome: Outcome, about_rows: Lines, about_y: Lines, statistic: str, within: bool) -> Lines:
    config, prepared, units = outcome.variable.config, outcome.prepared, outcome.units
    data = structs.replace(outcome.variable.data, train=prepared.dataset.with_layout(target=None))
    widths = f", the best of {outcome.n_kernels} widths" if outcome.n_kernels > 1 else ""
    lines = data_lines(config, data, prepared.preprocessor) + about_rows
    lines += fact("Kernel", kernel_text(outcome.kernel) + widths) + about_y
    if outcome.approximation:
        lines += fact("Approx.", variant_text(outcome.approximation))
    moved = "the rows" if units.kind == "rows" else f"{units.count:,} {units.kind}"
    if within and outcome.n_mixed_units:
        moved += f" (inside the {outcome.n_mixed_units:,} that are in both samples)"
    method = (
        f"{statistic}; {count(outcome.options.permutations, 'permutation')} of {moved}, seed {config.seed}"
    )
    if outcome.counts_columns:
        method += (
            f". The answer's p combines the kernel's, {number(outcome.kernel_p_value, 3)}, with the columns'"
        )
    choices = [choice for choice in config.choices if choice.key != "dataset.positive"]
    return lines + fact("Test", method) + choice_lines(choices)
