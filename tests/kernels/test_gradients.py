"""Each objective's gradient, through every kernel and rule, against differences of its naive value."""

import random

import numpy as np
import pytest
from pytest import approx
from scipy.sparse import csr_array
from scipy.stats import multivariate_normal

from kernelcli import CustomKernel
from kernelcli.config import Draft
from kernelcli.experiment.defaults import load_data
from kernelcli.experiment.preparation import preprocess
from kernelcli.kernels import KINDS, Kernel, Pairs
from kernelcli.kernels.gradients import Differentiable
from kernelcli.kernels.parameters import free_parameters, with_values
from kernelcli.kernels.rows import TrainingRows
from kernelcli.kernels.statistics import DataStatistics
from kernelcli.learning import covariance
from kernelcli.learning.leave_one_out import LeaveOneOut
from kernelcli.learning.likelihood import Likelihood
from kernelcli.learning.sample import Sample
from kernelcli.learning.starts import Hyperparameter, SearchSpace
from kernelcli.system.resources import Resources

LEAVES = [
    "constant(value=0.7)",
    "poly(degree=3, gamma=0.2, coef0=0.5)",
    "sigmoid(gamma=0.05, coef0=0.1)",
    "rbf(gamma=0.7)",
    "rbf(gamma=[0.5, 1, 2, 0.1])",
    "rbf(length_scale=[1, 2], columns=[2, 4])",
    "rbf(length_scale=learn)",
    "laplacian(gamma=0.3)",
    "laplacian(gamma=[0.5, learn, 2, 0.1])",
    "laplacian(length_scale=learn)",
    "chi2(gamma=0.4)",
    "matern(nu=0.5, length_scale=learn)",
    "matern(nu=0.5)",
    "matern(nu=1.5, length_scale=[1, 2, 3, 4])",
    "matern(nu=2.5, length_scale=0.7)",
    "rational_quadratic(length_scale=learn, alpha=1.7)",
    "periodic(length_scale=1.2, period=0.9)",
    "periodic(period=[1, 2, 3, 4], length_scale=learn)",
    *(f"learn * {name}" for name in ("linear", "cosine", "intersection", "tanimoto", "minmax", "tophat")),
]
RULES = [
    "({0}) + ({1})",
    "({0}) * ({1})",
    "({0}) ** 2",
    'outer({0}, f="exp(-0.1 * norm**2)")',
    "series({0}, coefficients=[0.5, 0, 0.25])",
    "exp(normalize({0}))",
    "normalize(({0}) + 0.5 * linear)",
    "sum({0}, {1}, 0.5 * linear(columns=[1]), columns=[4, 3, 2, 1]) + 0.3 * linear(columns=[1])",
]
DEFINITE = [leaf for leaf in LEAVES if "sigmoid" not in leaf]
COMPOSED = [rule.format(*random.Random(seed).sample(DEFINITE, 2)) for seed, rule in enumerate(RULES * 3)]
OF_OBJECTS = [
    "learn * words + learn * rbf(length_scale=learn, columns=[a, b])",
    "learn * spectrum + learn * weighted_degree * rbf(gamma=learn) + learn * normalize(gapped(length=3, k=2))",
    "normalize(subsequence(decay=learn))",
    "subsequence(length=2, decay=1)",
]
RANDOM = np.random.default_rng(0)
X = RANDOM.random((23, 4)) * (RANDOM.random((23, 4)) < 0.8)
X[5] = X[4]
TARGETS = RANDOM.normal(size=(23, 2))
WEIGHTS = RANDOM.uniform(0.5, 2, 23)


@pytest.fixture(autouse=True)
def _several_tiles(monkeypatch):
    monkeypatch.setattr(covariance, "_TILE_ROWS", 10)


def naive_likelihood(matrix):
    return multivariate_normal(cov=matrix).logpdf(TARGETS.T).sum()


def naive_leave_one_out(matrix):
    inverse = np.linalg.inv(matrix)
    residuals = inverse @ TARGETS / inverse.diagonal()[:, None]
    return -TARGETS.size / 2 * np.log(np.mean(WEIGHTS[:, None] * residuals**2))


