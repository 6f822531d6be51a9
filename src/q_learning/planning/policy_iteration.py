"""Policy iteration as it is taught: evaluate the policy exactly, make it greedy, and repeat."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from q_learning.errors import InputError
from q_learning.planning.arguments import ModelLike, as_model, as_policy, check_rates
from q_learning.planning.bellman import action_values
from q_learning.planning.evaluation import evaluate_policy
from q_learning.planning.process import Process, largest
from q_learning.planning.structure import end_components, surely_reaching, toward
from q_learning.problems.model import TabularModel

TIE = 1e-12
"""An action replaces the policy's only if it is better by this share of the values."""


@dataclass(frozen=True, eq=False, repr=False)
class Improvements:
    """Where policy iteration ended, and each policy on the way."""

    q: np.ndarray  # (S, A)
    values: np.ndarray  # (S,)
    policies: np.ndarray  # (iterations, S) actions; -1 in terminal states

    @property
    def policy(self) -> np.ndarray:
        return self.policies[-1]

    @property
    def iterations(self) -> int:
        return len(self.policies)

    def __repr__(self) -> str:
        return f"Improvements({self.iterations:,} policies, {len(self.values):,} states)"


def policy_iteration(
    model: ModelLike, gamma: float, policy: ArrayLike | None = None
) -> Improvements:
    """Improve ``(S,)`` actions until no state's changes.

    The first policy is by default each state's first action. At gamma 1 a policy that loops is
    worth -inf whatever one action does, so there it is a policy that ends or rests where any can.
    """
    model = as_model(model)
    check_rates(gamma)
    actions = model.available.argmax(axis=1) if policy is None else as_policy(model, policy)
    if actions.ndim != 1:
        raise InputError("Policy iteration starts from one action a state, not from probabilities.")
    if gamma == 1:
        actions = _made_finite(model, actions)
    states, policies = np.arange(model.n_states), []
    while True:
        policies.append(np.where(model.terminal, -1, actions))
        values = evaluate_policy(model, actions, gamma)
        if (unbounded := np.flatnonzero((values == np.inf) & model.reachable)).size:
            raise InputError(
                f"At gamma 1 the value of state {model.states.text(unbounded[0])} is unbounded: "
                "a policy can loop for ever at a gain. Name a gamma below 1."
            )
        q = action_values(model, values, gamma)
        margin = TIE * (np.where(np.isfinite(values), abs(values), 0) + largest(values) * 1e-3)
        better = q.max(axis=1) > q[states, actions] + margin
        actions = np.where(better, q.argmax(axis=1), actions)
        live = ~model.terminal
        if any((actions == earlier)[live].all() for earlier in policies[-8:]):
            return Improvements(q, values, np.stack(policies))


def _made_finite(model: TabularModel, actions: np.ndarray) -> np.ndarray:
    """Keep the actions that are worth something; elsewhere rest for free, or head for an end."""
    process, n = Process.of(model, 1.0), model.n_states
    values = evaluate_policy(model, actions, 1.0)
    rests = end_components(process, process.rewards == 0)
    resting = rests.labels >= 0
    goals = process.ended | resting
    routes = toward(process, surely_reaching(process, process.offered, goals), goals)
    routes = np.where(resting, process.first_best(rests.inside.astype(float)), routes)[:n]
    # Resting ties with whatever the policy does instead, so improvement would never find it.
    poor = (values == -np.inf) | (resting[:n] & (values < 0))
    return np.where(poor & (routes >= 0), routes - process.firsts[:n], actions)
