"""Score a network's greedy policy: by playing it, or exactly where there is a model."""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from gymnasium.vector import VectorEnv

from q_learning.deep.agent import Agent
from q_learning.deep.evaluation import Score
from q_learning.deep.network import Weights
from q_learning.deep.replay import TERMINATES, Replay
from q_learning.deep.vector import Outcome, Start, VectorLanes
from q_learning.problems.masks import best_allowed
from q_learning.problems.problem import Problem
from q_learning.problems.spaces import Actions
from q_learning.progress import Callback
from q_learning.verdict.rollouts import Episodes, evaluation_seed, play

if TYPE_CHECKING:
    from q_learning.verdict.exact import Grader

# Past this many steps a score makes do with fewer episodes, but ten at least.
STEP_BUDGET = 20_000
TABLE_CHUNK = 256


class Greedy:
    """The greedy policy of some weights, in the environment's own values."""

    def __init__(self, agent: Agent, actions: Actions, weights: Weights) -> None:
        self.row, self._actions, self._valuer = agent.inputs.row, actions, agent.valuer(weights)

    def values(self, observation: Any, mask: Any = None) -> np.ndarray:
        """``(A,)``, with -inf for the actions that the mask bars."""
        values = self._valuer(self.row(observation)[None])[0]
        return values if mask is None else np.where(self._actions.allowed(mask), values, -np.inf)

    def __call__(self, observation: Any, mask: Any = None) -> Any:
        values, actions = self.values(observation), self._actions
        best = values.argmax() if mask is None else best_allowed(values, actions.allowed(mask))
        return actions.values[best]


class Trial(NamedTuple):
    """Greedy episodes, with what the network predicted at the start of each."""

    played: Episodes
    predicted: np.ndarray  # (episodes,)
    # The discounted rewards as they were learned, plus the network's own value where a limit cut.
    realised: np.ndarray
    start: np.ndarray  # the first episode's first row
    steady_reward: float  # if no episode ended and every step paid the same, that reward; else 0


class _Tally:
    """One episode's running sums."""

    def __init__(self, policy: Greedy, observation: Any, mask: Any) -> None:
        self.policy, self.start = policy, policy.row(observation).copy()
        self.predicted = float(policy.values(observation, mask).max())
        self.rewards: list[float] = []
        self.tail, self.ended, self.over = 0.0, False, False

    def add(self, outcome: Outcome) -> None:
        self.rewards.append(outcome.reward)
        self.ended, self.over = outcome.terminated, outcome.terminated or outcome.truncated
        if self.over and not self.ended:
            best = self.policy.values(outcome.observation, outcome.mask).max()
            self.tail = float(best) if best > -np.inf else 0.0


