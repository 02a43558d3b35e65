import math

import numpy as np
from pytest import approx

from kernelcli.solvers.qp.spans import Spans


def test_sums_before_keep_their_digits_beside_huge_values():
    random = np.random.default_rng(0)
    spans = Spans([1, 2, 37, 1, 64, 5])
    values = 10 ** random.uniform(-20, 20, spans.ends[-1])
    expected = [
        math.fsum(values[start:at])
        for start, end in zip(spans.starts, spans.ends, strict=True)
        for at in range(start, end)
    ]
    assert spans.sums_before(values) == approx(expected, rel=1e-14, abs=0)
