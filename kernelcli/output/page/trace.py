"""The slider of `train --trace` on two columns, which shows the decision function after each SMO step."""

from functools import partial
from typing import Any

import numpy as np

from kernelcli.experiment.training import TrainingRun
from kernelcli.output.page import MOST_FRAMES
from kernelcli.output.page.sliders import Frame, Sliders
from kernelcli.output.plots import canvas
from kernelcli.output.plots.decision import add_colour_bar, decision_grid, draw_decision
from kernelcli.output.plots.plane import Plane
from kernelcli.output.text import number
from kernelcli.system.resources import Resources


def trace_sliders(result: TrainingRun, resources: Resources) -> Sliders | None:
    """Return a slider through the steps. If they are too many, it has the first ones and a spread of the rest."""
    assert result.trace
    layout = result.model.layout
    if not layout.has_features or layout.objects or result.prepared.x.shape[1] != 2:
        return None
    n_steps = len(result.trace.steps)
    counts, note = list(range(n_steps + 1)), ""
    if len(counts) > MOST_FRAMES:
        half = MOST_FRAMES // 2
        counts[half:] = np.linspace(half, n_steps, MOST_FRAMES - half).round().astype(int).tolist()
        note = f"a page holds {MOST_FRAMES} frames, so after step {half} it has only some of the {n_steps:,} steps"
    plane = Plane(result.prepared, result.config.seed)
    frames = [
        Frame([at], _caption(result, count), partial(_draw, result, count, plane, resources))
        for at, count in enumerate(counts)
    ]
    values = {"step": [f"{count:,} of {n_steps:,}" for count in counts]}
    return Sliders(title="SMO, step by step", note=note, values=values, frames=frames, first=len(frames) - 1)


def _caption(result: TrainingRun, count: int) -> str:
    assert result.trace
    if not count:
        return "At the start every alpha is 0, and so f is 0 everywhere."
    step = result.trace.steps[count - 1]
    first, second = result.data.train.row_numbers[step.pair]
    alphas = " and ".join(number(alpha, 5) for alpha in step.alphas)
    return (
        f"Step {count:,} moves the alphas of rows {first} and {second} to {alphas}. "
        f"The objective is then {number(step.objective, 5)}, and the KKT violation {number(step.violation, 3)}."
    )


def _draw(result: TrainingRun, count: int, plane: Plane, resources: Resources, axes: Any) -> canvas.Legend:
    assert result.trace
    model = result.trace.model_after(count, result.model, result.prepared)
    grid = decision_grid(model, plane, resources)
    entries = draw_decision(axes, grid, plane.positions, plane.dataset, plane.support_of(model))
    if count:
        pair = plane.positions[np.isin(plane.rows, result.trace.steps[count - 1].pair)]
        style = {"marker": "s", "facecolors": "none", "edgecolors": "#CC0000", "linewidths": 1.8, "zorder": 3}
        entries.append((axes.scatter(*pair.T, s=300, **style), "this step's rows"))
    add_colour_bar(axes, grid)
    plane.label(axes, "")
    return entries
