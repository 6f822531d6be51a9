"""Modified policy iteration, for large models that mix fast.

When every row adds up to 1, an error that all states share changes no decision, and the final
bounds remove it. So only the span of the changes has to shrink, and it does so at the rate at
which the model mixes, however near gamma is to 1.
"""

import numpy as np

from q_learning.planning import kernels
from q_learning.planning.effort import Effort
from q_learning.planning.process import Process
from q_learning.planning.threads import over_states

SLOW_ROUNDS, MOST_ROUNDS = 2, 60


def sweep_policies(process: Process, target: float, effort: Effort) -> tuple[np.ndarray, bool]:
    """Values, and whether they reached the target before sweeps proved slow on this model."""
    effort.use("modified policy iteration")
    n, size, has_ends = process.n, process.matrix.nnz, bool(process.ended.any())
    values, best = np.zeros(n), np.empty(n)
    ceilings, policy = process.rewards.copy(), np.empty(n, np.int64)
    kernels.take_best(process.arrays[0], ceilings, best, policy)
    slow, before = 0, np.inf
    for _ in range(MOST_ROUNDS):
        changes = best - values
        residual = _size(changes.min(), changes.max(), has_ends)
        effort.iterations += 1
        floor = max(target, process.backup_error(best) / 4)
        if residual <= floor or effort.should_stop(residual=residual) or slow > SLOW_ROUNDS:
            return best, residual <= floor
        # Early policies are not worth exact values. The faster the residual falls, the more so.
        aim = max(floor / 2, residual * min(0.1, (residual / before) ** 2 or 0.1))
        following, reached = _follow(process, policy, best, aim, effort)
        slow, before = slow + (not reached), residual
        if not has_ends and process.gamma < 1:
            following -= following.mean()
        rise, values = process.gamma * float((following - values).max()), following
        best = np.empty(n)
        shared = process.arrays, process.gamma, values, rise, ceilings, best, policy
        over_states(kernels.improve, n, size, *shared)
    return best, False


def _follow(
    process: Process, policy: np.ndarray, values: np.ndarray, aim: float, effort: Effort
) -> tuple[np.ndarray, bool]:
    """Sweep one policy's values. Returns them, and whether their changes fell to ``aim``."""
    n, offsets, has_ends = process.n, process.arrays[1], bool(process.ended.any())
    own = np.empty(n + 1, offsets.dtype)
    rewards = np.empty(n)
    kernels.measure_rows(process.arrays, policy, own, rewards)
    size = int(own[-1])
    chain = own, np.empty(size, np.uint32), np.empty(size)
    over_states(kernels.copy_rows, n, size, process.arrays, policy, chain)
    following = np.empty(n)
    for _ in range(min(40 + 2 * process.matrix.nnz // size, 400)):
        spans = over_states(
            kernels.follow, n, size, chain, rewards, process.gamma, values, following
        )
        values, following = following, values
        lows, highs = zip(*spans, strict=True)
        if _size(min(lows), max(highs), has_ends) <= aim or effort.should_stop():
            return values, True
    return values, False


def _size(low: float, high: float, has_ends: bool) -> float:
    return float(max(high, -low) if has_ends else (high - low) / 2)
