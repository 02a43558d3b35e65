"""`train --trace`: its steps against hand calculations and the textbook's formulas, and its answer against LIBSVM."""

import csv
import math
import pickle

import numpy as np
import pytest
from sklearn.svm import SVC

import kernelcli
from kernelcli.config import Draft
from kernelcli.experiment import tracing
from kernelcli.experiment.training import run
from kernelcli.system.resources import Resources

XOR = "train --dataset xor --trace"


def test_one_step_solves_xor_with_the_square_kernel(cli):
    # K is 4 within a class and 0 between classes, so the curvature is 8, t is 2/8 and the objective is 2t − 8t²/2.
    found = cli.json(f"{XOR} --kernel poly(degree=2,gamma=1,coef0=0) --C inf --support-vectors all")
    assert found["trace"] == [
        {
            "step": 1,
            "rows": [1, 3],
            "signs": [1, -1],
            "errors": [-1, 1],
            "curvature": 8,
            "step_size": 0.25,
            "clipped": False,
            "alphas": [0.25, 0.25],
            "bias": 0,
            "objective": 0.25,
            "violation": 0,
        }
    ]
    assert [(one["row"], one["alpha"]) for one in found["support_vectors"]] == [(1, 0.25), (3, 0.25)]


def test_the_steps_on_xor_with_rbf_match_a_hand_calculation(cli):
    # With gamma = ½, K is q = e⁻² between classes and q² within one. By symmetry, rows 1 and 3 share an alpha, and so
    # do rows 2 and 4. A step makes its pair's errors 0, so alpha·(1 − q) − other·(q − q²) = 1.
    q = math.exp(-2)
    steps = cli.json(f"{XOR} --gamma 0.5 --C 10")["trace"]
    assert [step["rows"] for step in steps] == [[1, 3], [2, 4], [1, 3], [2, 4], [1, 3]]
    other = 0
    for count, step in enumerate(steps, 1):
        alpha = 1 / (1 - q) + q * other
        assert step["alphas"] == pytest.approx([alpha, alpha], rel=1e-12)
        assert step["curvature"] == pytest.approx(2 - 2 * q)
        squared_norm = 2 * (1 - q) * (alpha**2 + other**2 - 2 * q * alpha * other)
        assert step["objective"] == pytest.approx(2 * (alpha + other) - squared_norm / 2, rel=1e-12)
        assert step["violation"] == pytest.approx(2 * (1 + q) * q ** (count - 1))
        other = alpha


def test_a_small_c_clips_both_steps_on_xor(cli):
    steps = cli.json(f"{XOR} --gamma 0.5 --C 1")["trace"]
    assert [(step["alphas"], step["clipped"]) for step in steps] == [([1, 1], True)] * 2
    assert "*1" in (screen := cli.ok(f"{XOR} --gamma 0.5 --C 1"))
    assert "was clipped" in screen


KERNELS = {
    "linear": lambda x: x @ x.T,
    "rbf(gamma=0.7)": lambda x: np.exp(-0.7 * ((x[:, None] - x) ** 2).sum(axis=2)),
    "sigmoid(gamma=1,coef0=-1)": lambda x: np.tanh(x @ x.T - 1),
}


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("seed", range(3))
def test_each_step_follows_the_textbook_and_the_last_is_the_model(cli, kernel, seed):
    random = np.random.default_rng(seed)
    x = random.normal(size=(30, 2))
    y = np.where(x[:, 0] + random.normal(size=30) > 0, 1, -1)
    weights = random.choice([0, 0.5, 1, 2], 30)
    found = cli.train(x, y, f"--kernel {kernel} --C 3 --scale none --trace --support-vectors all", weights)
    gram, costs, alpha = KERNELS[kernel](x), 3 * weights, np.zeros(30)

    def violation():
        errors = gram @ (alpha * y) - y
        can_rise, can_fall = np.where(y > 0, [alpha < costs, alpha > 0], [alpha > 0, alpha < costs])
        return max(errors[can_fall].max() - errors[can_rise].min(), 0), errors[can_rise].min()

    for step in found["trace"]:
        i, j = pair = np.array(step["rows"]) - 1
        errors = (gram @ (alpha * y) - y)[pair]
        curvature = gram[i, i] + gram[j, j] - 2 * gram[i, j]
        assert [*step["errors"], step["curvature"]] == pytest.approx([*errors, curvature], abs=1e-9)
        assert errors[0] == pytest.approx(violation()[1], abs=1e-9)
        # Platt's update: move alpha_j, clip it to [low, high], and move alpha_i to keep the sum of y·alpha.
        total = alpha[i] + y[i] * y[j] * alpha[j]
        low, high = (total - costs[i], total) if y[i] == y[j] else (-total, costs[i] - total)
        best = alpha[j] + y[j] * (errors[0] - errors[1]) / max(curvature, 1e-12)
        new = np.clip(best, max(low, 0), min(high, costs[j]))
        assert step["alphas"] == pytest.approx([total - y[i] * y[j] * new, new], abs=1e-9)
        assert (step["clipped"], step["step_size"]) == (best != new, pytest.approx(abs(new - alpha[j])))
        alpha[pair] = step["alphas"]
        assert step["objective"] == pytest.approx(alpha.sum() - (alpha * y) @ gram @ (alpha * y) / 2)
        assert step["violation"] == pytest.approx(violation()[0], abs=1e-9)

    objectives = [0, *(step["objective"] for step in found["trace"])]
    assert objectives == sorted(objectives)
    assert (found["solver"]["status"], found["solver"]["iterations"]) == ("converged", len(found["trace"]))
    assert found["solver"]["objective"] == pytest.approx(objectives[-1])
    assert found["model"]["bias"] == pytest.approx(found["trace"][-1]["bias"])
    listed = {one["row"] - 1: one["alpha"] for one in found["support_vectors"]}
    assert listed == {row: alpha[row] for row in np.flatnonzero(alpha)}
    if "sigmoid" not in kernel:  # An indefinite kernel has local optima.
        used = weights > 0
        libsvm = SVC(C=3, kernel="precomputed", tol=1e-8).fit(gram[used][:, used], y[used], weights[used])
        expected = libsvm.decision_function(gram[:, used])
        assert gram @ (alpha * y) + found["model"]["bias"] == pytest.approx(expected, abs=0.01)


