import numpy as np
import pytest
from scipy.sparse import csr_array
from scipy.spatial.distance import pdist

from kernelcli.errors import InputError
from kernelcli.kernels import Kernel, Linear, Poly, Rbf, Sigmoid, points
from kernelcli.kernels.base import TrainingRows
from kernelcli.schema import to_tree

X = np.random.default_rng(1).normal(size=(12, 3))
parse = Kernel.from_tree


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ('outer(exp(linear), f="exp(-0.5 * norm**2)")', "rbf(gamma=0.5)"),
        ("rbf(length_scale=1)", "rbf(gamma=0.5)"),
        ("series(linear, coefficients=[1, 2, 1])", "poly(degree=2, coef0=1)"),
        ("(linear + 1) ** 3", "poly(degree=3, coef0=1)"),
        ("normalize(linear)", "cosine"),
    ],
)
def test_identities(one, other):
    np.testing.assert_allclose(parse(one)(X), parse(other)(X), rtol=1e-12, atol=1e-14)


def test_on_a_sphere_rbf_is_a_function_of_the_dot_product():
    sphere = 2 * X / np.linalg.norm(X, axis=1, keepdims=True)
    np.testing.assert_allclose(Rbf(gamma=0.3)(sphere), np.exp(-0.3 * 2 * (4 - Linear()(sphere))))


def test_worked_values():
    assert parse("tophat(count=10, low=0, high=9, width=3)")([2], [2.2, 3, 7]).tolist() == [[3, 2, 0]]
    assert np.linalg.eigvalsh(Sigmoid(gamma=1)([1, 2, 3]))[0] == pytest.approx(-0.139072, abs=1e-6)


@pytest.mark.parametrize("form", [np.array, csr_array])
def test_close_rows_far_from_each_other_and_the_origin_keep_their_distance(form):
    x = form(np.array([[0.0], [1e9], [1e9 + 1]]))
    assert Rbf(gamma=1)(x, x)[1, 2] == pytest.approx(np.exp(-1), rel=1e-12)


def test_gamma_rules():
    def gamma(rule, x=X):
        return Rbf(gamma=rule).resolve(TrainingRows(x)).gamma

    assert gamma("scale") == pytest.approx(1 / (3 * X.var()))
    assert gamma("scale", csr_array(X * (X > 0))) == pytest.approx(1 / (3 * (X * (X > 0)).var()))
    assert gamma("scale", np.full((3, 2), 0.1)) == gamma("median", np.ones((3, 2))) == 1
    assert gamma("auto") == 1 / 3
    assert gamma("median") == pytest.approx(1 / (2 * np.median(pdist(X, "sqeuclidean"))))


def test_an_expression_is_the_same_tree_as_yaml_and_as_operators():
    scaled = {"type": "scale", "factor": "0.1", "kernel": "linear"}
    tree = {"type": "sum", "terms": [{"type": "gaussian", "gamma": "1/2"}, scaled, "poly ** 2"]}
    built = Rbf(gamma=0.5) + 0.1 * Linear() + Poly() ** 2
    assert parse("RBF(gamma=.5) + linear / 010 + polynomial * polynomial") == parse(tree) == built
    assert to_tree(built)["terms"][1] == {"type": "scale", "kernel": {"type": "linear"}, "factor": 0.1}


@pytest.mark.parametrize(
    ("text", "psd"),
    [
        ("exp(rbf * linear)", True),
        ("rbf + 2 * sigmoid", False),
        ("poly(coef0=-1)", False),
        ("precomputed", None),
    ],
)
def test_validity_is_known_through_composition(text, psd):
    assert parse(text).psd is psd


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("rbf - linear", "positive semi-definite"),
        ("-rbf", "positive semi-definite"),
        ("-0.5 * rbf", "positive semi-definite"),
        ("rbf + -1", "positive semi-definite"),
        ("rbf ** 0.5", "positive semi-definite"),
        ("series(rbf, coefficients=[1, -2])", "coefficients.1: -2 is negative"),
        ("rbf / linear", "only by a number"),
        ("rbf ^ 2", r"\*\*"),
        ("rbf(0.5)", "by name"),
        ("rbf(gamma=0)", "above 0"),
        ("rbf(gamma=1, length_scale=1)", "only one"),
        ("rbf(gamma=[1, 2])", "2 values for 3 columns"),
        ("rbf(columns=[x9])", "no column 'x9'"),
        ("matern(nu=1)", "0.5, 1.5 or 2.5"),
        ("poly(degree=2.5)", "whole number"),
        ("exp", "needs the key 'kernel'"),
        ("precomputed + rbf", "cannot be composed"),
        ("chi2", "no negative values"),
        ("intersection", "no negative values"),
        ("exp(1000 * linear)", "overflows"),
        ("normalize(exp(1000 * linear))", "overflows"),
        ('outer(rbf, f="log(x1)")', "undefined"),
        ('outer(rbf, f="x4")', "uses x4"),
        ('outer(rbf, f="open(x1)")', "unknown function"),
        ('outer(rbf, f="x1.real")', "not arithmetic"),
        ('__import__("os")', "not a kernel"),
        ('__import__("os").system("true")', "not a kernel"),
        ("9 ** 9 ** 9 ** 9 * rbf", "finite"),
        ("(rbf ** 900) ** 900", "limit"),
        ("exp(" * 150 + "rbf" + ")" * 150, "limit"),
        ("rbf+" * 20_000 + "rbf", "limit"),
    ],
    ids=lambda value: value[:30],
)
def test_refusals_give_the_reason(text, reason):
    with pytest.raises(InputError, match=reason):
        parse(text)(X)


@pytest.mark.parametrize("offset", [0, 100])
def test_parts_share_one_matrix_product(monkeypatch, offset):
    calls, product = [], points.dot_products
    monkeypatch.setattr(points, "dot_products", lambda *sides: calls.append(1) or product(*sides))
    parse("rbf(gamma=1) + 0.1 * linear * matern + poly + rational_quadratic")(X + offset, X[:5] + offset)
    assert len(calls) == 1
