"""The GPU back end against the CPU: on an emulation of CuPy everywhere, and on a real GPU where there is one."""

import shutil
import subprocess
import sys
import threading
import time
from importlib.util import find_spec

import numpy as np
import pytest
from emulated_cupy import make_cupy
from oracles import blobs, naive_kernel
from pytest import approx

from kernelcli.backends import reference
from kernelcli.backends.gpu import batching, device, gpu_name, open_device
from kernelcli.kernels import Kernel
from kernelcli.kernels.base import TrainingRows
from kernelcli.schema import to_tree

X, CLASSES = blobs(3, rows=150, classes=3, apart=1.3)
VALUES = np.sin(X[:, 0]) + X[:, 1] / 3


@pytest.fixture
def emulated(monkeypatch):
    if not shutil.which("g++") or sys.platform != "linux":
        pytest.skip("emulating the GPU needs g++ on Linux")
    monkeypatch.setitem(sys.modules, "cupy", make_cupy())
    monkeypatch.setattr(device, "THREADS", 4)
    return sys.modules["cupy"]


@pytest.fixture(params=["emulated", "real"])
def gpu(request):
    if request.param == "emulated":
        request.getfixturevalue("emulated")
    elif gpu_name() is None:
        pytest.skip("needs CuPy and a GPU")


@pytest.fixture(params=["whole", "blocked"])
def card_size(request, gpu, monkeypatch):
    if request.param == "blocked":
        monkeypatch.setattr(device, "_USED_SHARE", 150_000 / (open_device().memory / device._USED_SHARE))


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("nvcc"), reason="needs nvcc")
def test_the_cuda_source_compiles(tmp_path):
    command = [
        "nvcc",
        "-arch=sm_90",
        "-cubin",
        "-Werror",
        "all-warnings",
        device.SOURCE,
        "-o",
        tmp_path / "smo.cubin",
    ]
    assert subprocess.run(command).returncode == 0


def random_task(card, seed, steps):
    random = np.random.default_rng(seed)
    matrix = naive_kernel({"type": "rbf", "gamma": 0.5}, X, X)
    rows = random.permutation(len(X))[: 5 + 17 * seed]
    size, block = len(rows), matrix[np.ix_(rows, rows)]
    beta, gradient, bounds = np.zeros(size), random.normal(size=size), [np.full(size, -0.5), np.ones(size)]
    group = (np.arange(size) % (1 + seed % 2)).astype(np.uint8)
    task = batching.Task(
        card, card.put(matrix), rows, [beta, gradient, *bounds, group, block.diagonal()], 1e-9, steps
    )
    reference.smo(block, gradient, beta, *bounds, group, 1e-9, steps)
    return task, beta


def test_one_launch_takes_the_reference_steps_on_many_problems(gpu):
    card = open_device()
    tasks, expected = zip(*(random_task(card, seed, 3 + 5 * seed) for seed in range(6)), strict=True)
    assert card.launch_smo(np.array([task.table_row(1000) for task in tasks])).tolist() == [
        3,
        8,
        13,
        18,
        23,
        28,
    ]
    for task, beta in zip(tasks, expected, strict=True):
        assert task.beta_and_gradient()[0] == approx(beta, abs=1e-9)


