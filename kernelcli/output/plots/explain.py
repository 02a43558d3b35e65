"""The contributions to one prediction, as bars."""

from matplotlib.figure import Figure

from kernelcli.models import TrainedModel
from kernelcli.models.explanation import Explanation
from kernelcli.output.documents.explain import contributions
from kernelcli.output.documents.predict import predicted
from kernelcli.output.naming import target_text
from kernelcli.output.plots import canvas
from kernelcli.output.text import number, shorten

_MOST_BARS = 25


def plot_explain(model: TrainedModel, explanation: Explanation, point: str, listed: int) -> Figure:
    """Draw a bar for each of the `listed` largest contributions, and one each for the rest, the bias and the sum."""
    terms = contributions(model, explanation)[: min(listed, _MOST_BARS)]
    bars = [(f"row {t['row']} ({shorten(target_text(t['label']), 14)})", t["contribution"]) for t in terms]
    if len(rest := explanation.contributions[len(terms) :]):
        bars.append((f"{len(rest):,} more", rest.sum()))
    names, values = zip(*bars, ("bias", explanation.bias), ("sum", explanation.decision), strict=True)
    colours = [canvas.BLUE if value > 0 else canvas.ORANGE for value in values[:-1]] + [canvas.GREY]
    prediction = target_text(predicted(model, explanation.predictions)[0])
    with canvas.panels(f"At {shorten(point, 40)}, the prediction is {prediction}", 1) as (figure, [axes]):
        drawn = axes.barh(range(len(values)), values, color=colours)
        axes.bar_label(drawn, [number(value, 4) for value in values], padding=3)
        axes.set_yticks(range(len(values)), names)
        axes.axvline(0, color="black", linewidth=0.7)
        axes.invert_yaxis()
        axes.use_sticky_edges = False
        axes.margins(x=0.2)
        axes.set_xlabel(
            f"contribution to the {'logarithm of the prediction' if model.logs_target else 'decision value'}"
        )
    return figure
