"""BiCGSTAB, for chains that mix fast and would fill a factorisation.

SciPy's takes its inner products from BLAS, whose sums depend on the number of threads.
"""

from collections.abc import Callable

import numpy as np

from q_learning.planning.effort import Effort

REDUCTION = 1e-8


def bicgstab(
    apply: Callable[[np.ndarray], np.ndarray], b: np.ndarray, patience: int, effort: Effort
) -> np.ndarray | None:
    """An x whose residual ``b - apply(x)`` is ``REDUCTION`` times ``b``; None if none is found."""
    x, scale = np.zeros(len(b)), abs(b).max()
    if scale == 0:
        return x
    residual = b / scale
    # The usual shadow, b itself, breaks the method down when only a few states are rewarded.
    shadow = np.random.default_rng(0).random(len(b))
    direction, rho = residual.copy(), _dot(shadow, residual)
    goal = REDUCTION**2 * _dot(residual, residual)
    with np.errstate(all="ignore"):
        for _ in range(patience):
            moved = apply(direction)
            alpha = rho / _dot(shadow, moved)
            x += alpha * direction
            residual -= alpha * moved
            if _dot(residual, residual) <= goal:
                return x * scale
            turned = apply(residual)
            omega = _dot(turned, residual) / _dot(turned, turned)
            x += omega * residual
            residual -= omega * turned
            if _dot(residual, residual) <= goal:
                return x * scale
            rho, before = _dot(shadow, residual), rho
            if not np.isfinite(rho) or effort.should_stop():
                break
            direction -= omega * moved
            direction *= rho / before * alpha / omega
            direction += residual
    return None


def _dot(first: np.ndarray, second: np.ndarray) -> np.float64:
    return np.einsum("i,i", first, second)
