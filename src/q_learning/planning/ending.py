"""The best total reward among policies that end, where every state can end and no loop gains."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

import numpy as np
from scipy.sparse.csgraph import connected_components

from q_learning.planning.certificate import MARGIN, Answer, cost_clock, total_answer
from q_learning.planning.chain import ZERO_GAIN, Chain
from q_learning.planning.effort import Effort, Stopped
from q_learning.planning.optimiser import Optimiser
from q_learning.planning.policies import ending
from q_learning.planning.process import UNIT, Backup, Process, largest
from q_learning.planning.quotient import Quotient
from q_learning.planning.structure import (
    Loops,
    chances_of,
    end_components,
    may_enter,
    state_graph,
    surely_reaching,
    toward,
)

Choose = Callable[[Process, Backup, np.ndarray], Backup]
"""Breaks the ties in a backup of the given values."""

LEVEL_LOOPS = "level loops collapsed"
LIKELY_STEPS = 1e4
PLATEAU = 1e-10


def solve_ending(
    process: Process, tolerance: float, effort: Effort, choose: Choose | None = None
) -> Answer:
    optimiser = Optimiser(process, effort)

    def answer_for(base: np.ndarray, rest: np.ndarray | None = None) -> Answer:
        """The answer from values ``base``, or from ``base + rest`` kept in two parts."""
        rewarded, values = (process, base) if rest is None else (process.shaped(base), rest)
        backup = rewarded.backup(values)
        backup = choose(rewarded, backup, values) if choose else backup
        clock, refined = cost_clock(process, base), rest is not None
        found = total_answer(optimiser, rewarded, values, backup, clock, tolerance, refined)
        return found.added_to(process, base) if refined else found

    values = optimiser.values(process, tolerance / (4 * LIKELY_STEPS))
    answer = answer_for(values)
    if answer.error == np.inf and not effort.stopped:
        # Sweeps can come to rest on a loop whose cost is too small to notice.
        before, values = values, optimiser.exactly(process, values)[0]
        if level := _without_level_loops(process, values, tolerance, effort):
            return level
        if largest(values - before) > ZERO_GAIN * largest(values):
            answer = answer_for(values)
    if tolerance < answer.q_error < np.inf and not effort.stopped:
        effort.use("refinement")
        shaped = process.shaped(values)
        # The bound is in proportion to the residual, which says how small that has to get.
        target = largest(shaped.best(shaped.rewards)) * tolerance / answer.q_error / 8
        finer = answer_for(values, optimiser.values(shaped, target, fresh=False))
        answer = min(answer, finer, key=lambda found: found.error)
    if answer.error > max(tolerance, PLATEAU * largest(values)) and not effort.stopped:
        with suppress(Stopped):
            answer = min(
                answer, _over_plateaus(optimiser, answer, tolerance), key=lambda a: a.error
            )
    if answer.loss == np.inf:
        return replace(answer, policy=ending(process, answer.policy, None, effort))
    return answer


def solve_collapsed(
    process: Process, loops: Loops, staying: np.ndarray, tolerance: float, effort: Effort
) -> Answer:
    """Solve with each loop as one state, which may also stay for ever and be paid ``staying``."""
    quotient = Quotient.of(process, loops, staying)
    choose = _ending_first if np.isfinite(staying).any() else None
    inner = solve_ending(quotient.process, tolerance / 2, effort, choose)
    values = inner.values[quotient.classes]
    shaped = process.shaped(values)
    q = shaped.rewards + values[process.owners]
    q_error = inner.error + float(np.max(shaped.slack)) + UNIT * largest(q)
    policy = quotient.lifted(inner.policy)
    return Answer(q, values, policy, inner.error, q_error * MARGIN, inner.loss)


def _without_level_loops(
    process: Process, values: np.ndarray, tolerance: float, effort: Effort
) -> Answer | None:
    """Collapse the loops whose rewards cancel. Counted from optimal values, each is free."""
    shaped = process.shaped(values)
    level = shaped.rewards >= -ZERO_GAIN * largest(values)
    loops = end_components(shaped, level)
    if not loops.count:
        return None
    effort.use(LEVEL_LOOPS)
    forbidden = np.full(loops.count, -np.inf)
    found = solve_collapsed(shaped, loops, forbidden, tolerance, effort)
    # Touring a loop was taken to be free. Add what the policy could really pay on its tours.
    tolls = np.where(loops.inside, abs(shaped.rewards) + shaped.slack, 0.0)[found.policy]
    toll = np.inf
    with suppress(Stopped):
        toll = 2 * largest(Chain.within(shaped, found.policy, effort).system(1.0).solve(tolls))
    bounds = {name: getattr(found, name) + toll for name in ("error", "q_error", "loss")}
    return replace(found, **bounds).added_to(process, values)


def _over_plateaus(optimiser: Optimiser, answer: Answer, tolerance: float) -> Answer:
    """Bounds where free steps let a policy wander for longer than any float64 clock can run.

    On a large frozen lake that can be 1e30 steps, among states whose values agree to every digit.
    Merging such states can only raise the optimum, and leaves a problem that ends in good time.
    A policy's value, by elimination, is the bound from below.
    """
    process, effort, values = optimiser.process, optimiser.effort, answer.values
    lasting = process.offered & ~may_enter(process, process.ended)
    own = np.repeat(values[process.owners], np.diff(process.matrix.indptr))
    steep = abs(values[process.matrix.indices] - own) > PLATEAU * largest(values)
    flat = lasting & (process.rewards == 0) & (chances_of(process, steep) == 0)
    if (process.rewards[lasting] > 0).any() or not flat.any():
        return answer
    labels = connected_components(state_graph(process, flat), directed=False)[1]
    labels[process.ended] = -1
    labels[~process.ended] = np.unique(labels[~process.ended], return_inverse=True)[1]
    plateaus = Loops(labels, flat)
    if plateaus.count == np.count_nonzero(~process.ended):
        return answer
    effort.use("plateaus merged")
    merged = Quotient.of(process, plateaus, np.full(plateaus.count, -np.inf))
    loops = end_components(merged.process, merged.process.rewards == 0)
    top = solve_collapsed(merged.process, loops, np.full(loops.count, -np.inf), tolerance, effort)

    policy = optimiser.exactly(process, values)[1]
    chain = Chain.within(process, policy, effort)
    system = chain.system(1.0)
    earned, relative = system.eliminated(chain.rewards)
    blur = relative * abs(chain.rewards) + process.pair_slack[policy] * ~process.ended
    below = 2 * largest(system.eliminated(blur)[0])
    error = float((top.values[merged.classes] - earned).max()) + top.error + below
    backup = process.backup(earned)
    rounded = process.backup_error(earned) + float(np.max(process.slack)) + UNIT * largest(backup.q)
    return Answer(
        backup.q, earned, policy, error * MARGIN, (error + rounded) * MARGIN, error * MARGIN
    )


def _ending_first(process: Process, backup: Backup, values: np.ndarray) -> Backup:
    """In a quotient, make for a true end wherever that is as good as staying for ever."""
    stays = process.matrix[backup.policy[~process.ended]].indices == process.n - 1
    if not stays.any():
        return backup
    noise = process.backup_error(values) + process.slack + 2 * largest(backup.values - values)
    tied = process.offered & (backup.q >= backup.values[process.owners] - noise)
    goal = np.arange(process.n) == process.n - 2
    policy = backup.policy
    for allowed in (tied, surely_reaching(process, tied, goal)):
        routes = toward(process, allowed, goal)
        policy = np.where(routes >= 0, routes, policy)
    return replace(backup, policy=policy)
