"""The contributions to one prediction, as bars."""

from kernelcli.models import Model
from kernelcli.models.explanation import Explanation
from kernelcli.report.plots import canvas
from kernelcli.report.screens.explain import contribution_rows, value_text
from kernelcli.report.screens.predict import predicted
from kernelcli.report.text import number, shorten

_MOST_BARS = 25


def plot_explanation(model: Model, found: Explanation, point: str, listed: int, path: str) -> None:
    terms = contribution_rows(model, found)[: min(listed, _MOST_BARS)]
    bars = [
        (f"row {term['row']} ({shorten(value_text(term['label']), 14)})", term["contribution"])
        for term in terms
    ]
    if len(rest := found.contributions[len(terms) :]):
        bars.append((f"{len(rest):,} more", rest.sum()))
    names, values = zip(*bars, ("bias", found.bias), ("sum", found.decision), strict=True)
    colours = [canvas.BLUE if value > 0 else canvas.ORANGE for value in values[:-1]] + [canvas.GREY]
    title = f"At {shorten(point, 40)}, the prediction is {value_text(predicted(model, found.predictions)[0])}"
    with canvas.panels(path, title, 1) as (axes,):
        axes.bar_label(
            axes.barh(range(len(values)), values, color=colours), [number(v, 4) for v in values], padding=3
        )
        axes.set_yticks(range(len(values)), names)
        axes.axvline(0, color="black", linewidth=0.7)
        axes.invert_yaxis()
        axes.use_sticky_edges = False
        axes.margins(x=0.2)
        axes.set_xlabel("contribution to the decision value")
