"""``solve``: the front door for exact answers."""

import os
from collections.abc import Callable
from dataclasses import dataclass, fields
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np

from q_learning.errors import InputError
from q_learning.planning.settings import SolveSettings
from q_learning.planning.solution import Solution
from q_learning.planning.solver import solve_model
from q_learning.problems.model import TabularModel
from q_learning.problems.opening import open_problem
from q_learning.problems.options import ProblemOptions
from q_learning.problems.problem import Problem
from q_learning.problems.stored import Arrays
from q_learning.progress import Callback
from q_learning.runs.acting import act_on_model, state_number
from q_learning.runs.exporting import POLICY_FILE, export_csv
from q_learning.runs.folder import Out, Parts, folder_for
from q_learning.runs.run import Run
from q_learning.settings import given
from q_learning.text import count, number
from q_learning.verdict.verdict import Verdict


def solve(
    problem: Any, *, out: Out = None, callback: Callback | None = None, **settings: Any
) -> "SolvedRun":
    """Solve a problem that has a model, to a proven error bound.

    ``settings`` are the options of ``qlearn solve``, with underscores: ``gamma``, ``horizon`` or
    ``average``, ``tolerance``, and those that say how to read a file. Nothing is written unless
    ``out`` names a folder (True for a new one under ``runs/``).
    """
    named = given(settings, SolveSettings, ProblemOptions)
    options = ProblemOptions.take(named)
    chosen, opened = SolveSettings(**named).as_dict(), open_problem(problem, options)
    named = {name: chosen[name] for name in named}
    if "horizon" not in chosen and not chosen["average"]:
        chosen.setdefault("gamma", opened.default_gamma)
    with folder_for(out, opened.name) as folder:
        best = solve_model(opened.require_model("Solving"), callback=callback, **chosen)
        verdict = _verdict(opened, best)
        run = SolvedRun(problem=opened, settings=chosen, named=named, verdict=verdict, optimum=best)
        if folder:
            run.write(folder)
    return run


@dataclass(eq=False, repr=False, kw_only=True)
class SolvedRun(Run):
    """Optimal values and actions. Where the problem has costs, its values are costs too."""

    kind, command = "solution", "solve"

    optimum: Solution  # the solver's own answer, always in reward terms

    @cached_property
    def q(self) -> np.ndarray:
        """``(S, A)``. An action that is not available is -inf (+inf in costs)."""
        return self._own(self.optimum.q)

    @cached_property
    def values(self) -> np.ndarray:
        return self._own(self.optimum.values)

    @property
    def policy(self) -> np.ndarray:
        """``(S,)``: the number of each state's action; -1 in terminal states."""
        return self.optimum.policy

    @property
    def optimal_actions(self) -> np.ndarray:
        return self.optimum.optimal_actions

    @property
    def step_policies(self) -> np.ndarray | None:
        """``(horizon, S)``: under a finite horizon, the policy after each number of steps."""
        return self.optimum.step_policies

    @property
    def start_value(self) -> float:
        """The optimal value from the start distribution; under ``average``, the gain."""
        return float(self.verdict.optimal_value)

    @property
    def gain_bounds(self) -> tuple[float, float] | None:
        return self.verdict.figures.get("gain_bounds")

    @property
    def error_bound(self) -> float:
        return self.optimum.error_bound

    @property
    def policy_loss_bound(self) -> float:
        return self.optimum.policy_loss_bound

    @property
    def converged(self) -> bool:
        return self.optimum.converged

    @property
    def model(self) -> TabularModel:
        return self.problem.require_model("A solution")

    def act(self, observation: Any, mask: Any = None, step: int = 0) -> Any:
        """The optimal action; under a finite horizon, after ``step`` steps."""
        policy, q = self.policy, self.optimum.q
        if self.step_policies is not None:
            horizon = len(self.step_policies)
            if not 0 <= step < horizon:
                raise InputError(f"step must be from 0 to {horizon - 1}, got {step}.")
            policy = self.step_policies[step]
            state = state_number(self.model, observation)[0]
            if step and mask is not None and not np.ravel(mask)[policy[state] :][:1].all():
                # Only the first step's table is kept, and the next best action needs this step's.
                q = solve_model(self.model, gamma=self.optimum.gamma, horizon=horizon - step).q
        return act_on_model(self.model, policy, q, observation, mask)

    def policy_columns(self) -> dict[str, Any]:
        """The columns of ``policy.csv``: a row for each state that is not terminal."""
        model, rows = self.model, np.flatnonzero(~self.model.terminal)
        actions = (model.actions, self.policy[rows])
        return {"state": (model.states, rows), "action": actions, "value": self.values[rows]}

    def export(self, path: str | os.PathLike[str]) -> Path:
        """Under a finite horizon, a row says which action holds in a state from its step on."""
        model, policies = self.model, self.step_policies
        if policies is None:
            return export_csv(path, self.policy_columns())
        steps, states = np.nonzero(np.vstack([~model.terminal, policies[1:] != policies[:-1]]))
        columns = {"from_step": steps, "state": (model.states, states)}
        return export_csv(path, columns | {"action": (model.actions, policies[steps, states])})

    def write(self, folder: Path) -> Path:
        super().write(folder)
        export_csv(folder / POLICY_FILE, self.policy_columns())
        if self.step_policies is not None:
            self.export(folder / "policy_by_step.csv")
        return folder

    def stored(self) -> tuple[dict[str, Any], Parts]:
        values = {field.name: getattr(self.optimum, field.name) for field in fields(Solution)}
        arrays = {name: v for name, v in values.items() if isinstance(v, np.ndarray)}
        return {name: v for name, v in values.items() if name not in arrays}, {"solution": arrays}

    @classmethod
    def restored(cls, record: dict[str, Any], part: Callable[[str], Arrays], **common: Any) -> Self:
        values: dict[str, Any] = {
            k: tuple(v) if isinstance(v, list) else v for k, v in record.items()
        }
        values |= part("solution")
        return cls(optimum=Solution(**values), **common)

    def _own(self, values: np.ndarray) -> np.ndarray:
        return 0.0 - values if self.model.costs else values


