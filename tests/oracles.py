"""Naive formulas that share no code with kernelcli."""

import numpy as np
from sklearn.gaussian_process import kernels as gp
from sklearn.metrics import pairwise


def naive_kernel(tree, x, z):
    """Return the matrix of a resolved kernel tree."""
    if "columns" in tree:
        x, z = (side[:, np.array(tree["columns"]) - 1] for side in (x, z))
    differences = x[:, None, :] - z[None, :, :]
    inner = naive_kernel(tree["kernel"], x, z) if "kernel" in tree else None
    match tree["type"]:
        case "linear":
            return x @ z.T
        case "constant":
            return np.full((len(x), len(z)), tree["value"])
        case "cosine":
            return pairwise.cosine_similarity(x, z)
        case "poly":
            return pairwise.polynomial_kernel(x, z, tree["degree"], tree["gamma"], tree["coef0"])
        case "sigmoid":
            return pairwise.sigmoid_kernel(x, z, tree["gamma"], tree["coef0"])
        case "rbf" if "gamma" in tree:
            return np.exp(-(differences**2 * tree["gamma"]).sum(axis=2))
        case "rbf":
            return gp.RBF(tree["length_scale"])(x, z)
        case "laplacian":
            return pairwise.laplacian_kernel(x * tree["gamma"], z * tree["gamma"], 1)
        case "chi2":
            return pairwise.chi2_kernel(x, z, tree["gamma"])
        case "matern":
            return gp.Matern(tree["length_scale"], nu=tree["nu"])(x, z)
        case "rational_quadratic":
            return gp.RationalQuadratic(1, tree["alpha"])(x / tree["length_scale"], z / tree["length_scale"])
        case "periodic":
            return np.exp(
                -2 * ((np.sin(np.pi * differences / tree["period"]) / tree["length_scale"]) ** 2).sum(axis=2)
            )
        case "intersection":
            return np.minimum(x[:, None], z).sum(axis=2)
        case "tanimoto" | "minmax":
            shared = x @ z.T if tree["type"] == "tanimoto" else np.minimum(x[:, None], z).sum(axis=2)
            union = (
                (differences**2).sum(axis=2) + shared
                if tree["type"] == "tanimoto"
                else np.maximum(x[:, None], z).sum(axis=2)
            )
            return np.divide(shared, union, out=np.ones(shared.shape), where=union > 0)
        case "tophat":
            centres, reach = np.linspace(tree["low"], tree["high"], tree["count"]), tree["width"] / 2
            return (
                sum(((abs(x[:, None] - c) < reach) & (abs(z - c) < reach)).sum(axis=2) for c in centres) * 1.0
            )
        case "sum":
            return np.sum([naive_kernel(term, x, z) for term in tree["terms"]], axis=0)
        case "product":
            return np.prod([naive_kernel(term, x, z) for term in tree["terms"]], axis=0)
        case "scale":
            return tree["factor"] * inner
        case "outer":
            assert tree["f"] == OUTER_F
            left, right = (np.cos(side[:, 0]) - 0.5 * np.linalg.norm(side, axis=1) for side in (x, z))
            return left[:, None] * inner * right
        case "series":
            return sum(a * inner**k for k, a in enumerate(tree["coefficients"]))
        case "exp":
            return np.exp(inner)
        case "normalize":
            lengths = np.sqrt(
                np.outer(*(naive_kernel(tree["kernel"], side, side).diagonal() for side in (x, z)))
            )
            return np.divide(inner, lengths, out=np.zeros_like(inner), where=lengths > 0)
    raise AssertionError(f"no naive formula for {tree['type']}")


OUTER_F = "cos(x1) - 0.5 * norm"


def kkt_violation(gram, beta, linear, lower, upper):
    gradient = gram @ beta + linear
    return gradient[beta > lower].max(initial=-np.inf) - gradient[beta < upper].min(initial=np.inf)


def blobs(seed, rows=60, columns=3, classes=2, apart=1.5):
    random = np.random.default_rng(seed)
    y = np.arange(rows) % classes
    return random.normal(size=(rows, columns)) + apart * random.normal(size=(classes, columns))[y], y


def wavy(rows, seed=0):
    x = blobs(seed, rows=rows)[0]
    return x, 5 + np.sin(x[:, 0]) * x[:, 1] + np.random.default_rng(seed).normal(0, 0.2, rows)


def naive_mmd(matrix, in_first):
    """Return the unbiased MMD² of two samples, from the Gram matrix of both."""
    a, b = np.flatnonzero(in_first), np.flatnonzero(~np.asarray(in_first))
    within = [np.mean([matrix[i, j] for i in rows for j in rows if i != j]) for rows in (a, b)]
    return sum(within) - 2 * matrix[np.ix_(a, b)].mean()


def naive_hsic(first, second):
    centring = np.eye(len(first)) - 1 / len(first)
    return np.trace(first @ centring @ second @ centring) / len(first) ** 2


def naive_cka(first, second):
    return naive_hsic(first, second) / np.sqrt(naive_hsic(first, first) * naive_hsic(second, second))
