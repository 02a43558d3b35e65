"""A shifted system solved on a GPU."""

from typing import Any

import numpy as np

from kernelcli.arrays import Floats


def solve_on_card(
    device: Any, matrix: Any, diagonal: Floats, right: Floats, wants_inverse_diagonal: bool
) -> tuple[Floats, Floats | None]:
    """A⁻¹ · right, and A⁻¹'s diagonal if wanted. A is the card's `matrix` with `diagonal` written over its own."""
    places = device.put(np.arange(len(diagonal)))
    matrix[places, places] = device.put(diagonal)
    solved = device.get(device.xp.linalg.solve(matrix, device.put(right)))
    if not wants_inverse_diagonal:
        return solved, None
    return solved, device.get(device.xp.linalg.inv(matrix)[places, places])
