"""Turn any values into an answer with proven bounds, rounding included."""

from dataclasses import dataclass, replace

import numpy as np

from q_learning.planning.optimiser import Optimiser
from q_learning.planning.process import UNIT, Backup, Process, largest, rounding
from q_learning.planning.structure import end_components

MARGIN = 1 + 1e-6
"""Covers the rounding of the few operations that combine a bound's own terms."""
LEAST_TICK = 1e-8


@dataclass(frozen=True, eq=False)
class Answer:
    q: np.ndarray  # (pairs,)
    values: np.ndarray  # (n,)
    policy: np.ndarray  # (n,) pairs
    error: float  # of any value
    q_error: float  # of any q; more than `error` where a q is far larger than the values
    loss: float  # of the policy

    def added_to(self, process: Process, base: np.ndarray) -> "Answer":
        """From the answer to ``process.shaped(base)``, the answer to ``process``."""
        q, values = self.q + base[process.owners], self.values + base
        error, q_error = self.error + UNIT * largest(values), self.q_error + UNIT * largest(q)
        return replace(self, q=q, values=values, error=error * MARGIN, q_error=q_error * MARGIN)


def discounted_answer(process: Process, values: np.ndarray) -> Answer:
    """MacQueen's bounds. If a backup changes every value by between ``low`` and ``high``, then
    V* - V, and the greedy policy's value less V, lie between those over 1 - gamma.
    """
    backup, gamma = process.backup(values), process.gamma
    noise = process.backup_error(values, backup.values)
    if isinstance(process.slack, np.ndarray):
        low, high, slack = _pair_by_pair(process, values, backup, noise)
    else:
        changes, slack = backup.values - values, process.slack
        low = float(changes.min() - noise - slack) / (1 - gamma)
        high = float(changes.max() + noise + slack) / (1 - gamma)
    low, high = gamma * low, gamma * high
    # Where episodes can end, pairs do not share the rest alike, so none of it can be added.
    shift = 0.0 if process.ended.any() else (low + high) / 2
    q, values = backup.q, backup.values
    if shift:
        q += shift
        values += shift
    spread = max(high - shift, shift - low) + noise + 8 * UNIT * abs(shift)
    error = spread + slack + UNIT * largest(values)
    q_error = spread + float(np.max(process.slack)) + 3 * UNIT * largest(q)
    loss = high - low + 2 * (noise + slack) + 8 * UNIT * abs(shift)
    return Answer(q, values, backup.policy, error * MARGIN, q_error * MARGIN, loss * MARGIN)


def _pair_by_pair(
    process: Process, values: np.ndarray, backup: Backup, noise: float
) -> tuple[float, float, float]:
    """Bounds on V* - V, and the slack in a greedy value. A pair that may end recurs less often."""
    slack, live = process.pair_slack, backup.policy[~process.ended]
    ends = process.matrix @ process.ended.astype(float)
    leaks = 1 - process.gamma + process.gamma * ends
    changes, extra = backup.q - values[process.owners], [0.0] * bool(process.ended.any())
    low = min([((changes - slack - noise) / leaks)[live].min(), *extra])
    high = max([((changes + slack + noise) / leaks).max(), *extra])
    return float(low), float(high), greedy_slack(process, backup)


def greedy_slack(process: Process, backup: Backup) -> float:
    """The slack in a backup's values. Only a pair that could be the best passes its own on."""
    slack = process.pair_slack
    return float(
        max((process.best(backup.q + slack) - backup.values).max(), slack[backup.policy].max())
    )


def total_answer(
    optimiser: Optimiser,
    process: Process,
    values: np.ndarray,
    backup: Backup,
    clock: np.ndarray | None,
    tolerance: float,
    uneven: bool = False,
) -> Answer:
    """Bounds at gamma 1, over the policies that end. They are infinite if none is found.

    A clock is a w >= 0 that the policy's pairs, and all that seem to improve on V, run down on
    average. For a small enough e, no backup raises V + e w, which makes it an upper bound, and
    the policy's backup does not lower V - e w, which makes that a lower bound on its value.
    An ``uneven`` clock is dearer to find and tighter: a step ticks only as much as it may be off.
    """
    noise = process.backup_error(values, backup.values) + process.slack
    excess = backup.q - values[process.owners]
    live = backup.policy[~process.ended]
    shortfall = (noise[live] if isinstance(noise, np.ndarray) else noise) - excess[live]
    excess += noise
    above = below = np.inf
    if clock is not None:
        above, below, _ = _bracket(process, excess, live, shortfall, clock)
    margin = 4 * max(excess.max(), shortfall.max(), 0.0)
    near = (excess >= -margin) | process.pairs_of(backup.policy)
    ticks = np.ones(len(excess))
    if uneven and margin:
        ticks = excess.clip(0)
        ticks[live] = np.maximum(ticks[live], shortfall)
        ticks = (ticks / margin).clip(LEAST_TICK)
    for _ in range(6):
        if above + below <= tolerance or optimiser.effort.stopped:
            break
        if end_components(process, near).count:
            break
        # The most ticks that near-optimal pairs can run up is a clock for them all.
        timed = process.with_rewards(np.where(near, ticks, -np.inf))
        clock = optimiser.values(timed, ticks.min() / 20)
        up, down, broken = _bracket(process, excess, live, shortfall, clock)
        above, below = min(above, up), min(below, down)
        if down == np.inf or not (broken & ~near).any():
            break
        near |= broken
    rounded = process.backup_error(values, backup.values)
    spread = max(above, below) + rounded
    q_error = spread + float(np.max(process.slack)) + 3 * UNIT * largest(backup.q)
    error = spread + float(abs(backup.values - values).max())
    loss = above + below
    return Answer(
        backup.q, backup.values, backup.policy, error * MARGIN, q_error * MARGIN, loss * MARGIN
    )


def cost_clock(process: Process, values: np.ndarray) -> np.ndarray | None:
    """Where each step that cannot end has a cost, a constant less V is a clock, for free."""
    ends = process.matrix @ process.ended.astype(float)
    may_end = ends > 0
    least_cost = -process.rewards.max(where=~may_end, initial=-np.inf)
    if not 0 < least_cost < np.inf:
        return None
    top = ((process.rewards[may_end] + least_cost) / ends[may_end]).max()
    return np.where(process.ended, 0.0, max(top, values.max() + least_cost) - values)


def _bracket(
    process: Process, excess: np.ndarray, live: np.ndarray, shortfall: np.ndarray, clock: np.ndarray
) -> tuple[float, float, np.ndarray]:
    """How far V* can be above V, and the policy's value below it; and the pairs in the way."""
    longest = largest(clock)
    if not ((clock >= 0) & (clock < np.inf)).all():
        return np.inf, np.inf, np.zeros(len(excess), bool)
    fall = process.matrix @ -clock
    fall += clock[process.owners]
    fall -= rounding(process.width) * longest
    gaining = (excess > 0) & (fall > 0)
    up = MARGIN * float((excess[gaining] / fall[gaining]).max(initial=0.0))
    broken = (fall <= 0) & (excess > MARGIN * up * fall)
    ends = (fall[live] > 0).all()
    down = float((shortfall / fall[live]).max(initial=0.0)) if ends else np.inf
    return np.inf if broken.any() else up * longest, down * longest if ends else np.inf, broken
