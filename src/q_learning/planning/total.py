"""The undiscounted criterion: the best total reward, at gamma 1.

The graph settles what sweeps cannot. States that can reach a loop that gains are worth +inf.
A loop of zero rewards is a place to rest, worth 0. States that can neither end nor rest for sure
are worth -inf. What is left is a problem in which every good policy ends.
"""

from dataclasses import replace

import numpy as np

from q_learning.errors import InputError
from q_learning.planning.certificate import Answer
from q_learning.planning.chain import ZERO_GAIN
from q_learning.planning.effort import Effort
from q_learning.planning.ending import LEVEL_LOOPS, solve_collapsed, solve_ending
from q_learning.planning.gains import LongRun, far_sighted, improve_gains
from q_learning.planning.graphs import leading_to
from q_learning.planning.process import Process, largest
from q_learning.planning.structure import (
    end_components,
    may_enter,
    state_graph,
    surely_reaching,
    toward,
)
from q_learning.problems.model import TabularModel

ADVICE = "Name a gamma below 1 (--gamma), or solve for a --horizon or the --average."


def solve_total(
    model: TabularModel, whole: Process, tolerance: float, effort: Effort
) -> tuple[Answer, list[str]]:
    gaining, level, gaining_policy = _loops_that_pay(whole, effort)
    process, unbounded = whole, gaining
    if gaining.any():
        _refuse_unbounded(model, gaining)
        unbounded = leading_to(state_graph(whole, whole.offered), gaining)
        process = whole.restricted(~unbounded[whole.owners])
    free = process.rewards == 0
    rests = end_components(process, free)
    safe = surely_reaching(process, process.offered, process.ended | (rests.labels >= 0))
    hopeless = np.zeros(whole.n, bool)
    if (safe != process.offered).any():
        process, ended = process.restricted(safe), process.ended
        hopeless = process.ended & ~ended
        _refuse_hopeless(model, hopeless, level & (not effort.stopped))
    if process.ended.all():
        answer = Answer(process.rewards, np.zeros(whole.n), whole.firsts[:-1], 0.0, 0.0, 0.0)
    elif rests.count:
        answer = solve_collapsed(process, rests, np.zeros(rests.count), tolerance, effort)
    else:
        answer = solve_ending(process, tolerance, effort)
    if (unbounded | hopeless).any():
        answer = _with_infinities(whole, answer, unbounded, hopeless, gaining_policy)
    return answer, _notes(model, unbounded, hopeless, effort)


def _loops_that_pay(process: Process, effort: Effort) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """``(n,)`` each: states in loops that gain, in loops that break even, and a gaining policy."""
    gaining, level, policy = np.zeros(process.n, bool), np.zeros(process.n, bool), process.firsts
    paying = process.rewards > 0
    if not paying.any() or not (paying & ~may_enter(process, process.ended)).any():
        return gaining, level, policy
    # A loop that pays somewhere and costs nowhere gains, however seldom it pays.
    free = end_components(process, process.rewards >= 0)
    payers = paying & free.inside
    gaining = process.any_pair(payers)
    routes = toward(process, free.inside, gaining)
    policy = np.where(gaining, process.first_best(payers.astype(float)), routes)

    loops = end_components(process, process.offered)
    mixed = (loops.maxima(process.any_pair(paying & loops.inside)) > 0) & (
        loops.maxima(gaining) == 0
    )
    if not mixed.any():
        return gaining, level, policy
    inner = process.restricted(loops.inside & loops.states(mixed)[process.owners])

    def signs(run: LongRun) -> tuple[np.ndarray, np.ndarray]:
        """The mixed loops that surely gain, and those that surely lose."""
        zero = ZERO_GAIN * loops.maxima(abs(np.where(inner.ended, 0, inner.rewards[run.policy])))
        least = -loops.maxima(-run.lows[run.policy])
        return mixed & (least > zero), mixed & (loops.maxima(inner.best(run.highs)) < -zero)

    run = far_sighted(inner, 0.99, 1e-6 * largest(inner.rewards), effort)
    run = improve_gains(inner, run, lambda run: np.any(signs(run), axis=0)[mixed].all(), effort)
    gains, loses = signs(run)
    found = loops.states(gains)
    return (
        gaining | found,
        loops.states(mixed & ~gains & ~loses),
        np.where(found, run.policy, policy),
    )


def _with_infinities(
    process: Process,
    answer: Answer,
    unbounded: np.ndarray,
    hopeless: np.ndarray,
    gaining_policy: np.ndarray,
) -> Answer:
    q, values, policy = answer.q.copy(), answer.values.copy(), answer.policy.copy()
    routes = toward(process, process.offered, process.ended)
    routes = np.where(routes >= 0, routes, process.first_best(process.rewards))
    policy[hopeless] = routes[hopeless]
    if unbounded.any():
        own = unbounded[process.owners]
        q[own] = (process.rewards + process.matrix @ values)[own]
        q[own & may_enter(process, hopeless)] = -np.inf
        q[process.offered & may_enter(process, unbounded)] = np.inf
        routes = toward(process, process.offered, gaining_policy >= 0)
        policy[unbounded] = np.where(gaining_policy >= 0, gaining_policy, routes)[unbounded]
    values[hopeless], values[unbounded] = -np.inf, np.inf
    q_error = answer.q_error
    if unbounded.any():
        q_error = max(q_error, answer.error + process.backup_error(values, q) + process.slack)
    return replace(answer, q=q, values=values, policy=policy, q_error=float(q_error))


def _refuse_unbounded(model: TabularModel, gaining: np.ndarray) -> None:
    if (met := gaining[: model.n_states] & model.reachable).any():
        what = "has a negative cost" if model.costs else "pays a positive reward"
        raise InputError(
            f"At gamma 1 the {_noun(model)} is unbounded: a policy can loop for ever through "
            f"{_name(model, met)}, and that loop {what} on average. {ADVICE}"
        )


def _refuse_hopeless(model: TabularModel, hopeless: np.ndarray, level: np.ndarray) -> None:
    hopeless = hopeless[: model.n_states]
    if (swinging := hopeless & level[: model.n_states]).any() and model.reachable[swinging].any():
        raise InputError(
            f"At gamma 1 the {_noun(model)} of {_name(model, swinging & model.reachable)} is not "
            f"defined: no policy is sure to end from it, and its total swings for ever. {ADVICE}"
        )
    if hopeless[starts := model.start > 0].all():
        raise InputError(
            f"At gamma 1 the {_noun(model)} of the start, {_name(model, starts)}, is unbounded: "
            f"no policy is sure to reach an exit from it, and every loop costs. {ADVICE}"
        )


def _notes(
    model: TabularModel, unbounded: np.ndarray, hopeless: np.ndarray, effort: Effort
) -> list[str]:
    worst, best = ("inf", "-inf") if model.costs else ("-inf", "inf")
    notes = [
        f"The {_noun(model)} is {value} in {count:,} of the states, such as "
        f"{_name(model, states)}: {reason}."
        for states, value, reason in (
            (hopeless, worst, "no policy is sure to end from there"),
            (unbounded, best, "no start leads there, but they lead to a loop that gains for ever"),
        )
        if (count := np.count_nonzero(states))
    ]
    if LEVEL_LOOPS in effort.strategies:
        notes.append(
            "Some loops break even, to within rounding. Going round one for ever has no total, so "
            "the optimum is that of the policies that leave them."
        )
    return notes


def _noun(model: TabularModel) -> str:
    return "total cost" if model.costs else "value"


def _name(model: TabularModel, states: np.ndarray) -> str:
    return f"state {model.states.text(int(states.argmax()))}"
