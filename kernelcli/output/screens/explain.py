"""The result of `explain` as a screen."""

import numpy as np

from kernelcli.config import Choice
from kernelcli.models import TrainedModel
from kernelcli.models.explanation import Explanation
from kernelcli.output.documents.explain import CONTRIBUTION_KEYS, contributions
from kernelcli.output.documents.predict import predicted
from kernelcli.output.naming import target_text, term_noun, term_text
from kernelcli.output.screens import terminal
from kernelcli.output.screens.settings import choice_lines, model_lines
from kernelcli.output.screens.terminal import Cell, Lines, fact, heading, paragraphs, table
from kernelcli.output.text import number, shorten
from kernelcli.system.arrays import Floats

_MOST_VOTES = 8
_MOST_SUMMANDS = 6
_MOST_FEATURES = 12


def explain_screen(
    model: TrainedModel, explanation: Explanation, point: str, listed: int, choices: list[Choice]
) -> Lines:
    """Show the model, the point, the `listed` largest contributions and the prediction."""
    return paragraphs(
        model_lines(model) + choice_lines(choices) + fact("Point", point) + _which_output(model, explanation),
        _term_table(model, explanation),
        _contribution_table(model, explanation, listed)
        + fact("Predicts", _prediction_text(model, explanation), "bold"),
    )


def _which_output(model: TrainedModel, explanation: Explanation) -> Lines:
    """Say which decision value is explained, if the model has several, or if it is a logarithm."""
    if model.logs_target:
        return fact(
            "Sum", "of the target's logarithm, so a contribution c multiplies the prediction by exp(c)"
        )
    classes = model.classes or []
    if explanation.votes is not None and explanation.pair is not None:
        negative, positive = (classes[code] for code in explanation.pair)
        pair = f"{negative} (negative) against {positive} (positive), the two leaders"
        return fact("Votes", _votes_text(explanation.votes, classes)) + fact("Pair", pair)
    if explanation.predictions.decision.shape[1] == 1:
        return []
    if classes:
        return fact("Score", f"of {classes[explanation.output]}, the highest")
    return fact("Sum", "of the first component")


def _votes_text(votes: Floats, classes: list[str]) -> str:
    ranked = np.argsort(-votes, kind="stable")
    text = ", ".join(f"{shorten(classes[code], 20)} {votes[code]:g}" for code in ranked[:_MOST_VOTES])
    if len(ranked) > _MOST_VOTES:
        text += ", ..."
    if votes[ranked[0]] == votes[ranked[1]]:
        text += "; summed decision values break the tie"
    return text


def _term_table(model: TrainedModel, explanation: Explanation) -> Lines:
    """Break the decision value down by word, k-mer or substructure, if the kernel counts those."""
    if explanation.features is None:
        return []
    noun = term_noun(model.kernel)
    if not explanation.features:
        return [heading(f"By {noun}", f"it shares no {noun} with any support vector")]
    terms = explanation.features[:_MOST_FEATURES]
    if rest := explanation.features[_MOST_FEATURES:]:
        terms.append((f"({len(rest):,} more)", sum(amount for _, amount in rest)))
    if explanation.unattributed:
        terms.append(("(the rest of the kernel)", explanation.unattributed))
    terms.append(("(bias)", explanation.bias))
    largest = max(abs(amount) for _, amount in terms) or 1.0
    rows: list[list[Cell]] = [
        [term_text(name), number(amount, 4), terminal.bar(amount / largest, 10)] for name, amount in terms
    ]
    return [heading(f"By {noun}"), *table([noun, "contribution", ""], rows, left=[0, 2])]


def _contribution_table(model: TrainedModel, explanation: Explanation, listed: int) -> Lines:
    """List the support vectors' contributions with a bar for each, and then write out their sum."""
    summands = explanation.contributions[:listed].tolist()
    rows: list[list[Cell]] = []
    for term in contributions(model, explanation)[:listed]:
        figures = [number(term[key]) for key in CONTRIBUTION_KEYS[2:]]
        rows.append([str(term["row"]), shorten(target_text(term["label"]), 14), *figures])
    if len(rest := explanation.contributions[listed:]):
        summands.append(rest.sum())
        rows.append([f"{len(rest):,} more", "", "", "", number(rest.sum())])
    largest = max(map(abs, [*summands, explanation.bias, explanation.decision])) or 1.0
    # A bias that is only rounding error is shown as 0.
    bias = explanation.bias if abs(explanation.bias) > 1e-12 * largest else 0.0
    rows.append(["bias", "", "", "", number(bias)])
    rows.append(["sum", "", "", "", number(explanation.decision)])

    room = terminal.width() - terminal.width_of(table(CONTRIBUTION_KEYS, rows))
    half_width = max(3, min(12, (room - 3) // 2))
    for row, value in zip(rows, [*summands, bias, explanation.decision], strict=True):
        row.append(terminal.bar(value / largest, half_width))
    formula = "label sign × alpha × kernel" if model.sign_is_label else "alpha × kernel"
    listing = [heading("Contributions", formula), *table([*CONTRIBUTION_KEYS, ""], rows, left=[5])]

    if bias:
        summands.append(bias)
    equation = number(explanation.decision)
    if 1 < len(summands) <= _MOST_SUMMANDS:
        equation = " + ".join(map(number, summands)).replace("+ -", "- ") + f" = {equation}"
    return paragraphs(listing, fact("Decision", equation))


def _prediction_text(model: TrainedModel, explanation: Explanation) -> str:
    predictions = explanation.predictions
    text = target_text(predicted(model, predictions)[0])
    if predictions.probabilities is not None:
        return f"{text}, with probability {predictions.probabilities[0, predictions.values[0]]:.4f}"
    if model.logs_target:
        text = f"exp({number(explanation.decision)}) = {text}"
    return text if predictions.std is None else f"{text} ± {number(predictions.std[0], 4)}"
