"""The Bellman equation, Q(s, a) = r(s, a) + gamma * sum over s' of P(s' | s, a) * V(s').

A table is ``(S, A)``, with -inf for unavailable actions and 0 in terminal rows. Whatever a
caller's table holds in those entries is ignored. Each function also takes a ``(K, S, A)`` stack.
"""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from q_learning.planning.arguments import ModelLike, as_model, as_tables, check_rates
from q_learning.problems.model import TabularModel


def state_values(model: ModelLike, q: ArrayLike, epsilon: float = 0.0) -> np.ndarray:
    """``(S,)``: V(s) = max Q(s, .), or with ``epsilon`` the epsilon-greedy mean of the row."""
    model = as_model(model)
    q = as_tables(model, q)
    values = row_maxima(np.where(model.available, q, -np.inf))
    values[..., model.terminal] = 0.0
    if not epsilon:
        return values
    offered = np.maximum(model.available.sum(axis=1), 1)
    means = np.where(model.available, q, 0.0).sum(axis=-1) / offered
    return means if epsilon == 1 else (1 - epsilon) * values + epsilon * means


def bellman_backup(
    model: ModelLike, q: ArrayLike, gamma: float, epsilon: float = 0.0
) -> np.ndarray:
    """``(S, A)``: what the Bellman equation says each entry should be, given the rest of ``q``."""
    check_rates(gamma, epsilon)
    return action_values(as_model(model), state_values(model, q, epsilon), gamma)


def bellman_residual(model: ModelLike, q: ArrayLike, gamma: float) -> Any:
    """The largest gap between ``q`` and its backup, over the graded pairs; ``(K,)`` for a stack.

    Below gamma 1, a residual r proves that no entry is more than r / (1 - gamma) from Q*.
    """
    model = as_model(model)
    q = as_tables(model, q)
    residual = distances(q, bellman_backup(model, q, gamma)).max(
        axis=(-2, -1), where=model.graded, initial=0.0
    )
    return float(residual) if q.ndim == 2 else residual


def action_values(model: TabularModel, values: np.ndarray, gamma: float) -> np.ndarray:
    """``(S, A)``: each pair's reward, plus the discounted ``(S,)`` value of where it leads."""
    shape = (*values.shape, model.n_actions)
    q = expected_next(model, values).reshape(shape) if gamma else np.zeros(shape)
    q *= gamma
    q += model.expected_rewards
    np.copyto(q, -np.inf, where=~model.available)
    q[..., model.terminal, :] = 0.0
    return q


def expected_next(model: TabularModel, values: np.ndarray) -> np.ndarray:
    """``(S * A,)``: the mean value of each pair's next state, where an end counts for 0."""
    finite = np.isfinite(values)
    if finite.all():
        return (model.continuation @ values.T).T
    # An end is stored as a chance of 0, and 0 * inf would be NaN.
    means = expected_next(model, np.where(finite, values, 0.0))
    for extreme, holds in ((np.inf, np.isposinf), (-np.inf, np.isneginf), (np.nan, np.isnan)):
        if (where := holds(values)).any():
            means[expected_next(model, where) > 0] = extreme
    return means


def distances(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """``|first - second|``, where equal infinities are 0 apart."""
    return abs(np.subtract(first, second, out=np.zeros(first.shape), where=first != second))


def row_maxima(q: np.ndarray) -> np.ndarray:
    """``q.max(axis=-1)``, column by column where that is faster: NumPy is slow on short rows."""
    if q.shape[-1] > 16:
        return q.max(axis=-1)
    best = q[..., 0].copy()
    for action in range(1, q.shape[-1]):
        np.maximum(best, q[..., action], out=best)
    return best
