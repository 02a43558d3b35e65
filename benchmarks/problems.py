"""The problems that fits are timed on: nine with the rbf kernel, and some of other shapes."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from common import data_file, fashion_mnist
from scipy.sparse import csr_array, issparse
from sklearn.datasets import load_svmlight_files
from sklearn.preprocessing import MinMaxScaler


@dataclass
class Problem:
    x: Any
    y: Any
    test_x: Any
    test_y: Any
    C: float
    gamma: float
    kernel: str = "rbf"  # Or linear, or poly of degree 3 with coef0 1.

    @property
    def settings(self):
        """As scikit-learn's SVC and kernelcli's both take them."""
        own = {
            "linear": {},
            "rbf": {"gamma": self.gamma},
            "poly": {"gamma": self.gamma, "degree": 3, "coef0": 1},
        }
        return {"kernel": self.kernel, "C": self.C} | own[self.kernel]


def to_dense(x):
    return x.toarray() if issparse(x) else x


def from_files(train, test, C, gamma, scale="none", dense=True):
    paths = [data_file(train), data_file(test)]
    if ".csv" in train:
        tables = [np.loadtxt(path, str, delimiter=",", skiprows=1) for path in paths]
        x, y, test_x, test_y = (part for rows in tables for part in (rows[:, :-1].astype(float), rows[:, -1]))
    else:
        x, y, test_x, test_y = load_svmlight_files(paths, zero_based=False)
        x, test_x = (to_dense(rows) if dense else csr_array(rows) for rows in (x, test_x))
    if scale == "symmetric":
        scaler = MinMaxScaler((-1, 1)).fit(x)
        x, test_x = scaler.transform(x), scaler.transform(test_x)
    classes = np.unique(y)
    return Problem(x, np.searchsorted(classes, y), test_x, np.searchsorted(classes, test_y), C, gamma)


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
