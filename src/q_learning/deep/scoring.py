"""Score a network's greedy policy: by playing it."""

import math
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from q_learning.deep.agent import Agent
from q_learning.deep.evaluation import Score
from q_learning.deep.lanes import SerialLanes, VectorLanes
from q_learning.deep.network import Weights
from q_learning.deep.replay import TERMINATES, Replay
from q_learning.problems.masks import best_allowed
from q_learning.problems.outcomes import finite_reward
from q_learning.problems.spaces import Actions
from q_learning.progress import Callback, Status
from q_learning.verdict.rollouts import MIN_EPISODES, Episodes, evaluation_seed

# Past this many steps a score makes do with fewer episodes, but ten at least.
STEP_BUDGET = 20_000
# A risk attitude looks at a few of the episodes, so it needs this many times more.
TAIL_EPISODES = 10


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

    def choices(self, rows: np.ndarray, masks: list[Any]) -> tuple[list[Any], np.ndarray]:
        """Each row's action and ``(B, A)`` values. Where nothing is allowed, any action."""
        values = self._valuer(rows)
        if any(mask is not None for mask in masks):
            allowed = np.stack([self._actions.allowed(mask) for mask in masks])
            values = np.where(allowed, np.nan_to_num(values), -np.inf)
        return [self._actions.values[best] for best in values.argmax(1).tolist()], values


class Trial(NamedTuple):
    """Greedy episodes, with what the network predicted at the start of each."""

    played: Episodes
    predicted: np.ndarray  # (episodes,)
    # The discounted rewards as they were learned, plus the network's own value where a limit cut.
    realised: np.ndarray
    start: np.ndarray  # the first episode's first row
    steady_reward: float  # if no episode ended and every step paid the same, that reward; else 0


@dataclass
class _Tally:
    """One episode, as far as it has gone."""

    start: np.ndarray  # its first row
    first_values: np.ndarray
    rewards: list[Any] = field(default_factory=list)
    ended: bool = False
    tail: float = 0.0  # the value of the state where a limit cut it


@dataclass(frozen=True)
class Player:
    """Plays fresh episodes, in the environment that training uses or in copies of it."""

    lanes: SerialLanes | VectorLanes
    agent: Agent
    actions: Actions
    settings: Any
    replay: Replay

    def score(self, weights: Weights, episodes: int, purpose: int) -> Score:
        episodes *= TAIL_EPISODES if self.settings.risk else 1
        trial = self.trial(weights, episodes, purpose, STEP_BUDGET)
        returns = trial.played.returns
        error, mean = returns.std(ddof=1) / math.sqrt(len(returns)), returns.mean()
        if self.settings.risk:  # choosing weights by their mean return would undo the attitude
            levels = self.agent.acting_levels
            mean = np.quantile(trial.played.discounted, levels, method="inverted_cdf").mean()
        means = (mean, error, trial.predicted.mean(), trial.realised.mean())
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
        tallies: list[_Tally] = []
        while len(tallies) < episodes:
            tallies += self._round(policy, (seed + len(tallies)) % 2**30)[: episodes - len(tallies)]
            status = Status("Evaluating", len(tallies), episodes, "episodes")
            if callback and callback(status) and len(tallies) > 1:
                break
            step_budget -= sum(len(tally.rewards) for tally in tallies[-self.lanes.size :])
            if step_budget <= 0 and len(tallies) >= MIN_EPISODES:
                break
        rows, paid = [], set()
        for tally in tallies:
            rewards = _numbers(tally.rewards)
            paid.update(rewards.tolist())
            weight = chosen.gamma ** np.arange(len(rewards) + 1)
            learned = rewards.clip(-1, 1) if chosen.clip_rewards else rewards
            realised = weight[:-1] @ learned + weight[-1] * tally.tail
            earned = (rewards.sum(), weight[:-1] @ rewards, len(rewards), tally.ended)
            rows.append((*earned, tally.first_values.max(), realised))
        returns, discounted, lengths, ends, predicted, realised = map(
            np.array, zip(*rows, strict=True)
        )
        played = Episodes(returns, discounted, lengths, ends, chosen.gamma)
        steady = min(paid) if len(paid) == 1 and not played.ended.any() else 0.0
        return Trial(played, predicted.astype(float), realised, tallies[0].start, steady)

    def _round(self, policy: Greedy, seed: int) -> list[_Tally]:
        """One episode in each lane. Taking whichever end first would favour short ones."""
        starts, limit = self.lanes.reset(seed), self.settings.max_steps
        rows = np.stack([policy.row(s.observation) for s in starts])
        masks = [s.mask for s in starts]
        actions, values = policy.choices(rows, masks)
        tallies = [_Tally(row.copy(), value) for row, value in zip(rows, values, strict=True)]
        playing = set(range(len(tallies)))
        while playing:
            cut = []
            for lane, (outcome, start) in enumerate(self.lanes.step(actions)):
                if outcome and lane in playing:
                    tally = tallies[lane]
                    tally.rewards.append(outcome.reward)
                    tally.ended = bool(outcome.terminated)
                    if tally.ended or outcome.truncated or len(tally.rewards) >= limit:
                        playing.remove(lane)
                        cut += [] if tally.ended else [(tally, outcome)]
                if seen := start or (outcome if outcome and not outcome.terminated else None):
                    rows[lane], masks[lane] = policy.row(seen.observation), seen.mask
            for tally, outcome in cut:
                best = policy.values(outcome.observation, outcome.mask).max()
                tally.tail = float(best) if best > -np.inf else 0.0
            actions = policy.choices(rows, masks)[0]
        return tallies


def _numbers(rewards: list[Any]) -> np.ndarray:
    plain = all(isinstance(reward, int | float) for reward in rewards) and math.isfinite(
        sum(rewards)
    )
    return np.array(rewards if plain else list(map(finite_reward, rewards)), float)
