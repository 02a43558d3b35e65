"""The two objectives, against finite differences, brute-force refits and independent fits."""

import numpy as np
import pytest
from pytest import approx
from scipy.optimize import minimize
from scipy.special import log_softmax
from scipy.stats import norm, t
from sklearn.kernel_ridge import KernelRidge

from kernelcli.config.learning import LearningSettings
from kernelcli.datasets import dataset_of
from kernelcli.kernels import Kernel
from kernelcli.kernels.parameters import free_parameters
from kernelcli.kernels.statistics import DataStatistics
from kernelcli.learning import covariance, leave_one_out, losses
from kernelcli.learning.leave_one_out import LeaveOneOut
from kernelcli.learning.likelihood import Likelihood
from kernelcli.learning.sample import Sample, draw_sample
from kernelcli.learning.starts import Hyperparameter, SearchSpace
from kernelcli.system.resources import Resources

SCALES = "laplacian(length_scale=learn)"
TASKS = pytest.mark.parametrize("n_classes", [0, 2, 4], ids=["regression", "two classes", "four classes"])


def sample_of(n_classes, is_weighted=False, is_grouped=False, n_rows=48):
    random = np.random.default_rng(0)
    x = random.normal(size=(n_rows, 3))
    y = x[:, 0] + np.sin(2 * x[:, 1]) + random.normal(0, 0.4, n_rows)
    weights = random.uniform(0.3, 3, n_rows) if is_weighted else np.ones(n_rows)
    # Some of these groups have a single row.
    groups = random.integers(n_rows // 2, size=n_rows) if is_grouped else None
    if not n_classes:
        return Sample(x, (y - y.mean())[:, None], weights, None, groups)
    classes = y.argsort().argsort() * n_classes // n_rows
    indicators = np.eye(n_classes)[classes][:, -1 if n_classes == 2 else 0 :]
    return Sample(x, indicators - indicators.mean(axis=0), weights, classes, groups)


def objective_of(kind, sample, expression=SCALES, noise=0.3):
    kernel, features = Kernel.from_tree(expression), np.arange(3)
    statistics = DataStatistics(kernel.points(sample.x), sample.targets, features, features)
    space = SearchSpace(
        *free_parameters(kernel, statistics),
        Hyperparameter(1.3, is_free=True),
        Hyperparameter(noise, is_free=True),
        "loo" if kind is LeaveOneOut else "likelihood",
    )
    return kind(space, sample, Resources(1)), np.linspace(-0.3, 0.2, space.size)


def check_gradient(objective, point):
    steps = 1e-4 * np.eye(len(point))
    differences = [(objective.at(point + step)[0] - objective.at(point - step)[0]) / 2e-4 for step in steps]
    assert np.abs(differences).min() > 1e-3
    assert objective.at(point)[1] == approx(differences, rel=1e-3, abs=1e-4)


@pytest.fixture(autouse=True)
def _several_tiles(monkeypatch):
    monkeypatch.setattr(covariance, "_TILE_ROWS", 20)


@pytest.fixture(params=[1, 2], ids=["one block", "two blocks"])
def n_blocks(request, monkeypatch):
    if request.param == 2:
        monkeypatch.setattr(leave_one_out, "_ONE_BLOCK_UP_TO_ROWS", 10)
    return request.param


@TASKS
@pytest.mark.parametrize("is_weighted", [False, True])
@pytest.mark.parametrize("is_grouped", [False, True])
def test_the_gradient_of_the_loss_matches_differences(n_classes, is_weighted, is_grouped, n_blocks):
    check_gradient(*objective_of(LeaveOneOut, sample_of(n_classes, is_weighted, is_grouped)))


@TASKS
@pytest.mark.parametrize("is_weighted", [False, True])
def test_the_gradient_of_the_likelihood_matches_differences(n_classes, is_weighted):
    check_gradient(*objective_of(Likelihood, sample_of(n_classes, is_weighted)))


@pytest.mark.parametrize(("kind", "density"), [(LeaveOneOut, t(3, scale=0.6)), (Likelihood, norm(scale=1.5))])
def test_the_priors_are_students_and_the_normal(kind, density):
    offsets = np.array([-2, -0.1, 0.4, 1.7])
    value, gradient = objective_of(kind, sample_of(0))[0].log_prior(offsets)
    assert value == approx((density.logpdf(offsets) - density.logpdf(0)).sum())
    assert gradient == approx((density.logpdf(offsets + 1e-6) - density.logpdf(offsets - 1e-6)) / 2e-6)


@pytest.mark.parametrize("n_classes", [0, 4])
@pytest.mark.parametrize("is_grouped", [False, True])
def test_residuals_are_those_of_refitting_without_each_row_or_group(n_classes, is_grouped, n_blocks):
    sample = sample_of(n_classes, True, is_grouped, n_rows=30)
    objective, point = objective_of(LeaveOneOut, sample)
    *lengths, amplitude, noise = objective.space.values_at(point)
    x, groups = sample.x / lengths, sample.groups if is_grouped else np.arange(30)
    assert (len(objective._rows), sorted(np.concatenate(objective._rows))) == (n_blocks, list(range(30)))
    expected = np.empty_like(sample.targets)
    for block in objective._rows:
        for group in set(groups[block]):
            out, kept = block[groups[block] == group], block[groups[block] != group]
            peer = KernelRidge(alpha=noise / amplitude, kernel="laplacian", gamma=1)
            peer.fit(x[kept], sample.targets[kept], sample.weights[kept])
            expected[out] = sample.targets[out] - peer.predict(x[out])
    assert objective.summary_at(point).residuals == approx(expected)


@TASKS
@pytest.mark.parametrize("is_grouped", [False, True])
def test_float32_is_close_to_float64(monkeypatch, n_classes, is_grouped):
    objective, point = objective_of(LeaveOneOut, sample_of(n_classes, True, is_grouped, n_rows=100))
    value, gradient = objective.at(point)
    monkeypatch.setattr(covariance, "_FLOAT32_FROM_ROWS", 100)
    rounded_value, rounded_gradient = objective.at(point)
    assert 0 < abs(rounded_value - value) < 1e-3
    assert rounded_gradient == approx(gradient, abs=1e-3)


def test_an_ill_conditioned_matrix_stays_in_float64(monkeypatch):
    objective, point = objective_of(LeaveOneOut, sample_of(0, n_rows=100), "rbf(gamma=learn)", noise=1e-6)
    value, _ = objective.at(point)
    monkeypatch.setattr(covariance, "_FLOAT32_FROM_ROWS", 100)
    assert objective.at(point)[0] == value


def test_the_loss_of_a_regression_is_the_normal_one():
    sample = sample_of(0, is_weighted=True)

    def of_normal(residuals):
        standardised = residuals[:, 0] * np.sqrt(sample.weights)
        return -norm(0, norm.fit(standardised, floc=0)[1]).logpdf(standardised).sum()

    first, second = sample.targets, sample.x[:, 2:] / 3
    gain = losses.loss_of(first, sample)[0] - losses.loss_of(second, sample)[0]
    assert gain == approx(of_normal(first) - of_normal(second))


@pytest.mark.parametrize("n_classes", [2, 4])
@pytest.mark.parametrize("error", [0, 0.5])  # With no error, the classes are separated.
def test_the_log_loss_is_that_of_an_independent_fit(n_classes, error):
    sample = sample_of(n_classes, is_weighted=True)
    residuals = np.random.default_rng(1).normal(0, error, sample.targets.shape)
    scores = np.c_[np.zeros(48), sample.targets - residuals][:, -n_classes:]

    def naive(point):
        logs = log_softmax(point[0] * scores + point[1:], axis=1)[np.arange(48), sample.classes]
        return -48 * np.average(logs, weights=sample.weights) + 0.005 * point @ point

    assert losses.loss_of(residuals, sample)[0] == approx(minimize(naive, np.zeros(1 + n_classes)).fun)


def test_predictions_that_oppose_the_classes_are_no_skill():
    sample = sample_of(2)
    loss, gradient = losses.loss_of(1.1 * sample.targets, sample)
    assert (loss, gradient.any()) == (approx(48 * np.log(2)), False)


def test_rows_in_time_order_are_left_out_in_ten_spans():
    x = np.arange(50.0)[:, None]
    rows = dataset_of(x, np.sin(x[:, 0]))

    def groups(is_in_time):
        return draw_sample(rows, x, np.ones(50), 50, LearningSettings("loo", is_in_time=is_in_time))[1].groups

    assert groups(is_in_time=False) is None
    assert groups(is_in_time=True).tolist() == np.repeat(range(10), 5).tolist()
