"""Identities of the algebra, and what composition keeps."""

import numpy as np
import pytest

from kernelcli.kernels import Kernel, points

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


@pytest.mark.parametrize("offset", [0, 100])
def test_parts_share_one_matrix_product(monkeypatch, offset):
    calls, product = [], points.dot_products
    monkeypatch.setattr(points, "dot_products", lambda *sides: calls.append(1) or product(*sides))
    parse("rbf(gamma=1) + 0.1 * linear * matern + poly + rational_quadratic")(X + offset, X[:5] + offset)
    assert len(calls) == 1
