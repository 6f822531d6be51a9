"""Solve a model exactly."""

import numpy as np
from numpy.typing import ArrayLike

from q_learning.errors import InputError
from q_learning.planning.arguments import ModelLike, as_model, as_tables
from q_learning.planning.bellman import action_values, bellman_residual, distances
from q_learning.planning.evaluation import episode_lengths, evaluate_policy, start_value
from q_learning.planning.settings import DEFAULT_TOLERANCE, SolveSettings
from q_learning.planning.solution import Solution
from q_learning.problems.grid import GridWorld
from q_learning.progress import Callback
from q_learning.settings import DEFAULT_GAMMA


def solve_model(
    model: ModelLike,
    *,
    gamma: float | None = None,
    horizon: int | None = None,
    average: bool = False,
    tolerance: float = DEFAULT_TOLERANCE,
    callback: Callback | None = None,
) -> Solution:
    """Policy iteration from the uniformly random policy."""
    SolveSettings(gamma=gamma, horizon=horizon, average=average, tolerance=tolerance)
    if horizon or average:
        raise NotImplementedError("Only the discounted and total criteria are solved.")
    if gamma is None:
        gamma = model.default_gamma if isinstance(model, GridWorld) else DEFAULT_GAMMA
    model = as_model(model)
    uniform = model.available / np.maximum(model.available.sum(axis=1, keepdims=True), 1)
    q = action_values(model, evaluate_policy(model, uniform, min(gamma, 1 - 1e-6)), gamma)
    policy, states, iterations = q.argmax(axis=1), np.arange(model.n_states), 0
    while True:
        iterations += 1
        values = evaluate_policy(model, policy, gamma)
        if not np.isfinite(start_value(model, values)):
            raise InputError("At gamma 1 the value of the start is unbounded.")
        q = action_values(model, values, gamma)
        better = q.max(axis=1) > q[states, policy] + 1e-12 * np.nan_to_num(abs(values))
        if not better.any():
            break
        policy = np.where(better, q.argmax(axis=1), policy)
    steps = 1 / (1 - gamma) if gamma < 1 else episode_lengths(model, policy)[model.reachable].max()
    bound = float((bellman_residual(model, q, gamma) + 1e-12) * steps)
    return Solution(
        criterion="discounted" if gamma < 1 else "total",
        gamma=gamma,
        q=q,
        values=values,
        policy=np.where(model.terminal, -1, policy),
        optimal_actions=model.available & (q >= values[:, None] - 1e-9),
        start_value=start_value(model, values),
        error_bound=bound,
        policy_loss_bound=bound,
        tolerance=tolerance,
        converged=bound <= tolerance,
        strategy="policy iteration",
        iterations=iterations,
    )


def table_error_bound(model: ModelLike, q: ArrayLike, gamma: float, solution: Solution) -> float:
    """A proven bound on the largest error of ``q`` over the graded pairs."""
    model = as_model(model)
    q = as_tables(model, q)
    if gamma < 1:
        return bellman_residual(model, q, gamma) / (1 - gamma)
    return float(distances(q, solution.q)[model.graded].max()) + solution.error_bound