def test_threads_share_launches_and_each_gets_its_own_answer(emulated, monkeypatch):
    monkeypatch.setattr(batching, "VISITS_A_LAUNCH", 20 * 5200)
    card, launch = open_device(), device.Device.launch_smo
    monkeypatch.setattr(
        device.Device, "launch_smo", lambda *arguments: time.sleep(0.002) or launch(*arguments)
    )
    tasks, expected = zip(*(random_task(card, seed, 10**5) for seed in range(8)), strict=True)
    threads = [threading.Thread(target=card.batcher.solve, args=(task, lambda: True)) for task in tasks]
    for action in (threading.Thread.start, threading.Thread.join):
        for thread in threads:
            action(thread)
    assert max(emulated.launches) > 2
    for task, beta in zip(tasks, expected, strict=True):
        assert task.beta_and_gradient()[0] == approx(beta, abs=1e-6)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("model", "y"),
    [
        ("svc --C 5 --set model.tol=1e-7", CLASSES),
        ("svc --set model.probability=true --set model.tol=1e-7", CLASSES > 0),
        ("nu_svc --set model.tol=1e-7", CLASSES),
        ("svr --set model.tol=1e-7", VALUES),
        ("nu_svr --set model.tol=1e-7", VALUES),
        ("one_class --set model.tol=1e-7", None),
        ("ridge", VALUES),
        ("gp", VALUES),
        ("pca", None),
        ("ridge --set approximation.rank=20", VALUES),
        ("gp --set approximation=fourier --set approximation.rank=20", VALUES),
        ("svc --set approximation.rank=20 --set model.tol=1e-7", CLASSES),
        ("logistic --set approximation.rank=20 --set model.tol=1e-7", CLASSES),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_model_from_either_device_is_the_same_and_runs_on_the_other(cli, card_size, model, y):
    data, found = cli.points(X, y), {}
    for trains, predicts in (("gpu", "cpu"), ("cpu", "gpu")):
        trained = cli.json(f"train {data} --model {model} --verify --save m --device {trains}")
        assert (trained["solver"]["backend"] == "gpu") == (trains == "gpu")
        assert (trained["solver"]["kkt_violation"] or 0) < 1e-6
        found[trains] = cli.json(f"predict m points.csv --device {predicts}")["decision"]
        found[f"{trains} loo"] = trained["model"].get("loo_mse", 0)
    np.testing.assert_allclose(found["gpu"], found["cpu"], atol=1e-4)
    assert found["gpu loo"] == approx(found["cpu loo"])


@pytest.mark.parametrize(
    "text",
    [
        "poly(degree=3, coef0=1) + cosine * sigmoid + 2",
        "rbf(gamma=[1, 2, 3]) * laplacian + matern(nu=0.5) + matern(nu=2.5) + rational_quadratic + periodic",
        "chi2 + intersection(columns=[2]) + tophat(count=4, low=0, high=9, width=3.3)",
        'normalize(series(exp(0.01 * linear), coefficients=[1, 2, 3])) + outer(rbf, f="cos(x1) - 0.5 * norm")',
    ],
)
def test_gram_writes_every_kernel_from_the_same_formulas(cli, gpu, text):
    x = X - X.min() + 3
    kernel = Kernel.from_tree(text).resolve(TrainingRows(x))
    cli.ok(f"gram {cli.points(x)} --sample 100 --out K.npy --device gpu --kernel", text)
    np.testing.assert_allclose(np.load("K.npy"), naive_kernel(to_tree(kernel), x, x), rtol=1e-9, atol=1e-9)


@pytest.mark.parametrize(
    "flags", ["--dataset {data}/topics.libsvm", "--dataset {data}/word_overlap.csv --kernel precomputed"]
)
def test_sparse_and_precomputed_data(cli, card_size, flags, request):
    command = "train " + flags.format(data=request.config.rootpath / "data")
    on_gpu, on_cpu = (
        cli.json(f"{command} --device {where}")["solver"]["objective"] for where in ("gpu", "cpu")
    )
    assert on_gpu == approx(on_cpu, rel=1e-4)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("flags", "status"),
    [
        ("--kernel linear --C inf", "not_separable"),
        ("--kernel sigmoid --gamma 3 --C inf", "not_separable"),
        ("--set model.max_iterations=5", "max_iterations"),
        ("--set model.max_seconds=1e-9", "max_seconds"),
        ("--kernel linear --C 1e8", "converged"),
    ],
)
def test_statuses_are_those_of_the_cpu(cli, gpu, flags, status):
    result = cli.json(
        f"train {cli.points(X[:60, :1], CLASSES[:60] == 1)} {flags} --device gpu",
        code=3 * (status != "converged"),
    )
    assert result["solver"]["status"] == status
    assert status != "max_iterations" or result["solver"]["iterations"] == 5


@pytest.mark.slow
@pytest.mark.parametrize(
    "flags", ["--scale standard --grid model.C=0.1,1,10", "--model ridge --grid model.lambda=0.1,1"]
)
def test_a_sweep_matches_the_cpu(cli, card_size, flags):
    command = f"sweep {cli.points(X, CLASSES)} --cv 3 {flags} --grid kernel.gamma=0.1,1"
    on_gpu, on_cpu = (
        [cell["score"] for cell in cli.json(f"{command} --device {where}")["cells"]]
        for where in ("gpu", "cpu")
    )
    assert on_gpu == approx(on_cpu)


def test_folds_and_cells_meet_in_one_launch(cli, emulated, monkeypatch):
    launch = device.Device.launch_smo
    monkeypatch.setattr(device.Device, "launch_smo", lambda *arguments: time.sleep(0.1) or launch(*arguments))
    cli.ok("sweep --dataset moons --gamma 1 --cv 3 --grid model.C=1,2,3 --device gpu")
    assert max(emulated.launches) > 3


def test_running_out_of_gpu_memory(cli, emulated):
    emulated.cuda.runtime.memGetInfo, emulated.free_bytes = lambda: (10**9, 0), 10_000
    ran = cli("train --dataset iris --device gpu")
    assert (ran.code, "GPU ran out of memory" in ran.err) == (1, True)


def test_auto_leaves_the_gpu_alone_and_info_names_it(cli, emulated):
    assert cli.json("train --dataset iris --device auto")["solver"]["backend"] != "gpu"
    assert (emulated.launches, cli.json("info")["gpu"]) == ([], "emulated")


def test_no_gpu_is_a_clear_error(cli, emulated):
    def fail():
        raise RuntimeError("cudaErrorNoDevice")

    emulated.cuda.runtime.getDevice = fail
    assert "no usable GPU (cudaErrorNoDevice)" in cli.error("train --dataset iris --device gpu")


@pytest.mark.skipif(find_spec("cupy") is not None, reason="CuPy is installed")
def test_no_cupy_is_a_clear_error(cli):
    assert "`gpu` extra" in cli.error("train --dataset iris --device gpu")
