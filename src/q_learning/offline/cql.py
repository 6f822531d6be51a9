"""Conservative Q-learning: the deep agent, on a log, with one more term in its loss.

    loss = the agent's own + conservative * (logsumexp_a Q(s, a) - Q(s, logged action))

The term lowers the actions that the log does not show near a state, which a network would
otherwise be free to overrate.
"""

import math
import time
from dataclasses import dataclass
from typing import Any

import jax
import numpy as np
from gymnasium import spaces

from q_learning.deep.agent import Agent, Penalty
from q_learning.deep.calibration import calibrated, with_range
from q_learning.deep.network import Weights
from q_learning.deep.replay import Batch
from q_learning.deep.settings import DeepSettings
from q_learning.deep.state import State, on_host
from q_learning.errors import InputError
from q_learning.offline.limits import Range
from q_learning.offline.reweighting import unlabeled_weights
from q_learning.offline.settings import NetworkFitSettings
from q_learning.progress import Callback, Status
from q_learning.settings import option

DEFAULTS = {"hidden": (128, 128), "batch_size": 128, "learning_rate": 1e-3, "layer_norm": True}
LARGEST_BLOCK = 50
CALIBRATION_ROWS = 50_000
CURVE_POINTS = 200


@dataclass(frozen=True, eq=False)
class Data:
    """N transitions, ready to be drawn from."""

    batch: Batch
    labelled: np.ndarray  # (N,) False where the reward is only the lowest possible

    def drawn(self, rng: np.random.Generator, *shape: int) -> tuple[Batch, np.ndarray]:
        rows = rng.integers(len(self.labelled), size=shape)
        return jax.tree.map(lambda array: array.take(rows, 0), self.batch), self.labelled[rows]


@dataclass(frozen=True, eq=False)
class Trained:
    agent: Agent
    weights: Weights
    curve: dict[str, np.ndarray]  # "updates", and the mean "error" and highest "value" there


def deep_settings(named: dict[str, Any]) -> DeepSettings:
    """Double DQN at this module's defaults, but for the ``named`` settings."""
    return DeepSettings.of({**DEFAULTS, **named, "method": "double-dqn"}).resolved("vector")


def feature_space(size: int) -> spaces.Box:
    return spaces.Box(-np.inf, np.inf, (size,), np.float32)


def conservative_term(weight: float) -> Penalty:
    def penalty(q: jax.Array, batch: Batch) -> jax.Array:
        logged = (jax.nn.one_hot(batch.actions, q.shape[-1]) * q).sum(-1)
        return weight * (jax.nn.logsumexp(q, axis=-1) - logged)

    return penalty


def train_cql(
    data: Data,
    n_actions: int,
    deep: Any,
    settings: NetworkFitSettings,
    returns: Range,
    rng: np.random.Generator,
    *,
    reweight: bool = False,
    callback: Callback | None = None,
) -> Trained:
    """``deep`` are resolved settings, and ``returns`` the range of a categorical head's atoms."""
    size = data.batch.observations.shape[1]
    # Updates are made in blocks of one size, which is compiled once.
    common = math.gcd(settings.updates, settings.target_updates)
    block = max(n for n in range(1, LARGEST_BLOCK + 1) if common % n == 0)
    agent = Agent(feature_space(size), n_actions, deep, conservative_term(settings.conservative))
    agent.require_room(block, deep.batch_size)
    state, curve, began = _started(agent, data, returns, rng), [], time.monotonic()
    for done in range(block, settings.updates + 1, block):
        batch, labelled = data.drawn(rng, block, deep.batch_size)
        if reweight:
            batch = batch._replace(weights=_weights(agent, state, batch, labelled))
        state, report = agent.update(state, batch, rng, float(done % settings.target_updates == 0))
        if not math.isfinite(report.highest - report.lowest):
            raise InputError(
                f"The values ran away by update {done:,}. Lower {option('learning_rate')}."
            )
        curve.append((done, float(report.errors.mean() * state.fixed["unit"]), report.highest))
        pace = {"updates/s": round(done / (time.monotonic() - began))}
        if callback and callback(Status("Fitting", done, settings.updates, "updates", pace)):
            break
    points = np.array(curve[:: -math.ceil(len(curve) / CURVE_POINTS)][::-1]).T
    names = ("updates", "error", "value")
    return Trained(agent, on_host(state.weights), dict(zip(names, points, strict=True)))


def _started(agent: Agent, data: Data, returns: Range, rng: np.random.Generator) -> State:
    rows = data.drawn(rng, agent.inputs.sample_size(CALIBRATION_ROWS))[0].observations
    state = calibrated(agent, agent.start(rng), rows, data.batch.rewards[data.labelled])
    if agent.settings.head != "categorical":
        return state
    if agent.settings.value_min is not None:
        returns = agent.settings.value_min, agent.settings.value_max
    return with_range(state, *returns)


def _weights(agent: Agent, state: State, batch: Batch, labelled: np.ndarray) -> np.ndarray:
    if labelled.all() or not labelled.any():
        return np.ones(labelled.shape, np.float32)
    q = agent.valuer(state.weights)(batch.observations.reshape(labelled.size, -1))
    values = q[np.arange(len(q)), batch.actions.ravel()]
    weights = unlabeled_weights(values, labelled.ravel().astype(int)).reshape(labelled.shape)
    return np.where(labelled, 1, weights).astype(np.float32)
