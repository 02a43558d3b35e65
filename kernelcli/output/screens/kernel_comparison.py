"""The result of `gram` with several kernels, as a screen."""

from kernelcli.analyses.kernel_comparison import KernelComparison
from kernelcli.output.documents.kernel_comparison import cka_rows
from kernelcli.output.naming import kernel_text
from kernelcli.output.screens import terminal
from kernelcli.output.screens.terminal import Cell, Lines, fact, heading, paragraphs, table
from kernelcli.output.text import count, number

_CELL_WIDTH = 7


def comparison_screen(found: KernelComparison) -> Lines:
    data = found.data
    sampled = ""
    if found.diagnosed_rows < found.n_rows:
        sampled = f"; compared on a sample of {found.diagnosed_rows:,}, seed {found.seed}"
    summary = fact("Data", f"{data.name}: {count(found.n_rows, 'row')}{sampled}")
    if data.layout.target is not None:
        summary += fact(
            "Target", data.layout.target + ("; guessed (see --target)" if "target" in data.guesses else "")
        )
    numbers = [str(at + 1) for at in range(len(found.kernels))]
    kernels: list[list[Cell]] = [
        [
            label,
            terminal.to_fit(kernel_text(one.kernel), terminal.width() - 42)
            + ("" if one.psd else " (not PSD)"),
            one.scale,
            "-" if one.alignment is None else f"{one.alignment:z.4f}",
            number(one.effective_rank, 4),
        ]
        for label, one in zip(numbers, found.kernels, strict=True)
    ]
    cka: list[list[Cell]] = [
        [
            label,
            *(
                "-" if value is None else terminal.shaded(f"{value:z.4f}", value, _CELL_WIDTH)
                for value in row
            ),
        ]
        for label, row in zip(numbers, cka_rows(found), strict=True)
    ]
    note = (
        "an alignment of 1 with the target is ideal"
        if data.layout.target
        else "--target adds their alignment"
    )
    return paragraphs(
        summary,
        [
            heading("Kernels", note),
            *table(["", "kernel", "scaling", "alignment", "effective rank"], kernels, left=[1, 2]),
        ],
        [
            heading("CKA", "1 if two kernels see the rows alike, and 0 if unrelated"),
            *table(["", *numbers], cka, gap=1),
        ],
    )
