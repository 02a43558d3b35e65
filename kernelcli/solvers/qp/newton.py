"""Newton steps on the free multipliers.

SMO moves two variables at a time, so in a long flat valley (large C, a kernel of low rank) it needs about C
steps. One Newton step crosses the valley.
"""

import numpy as np

from kernelcli.arrays import Floats
from kernelcli.solvers.qp.problem import Box


def newton_walk(block: Floats, gradient: Floats, beta: Floats, box: Box) -> None:
    """Minimise over the free variables, in place, fixing each one that meets a bound on the way."""
    free = np.flatnonzero(box.free(beta))
    if len(free) < 2:
        return
    hessian = block[np.ix_(free, free)].astype(np.float64)
    # The ridge only shapes the direction: step lengths use the true matrix, so every step descends.
    diagonal = np.abs(hessian.diagonal())
    scale = np.sqrt(np.maximum(diagonal, np.median(diagonal)) + 1e-100)
    ridge = 1e-10 if block.dtype == np.float64 else 1e-6
    try:
        inverse = np.linalg.inv(hessian / scale / scale[:, None] + ridge * np.eye(len(free)))
    except np.linalg.LinAlgError:
        return
    inverse /= scale * scale[:, None]

    face, position, slope = box[free], beta[free], gradient[free]
    groups = [member.astype(np.float64) for member in face.memberships() if member.any()]
    for member in groups:
        _hold(inverse, inverse @ member, float(member @ inverse @ member))
        slope -= member * (member @ slope / member.sum())
    moving = np.ones(len(free))
    for _ in range(len(free) - 1):
        direction = -(inverse @ slope) * moving
        for member in groups:  # Rounding in `inverse` must not leak into the equality.
            direction -= member * moving * (member @ direction / max(float(member @ moving), 1))
        response = hessian @ direction
        descent, curvature = -(slope @ direction), direction @ response
        if not descent > 0:
            break
        bounds = np.where(direction > 0, face.upper, face.lower)
        rooms = np.where(direction != 0, (bounds - position) / direction, np.inf)
        blocker = int(rooms.argmin())
        flat = np.finfo(block.dtype).eps * (direction * scale) @ (direction * scale)
        step = min(descent / max(curvature, flat), max(rooms[blocker], 0))
        if not np.isfinite(step):
            break
        position += step * direction
        slope += step * response
        if step < rooms[blocker]:
            break
        position[blocker], moving[blocker] = bounds[blocker], 0
        _hold(inverse, inverse[blocker].copy(), inverse[blocker, blocker])

    position = np.clip(position, face.lower, face.upper)
    gradient += (position - beta[free]) @ block[free]
    beta[free] = position


def _hold(inverse: Floats, response: Floats, stiffness: float) -> None:
    """Change the inverse so that its steps leave one linear function of the variables unchanged."""
    if stiffness != 0:
        inverse -= np.outer(response, response / stiffness)
