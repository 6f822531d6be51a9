"""Modified policy iteration, for large models that mix fast.

When every row adds up to 1, an error that all states share changes no decision, and the final
bounds remove it. So only the span of the changes has to shrink, and it does so at the rate at
which the model mixes, however near gamma is to 1.
"""

import numpy as np

from q_learning.planning import kernels
from q_learning.planning.effort import Effort
from q_learning.planning.prefetch import Arrays
from q_learning.planning.process import Process
from q_learning.planning.threads import over_states

SLOW_ROUNDS, MOST_ROUNDS = 2, 150
AIM = 0.1


def sweep_policies(
    process: Process, target: float, effort: Effort, guess: np.ndarray | None = None
) -> tuple[np.ndarray, bool]:
    """Values, and whether they reached the target before sweeps proved slow on this model.

    Given a ``guess`` to go on from, it is patient: the caller knows that the discount will do.
    """
    effort.use("modified policy iteration")
    n, size, has_ends = process.n, process.matrix.nnz, bool(process.ended.any())
    bounds = np.empty(2 * n + 1, process.arrays[1].dtype)
    kernels.make_room(process.arrays, bounds)
    room = int(bounds[-1])
    chain = bounds, np.empty(room, np.uint32), np.empty(room), np.zeros(n)
    values, policy = np.zeros(n) if guess is None else guess, np.empty(n, np.int64)
    ceilings = process.rewards.copy() if guess is None else process.backup(guess).q
    over_states(kernels.take_best, n, size, process.arrays, chain, ceilings, policy)
    best, ceilings[policy] = np.where(process.ended, 0.0, ceilings[policy]), -np.inf
    slow, before, rise = 0, np.inf, 0.0
    for _ in range(MOST_ROUNDS):
        changes = best - values
        residual = _size(changes.min(), changes.max(), has_ends)
        effort.iterations += 1
        floor = max(target, process.backup_error(best) / 4)
        if residual <= floor or effort.should_stop(residual=residual) or slow > SLOW_ROUNDS:
            break
        # Early policies are not worth exact values. The faster the residual falls, the more so.
        aim = max(0.9 * floor, residual * min(AIM, (residual / before) ** 2 or AIM))
        following, best, reached = _follow(process, chain, best, aim, effort)
        slow, before = slow + (not reached and guess is None), residual
        rise += process.gamma * float((following - values).max())
        values = following
        shared = process.arrays, chain, process.gamma, values, rise, ceilings, best, policy
        over_states(kernels.improve, n, size, *shared)
    # Values nearer to 0 round less.
    return (best if has_ends else best - best.mean()), residual <= floor


def _follow(
    process: Process, chain: Arrays, values: np.ndarray, aim: float, effort: Effort
) -> tuple[np.ndarray, np.ndarray, bool]:
    """Sweep one policy's values. Returns the last two, and whether they are within ``aim``."""
    n, size, has_ends = process.n, len(chain[1]), bool(process.ended.any())
    before = np.empty(n)
    for _ in range(min(40 + 2 * process.matrix.nnz // size, 400)):
        spans = over_states(kernels.follow, n, size, chain, process.gamma, values, before)
        values, before = before, values
        lows, highs = zip(*spans, strict=True)
        if _size(min(lows), max(highs), has_ends) <= aim or effort.should_stop():
            return before, values, True
    return before, values, False


def _size(low: float, high: float, has_ends: bool) -> float:
    return float(max(high, -low) if has_ends else (high - low) / 2)
