"""Policy iteration with exact linear solves: the method for small models and for slow ones."""

from collections.abc import Callable

import numpy as np

from q_learning.planning.chain import Chain
from q_learning.planning.effort import Effort, Stopped
from q_learning.planning.process import Backup, Process, rounding
from q_learning.planning.structure import toward

LookAhead = Callable[[np.ndarray, int], np.ndarray]
"""From values and the count of iterations so far, to values some sweeps further on."""

STALLS = 3


def iterate_policies(
    process: Process, values: np.ndarray, target: float, look_ahead: LookAhead, effort: Effort
) -> tuple[np.ndarray, np.ndarray]:
    """Values and their policy, which no backup improves by more than ``target`` or rounding.

    Sweeps between the solves carry news many states an iteration instead of one. At gamma 1
    every policy tried surely ends, so the process must let every state do that.
    """
    effort.use("policy iteration")
    if process.gamma == 1 and process.model is not None and not values.any():
        # A short-sighted policy might end only by a run of slips, after 1e90 steps.
        routes = toward(process, process.offered, process.ended)
        policy = np.where(process.ended, process.firsts[:-1], routes)
    else:
        policy = ending(process, process.backup(look_ahead(values, 0)).policy, None, effort)
    record, count, stalls = np.full(process.n, -np.inf), 0, 0
    while True:
        chain = Chain.within(process, policy, effort)
        try:
            values = chain.system(process.gamma).solve(chain.rewards)
        except Stopped:
            break
        backup = process.backup(values)
        residual = float((backup.values - values).max())
        count, effort.iterations = count + 1, effort.iterations + 1
        greedy = improved(process, policy, backup, values)
        if effort.should_stop(residual=residual) or residual <= target or (greedy == policy).all():
            break
        # Rounding in the solves can make tied actions take turns at looking better.
        stalls += not (values - record > 1e-13 * abs(values) + 1e-3 * target).any()
        if stalls == STALLS:
            break
        record = np.maximum(record, values)
        ahead = look_ahead(backup.values, count)
        bolder = improved(process, policy, process.backup(ahead), ahead)
        safe = ending(process, bolder, policy, effort)
        if stalls or safe is not bolder or (bolder == policy).all():
            safe = ending(process, greedy, policy, effort)
        policy = safe
    return values, policy


def improved(
    process: Process, policy: np.ndarray, backup: Backup, values: np.ndarray
) -> np.ndarray:
    """The greedy policy, except where it beats ``policy`` by no more than rounding."""
    margin = rounding(process.width) * (abs(values) + abs(backup.values))
    return np.where(backup.values > backup.q[policy] + margin, backup.policy, policy)


def ending(
    process: Process, policy: np.ndarray, fallback: np.ndarray | None, effort: Effort
) -> np.ndarray:
    """At gamma 1, ``policy`` with the states that it never ends from given a policy that does."""
    if process.gamma < 1 or (may_end := Chain.within(process, policy, effort).may_end).all():
        return policy
    if fallback is None:
        fallback = toward(process, process.offered, may_end)
    return np.where(may_end, policy, fallback)
