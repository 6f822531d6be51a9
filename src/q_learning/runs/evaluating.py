"""``evaluate``: measure a saved policy on fresh episodes."""

import functools
import os
import warnings
from typing import Any

from q_learning.errors import InputError, UnseenStateWarning
from q_learning.problems.labels import plain
from q_learning.problems.opening import open_problem
from q_learning.problems.options import ProblemOptions
from q_learning.problems.problem import Problem
from q_learning.problems.stored import named_again
from q_learning.progress import Callback
from q_learning.runs.fitted import FittedRun
from q_learning.runs.recording import Recorder, exploring
from q_learning.runs.run import Run, load
from q_learning.runs.solving import SolvedRun
from q_learning.settings import given
from q_learning.verdict.rollouts import Policy, Watcher, evaluation_seed, measured_verdict, play
from q_learning.verdict.settings import RANDOM, EvaluateSettings, RecordSettings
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
    ``record`` names a CSV file for the episodes, and ``epsilon`` mixes in random actions. The
    ``run`` called "random" takes nothing else.
    """
    named = given(settings, EvaluateSettings, RecordSettings, ProblemOptions)
    options, logging = ProblemOptions.take(named), RecordSettings.take(named)
    chosen = EvaluateSettings(**named)
    saved: Run | None = run if isinstance(run, Run) else None if run == RANDOM else load(run)
    if problem is None and (saved is None or isinstance(saved, FittedRun)):
        whose = "A policy from a log" if saved else "The random policy"
        raise InputError(f"{whose} has no simulator of its own. Name a problem to play in.")
    opened = (
        named_again(saved.problem, problem, options) if saved else open_problem(problem, options)
    )
    trial, env = Trial(saved, opened, chosen.max_steps), opened.simulator()
    recorder = Recorder(logging.record, opened, env) if logging.record else None
    policy: Policy = trial.act
    if logging.epsilon or not saved:
        policy = exploring(policy, env, logging.epsilon if saved else 1.0, chosen.seed)
    if recorder:
        policy = recorder.watching(policy)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("default", UnseenStateWarning)
        played = trial.play(
            chosen.episodes, chosen.seed, env=env, policy=policy, watch=recorder, callback=callback
        )
    possible = saved.verdict.figures.get("possible_returns", ()) if saved else ()
    name = RANDOM if not saved else "epsilon-greedy" if logging.epsilon else "greedy"
    verdict = measured_verdict(played, possible, name)
    where = [f"{key}={value}" for key, value in opened.source.get("options", {}).items()]
    verdict = verdict.extended(
        {"played_on": opened.name}, [("Played on", ", ".join([opened.name, *where]))]
    )
    if saved and saved.settings.get("average"):
        rate = float(played.returns.sum() / played.lengths.sum())
        verdict = verdict.extended({"mean_per_step": rate}, [("Mean a step", f"{rate:.6g}")])
    if recorder:
        path, rows = str(recorder.write()), len(recorder.rows)
        verdict = verdict.extended({"log": path, "rows": rows}, [("Log", f"{path}, {rows:,} rows")])
    return verdict.extended({}, notes=sorted({str(warning.message) for warning in caught})[:5])


class Trial:
    """A run's policy, set to play in a problem's simulator. With no run, ``play`` needs one."""

    def __init__(self, run: Run | None, problem: Problem, max_steps: int | None = None) -> None:
        self.run, self.problem = run, problem
        horizon = own = None
        self.gamma = problem.default_gamma
        if run is not None:
            horizon = run.settings.get("horizon")
            own = run.settings.get("max_steps") if problem.name == run.problem.name else None
            self.gamma = run.verdict.figures.get("gamma", run.settings.get("gamma", 1.0))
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
        policy: Policy | None = None,
        watch: Watcher | None = None,
        **more: Any,
    ) -> Any:
        """``Episodes`` in the user's terms: costs where the problem has costs."""
        model = self.problem.model

        def watched(*step: Any) -> None:
            self._step = 0 if step[-1] or step[-2] else self._step + 1
            if watch:
                watch(*step)

        env, choose = env or self.problem.simulator(), policy or self.act
        accepted: set[Any] = set()

        def checked(observation: Any, mask: Any) -> Any:
            action = choose(observation, mask)
            if (label := plain(action)) not in accepted:
                if action not in env.action_space:
                    raise InputError(
                        f"The policy takes the action {label!r}, and the actions of "
                        f"{self.problem.name} are {env.action_space}."
                    )
                accepted.add(label)
            return action

        played = play(
            env,
            checked,
            episodes,
            gamma=self.gamma,
            max_steps=self.max_steps,
            seed=evaluation_seed(seed, 0, 1, 0),
            watch=watched if watch or self._timed else None,
            **more,
        )
        return played.as_costs() if model and model.costs else played

    def act(self, observation: Any, mask: Any) -> Any:
        assert self.run is not None
        timing = {"step": self._step} if self._timed else {}
        if self.problem.make_env is None:
            return self._by_number(observation, **timing)
        return self.run.act(observation, mask, **timing)

    def _by_number(self, state: int, **timing: int) -> int:
        """A model's simulator speaks in numbers, and a run in labels."""
        assert self.run is not None
        model = self.problem.require_model("Simulating")
        if isinstance(self.run, FittedRun):
            return self.run.act_in(model, state)
        same = (
            self.run.problem.model is not None and self.run.problem.model.actions == model.actions
        )
        mask = model.available[state] if model.masked and same else None
        return model.actions.number(self.run.act(model.states[state], mask, **timing), "action")
