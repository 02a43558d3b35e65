"""One prediction taken apart, as JSON and as a screen."""

import numpy as np

from kernelcli.models import Model
from kernelcli.models.explanation import Explanation
from kernelcli.report.documents.formats import Document
from kernelcli.report.screens import terminal
from kernelcli.report.screens.predict import model_facts, predicted, spelled_values
from kernelcli.report.screens.terminal import Cell, Lines, fact, heading, paragraphs, table
from kernelcli.report.text import number, shorten

CONTRIBUTION_KEYS = ("row", "label", "alpha", "kernel", "contribution")
_MOST_VOTES = 8


def contribution_rows(model: Model, found: Explanation) -> list[Document]:
    alphas = np.abs(found.coefficients) if model.sign_is_label else found.coefficients
    labels = (
        [None] * len(alphas)
        if model.labels is None
        else spelled_values(model.labels[found.order], model.layout.classes)
    )
    columns = (
        model.row_numbers[found.order].tolist(),
        labels,
        alphas.tolist(),
        found.kernel_values.tolist(),
        found.contributions.tolist(),
    )
    return [dict(zip(CONTRIBUTION_KEYS, row, strict=True)) for row in zip(*columns, strict=True)]


def explain_document(model: Model, found: Explanation, listed: int | None) -> Document:
    classes = model.classes or []
    document = {
        "prediction": predicted(model, found.predictions)[0],
        "decision": found.decision,
        "bias": found.bias,
        "contributions": contribution_rows(model, found)[:listed],
        "remainder": 0.0 if listed is None else found.contributions[listed:].sum(),
    }
    if (chances := found.predictions.probabilities) is not None:
        document |= {"classes": classes, "probabilities": chances[0]}
    if found.predictions.std is not None:
        document["std"] = found.predictions.std[0]
    if found.votes is not None and found.pair is not None:
        document["votes"] = dict(zip(classes, found.votes.tolist(), strict=True))
        document["pair"] = [classes[code] for code in found.pair]
    return document


def explain_view(model: Model, found: Explanation, point: str, listed: int) -> Lines:
    facts, classes = model_facts(model) + fact("Point", point), model.classes or []
    if found.votes is not None and found.pair is not None:
        ranked = np.argsort(-found.votes, kind="stable")
        votes = ", ".join(
            f"{shorten(classes[code], 20)} {found.votes[code]:g}" for code in ranked[:_MOST_VOTES]
        )
        tied = found.votes[ranked[0]] == found.votes[ranked[1]]
        facts += fact(
            "Votes",
            votes
            + (", ..." if len(ranked) > _MOST_VOTES else "")
            + ("; summed decision values break the tie" if tied else ""),
        )
        facts += fact(
            "Pair",
            f"{classes[found.pair[0]]} (negative) against {classes[found.pair[1]]} (positive), the two leaders",
        )
    elif len(found.predictions.decision[0]) > 1 and classes:
        facts += fact("Score", f"of {classes[found.output]}, the highest")
    elif len(found.predictions.decision[0]) > 1:
        facts += fact("Sum", "of the first component")

    terms, rest = found.contributions[:listed], found.contributions[listed:]
    largest = (
        max(float(np.abs(terms).max(initial=0)), abs(rest.sum()), abs(found.bias), abs(found.decision)) or 1.0
    )
    bias = found.bias if abs(found.bias) > 1e-12 * largest else 0.0  # Not mere rounding.
    rows: list[list[Cell]] = [
        [
            str(term["row"]),
            shorten(value_text(term["label"]), 14),
            *(number(term[key]) for key in CONTRIBUTION_KEYS[2:]),
        ]
        for term in contribution_rows(model, found)[:listed]
    ]
    totals = ([(f"{len(rest):,} more", rest.sum())] if len(rest) else []) + [
        ("bias", bias),
        ("sum", found.decision),
    ]
    rows += [[name, "", "", "", number(value)] for name, value in totals]
    reach = max(3, min(12, (terminal.width() - terminal.span_of(table(CONTRIBUTION_KEYS, rows)) - 3) // 2))
    for row, value in zip(rows, [*terms, *(value for _, value in totals)], strict=True):
        row.append(terminal.bar(value / largest, reach))
    formula = "label sign × alpha × kernel" if model.sign_is_label else "alpha × kernel"
    listing = [heading("Contributions", formula), *table([*CONTRIBUTION_KEYS, ""], rows, left=[5])]

    summands = [
        *terms,
        *([rest.sum()] if len(rest) else []),
        *([bias] if bias else []),
    ]
    written = (
        " + ".join(number(value) for value in summands).replace("+ -", "- ") + " = "
        if 1 < len(summands) <= 6
        else ""
    )
    verdict = fact("Decision", written + number(found.decision))
    return paragraphs(facts, listing, verdict + fact("Predicts", _verdict(model, found), "bold"))


def _verdict(model: Model, found: Explanation) -> str:
    text, chances, std = (
        value_text(predicted(model, found.predictions)[0]),
        found.predictions.probabilities,
        found.predictions.std,
    )
    if chances is not None:
        return f"{text}, with probability {chances.max():.4f}"
    return text if std is None else f"{text} ± {number(std[0], 4)}"


def value_text(value: str | float | list[float] | None) -> str:
    if isinstance(value, list):
        return ", ".join(map(number, value))
    return value if isinstance(value, str) else number(value)
