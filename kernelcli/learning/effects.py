"""How much the function that was fitted during learning depends on each column.

Length scales alone cannot say this for a sum: one term may keep a useless column at a scale that costs the fit nothing.
"""

import numpy as np
from scipy.sparse import diags_array

from kernelcli.kernels import Kernel, Pairs
from kernelcli.system.arrays import Floats, Ints, Matrix, is_sparse

_MOST_PROBES = 200
_LEAST_PROBES = 20
_PROBES_IN_ALL = 4000


def total_effects(kernel: Kernel, x: Matrix, coefficients: Floats, columns: list[Ints]) -> Floats:
    """Return each column's share of the squared change in K·coefficients when one column is taken from another row.

    This is Sobol's total-effect index, normalised to add up to 1. Each of `columns` lists the features of one column.
    """
    n_probes = min(max(_PROBES_IN_ALL // len(columns), _LEAST_PROBES), _MOST_PROBES)
    probes, donors = (x[rows] for rows in np.random.default_rng(0).integers(x.shape[0], size=(2, n_probes)))
    points = kernel.points(x)

    def fitted(rows: Matrix) -> Floats:
        return kernel.evaluate(Pairs(points, kernel.beside(points, rows))).T @ coefficients

    def effect(features: Ints) -> float:
        is_taken = np.zeros(x.shape[1])
        is_taken[features] = 1
        if is_sparse(x):
            mixed = (probes @ diags_array(1 - is_taken) + donors @ diags_array(is_taken)).sorted_indices()
        else:
            mixed = np.where(is_taken, donors, probes)
        return float(np.square(fitted(mixed) - unchanged).sum())

    unchanged = fitted(probes)
    effects = np.array(list(map(effect, columns)))
    return effects / (effects.sum() or 1)
