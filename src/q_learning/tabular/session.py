"""One tabular run from start to finish: slices of learning, with a look at the table now and then.

Looks fall at step counts that depend on the run alone. Slices depend on the clock, and change
nothing, so a seed fixes a run however often it is paused, saved or resumed.
"""

import time
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from q_learning.errors import InputError
from q_learning.problems.problem import Problem
from q_learning.problems.stored import Arrays
from q_learning.progress import Callback, Status
from q_learning.settings import option
from q_learning.tabular.adapting import adapt, adapted, second_chance
from q_learning.tabular.judges import ExactJudge, MeasuredJudge
from q_learning.tabular.learner import NEVER, Learner
from q_learning.tabular.records import Series, Tracker, snapshot_limit
from q_learning.tabular.settings import TEXTBOOK_GAMMA, TabularSettings
from q_learning.tabular.stepping import Stepper
from q_learning.text import count
from q_learning.verdict.exact import Grader
from q_learning.verdict.verdict import Verdict

SLICE_SECONDS = 0.05
MAX_STEPPED_SLICE = 2**13
MAX_CURVE = 1024
# Fresh starts fall between this many steps a pair and this share of the budget.
FIRST_FRESH_START, LAST_FRESH_START = 100, 0.5

REASONS = {
    "optimal": "it stopped there because the greedy policy was optimal",
    "settled": "it stopped there because greedy evaluation had ceased to improve",
    "budget": "that was the whole budget; name more steps to go on",
    "length": "as set",
    "callback": "the callback stopped it",
}
UNFINISHED_VALUES = (
    "Only the policy is finished, not the values in the table and in policy.csv. For those, name "
    "steps to train longer, or use solve."
)


