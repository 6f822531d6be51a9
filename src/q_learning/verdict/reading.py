"""Reading a table: its greedy policy, its route, its worst entries, and when a run settled."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from q_learning.planning.arguments import ModelLike, as_model, as_tables
from q_learning.planning.bellman import bellman_backup, distances, row_maxima
from q_learning.planning.solver import solve_model

TIE_TOLERANCE = 1e-9


class Entry(NamedTuple):
    """One entry of a table, beside what it should be."""

    state: Any
    action: Any
    value: float
    backup: float  # what the Bellman equation makes of the table's other entries
    optimal: float


@dataclass(frozen=True)
class Route:
    """The greedy route when every move has its likeliest outcome."""

    states: list[int]
    actions: list[int]
    ends: bool  # if not, the last state repeats an earlier one: the route is a loop

    def __len__(self) -> int:
        return len(self.actions)


def greedy_policy(q: ArrayLike, model: ModelLike | None = None) -> np.ndarray:
    """``(S,)``: each row's best action, the first of any ties, among those ``model`` offers."""
    if model is not None:
        q = np.where(as_model(model).available, as_tables(as_model(model), q), -np.inf)
    return np.argmax(q, axis=-1)


def optimal_actions(q: ArrayLike, tolerance: float = TIE_TOLERANCE) -> np.ndarray:
    """``(S, A)``: the actions within ``tolerance`` of their row's best."""
    q = np.asarray(q, float)
    return q >= row_maxima(q)[..., None] - tolerance


def greedy_matches(
    q: ArrayLike, optimal_q: ArrayLike, tolerance: float = TIE_TOLERANCE
) -> np.ndarray:
    """``(S,)``: whether the greedy action of ``q`` is optimal. If actions tie, all must be."""
    offered = np.where(np.equal(optimal_q, -np.inf), -np.inf, np.asarray(q, float))
    return (optimal_actions(optimal_q, tolerance) | ~optimal_actions(offered, 0.0)).all(axis=-1)


def first_below(errors: ArrayLike, threshold: float) -> int | None:
    """The first episode, counted from 1, whose error is under ``threshold``; None if none is."""
    below = np.flatnonzero(np.asarray(errors) < threshold)
    return int(below[0]) + 1 if below.size else None


def settled_from(flags: ArrayLike) -> int | None:
    """The episode, counted from 1, from which ``flags`` stays true; None if it ends false."""
    flags = np.asarray(flags, bool)
    if not flags.size or not flags[-1]:
        return None
    return int(np.flatnonzero(~flags).max(initial=-1)) + 2


def worst_entries(
    model: ModelLike,
    q: ArrayLike,
    gamma: float,
    n: int = 5,
    optimal_q: np.ndarray | None = None,
) -> list[Entry]:
    """The ``n`` entries furthest from Q*, worst first. Ties go to the larger residual."""
    model = as_model(model)
    q = as_tables(model, q)
    if optimal_q is None:
        optimal_q = solve_model(model, gamma=gamma).q
    backup, pairs = bellman_backup(model, q, gamma), np.flatnonzero(model.graded)
    errors, residuals = (distances(q, other).ravel()[pairs] for other in (optimal_q, backup))
    return [
        Entry(
            model.states[row // model.n_actions],
            model.actions[row % model.n_actions],
            *(float(table.flat[row]) for table in (q, backup, optimal_q)),
        )
        for row in pairs[np.lexsort((-residuals, -errors.round(9)))[:n]].tolist()
    ]


def greedy_path(model: ModelLike, q: ArrayLike, start: int | None = None) -> Route:
    """Follow the greedy policy from ``start`` (by default the likeliest) until it ends or loops."""
    model = as_model(model)
    return policy_path(model, greedy_policy(q, model), start)


def policy_path(model: ModelLike, policy: np.ndarray, start: int | None = None) -> Route:
    model = as_model(model)
    state = int(model.start.argmax()) if start is None else start
    states, actions, seen, ends = [state], [], set(), bool(model.terminal[state])
    while not ends and state not in seen:
        seen.add(state)
        actions.append(int(policy[state]))
        _, state, _, ends = max(model.outcomes(state, actions[-1]), key=lambda outcome: outcome[0])
        states.append(state)
    return Route(states, actions, ends)