def check(kernel, x, n_features=4):
    features = np.arange(n_features)
    kernel, parameters = free_parameters(
        kernel, DataStatistics(kernel.points(x), TARGETS, features, features), also_given=True
    )
    space = SearchSpace(kernel, parameters, Hyperparameter(1.3, True), Hyperparameter(0.6, True))
    starts = np.array([*(one.start for one in parameters), 1.3, 0.6])
    steps = np.array(
        [*(one.step for one in parameters), 1, 0.2 if any(one.is_pooled for one in parameters) else 1]
    )

    def matrix_at(point):
        *values, amplitude, noise = (starts * np.exp(point * steps)).tolist()
        moved = with_values(kernel, parameters, values)
        rows = moved.points(x)
        return amplitude * moved.evaluate(Pairs(rows, rows)) + np.diag(noise / WEIGHTS)

    assert parameters
    point = -np.linspace(0.1, 0.3, space.size)
    around = [(matrix_at(point + step), matrix_at(point - step)) for step in 1e-6 * np.eye(space.size)]
    for kind, naive in ((Likelihood, naive_likelihood), (LeaveOneOut, naive_leave_one_out)):
        ours = kind(space, Sample(x, TARGETS, WEIGHTS), Resources(1))
        ours.at(np.zeros(space.size))  # What it keeps from one point must not spoil the next.
        value, gradient = ours.at(point)
        assert value == approx(naive(matrix_at(point)))
        differences = [(naive(above) - naive(below)) / 2e-6 for above, below in around]
        assert gradient == approx(differences, rel=1e-4, abs=1e-5)


@pytest.mark.parametrize(
    "expression", [*LEAVES, *(pytest.param(one, marks=pytest.mark.slow) for one in COMPOSED)]
)
@pytest.mark.parametrize("form", [np.array, pytest.param(csr_array, marks=pytest.mark.slow)])
def test_gradients_match_differences(expression, form):
    check(Kernel.from_tree(expression).resolve(TrainingRows(form(X))), form(X))


def test_tiles_that_are_computed_twice_give_the_same(monkeypatch):
    monkeypatch.setattr(covariance, "_RECALLED_UP_TO_ROWS", 5)
    check(Kernel.from_tree("normalize(learn * linear + matern(length_scale=learn))"), X)


@pytest.mark.slow
@pytest.mark.parametrize("expression", OF_OBJECTS)
def test_gradients_through_kernels_on_objects(expression, tmp_path):
    random = np.random.default_rng(1)
    texts = ["".join(random.choice(list("ACGT"), 4)) + " " + "".join(random.choice(list("AC"), 3)) for _ in X]
    (tmp_path / "t.csv").write_text(
        "s,a,b,y\n" + "".join(f"{s},{a},{b},{a}\n" for s, (a, b, *_) in zip(texts, X, strict=True))
    )
    config = Draft({"dataset": str(tmp_path / "t.csv"), "kernel": expression, "model": "ridge"}).build()
    config, data = load_data(config)
    prepared = preprocess(config, data.train, Resources(1))
    check(prepared.kernel, prepared.x, prepared.preprocessor.n_vector_features)


def test_a_users_kernel_is_differentiated_by_finite_differences(monkeypatch):
    monkeypatch.setitem(KINDS, "bump", CustomKernel)  # So that it is removed again.

    class Bump(CustomKernel, frozen=True, kw_only=True):
        width: float = 2.0

        def matrix(self, x, z):
            return 1 / (1 + np.square(x[:, None] - z).sum(axis=2) / self.width)

    check(Kernel.from_tree("bump(width=learn) + rbf(gamma=learn)"), X)


def test_a_users_parameters_may_have_ordinary_names(monkeypatch):
    monkeypatch.setitem(KINDS, "ramp", CustomKernel)

    class Ramp(CustomKernel, frozen=True, kw_only=True):
        slope: float = 2.0
        start: float = 0.5
        step: float = 1.0

        def matrix(self, x, z):
            return self.step * (self.start + self.slope * x @ z.T)

    check(Kernel.from_tree("ramp(slope=learn)"), X)


def test_a_users_list_may_be_longer_than_the_rows_are_wide(monkeypatch):
    monkeypatch.setitem(KINDS, "powers", CustomKernel)

    class Powers(CustomKernel, frozen=True, kw_only=True):
        coefficients: tuple[float, ...] = (1.0, 0.5, 0.2, 0.1, 0.05)

        def matrix(self, x, z):
            return np.polynomial.polynomial.polyval(x @ z.T, self.coefficients)

    check(Powers(), X)


def test_every_built_in_parameter_has_an_analytic_gradient():
    """All but subsequence's decay, which lies inside a compiled recursion."""
    from kernelcli.system.schema import alternatives, fields_of

    def has_numbers(kind):
        fields = (annotation for _, name, annotation in fields_of(kind) if kind.can_learn(name))
        return any(
            plain is float or "float" in str(plain) for one in fields for plain, _ in alternatives(one)
        )

    built_in = [
        kind for kind in KINDS.values() if kind.__module__.startswith("kernelcli.") and has_numbers(kind)
    ]
    assert [kind.name for kind in built_in if not issubclass(kind, Differentiable)] == ["subsequence"]
    assert all(
        kind.name in " ".join(LEAVES + RULES + OF_OBJECTS) for kind in built_in if kind.name != "scale"
    )
