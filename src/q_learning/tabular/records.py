"""What a run writes down as it goes, for curves and for the report."""

from dataclasses import fields

import numpy as np

from q_learning.planning.bellman import bellman_residual
from q_learning.problems.stored import Arrays
from q_learning.tabular.history import MAX_HISTORY, Track
from q_learning.verdict.exact import Grader
from q_learning.verdict.reading import greedy_policy

MAX_SNAPSHOTS = 64
SNAPSHOT_ENTRIES = 2_000_000
BATCH_ENTRIES = 100_000


class Series:
    """Named columns that grow a row at a time. Past ``limit`` rows, every other one is dropped."""

    def __init__(self, limit: int, stored: Arrays | None = None) -> None:
        self.limit = limit
        self.columns = {name: list(column) for name, column in (stored or {}).items()}

    def add(self, **row: object) -> None:
        for name, value in row.items():
            column = self.columns.setdefault(name, [])
            if len(column) >= self.limit:
                del column[1::2]
            column.append(value)

    def arrays(self) -> Arrays:
        return {name: np.array(column) for name, column in self.columns.items()}


def snapshot_limit(n_pairs: int) -> int:
    return min(MAX_SNAPSHOTS, SNAPSHOT_ENTRIES // n_pairs)


class Tracker:
    """Grades the table after each episode, many tables at once."""

    def __init__(self, grader: Grader, q: np.ndarray, stored: Arrays | None = None) -> None:
        self.grader = grader
        self._tables = [stored["last"] if stored else q]  # the last one graded, then those waiting
        self._graded = [{f.name: stored[f.name] for f in fields(Track)}] if stored else []
        self._episodes = len(stored["optimal"]) if stored else 0
        self._last_policy, self._last_optimal = b"", False

    def add(self, q: np.ndarray) -> None:
        if self._episodes < MAX_HISTORY:
            self._episodes += 1
            self._tables.append(q)
            if len(self._tables) * q.size >= BATCH_ENTRIES:
                self._grade()

    def arrays(self) -> Arrays:
        self._grade()
        joined = {f.name: np.concatenate([g[f.name] for g in self._graded]) for f in fields(Track)}
        return joined | {"last": self._tables[0]}

    def _grade(self) -> None:
        model, solution = self.grader.model, self.grader.solution
        stack, self._tables = np.array(self._tables), self._tables[-1:]
        tables, errors = stack[1:], self.grader.errors(stack[1:])
        policies = greedy_policy(tables, model)
        right = solution.optimal_actions[np.arange(model.n_states), policies]
        hopeful = right[:, model.start > 0].all(axis=1)
        optimal = [h and self._is_optimal(p) for h, p in zip(hopeful, policies, strict=True)]
        self._graded.append(
            {
                "max_error": errors.max(axis=1),
                "mean_error": errors.mean(axis=1),
                "residual": bellman_residual(model, tables, solution.gamma),
                "max_change": abs(np.diff(stack[:, model.graded], axis=0)).max(axis=1),
                "optimal": np.array(optimal, bool),
                "optimal_everywhere": right[:, model.reachable].all(axis=1),
            }
        )

    def _is_optimal(self, policy: np.ndarray) -> bool:
        if policy.tobytes() != self._last_policy:
            self._last_policy = policy.tobytes()
            self._last_optimal = self.grader.is_optimal(self.grader.policy_value(policy))
        return self._last_optimal
