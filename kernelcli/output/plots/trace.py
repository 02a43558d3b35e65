"""The panels of `train --trace`: the objective and the KKT violation after each SMO step."""

from typing import Any

from kernelcli.experiment.tracing import Trace
from kernelcli.output.plots import canvas

_MOST_DOTS = 60


def draw_objective(axes: Any, trace: Trace) -> None:
    _draw_by_step(axes, trace.objectives)
    axes.set(title="The objective rises with each step", ylabel="dual objective")


def draw_violation(axes: Any, trace: Trace, tol: float) -> None:
    _draw_by_step(axes, trace.violations)
    limit = axes.axhline(tol, color="black", linestyle="dashed", linewidth=1)
    # The scale is linear below tol, because the last violation may be exactly 0.
    axes.set_yscale("symlog", linthresh=tol, linscale=0.5)
    axes.yaxis.set_major_formatter("{x:g}")
    axes.set(title="SMO stops when the violation is within tol", ylabel="KKT violation")
    axes.set_ylim(0, 2 * max(tol, *trace.violations))
    canvas.legend(axes, [(limit, f"tol = {tol:g}")])


def _draw_by_step(axes: Any, values: list[float]) -> None:
    axes.plot(
        values,
        color=canvas.BLUE,
        marker="o" if len(values) <= _MOST_DOTS else "",
        markersize=4,
        clip_on=False,
    )
    axes.locator_params(axis="x", integer=True)
    axes.set_xlabel("step")
