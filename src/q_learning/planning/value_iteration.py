"""Value iteration as it is taught: back up the whole table, from zeros, until it stops changing."""

import math
from dataclasses import dataclass

import numpy as np

from q_learning.errors import InputError, require_memory
from q_learning.planning.arguments import ModelLike, as_model, check_rates
from q_learning.planning.bellman import action_values, distances, state_values
from q_learning.problems.model import TabularModel

ROUNDING = 4 * np.finfo(float).eps


@dataclass(frozen=True, eq=False, repr=False)
class Sweeps:
    """Where value iteration ended, and how it got there."""

    q: np.ndarray  # (S, A)
    values: np.ndarray  # (S,)
    changes: np.ndarray  # (sweeps,) each sweep's largest change
    converged: bool  # False only if the caller's `sweeps` cut it short
    tables: np.ndarray | None = None  # (sweeps, S, A) the table after each sweep, on request

    @property
    def sweeps(self) -> int:
        return len(self.changes)

    def __repr__(self) -> str:
        state = "converged" if self.converged else "not converged"
        return f"Sweeps({self.sweeps:,} sweeps, last change {self.changes[-1]:.3g}, {state})"


def value_iteration(
    model: ModelLike,
    gamma: float,
    epsilon: float = 0.0,
    tolerance: float = 1e-12,
    *,
    sweeps: int | None = None,
    keep_tables: bool = False,
) -> Sweeps:
    """Sweep until the largest change is below ``tolerance``, or is only rounding.

    ``epsilon`` turns the maximum into the epsilon-greedy mean, which gives SARSA's fixed point.
    ``sweeps`` stops it after that many. Without it, sweeps that do not settle raise an error.
    A small change proves little when gamma is near 1: ``solve`` proves a bound, and is faster.
    """
    model = as_model(model)
    check_rates(gamma, epsilon)
    if not tolerance >= 0 or (sweeps is not None and sweeps < 1):
        raise InputError("tolerance must be at least 0, and sweeps at least 1.")
    values = np.zeros(model.n_states)
    q = np.where(model.available | model.terminal[:, None], 0.0, -np.inf)
    changes, tables, settled = [], [], False
    for _ in range(sweeps or _patience(model, gamma)):
        q, before = action_values(model, values, gamma), q
        values = state_values(model, q, epsilon)
        moved = distances(q, before)
        changes.append(float(moved.max()))
        if keep_tables:
            require_memory(q.nbytes * len(changes), "Keeping every sweep's table")
            tables.append(q)
        if settled := changes[-1] < tolerance or changes[-1] <= ROUNDING * abs(values).max():
            break
    if not settled and sweeps is None:
        raise InputError(
            f"Value iteration has not settled after {len(changes):,} sweeps: "
            f"{model.pair_name(int(moved.argmax()))} still changes by {changes[-1]:.3g} a sweep. "
            "Use solve, which also finds unbounded values, or name a number of sweeps."
        )
    kept = np.stack(tables) if keep_tables else None
    return Sweeps(q, values, np.array(changes), bool(settled), kept)


def route_value(moves: int, exit_reward: float, gamma: float, step_reward: float = -1.0) -> float:
    """The value of ``moves - 1`` ordinary steps and then a last move into an exit."""
    check_rates(gamma)
    if moves < 1:
        raise InputError(f"A route has at least 1 move, got {moves}.")
    steps = moves - 1
    discounted_steps = steps if gamma == 1 else (1 - gamma**steps) / (1 - gamma)
    return step_reward * discounted_steps + gamma**steps * exit_reward


def _patience(model: TabularModel, gamma: float) -> int:
    """Sweeps enough to carry news across the model and for gamma ** n to vanish."""
    fading = 80 / -math.log(gamma) if 0 < gamma < 1 else 0
    return 20_000 + 2 * model.n_states + int(min(fading, 10**6))
