"""The table of learned hyperparameters, with a bar for the relevance of each."""

import textwrap

from kernelcli.learning.result import Learning
from kernelcli.output.naming import relevance_meaning
from kernelcli.output.screens import terminal
from kernelcli.output.screens.terminal import Cell, Lines, heading, table
from kernelcli.output.text import count, number

_MOST_SHOWN = 20
_BAR_WIDTH = 20


def learned_screen(learning: Learning | None) -> Lines:
    if learning is None:
        return []
    ranked = learning.merged_by_column
    others = [entry for entry in ranked if entry[0].relevance is None]
    shown = [entry for entry in ranked if entry[0].relevance is not None][:_MOST_SHOWN] + others[:_MOST_SHOWN]
    width = 5 if len(others) < len(ranked) else 3
    rows: list[list[Cell]] = []
    for one, values in shown:
        row: list[Cell] = [
            terminal.to_fit(one.name, 30),
            "" if one.parameter in one.name else one.parameter,
            # The values are in different units, so each is written on its own.
            ", ".join(number(value, 4) for value in values),
        ]
        if one.relevance is not None:
            row += [
                f"{one.relevance:.1%}",
                terminal.line("█" * round(_BAR_WIDTH * one.relevance), "dodger_blue1"),
            ]
        rows.append([*row, *[""] * (width - len(row)), "on its bound"] if one.on_bound else row)
    note = f"on {count(learning.n_rows, 'row')} in {count(learning.steps, 'step')}"
    note += f"; {len(ranked) - len(shown):,} more are in the JSON" if len(shown) < len(ranked) else ""
    header = ["", "", "value", *(["relevance"] if len(others) < len(ranked) else [])]
    meaning = relevance_meaning(shown)
    legend = f"Relevance is {meaning}." if meaning else ""
    if any(len(values) > 1 for _, values in shown):
        legend += " A column has a value for each term, in the kernel's order."
    key = textwrap.wrap(legend, terminal.width())
    return [
        heading("Learned", note),
        *table(header, rows, left=[0, 1, 4]),
        *(terminal.line(one, "dim") for one in key),
    ]
