"""Records each SMO step of a small fit, for `train --trace`.

The steps are those of backends/reference.py, on all the rows at once. The solver's shortcuts, such as working sets and
Newton steps, are left out, so that every step can be checked by hand. The answer is certified like any other.
"""

import math

import numpy as np
from msgspec import Struct, structs

from kernelcli.backends.reference import smo_steps
from kernelcli.config import Config
from kernelcli.datasets import Dataset
from kernelcli.experiment.plan import Plan
from kernelcli.experiment.preparation import Prepared
from kernelcli.matrices.tiled import TiledMatrix
from kernelcli.models import TrainedModel
from kernelcli.models.fit import Part, SolverReport, plain_fit
from kernelcli.models.svm.svc import Svc
from kernelcli.solvers.budget import Budget, Progress
from kernelcli.solvers.method import Method
from kernelcli.solvers.qp.problem import Iterate, Problem
from kernelcli.solvers.qp.smo import Ending
from kernelcli.system.arrays import Floats, Ints
from kernelcli.system.errors import InputError
from kernelcli.system.resources import Resources

MOST_ROWS = 200
MOST_STEPS = 5000


def check_traceable(config: Config, rows: Dataset) -> None:
    """Refuse a fit that is not one small problem of `svc`."""
    if not isinstance(config.model, Svc):
        raise InputError(
            f"--trace: shows the steps of svc on two classes, and the model is {config.model.name}"
        )
    if config.model.probability:
        raise InputError("--trace: shows one fit, and model.probability makes six; leave one of them out")
    if config.approximation:
        raise InputError("--trace: shows the steps on the exact Gram matrix; leave out the approximation")
    if (classes := len(rows.classes or ())) > 2:
        raise InputError(
            f"--trace: shows one problem of two classes, and the data has {classes:,}; try --dataset xor"
        )
    if len(rows) > MOST_ROWS:
        problem = f"takes at most {MOST_ROWS} training rows, and there are {len(rows):,}"
        raise InputError(f"--trace: {problem}; use fewer, or hold some out with dataset.test_size")


class Step(Struct, frozen=True, kw_only=True):
    """One step, which adds `size` to y·α of the first row of its pair, and subtracts it from y·α of the second."""

    pair: Ints  # Indices of training rows.
    signs: Floats  # The pair's y, each −1 or 1.
    errors: (
        Floats  # The pair's gradients before the step. Each is Σ α·y·K − y, the error of f without its bias.
    )
    curvature: float  # Kᵢᵢ + Kⱼⱼ − 2Kᵢⱼ
    size: float
    is_clipped: bool  # Whether a bound made `size` less than the difference of the errors over the curvature.
    # The remaining fields are the state after the step.
    alphas: Floats  # Those of the pair.
    bias: float
    objective: float  # The dual objective, as it is maximised.
    violation: float


class Trace:
    """The SMO steps of one fit. It starts empty, and a fit that follows its `plan` fills it."""

    def __init__(self) -> None:
        self.steps: list[Step] = []

    @property
    def objectives(self) -> list[float]:
        """The objective at the start, where every α is 0, and after each step."""
        return [0.0, *(step.objective for step in self.steps)]

    @property
    def violations(self) -> list[float]:
        """The KKT violation at the start, where the errors are −1 and 1, and after each step."""
        return [2.0, *(step.violation for step in self.steps)]

    def plan(self, resources: Resources) -> Plan:
        """Return the plan of a fit whose steps are recorded here."""
        return Plan(working_memory=resources.memory, method=Method(run_phase=self._run_phase))

    def _run_phase(
        self, problem: Problem, method: Method, budget: Budget, iterate: Iterate, progress: Progress
    ) -> Ending:
        """Run and record SMO, and move `iterate` to where it ends. The arguments are those of `smo.run_phase`."""
        matrix, box = problem.matrix, problem.box
        assert isinstance(matrix, TiledMatrix)
        block = matrix.block(np.arange(len(iterate.beta)))
        beta, gradient, before = iterate.beta.copy(), iterate.gradient.copy(), iterate.gradient.copy()
        objective = self.objectives[-1]
        ending: Ending | None = None
        for i, j, size, is_clipped in smo_steps(
            block, gradient, beta, box.lower, box.upper, box.group, budget.tol
        ):
            if len(self.steps) == MOST_STEPS:
                raise _too_many_steps(box.is_bounded)
            pair = [i, j]
            curvature = block[i, i] + block[j, j] - 2 * block[i, j]
            # Adding each step's gain is the sum that a student does, and rounding cannot make it fall.
            objective += size * (before[j] - before[i] - size * curvature / 2)
            violation = box.violation(beta, gradient)
            step = Step(
                pair=matrix.rows[pair],
                signs=-problem.linear[pair],
                errors=before[pair],
                curvature=curvature,
                size=size,
                is_clipped=is_clipped,
                alphas=np.abs(beta[pair]),
                bias=0.0 - box.rho(beta, gradient).item(),
                objective=objective,
                violation=violation,
            )
            self.steps.append(step)
            before = gradient.copy()
            if ending := _reason_to_stop(step, len(self.steps), budget):
                break
        iterate.move_to(beta, matrix)
        iterate.iterations = len(self.steps)
        return ending or "optimal"

    def model_after(self, count: int, final: TrainedModel, prepared: Prepared) -> TrainedModel:
        """Return the model as it stood after `count` steps, to predict with. `final` is the one that the fit gave."""
        rows = prepared.dataset
        assert rows.y is not None
        beta, bias = np.zeros(len(rows)), 0.0
        for step in self.steps[:count]:
            beta[step.pair], bias = step.signs * step.alphas, step.bias
        support = np.flatnonzero(beta)
        part = Part(solver=SolverReport(status="max_iterations", iterations=count), n_at_bound=0)
        return structs.replace(
            final,
            fit=plain_fit(support, beta[support], bias, part, n_classes=2, rule=final.fit.rule),
            vectors=prepared.x[support],
            row_numbers=rows.row_numbers[support],
            labels=rows.y[support],
        )


def _reason_to_stop(step: Step, count: int, budget: Budget) -> Ending | None:
    if not math.isfinite(step.objective):
        return "unbounded"
    if step.violation <= budget.tol:
        return "optimal"
    if count >= (budget.max_iterations or math.inf):
        return "max_iterations"
    return "max_seconds" if budget.is_past_deadline else None


def _too_many_steps(is_bounded: bool) -> InputError:
    advice = (
        "scale the columns, lower C or raise model.tol"
        if is_bounded
        else "a hard margin may not exist, so give a finite C"
    )
    return InputError(
        f"--trace: records at most {MOST_STEPS:,} steps, and SMO needs more; {advice}, "
        "or see the first steps with --set model.max_iterations=20"
    )