class Session:
    """``named`` holds the user's settings, or with ``resolved`` those that a saved run used.

    With ``record`` off, no curve or snapshot is kept.
    """

    def __init__(
        self,
        problem: Problem,
        named: TabularSettings,
        *,
        grader: Grader | None = None,
        stepper: Stepper | None = None,
        record: bool = True,
        resolved: bool = False,
        callback: Callback | None = None,
    ) -> None:
        self.problem, self.record = problem, record
        gamma, model = discount_of(problem, named), problem.model
        self.judge: ExactJudge | MeasuredJudge
        self.tracker: Tracker | None = None

        def filled(max_steps: int) -> TabularSettings:
            return (
                replace(named, max_steps=max_steps)
                if resolved
                else named.resolved(gamma, max_steps)
            )

        if model is not None:
            if named.bins:
                raise InputError(f"{option('bins')} applies only to real-valued observations.")
            self.settings = filled(named.max_steps or problem.step_limit())
            self.learner = Learner(self.settings, model)  # first, since it may not fit in memory
            grader = grader or Grader.of(problem, gamma, callback)
            self.judge = ExactJudge(self.learner, grader, named.max_steps)
            self.tracker = Tracker(grader, self.learner.q()) if named.track else None
        else:
            if named.track:
                problem.require_model(option("track"))
            stepper = stepper or Stepper.of(problem, named)
            self.settings = filled(stepper.step_limit(problem, named))
            self.learner = Learner(self.settings, stepper)
            self.judge = MeasuredJudge(self.learner, stepper)
        self.curve = Series(MAX_CURVE)
        self.snapshots = Series(
            snapshot_limit(model.available.size) if problem.world and model else 0
        )
        self.stopped: str | None = None
        self.interruptible = False
        self._open_ended = self.settings.steps is None and self.settings.episodes is None
        self._next_look, self._budget = self.judge.gap(), self.judge.budget()
        self._slice = (
            1
            if stepper
            else max(2**18 // (self.learner.updates_a_step * self.learner.n_actions), 1)
        )
        adapts = self.settings.alpha_offset is None or self.settings.initial_value is None
        if not (record or adapts or self._open_ended or stepper):
            self._next_look = NEVER
        self._snapshot()

    @property
    def finished(self) -> bool:
        return self.stopped is not None

    @property
    def resumable(self) -> bool:
        """Always: within an episode, the stepper's trail brings the environment back."""
        return True

    def advance(self) -> None:
        learner = self.learner
        self._interruptibly(learner.compile)
        started = time.monotonic()
        while not self._at_end() and (spent := time.monotonic() - started) < SLICE_SECONDS:
            if learner.steps < self._next_look or not (learner.model or learner.between_episodes):
                self._run_slice()
            elif spent < SLICE_SECONDS / 10:
                self._look()
            else:  # a look can take long, so a signal that is being held goes first
                return

    def status(self) -> Status:
        learner, episodes = self.learner, self.settings.episodes
        returns, _ = learner.episode_means(100)
        figures = {"steps": learner.steps, "episodes": learner.episodes}
        earned = {"return": learner.sign * float(returns.mean())} if returns.size else {}
        if episodes:
            return Status("Training", learner.episodes, episodes, "episodes", figures | earned)
        return Status("Training", learner.steps, self._last_step(), "steps", figures | earned)

    def verdict(self, callback: Callback | None = None) -> Verdict:
        learner, stopped = self.learner, self.stopped or "callback"
        verdict = self.judge.verdict(callback)
        length = f"{count(learner.steps, 'step')}, {count(learner.episodes, 'episode')}"
        figures = {"steps": learner.steps, "episodes": learner.episodes, "stopped": stopped}
        notes = () if learner.model else self.problem.notes
        if stopped == "optimal" and not verdict.converged:
            notes = (UNFINISHED_VALUES,)
        rows = [("Training", f"{length}: {REASONS[stopped]}")]
        if tuned := adapted(learner):
            rows.append(("Tuned as it went", tuned))
        return verdict.extended(figures, rows, notes)

    def stored(self) -> tuple[dict[str, Any], dict[str, Arrays]]:
        learner, learner_arrays = self.learner.stored()
        judge, judge_arrays = self.judge.stored()
        record = {"learner": learner, "judge": judge, "next_look": self._next_look}
        record |= {"budget": self._budget, "stopped": self.stopped}
        parts = {"learner": learner_arrays, "judge": judge_arrays, "curve": self.curve.arrays()}
        parts["snapshots"] = self.snapshots.arrays()
        parts["track"] = self.tracker.arrays() if self.tracker else {}
        return record, parts

    def restore(self, record: dict[str, Any], parts: dict[str, Arrays]) -> None:
        self.learner.restore(record["learner"], parts["learner"])
        self.judge.restore(record["judge"], parts["judge"])
        self._next_look, self._budget = record["next_look"], record["budget"]
        self.stopped = record["stopped"] if self._open_ended else None
        self.curve = Series(MAX_CURVE, parts["curve"])
        self.snapshots = Series(self.snapshots.limit, parts["snapshots"])
        if self.tracker:
            self.tracker = Tracker(self.tracker.grader, self.learner.q(), parts["track"])

    def _interruptibly(self, work: Callable[[], Any]) -> Any:
        self.interruptible = True
        try:
            return work()
        finally:
            self.interruptible = False

    def _last_step(self) -> int:
        return self._budget if self._open_ended else self.settings.steps or NEVER

    def _at_end(self) -> bool:
        learner = self.learner
        if learner.steps >= self._last_step() or learner.episodes >= (
            self.settings.episodes or NEVER
        ):
            self.stopped = self.stopped or ("budget" if self._open_ended else "length")
        return self.finished

    def _run_slice(self) -> None:
        """Learn for ``SLICE_SECONDS``. A real environment pauses between episodes if it can."""
        learner, started = self.learner, time.monotonic()
        steps, episodes = learner.steps, learner.episodes
        rest = min(steps + self._slice, self._next_look)
        last_step = min(steps + 2 * self._slice if learner.stepper else rest, self._last_step())
        last_episode = episodes + 1 if self.tracker else self.settings.episodes or NEVER
        learner.run(last_step, last_episode, rest)
        if self.tracker and learner.episodes > episodes:
            self.tracker.add(learner.q())
        if learner.steps - steps >= self._slice:
            pace = (learner.steps - steps) / max(time.monotonic() - started, 1e-6)
            most = min(4 * self._slice, MAX_STEPPED_SLICE if learner.stepper else NEVER)
            self._slice = min(max(int(pace * SLICE_SECONDS), 1), most)

    def _look(self) -> None:
        learner = self.learner
        if self.record or self._open_ended or learner.stepper:
            figures, self.stopped = self._interruptibly(lambda: self.judge.look(self._open_ended))
            self.curve.add(steps=learner.steps, episodes=learner.episodes, **figures)
            self._snapshot()
        if not self.stopped:
            adapt(learner)
            self._next_look, self._budget = learner.steps + self.judge.gap(), self.judge.budget()
            if self._fresh_start_due():
                second_chance(learner)

    def _fresh_start_due(self) -> bool:
        """Whenever the steps double, in a run that is free to go on until it has recovered."""
        learner, steps = self.learner, self.learner.steps
        if not self._open_ended:
            return False
        first, last = FIRST_FRESH_START * learner.allowed().size, LAST_FRESH_START * self._budget
        return first <= steps <= last and steps.bit_length() < self._next_look.bit_length()

    def _snapshot(self) -> None:
        if self.record and self.snapshots.limit > 1:
            learner = self.learner
            q, visits = learner.q().astype(np.float32), learner.visits().sum(axis=1)
            self.snapshots.add(steps=learner.steps, episodes=learner.episodes, q=q, visits=visits)


def discount_of(problem: Problem, named: TabularSettings) -> float:
    if named.gamma is not None:
        return named.gamma
    if named.preset == "textbook" and not (problem.world and problem.world.gamma is not None):
        return TEXTBOOK_GAMMA
    return problem.default_gamma
