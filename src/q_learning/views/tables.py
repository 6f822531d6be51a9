"""Any result's Q-table in one form, so that each view is written once."""

import importlib.util
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from q_learning.planning.solution import Solution
from q_learning.problems.model import TabularModel
from q_learning.verdict.reading import optimal_actions

Rows = np.ndarray | slice
ALL = slice(None)


@dataclass(frozen=True, eq=False)
class Table:
    """A table and its greedy policy. Methods take ``rows``, so a view pays for what it shows."""

    name: str  # such as "Learned" or "Optimal": it goes before "policy" and "values"
    rewards_q: np.ndarray  # (S, A) in reward terms; -inf where an action is not available
    acts: np.ndarray  # (S,) bool: the states worth showing, reachable or seen
    state_names: Callable[[np.ndarray], list[str]]
    action_names: list[str]
    sign: int = 1  # -1 where the user speaks of costs
    visits: np.ndarray | None = None  # (S, A)
    solution: Solution | None = None  # set if this is the exact table
    fitted: tuple[np.ndarray, np.ndarray] | None = None  # a cautious policy and its values, (S,)
    exact: "Table | None" = None  # the exact table that this one is graded against

    @property
    def noun(self) -> str:
        relative = self.solution and self.solution.criterion == "average"
        return ("relative " if relative else "") + ("value" if self.sign > 0 else "cost")

    def q(self, rows: Rows = ALL) -> np.ndarray:
        """``(n, A)`` in the user's terms."""
        return self.sign * self.rewards_q[rows] + 0.0

    def policy(self, rows: Rows = ALL) -> np.ndarray:
        """``(n,)``: the action that the policy takes."""
        if self.fitted:
            return self.fitted[0][rows]
        if self.solution:
            return np.maximum(self.solution.policy[rows], 0)
        return self.rewards_q[rows].argmax(axis=1)

    def values(self, rows: Rows = ALL) -> np.ndarray:
        """``(n,)`` in the user's terms."""
        if self.fitted:
            return self.fitted[1][rows]
        best = self.solution.values[rows] if self.solution else self.rewards_q[rows].max(axis=1)
        return self.sign * best + 0.0

    def ties(self, rows: Rows = ALL) -> np.ndarray:
        """``(n, A)``: the greedy action, and each that is as good."""
        if self.fitted:
            return np.arange(len(self.action_names)) == self.policy(rows)[:, None]
        if self.solution:
            return self.solution.optimal_actions[rows]
        return optimal_actions(self.rewards_q[rows])

    def wrong(self, rows: Rows = ALL) -> np.ndarray:
        """``(n,)``: where the action taken is not optimal, counted as the verdict counts it."""
        if self.exact is None:
            return np.zeros_like(self.acts[rows])
        right = np.take_along_axis(self.exact.ties(rows), self.policy(rows)[:, None], axis=1)
        return self.acts[rows] & ~right[:, 0]

    def head(self, n: int) -> np.ndarray:
        """Up to ``n`` rows to show: the most visited if visits are known, in the states' order."""
        rows = np.flatnonzero(self.acts)
        if self.visits is None or len(rows) <= n:
            return rows[:n]
        return np.sort(rows[np.argpartition(-self.visits[rows].sum(axis=1), n)[:n]])

    def choices(self, rows: np.ndarray, most: int = 3) -> list[str]:
        """Each row's action by name, followed by those that tie with it."""
        texts = []
        for taken, ties in zip(self.policy(rows).tolist(), self.ties(rows), strict=True):
            tied = [taken, *(a for a in np.flatnonzero(ties).tolist() if a != taken)]
            more = f" (and {len(tied) - most:,} more)" if len(tied) > most else ""
            texts.append(" or ".join(self.action_names[a] for a in tied[:most]) + more)
        return texts


def table_of(result: Any) -> Table | None:
    """The table of a run or of a checked table; None if it has none."""
    model = result.problem.model
    if result.kind == "solution":
        return _exact_table(model, result.optimum, ~model.terminal)
    if result.kind == "check":
        return _graded_table("Your", model, result.q, result.optimum)
    if result.kind == "training" and model:
        return _graded_table("Learned", model, result.q, result.optimum, result.visits)
    if result.kind == "training":
        index = result.table_policy.index
        return Table(
            "Learned",
            result.q,
            result.table_policy.seen,
            lambda rows: list(map(str, index.labels(rows))),
            result.actions.texts(),
            visits=result.visits,
        )
    if result.kind == "fit":
        sign = result.sign
        names = result.states.texts, result.actions.texts()
        fitted = result.policy, result.values
        return Table(
            "Fitted",
            sign * result.q,
            result.policy >= 0,
            *names,
            sign,
            result.visits,
            fitted=fitted,
        )
    if result.kind == "network" and model and _can_act(result):
        from q_learning.planning.solver import solve_model

        optimum = solve_model(model, gamma=result.settings["gamma"])
        return _graded_table("Learned", model, result.q, optimum)
    return None


def _exact_table(model: TabularModel, solution: Solution, acts: np.ndarray) -> Table:
    names, sign = (model.states.texts, model.actions.texts()), model.sign
    return Table("Optimal", solution.q, acts, *names, sign, solution=solution)


def _graded_table(
    name: str, model: TabularModel, q: np.ndarray, solution: Solution, visits: Any = None
) -> Table:
    exact = _exact_table(model, solution, model.reachable)
    offered = np.where(model.available | model.terminal[:, None], exact.sign * q, -np.inf)
    names = exact.state_names, exact.action_names
    return Table(name, offered, exact.acts, *names, exact.sign, visits, exact=exact)


def _can_act(network: Any) -> bool:
    """A saved network needs JAX, and the user's own encoder if it had one, to give its values."""
    has_encoder = network.encoder is not None or not network.settings.get("encoder")
    return has_encoder and importlib.util.find_spec("jax") is not None
