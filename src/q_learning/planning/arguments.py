"""Checks on what callers hand to the planning functions."""

import numpy as np
from numpy.typing import ArrayLike

from q_learning.errors import InputError
from q_learning.problems.grid import GridWorld
from q_learning.problems.model import TabularModel
from q_learning.settings import RunSettings

ModelLike = TabularModel | GridWorld


def as_model(model: ModelLike) -> TabularModel:
    if isinstance(model, GridWorld):
        return model.model
    if not isinstance(model, TabularModel):
        raise InputError(f"Expected a TabularModel or a GridWorld, got {type(model).__name__}.")
    return model


def check_rates(gamma: float, epsilon: float = 0.0) -> None:
    if gamma is None or epsilon is None:
        raise InputError("gamma and epsilon must be numbers from 0 to 1, got None.")
    RunSettings(gamma=gamma, epsilon=epsilon)


def as_tables(model: TabularModel, q: ArrayLike) -> np.ndarray:
    """``q`` as an ``(S, A)`` table of floats, or a ``(K, S, A)`` stack of them."""
    tables = np.asarray(q, dtype=float)
    if tables.ndim not in (2, 3) or tables.shape[-2:] != model.available.shape:
        raise InputError(
            f"Expected a table of shape {model.available.shape}, a row for each state and a "
            f"column for each action, got {tables.shape}."
        )
    return tables


def as_policy(model: TabularModel, policy: ArrayLike) -> np.ndarray:
    """``(S,)`` actions or ``(S, A)`` probabilities, with 0 for whatever terminal states held."""
    policy = np.asarray(policy)
    if policy.shape == (model.n_states,):
        return _as_actions(model, policy)
    if policy.shape != model.available.shape:
        raise InputError(
            f"A policy is {model.n_states:,} actions, or probabilities of shape "
            f"{model.available.shape}; got shape {policy.shape}."
        )
    chances = np.where(model.terminal[:, None], 0.0, policy)
    if (wrong := np.flatnonzero(~(chances >= 0) | ((chances > 0) & ~model.available))).size:
        raise InputError(
            f"The policy cannot give probability {chances.flat[wrong[0]]} to "
            f"{model.pair_name(wrong[0])}: it must be at least 0, and 0 where unavailable."
        )
    sums = chances.sum(axis=1) + model.terminal
    if (wrong := np.flatnonzero(abs(sums - 1) > 1e-6)).size:
        raise InputError(
            f"The policy's probabilities in state {model.states.text(wrong[0])} add up to "
            f"{sums[wrong[0]]:.6g}, not 1."
        )
    return chances / sums[:, None]


def _as_actions(model: TabularModel, policy: np.ndarray) -> np.ndarray:
    if policy.dtype.kind not in "iu":
        raise InputError(f"A policy's actions must be whole numbers, got {policy.dtype}.")
    actions = np.where(model.terminal, 0, policy).astype(np.intp, copy=False)
    inside = actions.clip(0, model.n_actions - 1)
    offered = model.available.ravel()[np.arange(model.n_states) * model.n_actions + inside]
    if (wrong := np.flatnonzero((inside != actions) | ~(offered | model.terminal))).size:
        raise InputError(
            f"The policy takes action number {actions[wrong[0]]} in state "
            f"{model.states.text(wrong[0])}, which does not offer it."
        )
    return actions
