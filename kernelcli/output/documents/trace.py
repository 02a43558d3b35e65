"""The SMO steps of `train --trace` as JSON, as CSV rows and as a table of text."""

from kernelcli.experiment.training import TrainingRun
from kernelcli.output.documents.formats import Document, Rows
from kernelcli.output.documents.typeset import TextTable
from kernelcli.output.text import number_column

_CSV_COLUMNS = (
    *("step", "row_i", "row_j", "sign_i", "sign_j", "error_i", "error_j", "curvature", "step_size"),
    *("clipped", "alpha_i", "alpha_j", "bias", "objective", "violation"),
)
_NOTES = [
    "Before a step, a row's error E is the sum of alpha y K, minus its own y.",
    "The curvature is eta = K_ii + K_jj - 2 K_ij, and t = (E_j - E_i) / eta.",
    "The step adds y_i t to alpha_i, and subtracts y_j t from alpha_j.",
]
_CLIPPED_NOTE = "A t with * was clipped, to keep both alphas between 0 and C."


def trace_document(result: TrainingRun) -> list[Document]:
    """Return the document's `trace`. Each list has the value for row i, and then that for row j."""
    assert result.trace
    return [
        {
            "step": count,
            "rows": result.data.train.row_numbers[step.pair].tolist(),
            "signs": step.signs.astype(int).tolist(),
            "errors": step.errors.tolist(),
            "curvature": float(step.curvature),
            "step_size": float(step.size),
            "clipped": bool(step.is_clipped),
            "alphas": step.alphas.tolist(),
            "bias": step.bias,
            "objective": float(step.objective),
            "violation": step.violation,
        }
        for count, step in enumerate(result.trace.steps, 1)
    ]


def trace_rows(result: TrainingRun) -> Rows:
    """Return the header and a row for each step, in which a pair of values takes two cells."""
    rows = [
        [cell for value in step.values() for cell in (value if isinstance(value, list) else [value])]
        for step in trace_document(result)
    ]
    return [_CSV_COLUMNS, *rows]


def trace_table(result: TrainingRun) -> TextTable:
    """Return the steps as the screen, Markdown and LaTeX show them, with the formulas that check them."""
    steps = trace_document(result)

    def numbers(key: str) -> list[str]:
        return number_column((step[key] for step in steps), 5)

    def pairs(key: str, digits: int) -> tuple[list[str], list[str]]:
        texts = number_column((value for step in steps for value in step[key]), digits)
        return texts[::2], texts[1::2]

    columns = {"step": [str(step["step"]) for step in steps]}
    columns["i"], columns["j"] = pairs("rows", 12)
    columns["E_i"], columns["E_j"] = pairs("errors", 5)
    columns["eta"] = numbers("curvature")
    marks = ["*" if step["clipped"] else "" for step in steps]
    columns["t"] = [mark + size for mark, size in zip(marks, numbers("step_size"), strict=True)]
    columns["alpha_i"], columns["alpha_j"] = pairs("alphas", 5)
    columns |= {key: numbers(key) for key in ("objective", "violation")}
    notes = [*_NOTES, _CLIPPED_NOTE] if any(marks) else _NOTES
    return TextTable(list(columns), [list(row) for row in zip(*columns.values(), strict=True)], 0, notes)
