"""``evaluate``: measure a saved policy on fresh episodes."""

import functools
import os
import warnings
from typing import Any

from q_learning.errors import UnseenStateWarning
from q_learning.problems.options import ProblemOptions
from q_learning.problems.problem import Problem
from q_learning.problems.stored import named_again
from q_learning.progress import Callback
from q_learning.runs.run import Run, load
from q_learning.runs.solving import SolvedRun
from q_learning.settings import given
from q_learning.verdict.rollouts import Watcher, evaluation_seed, measured_verdict, play
from q_learning.verdict.settings import EvaluateSettings
from q_learning.verdict.verdict import Verdict


def evaluate(
    run: Run | str | os.PathLike[str],
    problem: Any = None,
    *,
    callback: Callback | None = None,
    **settings: Any,
) -> Verdict:
    """Play a run's greedy policy, on its own problem or on ``problem``, and say what it earned.

    ``settings`` are ``episodes``, ``seed``, ``max_steps``, and those that open a problem.
    """
    named = given(settings, EvaluateSettings, ProblemOptions)
    options = ProblemOptions.take(named)
    chosen = EvaluateSettings(**named)
    saved: Run = run if isinstance(run, Run) else load(run)
    trial = Trial(saved, named_again(saved.problem, problem, options), chosen.max_steps)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("default", UnseenStateWarning)
        played = trial.play(chosen.episodes, chosen.seed, callback=callback)
    verdict = measured_verdict(played, saved.verdict.figures.get("possible_returns", ()))
    return verdict.extended({}, notes=sorted({str(warning.message) for warning in caught})[:5])


class Trial:
    """A run's policy, set to play in a problem's simulator."""

    def __init__(self, run: Run, problem: Problem, max_steps: int | None = None) -> None:
        self.run, self.problem = run, problem
        horizon = run.settings.get("horizon")
        own = run.settings.get("max_steps") if problem.name == run.problem.name else None
        self.max_steps = max_steps or horizon or own or problem.step_limit()
        if horizon:
            self.max_steps = min(self.max_steps, horizon)
        self._step = 0
        self._timed = isinstance(run, SolvedRun) and horizon is not None
        self._by_number = functools.lru_cache(maxsize=2**16)(self._by_number)  # type: ignore[method-assign]

    def play(
        self,
        episodes: int,
        seed: int,
        *,
        env: Any = None,
        watch: Watcher | None = None,
        **more: Any,
    ) -> Any:
        """``Episodes`` in the user's terms: costs where the problem has costs."""
        model = self.problem.model

        def watched(*step: Any) -> None:
            self._step = 0 if step[-1] or step[-2] else self._step + 1
            if watch:
                watch(*step)

        played = play(
            env or self.problem.simulator(),
            self._act,
            episodes,
            gamma=self.run.verdict.figures.get("gamma", self.run.settings.get("gamma", 1.0)),
            max_steps=self.max_steps,
            seed=evaluation_seed(seed, 0, 1, 0),
            watch=watched if watch or self._timed else None,
            **more,
        )
        return played.as_costs() if model and model.costs else played

    def _act(self, observation: Any, mask: Any) -> Any:
        timing = {"step": self._step} if self._timed else {}
        if self.problem.make_env is None:
            return self._by_number(observation, **timing)
        return self.run.act(observation, mask, **timing)

    def _by_number(self, state: int, **timing: int) -> int:
        """A model's simulator speaks in numbers, and a run in labels."""
        model = self.problem.require_model("Simulating")
        same = (
            self.run.problem.model is not None and self.run.problem.model.actions == model.actions
        )
        mask = model.available[state] if model.masked and same else None
        return model.actions.number(self.run.act(model.states[state], mask, **timing), "action")
