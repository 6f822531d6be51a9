"""Fit a network to a log: CQL on most episodes, and fitted Q evaluation on the rest."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from q_learning.deep.replay import Batch
from q_learning.offline.cql import Data, Trained, train_cql
from q_learning.offline.estimating import episode_returns, weighted
from q_learning.offline.fqe import Policy, fitted_value
from q_learning.offline.limits import Limits, Range
from q_learning.offline.settings import (
    FEWEST_HELD_EPISODES,
    FEWEST_HELD_ROWS,
    NETWORK_HOLDOUT,
    FitSettings,
    NetworkFitSettings,
)
from q_learning.problems.log import Log, Steps
from q_learning.progress import Callback, Status
from q_learning.verdict.intervals import mean_interval

EVALUATIONS = 3
MOST_STARTS, CHUNK = 1024, 2**14


@dataclass(frozen=True, eq=False)
class NetworkFit:
    """All in reward terms."""

    trained: Trained
    estimates: list[float]  # one for each fitted Q evaluation; none if too little was held out
    held_rows: int
    held_episodes: int  # a row counts as one where the episodes are not known
    agreement: float | None  # the share of held-out rows in which the policy does as was logged
    logged: tuple[float, Range] | None  # a value and its interval, if the episodes are known
    limits: Limits


def fit_network(
    log: Log,
    settings: FitSettings,
    conservative: NetworkFitSettings,
    deep: Any,
    callback: Callback | None = None,
) -> NetworkFit:
    steps, gamma, n_actions = log.steps, settings.gamma, len(log.actions)
    limits, rng = Limits.of(log, settings), np.random.default_rng(settings.seed)
    possible = limits.returns(gamma)
    horizon = _horizon(steps, gamma)
    # A unit is what is held out or resampled whole: an episode, or else a row.
    units = np.arange(len(steps)) if steps.first is None else np.cumsum(steps.first) - 1
    if units[-1] == 0:
        units = np.arange(len(steps))
    holdout = NETWORK_HOLDOUT if settings.holdout is None else settings.holdout
    held_units = rng.permutation(units[-1] + 1)[: int(holdout * (units[-1] + 1))]
    held = np.flatnonzero(np.isin(units, held_units))

    everything, lowest = log.all_steps, limits.rewards[0]
    data = _data(everything, np.delete(np.arange(len(everything)), held), gamma, lowest)
    atoms = _atom_range(limits, possible, 3 * horizon)
    options: dict[str, Any] = {"reweight": settings.reweight, "callback": callback}
    trained = train_cql(data, n_actions, deep, conservative, atoms, rng, **options)
    policy = _greedy(trained)
    agreement = (
        float(np.mean(policy(steps.state[held]) == steps.action[held])) if len(held) else None
    )

    estimates: list[float] = []
    episodic = len(steps.lengths) > 1
    starts = rng.permutation(steps.state[steps.first] if episodic else steps.state)[:MOST_STARTS]
    enough = len(held) >= FEWEST_HELD_ROWS and len(held_units) >= FEWEST_HELD_EPISODES
    for done in range(EVALUATIONS * enough):
        if callback and callback(Status("Evaluating", done, EVALUATIONS, "fits")):
            break
        copies = np.bincount(rng.choice(held_units, len(held_units)), minlength=units[-1] + 1)
        resampled = _data(steps, held.repeat(copies[units[held]]), gamma, lowest)
        estimates.append(fitted_value(resampled, policy, n_actions, starts, horizon, possible, rng))
    logged = _logged(steps, gamma, possible, horizon) if episodic else None
    return NetworkFit(trained, estimates, len(held), len(held_units), agreement, logged, limits)


def _horizon(steps: Steps, gamma: float) -> float:
    """About how many steps a value looks ahead. The policy may well outlast the logged one."""
    if gamma < 1:
        return 1 / (1 - gamma)
    return float(steps.lengths.max(initial=len(steps) / max(steps.terminated.sum(), 1)))


def _atom_range(limits: Limits, possible: Range, steps: float) -> Range:
    """Every possible return and 0, or at gamma 1 those of so many ``steps``."""
    low = max(min(possible[0], 0), min(limits.rewards[0], 0) * steps)
    high = min(max(possible[1], 0), max(limits.rewards[1], 0) * steps)
    return (low, high) if low < high else (0.0, 1.0)


def _data(steps: Steps, rows: np.ndarray, gamma: float, lowest: float) -> Data:
    reward = steps.reward[rows]
    batch = Batch(
        steps.state[rows],
        steps.action[rows].astype(np.int32),
        np.nan_to_num(reward, nan=lowest).astype(np.float32),
        np.where(steps.terminated[rows], 0, gamma).astype(np.float32),
        steps.next_state[rows],
    )
    return Data(batch, ~np.isnan(reward))


def _greedy(trained: Trained) -> Policy:
    values = trained.agent.valuer(trained.weights)
    return lambda states: np.concatenate(
        [values(states[at : at + CHUNK]).argmax(axis=1) for at in range(0, len(states), CHUNK)]
    )


def _logged(steps: Steps, gamma: float, possible: Range, horizon: float) -> tuple[float, Range]:
    """The episodes' mean return. What follows a cut is guessed, and the interval allows for any."""
    returns, _, tails = episode_returns(steps, gamma)
    leak = 1 - gamma * (1 - steps.terminated.mean())
    typical = steps.reward.mean() * (1 / leak if leak else horizon)
    ends = []
    for side, limit in enumerate(possible):
        sample = returns + weighted(tails, limit)
        ends.append(mean_interval(sample)[side] if np.isfinite(sample).all() else limit)
    return float(np.clip((returns + tails * typical).mean(), ends[0], ends[1])), (ends[0], ends[1])
