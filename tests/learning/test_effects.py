import numpy as np
import pytest
from pytest import approx
from scipy.sparse import csr_array

from kernelcli.kernels import Kernel
from kernelcli.learning import effects


@pytest.mark.parametrize("form", [np.array, csr_array])
def test_the_effects_of_a_linear_function_are_its_squared_slopes(form, monkeypatch):
    monkeypatch.setattr(effects, "_MOST_PROBES", 1300)
    x = np.random.default_rng(0).normal(size=(2000, 4))
    coefficients = np.linalg.lstsq(x.T, [[1.0], [2.0], [2.0], [0.0]])[0]
    columns = [np.array([0]), np.array([1, 2]), np.array([3])]
    found = effects.total_effects(Kernel.from_tree("linear"), form(x), coefficients, columns)
    assert found == approx([1 / 9, 8 / 9, 0], abs=0.02)
