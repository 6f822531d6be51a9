"""The exact verdict: a table and its greedy policy, graded against a model's optimum."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from q_learning.planning.bellman import bellman_residual, distances
from q_learning.planning.evaluation import episode_lengths, evaluate_policy, start_value
from q_learning.planning.process import largest
from q_learning.planning.settings import DEFAULT_TOLERANCE
from q_learning.planning.solution import Solution
from q_learning.planning.solver import solve_model, table_error_bound
from q_learning.problems.model import TabularModel
from q_learning.problems.problem import Problem
from q_learning.progress import Callback
from q_learning.text import count, number
from q_learning.verdict.episodes import policy_episodes
from q_learning.verdict.reading import greedy_policy, policy_path
from q_learning.verdict.settings import TABLE_TOLERANCE
from q_learning.verdict.verdict import Section, Verdict

NEAR_OPTIMAL = 0.01
# The best return under a time limit takes one sweep a step; past this many updates it is left out.
MAX_HORIZON_WORK = 10**9


@dataclass(frozen=True, eq=False)
class Grader:
    """A problem's optimum, solved once, and the questions that it answers about any table.

    Tables and values are in reward terms. Only ``verdict`` turns them back into costs.
    """

    problem: Problem
    solution: Solution

    @classmethod
    def of(cls, problem: Problem, gamma: float, callback: Callback | None = None) -> "Grader":
        model = problem.require_model("An exact verdict")
        tolerance = DEFAULT_TOLERANCE * (min(largest(model.expected_rewards), 1) or 1)
        return cls(problem, solve_model(model, gamma=gamma, tolerance=tolerance, callback=callback))

    @cached_property
    def model(self) -> TabularModel:
        return self.problem.require_model("An exact verdict")

    def policy_value(self, policy: np.ndarray) -> float:
        """The exact value of ``(S,)`` actions, from the start distribution."""
        return start_value(self.model, evaluate_policy(self.model, policy, self.solution.gamma))

    def is_optimal(self, value: float) -> bool:
        """Whether a policy's value is the optimum, as far as the solver's bound can tell."""
        best = self.solution.start_value
        # The bound covers every entry of Q, so one huge penalty would let any policy pass.
        doubt = min(self.solution.error_bound, self.solution.tolerance)
        return value >= best - doubt - 1e-10 * abs(best)

    def errors(self, q: np.ndarray) -> np.ndarray:
        """``(..., graded pairs)``: each entry's distance from Q*, for a table or a stack."""
        entries = q[..., self._finite]
        return distances(entries, np.broadcast_to(self.solution.q[self._finite], entries.shape))

    def verdict(
        self,
        q: np.ndarray,
        visits: np.ndarray | None = None,
        *,
        tolerance: float = TABLE_TOLERANCE,
        max_steps: int | None = None,
    ) -> Verdict:
        """Grade an ``(S, A)`` table. Greedy episodes are cut at ``max_steps`` or the time limit."""
        policy = greedy_policy(q, self.model)
        value, best = self.policy_value(policy), self.solution.start_value
        table, table_rows = self._table(q, visits, tolerance)
        outcome, words = self._policy_words(value)
        if table["converged"]:
            link = "The table has" if outcome == "optimal" else "Yet the table has"
            words += f" {link} converged: no entry is more than {tolerance:g} from the truth."
        else:
            link = "But the table" if outcome == "optimal" else "The table"
            words += (
                f" {link} has not converged: entries are off by up to {number(table['max_error'])}."
            )
        label = "Policy's cost" if self.model.costs else "Policy's value"
        verdict = Verdict(
            "exact",
            outcome,
            words,
            {
                "gamma": self.solution.gamma,
                "optimal_value": self.model.sign * best,
                "policy_value": self.model.sign * value,
                "policy_loss": 0.0 if outcome == "optimal" else best - value,
                "costs": self.model.costs,
            },
            [(label, f"{self._said(value)} from the start; the optimum is {self._said(best)}")],
            (*self.problem.notes, *self.solution.notes),
        )
        return (
            verdict.extended(table, table_rows)
            .extended(*self._choices(policy))
            .extended(*self._episodes(policy, max_steps or self.problem.time_limit))
        )

    @cached_property
    def _finite(self) -> np.ndarray:
        """The graded pairs, less those worth -inf at gamma 1, which no learner can reach."""
        return self.model.graded & np.isfinite(self.solution.q)

    def _said(self, value: float) -> str:
        return number(self.model.sign * value)

    def _policy_words(self, value: float) -> tuple[str, str]:
        best = self.solution.start_value
        if self.is_optimal(value):
            return "optimal", "The greedy policy is optimal."
        if not np.isfinite(value):
            return "suboptimal", "The greedy policy is not optimal: it can loop for ever."
        share = (best - value) / abs(best) if best else np.inf
        if share <= NEAR_OPTIMAL:
            percent = f"{100 * share:.2g}%" if share >= 1e-6 else "under 0.0001%"
            return "near-optimal", f"The greedy policy is nearly optimal, {percent} short."
        verb = "costs" if self.model.costs else "is worth"
        return "suboptimal", (
            f"The greedy policy is not optimal: it {verb} {self._said(value)} where the best "
            f"{verb} {self._said(best)}."
        )

    def _table(self, q: np.ndarray, visits: np.ndarray | None, tolerance: float) -> Section:
        model, gamma, errors = self.model, self.solution.gamma, self.errors(q)
        residual = bellman_residual(model, q, gamma)
        bound = table_error_bound(model, q, gamma, self.solution)
        figures: dict[str, Any] = {
            "max_error": float(errors.max()),
            "mean_error": float(errors.mean()),
            "converged": bool(errors.max() <= tolerance),
            "bellman_residual": residual,
            "error_bound": bound,
        }
        proof = "which proves an error of" if gamma < 1 else "and the error is proven"
        rows = [
            ("Table error", f"largest {number(errors.max())}, mean {number(errors.mean())}"),
            ("Bellman residual", f"{number(residual)}, {proof} at most {number(bound)}"),
        ]
        if visits is not None:
            figures["untried_pairs"] = untried = int((model.graded & (visits == 0)).sum())
            rows.append(("Pairs never tried", f"{untried:,} of {model.graded.sum():,}"))
        return figures, rows

    def _choices(self, policy: np.ndarray) -> Section:
        model = self.model
        chosen = np.arange(model.n_actions) == policy[:, None]
        right = self.solution.optimal_actions[chosen]
        visited = model.reachable_by(model.per_transition(chosen) & ~model.terminated)
        figures = {
            "states": int(model.reachable.sum()),
            "optimal_states": int(right[model.reachable].sum()),
            "visited_states": int(visited.sum()),
            "optimal_visited_states": int(right[visited].sum()),
        }
        text = (
            "{optimal_states:,} of {states:,} states; {optimal_visited_states:,} of the "
            "{visited_states:,} that the policy visits"
        )
        return figures, [("Optimal action in", text.format(**figures))]

    def _episodes(self, policy: np.ndarray, limit: int | None) -> Section:
        model = self.model
        if not model.terminated.any() and limit is None:
            return {"route_ends": False}, [("Greedy episodes", "never end: the problem has no end")]
        played = policy_episodes(self.problem.world or model, policy, limit)
        ends = np.isfinite(played.mean_length)
        if limit is not None:
            ends = np.isfinite(start_value(model, episode_lengths(model, policy)))
        shares = [f"{share:.1%} at {name}" for name, share in played.exit_shares.items()]
        if played.unfinished_share:
            fate = "never end" if limit is None else f"cut at {count(limit, 'step')}"
            shares.append(f"{played.unfinished_share:.1%} {fate}")
        total = "cost" if model.costs else "return"
        figures = {
            "route_ends": bool(ends),
            "exit_shares": played.exit_shares,
            "mean_return": self.model.sign * played.mean_return,
            "mean_length": played.mean_length,
        }
        rows = [
            ("Greedy route", self._route_words(policy, bool(ends))),
            ("Greedy episodes", ", ".join(shares)),
            (
                f"Their mean {total}",
                f"{self._said(played.mean_return)} undiscounted, in "
                f"{number(round(played.mean_length, 1))} steps",
            ),
        ]
        if limit is not None and limit * len(model.rewards) <= MAX_HORIZON_WORK:
            best = solve_model(model, horizon=limit, gamma=1.0).start_value
            figures["best_limited_return"] = self.model.sign * best
            rows.append(
                (f"Best mean {total}", f"{self._said(best)} within the limit of {limit:,} steps")
            )
        return figures, rows

    def _route_words(self, policy: np.ndarray, ends: bool) -> str:
        model = self.model
        if not model.deterministic or np.count_nonzero(model.start) > 1:
            return "always ends" if ends else "can loop for ever"
        route = policy_path(model, policy)
        last = model.states.text(route.states[-1])
        return f"ends at {last} in {count(len(route), 'move')}" if ends else f"loops at {last}"