def test_rows_are_numbered_as_in_the_file_and_folds_add_no_steps(cli):
    found = cli.json("train --dataset moons --set dataset.test_size=0.5 --cv 3 --trace --support-vectors all")
    alphas = {
        row: alpha for step in found["trace"] for row, alpha in zip(step["rows"], step["alphas"], strict=True)
    }
    assert {one["row"]: one["alpha"] for one in found["support_vectors"]} == {
        row: alpha for row, alpha in alphas.items() if alpha
    }
    assert len(found["trace"]) == found["solver"]["iterations"]


def test_the_model_after_each_step_has_that_steps_errors():
    resources = Resources(1, None)
    result = run(Draft({"dataset": {"train": "moons", "rows": 20}}).build(), resources, traces=True)
    x, bias = result.prepared.x, 0
    for count, step in enumerate(result.trace.steps):
        decision = result.trace.model_after(count, result.model, result.prepared).decide(x, resources)
        assert decision[step.pair, 0] - bias - step.signs == pytest.approx(step.errors)
        bias = step.bias
    last = result.trace.model_after(len(result.trace.steps), result.model, result.prepared)
    assert last.decide(x, resources) == pytest.approx(result.model.decide(x, resources))


def test_the_certifier_has_the_last_word(cli, monkeypatch):
    monkeypatch.setattr(tracing, "smo_steps", lambda *_: iter(()))
    assert cli.json(XOR, code=3)["solver"]["status"] == "stalled"


def test_max_iterations_shows_the_first_steps_of_a_problem_with_no_answer(cli):
    command = f"{XOR} --kernel linear --C inf"
    assert "at most 5,000 steps, and SMO needs more; a hard margin may not exist" in cli.error(command)
    found = cli.json(f"{command} --set model.max_iterations=7", code=3)
    assert (len(found["trace"]), found["solver"]["status"]) == (7, "max_iterations")


def test_the_steps_are_the_table_in_every_form(cli):
    command = "train --dataset moons --C 10 --trace"
    steps = cli.json(command)["trace"]
    rows = list(csv.DictReader(cli.ok(f"{command} --format csv").splitlines()))
    for column, key in (("row_j", "rows"), ("error_j", "errors"), ("alpha_j", "alphas")):
        assert [float(row[column]) for row in rows] == [step[key][1] for step in steps]
    assert [float(row["violation"]) for row in rows] == [step["violation"] for step in steps]
    assert f"| {len(steps)} | {steps[-1]['rows'][0]} |" in cli.ok(f"{command} --format markdown")
    assert f"and {len(steps) - 50} more (--format csv lists them all)" in cli.ok(command)
    assert "trace" not in cli.json("train --dataset xor")


def test_the_function_gives_the_steps_and_plots_them():
    pytest.importorskip("matplotlib")
    result = pickle.loads(pickle.dumps(kernelcli.train("xor", gamma=0.5, C=10, trace=True)))
    curves = {
        axes.get_ylabel(): axes.lines[0].get_ydata().tolist() for axes in result.plot().axes if axes.lines
    }
    steps = result.document["trace"]
    assert curves["dual objective"] == [0, *(step["objective"] for step in steps)]
    assert curves["KKT violation"] == [2, *(step["violation"] for step in steps)]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--dataset iris", "two classes, and the data has 3"),
        ("--dataset sine", "the model is svr"),
        ("--dataset xor --model nu_svc", "the model is nu_svc"),
        ("--dataset moons --set dataset.rows=201", "at most 200 training rows, and there are 201"),
        ("--dataset moons --set model.probability=true", "model.probability"),
        ("--dataset moons --set approximation.type=nystrom", "leave out the approximation"),
        ("--dataset xor --device gpu", "leave out --device gpu"),
    ],
)
def test_what_cannot_be_traced_is_refused_before_any_fit(cli, monkeypatch, flags, message):
    monkeypatch.setattr("kernelcli.experiment.training.prepare", pytest.fail)
    assert message in cli.error(f"train --trace {flags}")
