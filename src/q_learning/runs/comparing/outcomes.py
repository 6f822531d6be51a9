"""What is kept of one run: a few figures and a short curve, however long it trained."""

import hashlib
import math
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from q_learning.planning.chain import Chain
from q_learning.planning.evaluation import limited_value, start_value
from q_learning.verdict.exact import Grader

CURVE_POINTS = 100


class Figures(NamedTuple):
    """In the user's terms: costs where the problem has costs. NaN where one does not apply."""

    steps: float = math.nan
    episodes: float = math.nan
    learning_return: float = math.nan  # while exploring, over the last half of the budget
    overall_return: float = math.nan  # the same, over all of it
    policy_value: float = math.nan  # of the greedy policy, discounted, from the start
    limited_value: float = math.nan  # the same, but an infinite one is cut at the step limit
    greedy_return: float = math.nan  # undiscounted, in a simulator
    optimal: float = math.nan
    loops: float = math.nan
    max_error: float = math.nan
    mean_error: float = math.nan


class Outcome(NamedTuple):
    figures: Figures
    curve: np.ndarray  # (P,) float32


@dataclass(frozen=True)
class Ledger:
    """The outcomes of C configurations by N seeds. Each has its place, whenever it arrives."""

    figures: np.ndarray  # (C, N, len(Figures))
    curves: np.ndarray  # (C, N, P)
    errors: dict[tuple[int, int], str] = field(default_factory=dict)

    @classmethod
    def empty(cls, configurations: int, seeds: int, budget: int) -> "Ledger":
        points = len(stretches(budget)) - 1
        return cls(
            np.full((configurations, seeds, len(Figures._fields)), np.nan),
            np.full((configurations, seeds, points), np.nan, np.float32),
        )

    @property
    def finished(self) -> np.ndarray:
        """``(C, N)``."""
        return ~np.isnan(self.figures[..., 0])

    def enter(self, place: tuple[int, int], outcome: Outcome | str) -> None:
        """Enter a run's outcome, or its error."""
        if isinstance(outcome, str):
            self.errors[place] = outcome
        else:
            self.figures[place], self.curves[place] = outcome


def stretches(budget: int) -> np.ndarray:
    """``(P + 1,)``: the edges of the equal stretches of training that a curve has a point for."""
    points = min(CURVE_POINTS, budget)
    return np.arange(points + 1) * budget // points


def stretch_means(returns: np.ndarray, ends: np.ndarray, edges: np.ndarray) -> np.ndarray:
    """The mean return of the episodes that end in each stretch; all NaN if none ever ends.

    A stretch in which none ends gets the return of the one under way, or failing that the last.
    """
    if not len(returns):
        return np.full(len(edges) - 1, np.nan)
    firsts = ends.searchsorted(edges, side="right")
    # For an empty span, `reduceat` gives the element at its start.
    sums = np.add.reduceat(np.append(returns, returns[-1]), firsts)[:-1]
    return sums / np.maximum(firsts[1:] - firsts[:-1], 1)


@dataclass(frozen=True)
class PolicyScorer:
    """Exact figures of greedy policies. Those that act alike wherever they go are solved once."""

    grader: Grader
    _known: dict[bytes, dict[str, float]] = field(default_factory=dict)

    def __call__(self, policy: np.ndarray) -> dict[str, float]:
        model = self.grader.model
        chosen = np.arange(model.n_actions) == policy[:, None]
        visited = model.reachable_by(model.per_transition(chosen) & ~model.terminated)
        policy = np.where(visited, policy, self.grader.solution.policy.clip(0))
        if (key := hashlib.blake2b(policy.data, digest_size=16).digest()) not in self._known:
            self._known[key] = self._solved(policy, visited)
        return self._known[key]

    def _solved(self, policy: np.ndarray, visited: np.ndarray) -> dict[str, float]:
        grader, model = self.grader, self.grader.model
        value = limited = grader.policy_value(policy)
        if not math.isfinite(value):
            limited = start_value(model, limited_value(model, policy, grader.problem.step_limit()))
        values = {"policy_value": value, "limited_value": limited}
        figures = {name: model.sign * each + 0.0 for name, each in values.items()}
        figures["optimal"] = grader.is_optimal(value)
        if model.terminated.any():
            ends = math.isfinite(value) and Chain.of(model, policy).may_end[visited].all()
            figures["loops"] = not ends
        return figures
