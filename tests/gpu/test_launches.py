"""The CUDA kernels against the reference, the work that each launch takes, and the certificate of its answers."""

import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from oracles import blobs, naive_kernel
from pytest import approx

from kernelcli.backends import reference
from kernelcli.backends.gpu import batching, device, open_device
from kernelcli.solvers.qp import batch, precision

X, CLASSES = blobs(3, rows=150, classes=3, apart=1.3)


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("nvcc"), reason="needs nvcc")
@pytest.mark.parametrize("name", sorted(set(device.SOURCES.values())))
def test_the_cuda_source_compiles(tmp_path, name):
    source = Path(device.__file__).with_name(name)
    command = ["nvcc", "-arch=sm_90", "-cubin", "-Werror", "all-warnings", source, "-o", tmp_path / "k.cubin"]
    assert subprocess.run(command).returncode == 0


def test_one_launch_takes_the_reference_steps_on_many_problems(gpu):
    card = open_device()
    random = np.random.default_rng(0)
    matrices = [naive_kernel({"type": "rbf", "gamma": gamma}, X, X) for gamma in (0.5, 1)] * 3
    sizes = 5 + 17 * np.arange(6)
    steps = 3 + 5 * np.arange(6)
    problems = []
    for number, (matrix, size) in enumerate(zip(matrices, sizes, strict=True)):
        rows = random.permutation(len(X))[:size]
        block = matrix[np.ix_(rows, rows)]
        start = random.uniform(-0.1, 0.1, size)
        linear = random.normal(size=size)
        box = np.full(size, -0.5), np.ones(size), (np.arange(size) % (1 + number % 2)).astype(np.uint8)
        beta = start.copy()
        gradient = linear + block @ start
        reference.smo(block, gradient, beta, *box, 1e-9, steps[number])
        problems.append((rows, beta, gradient, start, linear, *box, block.diagonal()))
    rows, beta, gradient, *state = map(np.concatenate, zip(*problems, strict=True))

    on_card = batching.CardBatch(card, list(map(card.put, matrices)), sizes, np.full(6, 1e-9), rows, state)
    on_card.restart(np.arange(6), *state[:2])
    assert on_card.step(np.arange(6), steps).tolist() == steps.tolist()
    np.testing.assert_allclose(on_card.beta_and_gradient(), [beta, gradient], atol=1e-9)


@pytest.mark.parametrize("term", reference.TERMS)
def test_one_launch_adds_the_reference_column_sums(gpu, term):
    card = open_device()
    left, right = (np.random.default_rng(rows).normal(size=(rows, 21)).clip(0) for rows in (19, 37))
    number = list(reference.TERMS).index(term)
    expected = np.empty((19, 37))
    reference.column_sums(expected, number, left, right)
    out = card.put(np.ones((19, 37)))
    card.add_column_sums(out, number, card.put(left), card.put(right))
    assert card.get(out) == approx(expected + 1, rel=1e-13)


@pytest.mark.parametrize("kernel", ["laplacian", "chi2", "intersection"])
def test_a_tile_takes_no_more_launches_for_more_columns(cli, emulated, kernel):
    counts = []
    for columns in (2, 40):
        rows = cli.points(np.random.default_rng(0).random((12, columns)))
        emulated.operations = 0
        cli.ok(f"gram {rows} --kernel {kernel} --sample 5 --out K{columns}.npy --device gpu")
        counts.append(emulated.operations)
    assert counts[0] == counts[1]
    assert len(emulated.launches["add_column_sums"]) == 2


@pytest.fixture
def left_to_the_host(monkeypatch):
    """The problems that went on alone after their batch."""
    problems = []
    solve = precision.solve

    def recording(problem, *arguments, **options):
        problems.append(problem)
        return solve(problem, *arguments, **options)

    monkeypatch.setattr(precision, "solve", recording)
    return problems


@pytest.fixture
def sweep(cli):
    """Two cells of three folds and three pairs of classes that overlap, too large to be polished; and no refit."""
    rows = cli.points(*blobs(3, rows=240, classes=3, apart=0.5))
    return f"sweep {rows} --gamma 1 --cv 3 --grid model.C=1,2 --shard 1/1 --journal j.jsonl --device gpu"


@pytest.mark.slow
def test_the_pairs_and_folds_of_a_cell_are_one_launch_and_need_no_host(
    cli, emulated, sweep, left_to_the_host
):
    cli.ok(sweep)
    assert emulated.launches["smo"] == [9, 9]
    assert not left_to_the_host


@pytest.mark.slow
def test_short_launches_go_on_with_the_problems_that_are_left(
    cli, emulated, sweep, left_to_the_host, monkeypatch
):
    monkeypatch.setattr(batching, "VISITS_A_LAUNCH", 10 * 5200)
    cli.ok(sweep)
    assert len(emulated.launches["smo"]) > 10
    assert min(emulated.launches["smo"]) < 9
    assert not left_to_the_host


@pytest.mark.slow
@pytest.mark.parametrize("part", [1, slice(2, 4)], ids=["gradient", "bounds"])
def test_wrong_steps_are_not_called_converged(cli, emulated, sweep, monkeypatch, part):
    """The card solves another problem, whose own gradient or bounds say that it has succeeded."""
    step = batching.CardBatch.step

    def faulty(self, problems, allowed):
        self._state[part] = self._state[part] * 2
        return step(self, problems, allowed)

    refused = []
    monkeypatch.setattr(batching.CardBatch, "step", faulty)
    monkeypatch.setattr(batch.Solver, "_one_by_one", lambda *given, is_cold: refused.extend(given[-1]))
    assert {cell["status"] for cell in cli.json(sweep, code=3)["cells"]} == {"stalled"}
    assert len(refused) == 18


@pytest.mark.slow
def test_an_answer_that_its_rounding_could_hide_goes_to_the_host(
    cli, emulated, sweep, left_to_the_host, monkeypatch
):
    monkeypatch.setattr("kernelcli.gram.on_device.StoredDeviceGram.worst_rounding", (1e-3, 0.0))
    cli.ok(sweep)
    assert len(left_to_the_host) == 18