def _verdict(problem: Problem, solution: Solution) -> Verdict:
    model = problem.require_model("Solving")
    sign, bound = model.sign, solution.error_bound
    best = sign * solution.start_value + 0.0
    # The digits that the bound vouches for, from four to ten decimals.
    digits = int(np.clip(-np.log10(max(bound, 1e-10)), 4, 10))
    shown = f"{best:,.{digits}f}".rstrip("0").rstrip(".")
    if solution.criterion == "average":
        noun, criterion = f"average {model.paid} a step", "average"
    else:
        noun = f"{'cost' if model.costs else 'value'} from the start"
        steps = f" over {count(solution.horizon, 'step')}" if solution.horizon else ""
        criterion = f"gamma {solution.gamma:g}{steps}"
    opening = "Solved." if solution.converged else "The tolerance was not reached."
    figures: dict[str, Any] = {
        "gamma": solution.gamma,
        "criterion": solution.criterion,
        "optimal_value": best,
        "error_bound": bound,
        "policy_loss_bound": solution.policy_loss_bound,
        "converged": solution.converged,
        "costs": model.costs,
        "states": model.n_states,
    }
    rows = [
        (f"Optimal {noun}", f"{shown} ({criterion})"),
        ("Proven error", f"at most {bound:.2g} in any value, rounding included"),
        ("Policy's loss", f"at most {solution.policy_loss_bound:.2g}"),
        ("Model", f"{count(model.n_states, 'state')}, {count(model.n_actions, 'action')}"),
        ("Strategy", f"{solution.strategy}, {count(solution.iterations, 'iteration')}"),
    ]
    if solution.gain_bounds:
        low, high = figures["gain_bounds"] = tuple(sorted(sign * b for b in solution.gain_bounds))
        rows.insert(1, ("It lies between", f"{low:.10g} and {high:.10g}"))
    return Verdict(
        "exact",
        "solved" if solution.converged else "tolerance not reached",
        f"{opening} The optimal {noun} is {shown}, to within {number(bound)}.",
        figures,
        rows,
        (*problem.notes, *solution.notes),
    )
