"""The work of a comparison: all that a worker needs to run any configuration with any seed."""

import copy
import time
import traceback
from collections.abc import Generator
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from q_learning.deep.settings import DeepSettings
from q_learning.errors import InputError
from q_learning.problems.problem import Problem
from q_learning.runs.comparing.outcomes import (
    Figures,
    Outcome,
    PolicyScorer,
    stretch_means,
    stretches,
)
from q_learning.runs.comparing.plan import Named, Plan, is_network
from q_learning.settings import option
from q_learning.tabular.session import Session, discount_of
from q_learning.tabular.settings import TabularSettings
from q_learning.verdict.exact import Grader
from q_learning.verdict.verdict import Verdict

MAX_ERROR_LENGTH = 500


class Trained(NamedTuple):
    """A finished learner, in reward terms."""

    steps: int
    episodes: int
    returns: np.ndarray
    lengths: np.ndarray
    episodes_per_entry: int
    final: np.ndarray | Verdict  # with a model, the table; without, the measured verdict


@dataclass(frozen=True, eq=False)
class Job:
    problem: Problem
    plan: Plan
    gammas: list[float]  # each configuration's discount
    graders: dict[float, Grader]  # by discount; none without a model
    copies: bool  # whether each run gets its own copy of the user's environment object

    @classmethod
    def of(cls, problem: Problem, plan: Plan, copies: bool) -> "Job":
        """Solve the model, and refuse now whatever would make every run of a configuration fail."""
        chosen = list(plan.configurations.values())
        gammas = [_discount(problem, settings) for settings in chosen]
        graders = {gamma: Grader.of(problem, gamma) for gamma in set(gammas) if problem.model}
        job = cls(problem, plan, gammas, graders, copies)
        for settings, gamma in zip(chosen, gammas, strict=True):
            if is_network(settings):
                DeepSettings(**settings).resolved("vector")
            else:
                job._session(settings, gamma)
        return job

    @cached_property
    def has_networks(self) -> bool:
        return any(map(is_network, self._configurations))

    @cached_property
    def scorer(self) -> PolicyScorer:
        """Values at different discounts do not compare, so all are taken at the largest."""
        return PolicyScorer(self.graders[max(self.gammas)])

    def run(self, configuration: int, index: int) -> Generator[None, None, Outcome | str]:
        """Train with the ``index``th seed, pausing now and then. Return its outcome or error."""
        settings = self._configurations[configuration] | {"seed": self.plan.seeds[index]}
        gamma = self.gammas[configuration]
        try:
            if is_network(settings):
                trained = yield from self._network(settings)
            else:
                trained = yield from self._table(settings, gamma)
            return self._outcome(trained, gamma)
        except Exception as error:
            return _described(error)

    def run_all(self, configuration: int, indices: list[int]) -> tuple[list[Outcome | str], float]:
        """The outcomes of some seeds, and the seconds that they took."""
        started, outcomes = time.monotonic(), []
        for index in indices:
            running = self.run(configuration, index)
            while (outcome := advanced(running)) is None:
                pass
            outcomes.append(outcome)
        return outcomes, time.monotonic() - started

    @cached_property
    def _configurations(self) -> list[Named]:
        return list(self.plan.configurations.values())

    @cached_property
    def _edges(self) -> tuple[np.ndarray, np.ndarray]:
        """Those of the curve, and those of the last half."""
        budget = self.plan.budget
        return stretches(budget), np.array([budget // 2, budget])

    def _fresh_problem(self) -> Problem:
        """What an earlier run did to an environment must not reach the next."""
        if not self.copies:
            return self.problem
        env = copy.deepcopy(self.problem.simulator())
        return replace(self.problem, make_env=lambda: env)

    def _session(self, settings: Named, gamma: float) -> Session:
        problem = self.problem if self.graders else self._fresh_problem()
        grader = self.graders.get(gamma)
        return Session(problem, TabularSettings(**settings), grader=grader, record=False)

    def _table(self, settings: Named, gamma: float) -> Generator[None, None, Trained]:
        session = self._session(settings, gamma)
        while not session.finished:
            yield
            session.advance()
        learner = session.learner
        returns, lengths = learner.episode_means()
        final = learner.untied(learner.q()) if self.graders else session.verdict()
        merged = 2 ** int(learner.clock["merges"])
        return Trained(learner.steps, learner.episodes, returns, lengths, merged, final)

    def _network(self, settings: Named) -> Generator[None, None, Trained]:
        from q_learning.deep.judging import conclusion
        from q_learning.deep.preparing import prepare
        from q_learning.deep.tabulating import q_table

        problem = self._fresh_problem()
        training = prepare(problem, DeepSettings(**settings))
        learner, actors = training.learner, training.learner.actors
        while not learner.finished:
            yield
            learner.advance()
        if not learner.updates:
            raise InputError(
                f"The budget ended before the network's first update, which follows "
                f"{learner.settings.warmup_steps:,} {option('warmup_steps')}."
            )
        returns, lengths = np.array(actors.returns, float), np.array(actors.lengths)
        weights, verdict, _ = conclusion(training, problem)
        final = q_table(problem, learner.agent, weights) if self.graders else verdict
        return Trained(actors.steps, len(returns), returns, lengths, 1, final)

    def _outcome(self, trained: Trained, gamma: float) -> Outcome:
        returns, final = self.problem.sign * trained.returns + 0.0, trained.final
        spans = trained.lengths if self.plan.unit == "steps" else np.ones(len(returns))
        ends = spans.cumsum() * trained.episodes_per_entry
        curve, late = (stretch_means(returns, ends, edges) for edges in self._edges)
        figures: dict[str, Any]
        if isinstance(final, Verdict):
            figures = {"policy_value": final.policy_value, "greedy_return": final.mean_return}
        else:
            errors = self.graders[gamma].errors(final)
            figures = {"max_error": errors.max(), "mean_error": errors.mean()}
            figures |= self.scorer(final.argmax(axis=1))
        overall = returns.mean() if len(returns) else np.nan
        counts = (trained.steps, trained.episodes)
        return Outcome(Figures(*counts, late[0], overall, **figures), curve.astype(np.float32))


def advanced(running: Generator[None, None, Outcome | str]) -> Outcome | str | None:
    """Let a run go on to its next pause. If it ends instead, return what it returned."""
    try:
        return next(running)
    except StopIteration as end:
        return end.value


def _discount(problem: Problem, settings: Named) -> float:
    if is_network(settings):
        return settings.get("gamma", problem.default_gamma)
    return discount_of(problem, TabularSettings(**settings))


def _described(error: Exception) -> str:
    text = str(error)[:MAX_ERROR_LENGTH]
    if isinstance(error, InputError):
        return text
    frame = traceback.extract_tb(error.__traceback__)[-1]
    return f"{type(error).__name__}: {text} ({Path(frame.filename).name}, line {frame.lineno})"
