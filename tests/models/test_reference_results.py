"""Results of LIBSVM 3.24 and scikit-learn 1.9 on public data."""

import os
from pathlib import Path

import numpy as np
import pytest
from pytest import approx

FASHION = Path(os.environ.get("FASHION_MNIST", "/usr/share/datasets/fashion-mnist"))


@pytest.mark.parametrize(
    ("flags", "objective", "bias", "vectors", "at_bound", "right"),
    [
        ("--gamma 1/13", 100.877292, -0.424508, 132, 107, 234),
        ("--kernel linear", 92.473359, 1.049098, 101, 88, 229),
        ("--kernel poly --degree 3 --gamma 0.5 --coef0 1", 12.597246, 0.722834, 106, 3, 268),
        ("--gamma 1/13 --set model.class_weight.+1=3", 162.029983, 0.424900, 143, 111, 226),
    ],
)
def test_svc_on_heart_scale(cli, public_data, flags, objective, bias, vectors, at_bound, right):
    command = f"train {flags} --dataset {public_data}/heart_scale"
    assert cli.json(command)["solver"]["objective"] == approx(objective, rel=1e-4)
    tight = cli.json(f"{command} --set model.tol=1e-8")
    assert tight["model"]["bias"] == approx(bias, abs=1e-5)
    assert (tight["model"]["n_support_vectors"], tight["model"]["n_at_bound"]) == approx(
        (vectors, at_bound), abs=2
    )
    assert tight["metrics"]["train"]["accuracy"] == right / 270


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "flags", "accuracy", "slack", "objective"),
    [
        ("svmguide1{}", "--scale none --gamma 1/4", 0.66925, 1, None),
        ("svmguide1{}", "--scale symmetric --gamma 1/4", 0.9615, 1, None),
        ("svmguide1{}", "--scale symmetric --C 2 --gamma 2", 0.96875, 1, 595.595784),
        ("svmguide3{}", "--scale symmetric --C 128 --gamma 0.125", 0.878049, 0.1, None),
        ("a9a{}.gz", "--gamma 1/123", 0.8482, 3, 11596.35),
        ("letter{}.csv.gz", "--scale symmetric --C 16 --gamma 4", 0.9772, 4, None),
        ("shuttle{}.csv.gz", "--scale symmetric --C 2048 --gamma 8", 0.99924, 1, None),
        ("reuters{}.gz", "--C 10 --gamma 1", 584 / 600, 0.1, None),
    ],
)
def test_test_accuracy_and_verified_convergence(cli, public_data, name, flags, accuracy, slack, objective):
    files = f"--dataset {public_data / name.format('')} --test {public_data / name.format('.t')}"
    result = cli.json(f"train {files} {flags} --verify")
    assert result["metrics"]["test"]["accuracy"] == approx(
        accuracy, abs=slack / result["dataset"]["test_rows"]
    )
    assert result["solver"]["kkt_violation"] <= 2e-3
    assert objective is None or result["solver"]["objective"] == approx(objective, rel=1e-4)


def test_converged_holds_at_a_very_large_cost(cli, public_data):
    result = cli.json(
        f"train --dataset {public_data}/svmguide1 --scale symmetric --C 32768 --gamma 0.5 --verify"
    )
    assert (result["solver"]["status"], result["solver"]["verified"]) == ("converged", True)
    assert result["solver"]["kkt_violation"] <= 2e-3


@pytest.mark.slow
@pytest.mark.skipif(not FASHION.is_dir(), reason="needs Debian's dataset-fashion-mnist, or FASHION_MNIST")
@pytest.mark.parametrize(("rows", "accuracy"), [(10_000, 0.8669), (60_000, 0.900)])
def test_fashion_mnist(cli, rows, accuracy):
    from gzip import decompress

    for part, count in (("train", rows), ("t10k", None)):
        images = np.frombuffer(
            decompress((FASHION / f"{part}-images-idx3-ubyte.gz").read_bytes()), np.uint8, offset=16
        )
        labels = np.frombuffer(
            decompress((FASHION / f"{part}-labels-idx1-ubyte.gz").read_bytes()), np.uint8, offset=8
        )
        np.savez(f"{part}.npz", X=images.reshape(-1, 784)[:count], y=labels[:count])
    result = cli.json("train --dataset train.npz --test t10k.npz --C 10 --gamma", 0.01 / 255**2)
    assert result["metrics"]["test"]["accuracy"] == approx(accuracy, abs=1e-3)  # Tied votes go differently.
