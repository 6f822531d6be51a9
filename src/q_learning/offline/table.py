"""Fit a table to a log: one part of the rows chooses the policy, and the other judges it.

The policy that is judged is the one that is returned, and the rows that judge it had no say in
it. So the interval needs no correction for the choice.
"""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from q_learning.errors import InputError
from q_learning.offline.choosing import choose
from q_learning.offline.estimating import (
    FEWEST_EPISODES,
    CountedChain,
    Estimate,
    Start,
    from_episodes,
)
from q_learning.offline.limits import Limits
from q_learning.offline.settings import TABLE_HOLDOUT, FitSettings, TableFitSettings
from q_learning.offline.tally import Outcomes, Tally
from q_learning.problems.log import Log
from q_learning.problems.model import require_model_memory
from q_learning.text import shown

BETTER, NOT_SHOWN, TOO_LITTLE = "better", "not shown to be better", "too little data"

# There is too little data if the policy is this likely to leave the rows that judge it, or if its
# interval spans this share of all possible returns.
UNSEEN_CHANCE, WIDE_SHARE = 0.1, 0.5


@dataclass(frozen=True, eq=False)
class TableFit:
    """All in reward terms. The tables come from the whole log, and the estimates do not."""

    policy: np.ndarray  # (S,) -1 where there is no row
    q: np.ndarray  # (S, A) one step, and then the policy; -inf where there is no row
    visits: np.ndarray  # (S, A) rows
    estimate: Estimate
    logged: Estimate
    outcome: str
    limits: Limits
    start: Start


def fit_table(
    log: Log,
    settings: FitSettings | None = None,
    caution: TableFitSettings | None = None,
) -> TableFit:
    assert log.states is not None
    settings, shape = settings or FitSettings(), (len(log.states), len(log.actions))
    gamma, limits = settings.gamma, Limits.of(log, settings)
    require_model_memory(*shape, len(log.all_steps))
    tally = Tally.of(log.all_steps, *shape)
    whole = tally.outcomes()
    visits = whole.by_pair(whole.rows).astype(np.int64)
    start = _start(log, visits, settings.start)
    holdout = TABLE_HOLDOUT if settings.holdout is None else settings.holdout
    choosing, judging = tally.split(holdout, settings.seed)
    policy = choose(
        choosing, visits, limits, gamma, caution or TableFitSettings(), settings.reweight
    )

    logged, logged_values = _logged(log, tally.outcomes(0.0), limits, gamma, start)
    # For the point estimate, the logged policy takes over wherever the new one is unseen.
    estimate = _chain(judging.outcomes(), policy, limits, gamma).estimate(start, logged_values)
    if limits.rewards == (0, 0):  # whatever pays was never met, so nothing limits it
        unknown = (-math.inf, math.inf)
        estimate = replace(estimate, bounds=unknown, possible=unknown)
    q = _action_values(whole, _chain(whole, policy, limits, gamma))
    outcome = _outcome(estimate, logged, trusted=not log.frozen)
    return TableFit(policy, q, visits, estimate, logged, outcome, limits, start)


def _start(log: Log, visits: np.ndarray, label: Any) -> Start:
    if label is not None:
        assert log.states is not None
        state = log.states.number(label, "state")
        if not visits[state].any():
            raise InputError(f"No row leaves state {shown(label)}, so it cannot be the start.")
        return Start((np.arange(len(visits)) == state).astype(float), math.inf)
    if log.starts is not None:
        return Start(log.starts / log.starts.sum(), float(log.starts.sum()))
    acted = visits.any(axis=1)
    return Start(acted / acted.sum(), math.inf)


def _chain(outcomes: Outcomes, policy: np.ndarray, limits: Limits, gamma: float) -> CountedChain:
    state, action = np.divmod(outcomes.pair, outcomes.shape[1])
    return CountedChain(outcomes.only(action == policy[state]), limits, gamma)


def _logged(
    log: Log, labelled: Outcomes, limits: Limits, gamma: float, start: Start
) -> tuple[Estimate, np.ndarray]:
    """The logged policy's estimate, and its ``(S,)`` values."""
    chain = CountedChain(labelled.only(labelled.rows > 0), limits, gamma)
    # A state with no rows is guessed to be like the rest: v = mean(seen + reach * v).
    seen, known = chain.guessed(0.0), ~chain.unseen
    share = (1 - chain.reach[known]).sum()
    typical = float(np.clip(seen[known].sum() / share if share > 0 else 0.0, *chain.possible))
    counted, values = chain.estimate(start, typical), seen + chain.reach * typical
    if FEWEST_EPISODES <= len(log.steps.lengths) == start.episodes:
        return from_episodes(log.steps, chain, counted, values), values
    return counted, values


def _action_values(outcomes: Outcomes, chain: CountedChain) -> np.ndarray:
    reward = np.nan_to_num(outcomes.reward, nan=chain.limits.rewards[0])
    ahead = np.where(outcomes.terminated, 0.0, chain.bounds[0][outcomes.next_state])
    rows = outcomes.by_pair(outcomes.rows)
    chances = outcomes.rows / rows.ravel()[outcomes.pair]
    return np.where(rows > 0, outcomes.by_pair(chances * (reward + chain.gamma * ahead)), -np.inf)


def _outcome(estimate: Estimate, logged: Estimate, trusted: bool) -> str:
    if trusted and estimate.beats(logged):
        return BETTER
    (low, high), (worst, best) = estimate.interval, estimate.possible
    wide = math.isinf(high - low) or high - low > WIDE_SHARE * (best - worst)
    return TOO_LITTLE if wide or estimate.unseen_chance > UNSEEN_CHANCE else NOT_SHOWN
