"""``check``: the exact verdict on a table from the user's own code."""

from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np

from q_learning.errors import InputError
from q_learning.planning.bellman import state_values
from q_learning.planning.solution import Solution
from q_learning.problems.opening import open_problem
from q_learning.problems.options import ProblemOptions
from q_learning.problems.problem import Problem
from q_learning.problems.q_table import read_q_table
from q_learning.settings import given, option
from q_learning.text import count
from q_learning.verdict.exact import Grader
from q_learning.verdict.reading import Entry, greedy_policy, worst_entries
from q_learning.verdict.settings import CheckSettings
from q_learning.verdict.ties import untied
from q_learning.verdict.verdict import Verdict

WORST_SHOWN = 8
TIES = (
    "Some best entries tie, and taking the first of them, as argmax does, fails to reach an end. "
    "Breaking ties towards an end gives an optimal policy. So would a gamma just below 1."
)


@dataclass(frozen=True, eq=False, repr=False)
class CheckedTable:
    """Where the problem has costs, ``q`` and ``worst`` are costs too."""

    kind: ClassVar[str] = "check"

    problem: Problem
    q: np.ndarray  # (S, A), in the problem's order of actions
    optimum: Solution
    verdict: Verdict
    worst: list[Entry]  # the entries that are outside the tolerance, worst first

    @property
    def converged(self) -> bool:
        return bool(self.verdict.converged)

    def as_dict(self) -> dict[str, Any]:
        worst = [entry._asdict() for entry in self.worst]
        return {"problem": self.problem.name, **self.verdict.as_dict(), "worst_entries": worst}

    def _repr_html_(self) -> str:
        from q_learning.views.notebook import result_html

        return result_html(self)

    def __repr__(self) -> str:
        return f"CheckedTable({self.problem.name}: {self.verdict.summary})"


def check(problem: Any, table: Any, **settings: Any) -> CheckedTable:
    """Grade a Q-table, given as an array or as a .npy or CSV file, against the exact one."""
    named = given(settings, CheckSettings, ProblemOptions)
    options = ProblemOptions.take(named)
    chosen, opened = CheckSettings(**named), open_problem(problem, options)
    model = opened.require_model("Checking a table")
    gamma = chosen.gamma if chosen.gamma is not None else opened.world and opened.world.gamma
    if not isinstance(gamma, int | float):
        raise InputError(
            f"Name the discount that the table was learned with: {option('gamma')}. "
            f"{opened.name} has none of its own, and a guess would make a right table look wrong."
        )
    q, notes = read_q_table(table, opened, chosen.actions)
    sign, grader = model.sign, Grader.of(opened, gamma)
    verdict = grader.verdict(q, tolerance=chosen.tolerance)
    # Entries that were left blank or infinite arrive as 0, and mislead nobody.
    barred = np.where(model.available | (q == 0), -np.inf, q).max(axis=1)
    if misled := int((barred > state_values(model, q))[model.reachable].sum()):
        note = (
            f"In {count(misled, 'state')} the best entry is for an action that is not available "
            "there. The policy graded here leaves such actions out, and yours must mask them too."
        )
        notes = [*notes, note]
    if gamma == 1 and not grader.is_optimal(sign * verdict.policy_value):
        mended = grader.policy_value(greedy_policy(untied(model, q, model.available), model))
        notes = [*notes, TIES] if grader.is_optimal(mended) else notes
    verdict = replace(verdict, outcome="converged" if verdict.converged else "not converged")
    worst = [
        Entry(state, action, sign * value, sign * backup, sign * optimal)
        for state, action, value, backup, optimal in worst_entries(
            model, q, gamma, WORST_SHOWN, grader.solution.q
        )
        if abs(value - optimal) > chosen.tolerance
    ]
    return CheckedTable(opened, sign * q, grader.solution, verdict.extended({}, notes=notes), worst)
