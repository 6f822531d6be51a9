"""Who looks at the table now and then, says when ``auto`` may stop, and gives the final verdict."""

import math
from typing import Any

import numpy as np

from q_learning.planning.evaluation import start_value
from q_learning.problems.stored import Arrays
from q_learning.progress import Callback
from q_learning.tabular.evidence import Estimate, estimate, simulator_verdict
from q_learning.tabular.experience import SURPRISES
from q_learning.tabular.learner import Learner
from q_learning.tabular.policy import TablePolicy
from q_learning.tabular.settings import ON_POLICY
from q_learning.tabular.stepping import Stepper
from q_learning.verdict.exact import Grader
from q_learning.verdict.reading import greedy_policy
from q_learning.verdict.rollouts import Episodes, evaluation_seed, play
from q_learning.verdict.verdict import Verdict

GROWTH = 0.2  # looks are this share of the steps so far apart
OVERRATED = (
    "The table rates the start above its optimum. A maximum over noisy entries does that, and "
    "--method double-q removes the bias."
)


class ExactJudge:
    """Grades against a model's optimum, and stops as soon as the greedy policy reaches it."""

    STEPS_A_PAIR, FEWEST_STEPS, MOST_STEPS = 15_000, 50_000_000, 2_000_000_000

    def __init__(self, learner: Learner, grader: Grader, max_steps: int | None) -> None:
        self.learner, self.grader, self.max_steps = learner, grader, max_steps
        self._pairs = int(grader.model.graded.sum())

    def budget(self) -> int:
        steps = min(max(self.STEPS_A_PAIR * self._pairs, self.FEWEST_STEPS), self.MOST_STEPS)
        return steps // self.learner.updates_a_step

    def gap(self) -> int:
        """Steps to the next look. On a large model a look is dear, so it waits longer."""
        least = self._pairs * min(max(self._pairs // 10_000, 1), 20)
        return max(least, int(GROWTH * self.learner.steps))

    def table(self) -> np.ndarray:
        """The table to hand over."""
        return self.learner.untied(self.learner.q())

    def look(self, may_stop: bool) -> tuple[dict[str, float], str | None]:
        """Figures for the curve, and the reason to stop if there is one."""
        q, value = self.table(), math.nan
        if may_stop:
            value = self.grader.policy_value(greedy_policy(q))
        errors = self.grader.errors(q)
        figures = {"max_error": errors.max(), "mean_error": errors.mean()}
        stop = "optimal" if self.grader.is_optimal(value) else None
        return figures | {"policy_value": self.learner.sign * value}, stop

    def verdict(self, callback: Callback | None) -> Verdict:
        learner, notes = self.learner, []
        if learner.settings.method in ON_POLICY and learner.clock["epsilon"] > 0:
            notes.append(
                f"{learner.settings.method} learns the value of its exploring policy, so some "
                "distance from the optimal table is expected for as long as it explores."
            )
        q, best = self.table(), self.grader.solution.start_value
        verdict = self.grader.verdict(q, learner.visits(), max_steps=self.max_steps)
        # A table that began below the optimum gets above it only by picking lucky entries.
        lifted = learner.initial_value <= best < start_value(self.grader.model, q.max(axis=1))
        if lifted and verdict.outcome == "suboptimal" and learner.settings.method != "double-q":
            notes.append(OVERRATED)
        return verdict.extended({}, notes=notes)

    def stored(self) -> tuple[dict[str, Any], Arrays]:
        return {}, {}

    def restore(self, record: dict[str, Any], arrays: Arrays) -> None:
        """It keeps nothing between looks."""


class MeasuredJudge:
    """Plays greedy episodes, and stops when they have long ceased to improve.

    Bins hide part of the state, so a binned table can get worse as it learns. Its best version is
    kept, and the verdict scores that on fresh episodes.
    """

    STEPS_A_PAIR, FEWEST_STEPS, MOST_STEPS, BINNED_STEPS = 5_000, 2_000_000, 20_000_000, 5_000_000
    FIRST_GAP, BINNED_GAP = 2_000, 50_000
    # Stopping takes this many steps a pair, and this multiple of the steps at the last improvement.
    SETTLING_STEPS, PATIENCE = 1_000, 3
    NOISY_STEPS = 200_000  # and this many in all, where chance plays a part
    SMALL_GAIN = 0.005
    LOOK_EPISODES, CONFIRMING_EPISODES = 1_000, 100
    FINAL_EPISODES, FINAL_STEPS = 100_000, 10_000

    def __init__(self, learner: Learner, stepper: Stepper) -> None:
        self.learner, self.stepper = learner, stepper
        self.binned = stepper.index.edges is not None
        self.notes = {"best": -math.inf, "best_at": 0, "bar": -math.inf, "improved_at": 0}
        self.notes |= {"older_at": 0, "newer_at": 0}
        self.tables: Arrays = {}  # "best", and two earlier tables that show how far it has moved

    def budget(self) -> int:
        if self.binned:
            return self.BINNED_STEPS
        return min(max(self.STEPS_A_PAIR * self._pairs(), self.FEWEST_STEPS), self.MOST_STEPS)

    def gap(self) -> int:
        gap = max(self.FIRST_GAP, int(GROWTH * self.learner.steps))
        return min(gap, max(self.BINNED_GAP, gap // 20)) if self.binned else gap

    def look(self, may_stop: bool) -> tuple[dict[str, float], str | None]:
        notes, steps, policy = self.notes, self.learner.steps, self._current_policy()
        if steps >= (1 + GROWTH) * notes["newer_at"]:
            self.tables |= {"older": self.tables.get("newer", policy.q), "newer": policy.q}
            notes["older_at"], notes["newer_at"] = notes["newer_at"], steps
        if not may_stop and not self.binned:
            return {"greedy_return": math.nan}, None
        returns = self._play(policy, self.LOOK_EPISODES, self.gap() / 10, steps).returns
        if self.binned and returns.mean() > notes["best"]:
            # The best of many short trials is mostly the luckiest, so a new best is tried twice.
            returns = self._play(policy, self.CONFIRMING_EPISODES, self.gap(), steps, 1).returns
            if returns.mean() > notes["best"]:
                notes["best"], notes["best_at"] = float(returns.mean()), steps
                self.tables |= {"best": policy.q, "best_seen": policy.seen}
        if returns.mean() > notes["bar"]:
            notes["bar"] = float(returns.mean() + 2 * returns.std() / math.sqrt(len(returns)))
            notes["improved_at"] = steps
        stop = may_stop and (self._unbeatable(returns) or self._settled(policy))
        return {"greedy_return": returns.mean()}, "settled" if stop else None

    def policy(self) -> TablePolicy:
        """The policy to hand over: the latest, or a binned run's best."""
        if "best" not in self.tables:
            return self._current_policy()
        q, seen = self.tables["best"], self.tables["best_seen"]
        current = self._current_policy()
        current.q[: len(q)], current.seen[:] = q, np.pad(seen, (0, len(current.q) - len(q)))
        return TablePolicy(current.index, current.actions, current.q, current.allowed, current.seen)

    def verdict(self, callback: Callback | None) -> Verdict:
        learner, policy, named = self.learner, self.policy(), self.learner.settings.eval_episodes
        taken: set[tuple[int | None, int]] = set()

        def act(observation: Any, mask: Any) -> Any:
            taken.add(choice := policy.choice(observation, mask))
            return policy.actions.values[choice[1]]

        budget = math.inf if named else max(self.FINAL_STEPS, learner.steps / 30)
        played = self._play(act, named or self.FINAL_EPISODES, budget, callback=callback)
        earlier = int(self.notes["older_at"]), self.tables.get("older")
        verdict = simulator_verdict(learner, policy, played, taken, earlier)
        if "best" not in self.tables:
            return verdict
        note = (
            f"The table kept is the one that evaluated best, at step {self.notes['best_at']:,}. "
            "The episodes above are fresh ones that played no part in choosing it."
        )
        return verdict.extended({"best_step": self.notes["best_at"]}, notes=[note])

    def stored(self) -> tuple[dict[str, Any], Arrays]:
        return dict(self.notes), dict(self.tables)

    def restore(self, record: dict[str, Any], arrays: Arrays) -> None:
        self.notes, self.tables = dict(record), dict(arrays)

    def _current_policy(self) -> TablePolicy:
        learner, stepper = self.learner, self.stepper
        seen, allowed = learner.visits().sum(axis=1) > 0, learner.allowed().copy()
        q = learner.entries() if self.binned else learner.untied(learner.entries())
        return TablePolicy(stepper.index, stepper.actions, q, allowed, seen)

    def _play(
        self, policy: Any, episodes: int, budget: float, *purpose: int, **more: Any
    ) -> Episodes:
        rates, seed = self.learner.rates, evaluation_seed(self.stepper.seed, *purpose)
        more |= {"gamma": float(rates["gamma"]), "max_steps": int(rates["max_steps"])}
        with self.stepper.lent() as env:
            return play(env, policy, episodes, seed=seed, step_budget=budget, **more)

    def _pairs(self) -> int:
        return int(np.count_nonzero(self.learner.seen.tries))

    def _unbeatable(self, returns: np.ndarray) -> bool:
        """Whether a hundred episodes all earned the best reward seen, on every step allowed."""
        clock, limit = self.learner.clock, self.learner.rates["max_steps"]
        best = max(clock["best_reward"], clock["best_last_reward"])
        return len(returns) >= self.CONFIRMING_EPISODES and 0 < best * limit <= returns.min()

    def _settled(self, policy: TablePolicy) -> bool:
        learner = self.learner
        wait = max(self.SETTLING_STEPS * self._pairs(), self.PATIENCE * self.notes["improved_at"])
        if learner.seen.tallies[SURPRISES]:
            wait = max(wait, self.NOISY_STEPS)
        elif not self.binned and learner.untried().any():
            return False
        returns, _ = learner.episode_means()
        if learner.steps < wait or returns.min() == returns.max():  # nothing found to improve on
            return False
        found: Estimate | None = None if self.binned else estimate(learner, policy)
        return found is None or found.gain <= self.SMALL_GAIN * max(abs(found.best), found.scale)
