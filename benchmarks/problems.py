"""The problems that fits are timed on: nine with the rbf kernel, and some of other shapes."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from common import best_time, data_file, fashion_mnist

from kernelcli.arrays import to_dense
from kernelcli.config import Config
from kernelcli.datasets import DataSpec, Preprocessor, dataset_of, load
from kernelcli.experiment.fitting import fit_model
from kernelcli.experiment.preparation import prepare
from kernelcli.kernels import Linear, Poly, Rbf
from kernelcli.models import Svc


@dataclass
class Problem:
    x: Any
    y: Any
    test_x: Any
    test_y: Any
    C: float
    gamma: float
    kernel: str = "rbf"  # Or linear, or poly of degree 3 with coef0 1.


def needed_products(problem, model):
    """To certify a solution, each support vector must meet each row of its pair once; zeros are free."""
    sizes = np.bincount(problem.y)
    entries = sum(part.n_support_vectors * sizes[list(part.classes)].sum() for part in model.fit.parts)
    filled = (problem.x != 0).sum() / problem.x.shape[0]
    return entries * (filled if filled < 0.2 * problem.x.shape[1] else problem.x.shape[1])


def timed(problem, resources):
    """kernelcli's seconds to fit and to predict, its accuracy, and the multiply-adds that the fit needed."""
    kernels = {
        "rbf": Rbf(gamma=problem.gamma),
        "poly": Poly(gamma=problem.gamma, degree=3, coef0=1),
        "linear": Linear(),
    }
    config = Config(kernel=kernels[problem.kernel], model=Svc(C=problem.C))
    rows = dataset_of(problem.x, problem.y, [str(code) for code in range(problem.y.max() + 1)])
    fit_seconds, model = best_time(lambda: fit_model(config, prepare(config, rows, resources), resources))
    assert model.fit.status == "converged"
    predict_seconds, found = best_time(
        lambda: model.predict(dataset_of(problem.test_x), resources, quick=True)
    )
    return (
        fit_seconds,
        predict_seconds,
        np.mean(found.values == problem.test_y),
        needed_products(problem, model),
    )


def from_files(train, test, C, gamma, scale="none", dense=True):
    spec = DataSpec(train=data_file(train), test=data_file(test), scale=scale)
    data = load(spec, "classification")
    preprocessor = Preprocessor.fit(data.train, spec, memory=2**32)
    x, test_x = (preprocessor.transform(rows, memory=2**32) for rows in (data.train, data.test))
    if dense:
        x, test_x = to_dense(x), to_dense(test_x)
    return Problem(x, data.train.y, test_x[:, : x.shape[1]], data.test.y, C, gamma)


def letter():
    return from_files("letter.csv.gz", "letter.t.csv.gz", 16, 4, "symmetric")


def letter_halves():
    problem = letter()
    problem.y, problem.test_y = ((y >= 13).astype(np.int64) for y in (problem.y, problem.test_y))
    return problem


def w8a():
    """It comes with no test rows here, so every fifth training row is predicted."""
    problem = from_files("w8a.gz", "w8a.gz", 8, 0.05, dense=False)
    problem.test_x, problem.test_y = problem.x[::5], problem.y[::5]
    return problem


def fashion(rows):
    return Problem(*fashion_mnist("train", rows), *fashion_mnist("t10k"), 10, 0.01)


def many_classes():
    """100 Gaussian classes of 30 rows."""
    random, y = np.random.default_rng(0), np.arange(6000) % 100
    x = random.normal(size=(100, 10))[y] + 0.6 * random.normal(size=(6000, 10))
    return Problem(x[:3000], y[:3000], x[3000:], y[3000:], 10, 0.1)


PROBLEMS = {
    "svmguide1": lambda: from_files("svmguide1", "svmguide1.t", 2, 2, "symmetric"),
    "letter": letter,
    "letter-halves": letter_halves,
    "shuttle": lambda: from_files("shuttle.csv.gz", "shuttle.t.csv.gz", 2048, 8, "symmetric"),
    "a9a": lambda: from_files("a9a.gz", "a9a.t.gz", 1, 1 / 123),
    "fashion-10k": lambda: fashion(10_000),
    "fashion-60k": lambda: fashion(60_000),
    "w8a": w8a,
    "reuters": lambda: from_files("reuters.gz", "reuters.t.gz", 10, 1, dense=False),
}
# Nothing was tuned on these.
OTHERS = {
    "poly": lambda: replace(letter_halves(), kernel="poly", C=1, gamma=0.5),
    "linear": lambda: replace(letter_halves(), kernel="linear", C=1),
    "large-C": lambda: from_files("svmguide3", "svmguide3.t", 100_000, 0.125, "symmetric"),
    "many-classes": many_classes,
}
SPARSE = ("w8a", "reuters")