@dataclass(frozen=True)
class Player:
    """Plays fresh episodes in the environment that training uses."""

    env: Any
    agent: Agent
    actions: Actions
    settings: Any
    replay: Replay

    def score(self, weights: Weights, episodes: int, purpose: int) -> Score:
        trial = self.trial(weights, episodes, purpose, STEP_BUDGET)
        returns = trial.played.returns
        error = returns.std(ddof=1) / math.sqrt(len(returns))
        means = (returns.mean(), error, trial.predicted.mean(), trial.realised.mean())
        cost = int(trial.played.lengths.sum())
        return Score(*means, cost, self._survived(trial.steady_reward))

    def _survived(self, steady_reward: float) -> bool:
        """Whether the task is to last, and lasting to the limit was all that there was to earn."""
        if steady_reward <= 0:
            return False
        used = slice(self.replay.used)
        can_fail = (self.replay.kinds[used] == TERMINATES).any()
        return bool(can_fail and self.replay.rewards[used].max() <= np.float32(steady_reward))

    def trial(
        self,
        weights: Weights,
        episodes: int,
        purpose: int,
        step_budget: float = math.inf,
        callback: Callback | None = None,
    ) -> Trial:
        policy, chosen = Greedy(self.agent, self.actions, weights), self.settings
        seed = evaluation_seed(chosen.seed, purpose)
        if isinstance(self.env, VectorEnv):
            tallies = self._in_lanes(policy, episodes, seed)
        else:
            tallies = self._in_turn(policy, episodes, seed, step_budget, callback)
        rows = []
        for tally in tallies:
            rewards = np.array(tally.rewards)
            weight = chosen.gamma ** np.arange(len(rewards) + 1)
            learned = rewards.clip(-1, 1) if chosen.clip_rewards else rewards
            realised = weight[:-1] @ learned + weight[-1] * tally.tail
            earned = (rewards.sum(), weight[:-1] @ rewards, len(rewards), tally.ended)
            rows.append((*earned, tally.predicted, realised))
        returns, discounted, lengths, ends, predicted, realised = map(
            np.array, zip(*rows, strict=True)
        )
        played = Episodes(returns, discounted, lengths, ends, chosen.gamma)
        paid = {reward for tally in tallies for reward in tally.rewards}
        steady = min(paid) if len(paid) == 1 and not played.ended.any() else 0.0
        return Trial(played, predicted, realised, tallies[0].start, steady)

    def _in_turn(
        self, policy: Greedy, episodes: int, seed: int, budget: float, callback: Callback | None
    ) -> list[_Tally]:
        tallies: list[_Tally] = []
        env: Any = _MaskKeeper(self.env)

        def act(observation: Any, mask: Any) -> Any:
            if not tallies or tallies[-1].over:
                tallies.append(_Tally(policy, observation, mask))
            return policy(observation, mask)

        def watch(_: Any, __: Any, reward: float, following: Any, ended: bool, cut: bool) -> None:
            tallies[-1].add(Outcome(following, env.mask, reward, ended, cut))

        limits = {"gamma": self.settings.gamma, "max_steps": self.settings.max_steps}
        play(
            env,
            act,
            episodes,
            seed=seed,
            step_budget=budget,
            watch=watch,
            callback=callback,
            **limits,
        )
        return tallies

    def _in_lanes(self, policy: Greedy, episodes: int, seed: int) -> list[_Tally]:
        """Rounds of each lane's first episode. Taking those that end first favours short ones."""
        lanes, tallies = VectorLanes(self.env), []
        for played in range(0, episodes, self.env.num_envs):
            views = lanes.reset((seed + played) % 2**31)
            running = [_Tally(policy, *view) for view in views]
            while not all(tally.over for tally in running):
                for lane, (outcome, start) in enumerate(lanes.step([policy(*v) for v in views])):
                    if outcome and not (tally := running[lane]).over:
                        late = len(tally.rewards) + 1 >= self.settings.max_steps
                        tally.add(outcome._replace(truncated=outcome.truncated or late))
                    views[lane] = start or Start(*outcome[:2])  # type: ignore[index]
            tallies += running
        return tallies[:episodes]


class _MaskKeeper:
    """An environment that remembers its last mask, which ``play`` does not show a watcher."""

    def __init__(self, env: Any) -> None:
        self._env, self.reset, self.mask = env, env.reset, None

    def step(self, action: Any) -> Any:
        result = self._env.step(action)
        self.mask = result[-1].get("action_mask")
        return result


@dataclass(frozen=True)
class ExactScorer:
    """Reads a network as a table over a model's states, and scores that exactly."""

    grader: "Grader"
    agent: Agent

    def score(self, weights: Weights, episodes: int, purpose: int) -> Score:
        model, q = self.grader.model, q_table(self.grader.problem, self.agent, weights)
        value = self.grader.policy_value(q.argmax(1))
        starts = np.flatnonzero(model.start)
        predicted = float(model.start[starts] @ q[starts].max(1))
        return Score(value, 0.0, predicted, value, 0, self.grader.is_optimal(value))


def model_rows(problem: Problem, agent: Agent, states: np.ndarray) -> np.ndarray:
    """The rows of a model's states. An environment shows its labels; a bare model, its numbers."""
    labels = problem.require_model("A table").states
    shown = (
        states.tolist() if problem.make_env is None else map(labels.__getitem__, states.tolist())
    )
    return np.stack([agent.inputs.row(observation) for observation in shown])


def q_table(problem: Problem, agent: Agent, weights: Weights) -> np.ndarray:
    """``(S, A)``: the network's values, -inf for an action not on offer, 0 in a terminal state."""
    model, valuer = problem.require_model("A table"), agent.valuer(weights)
    size = min(TABLE_CHUNK, model.n_states)
    # Chunks of one size are compiled once; the last is filled up by starting again.
    chunks = np.resize(np.arange(model.n_states), (-(-model.n_states // size), size))
    q = np.concatenate([valuer(model_rows(problem, agent, chunk)) for chunk in chunks])
    q = np.where(model.available, q[: model.n_states].astype(float), -np.inf)
    return np.where(model.terminal[:, None], 0.0, q)
