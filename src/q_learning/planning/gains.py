"""The best mean reward a step, by Howard's policy iteration for chains with several loops."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from q_learning.planning.chain import ZERO_GAIN, Chain
from q_learning.planning.effort import Effort, Stopped
from q_learning.planning.optimiser import Optimiser
from q_learning.planning.policies import improved
from q_learning.planning.process import Process, largest


@dataclass(frozen=True, eq=False)
class LongRun:
    """A policy, its gains g and relative values h, and bounds on each pair's r + P h - h.

    No loop gains more a step than its pairs' largest ``highs``, or less than their least ``lows``.
    """

    policy: np.ndarray  # (n,) pairs
    gains: np.ndarray  # (n,)
    bias: np.ndarray  # (n,)
    lows: np.ndarray  # (pairs,)
    highs: np.ndarray  # (pairs,)

    @classmethod
    def of(
        cls, process: Process, policy: np.ndarray, gains: np.ndarray, bias: np.ndarray
    ) -> "LongRun":
        shaped = process.shaped(bias)
        return cls(
            policy, gains, bias, shaped.rewards - shaped.slack, shaped.rewards + shaped.slack
        )


def far_sighted(process: Process, gamma: float, target: float, effort: Effort) -> LongRun:
    """A first guess, from the discounted problem."""
    discounted = replace(process, gamma=gamma)
    values = Optimiser(discounted, effort).values(discounted, target)
    backup = discounted.backup(values)
    return LongRun.of(process, backup.policy, backup.values - gamma * values, values)


def improve_gains(
    process: Process, run: LongRun, enough: Callable[[LongRun], bool], effort: Effort
) -> LongRun:
    """Improve on ``run`` until it is ``enough``, or optimal as far as rounding can tell."""
    policy, seen = run.policy, set()
    while not (enough(run) or effort.should_stop()) and (key := hash(policy.tobytes())) not in seen:
        seen.add(key)
        effort.use("policy iteration")
        effort.iterations += 1
        chain = Chain.within(process, policy, effort)
        try:
            gains, bias = chain.long_run(chain.rewards)
        except Stopped:
            break
        run = LongRun.of(process, policy, gains, bias)
        # The gain comes first. The bias only chooses among the pairs that lead to the best gain.
        keeping = process.restricted(keeps_gain(process, gains))
        policy = improved(keeping, policy, keeping.backup(bias), bias)
    return run


def keeps_gain(process: Process, gains: np.ndarray) -> np.ndarray:
    """``(pairs,)``: the pairs that lead to as high a gain as any of their state's."""
    ahead = np.where(process.offered, process.matrix @ gains, -np.inf)
    return ahead >= process.best(ahead)[process.owners] - ZERO_GAIN * largest(gains)
