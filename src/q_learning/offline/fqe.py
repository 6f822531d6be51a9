"""Fitted Q evaluation: a fixed policy's values, by regressing on its Bellman targets in rounds.

    Q_{k+1}(s, a) is fitted to r + gamma * Q_k(s', policy(s'))

Where the log lacks the policy's actions the network extrapolates, and nothing bounds that error.
"""

from collections.abc import Callable

import numpy as np

from q_learning.deep.agent import make_agent
from q_learning.deep.calibration import calibrated
from q_learning.deep.replay import Batch
from q_learning.offline.cql import CALIBRATION_ROWS, Data, deep_settings, feature_space
from q_learning.offline.limits import Range

SETTINGS = {"hidden": (64, 64), "double": False, "layer_norm": True, "learning_rate": 2e-3}
BATCH, UPDATES_A_ROUND = 128, 16
# Each round looks one step further ahead, so there are this many for each step of the horizon.
ROUNDS_A_STEP, FEWEST_ROUNDS, MOST_ROUNDS = 5, 100, 3000
AVERAGED_SHARE = 0.2

Policy = Callable[[np.ndarray], np.ndarray]
"""From ``(N, F)`` states to ``(N,)`` actions."""


def fitted_value(
    data: Data,
    policy: Policy,
    n_actions: int,
    starts: np.ndarray,
    horizon: float,
    possible: Range,
    rng: np.random.Generator,
) -> float:
    """The policy's mean value at ``(E, F)`` starts. Targets stay within what is ``possible``."""
    rows = data.batch
    agent = make_agent(feature_space(starts.shape[1]), n_actions, deep_settings(SETTINGS))
    # A sum of rewards over the horizon is of order 1 in the network's units.
    scale = np.array([np.abs(rows.rewards).mean() * horizon / 4], np.float32)
    sample = data.drawn(rng, agent.inputs.sample_size(CALIBRATION_ROWS))[0].observations
    state = calibrated(agent, agent.start(rng), sample, scale)
    next_actions, first_actions = policy(rows.next_observations), policy(starts)
    rounds = int(np.clip(ROUNDS_A_STEP * horizon, FEWEST_ROUNDS, MOST_ROUNDS))
    estimates = []
    for done in range(rounds):
        values = agent.valuer(state.weights)
        if done >= (1 - AVERAGED_SHARE) * rounds:
            estimates.append(_taken(values(starts), first_actions).clip(*possible).mean())
        drawn = rng.integers(len(next_actions), size=UPDATES_A_ROUND * BATCH)
        ahead = _taken(values(rows.next_observations[drawn]), next_actions[drawn]).clip(*possible)
        targets = (rows.rewards[drawn] + rows.discounts[drawn] * ahead).astype(np.float32)
        states = rows.observations[drawn]
        flat = Batch(states, rows.actions[drawn], targets, np.zeros_like(targets), states)
        block = Batch(*(a.reshape(UPDATES_A_ROUND, BATCH, *a.shape[1:]) for a in flat[:5]))
        state, _ = agent.update(state, block, rng)
    return float(np.mean(estimates))


def _taken(q: np.ndarray, actions: np.ndarray) -> np.ndarray:
    return q[np.arange(len(q)), actions]
