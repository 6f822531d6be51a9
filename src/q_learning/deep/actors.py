"""Act in environments and fill replay.

Each episode of an ordinary environment has a seed of its own. So an episode's seed and actions are
all that a checkpoint needs to bring the environment back to the middle of it.
"""

import random
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from gymnasium import Env
from gymnasium.vector import VectorEnv

from q_learning.deep.inputs import Inputs
from q_learning.deep.lanes import VectorLanes
from q_learning.deep.replay import Replay
from q_learning.errors import InputError
from q_learning.problems.outcomes import finite_reward, well_formed
from q_learning.problems.spaces import Actions
from q_learning.settings import option

Valuer = Callable[[np.ndarray], np.ndarray]
LARGEST_REWARD = 1e30


@dataclass
class Episode:
    """An episode in progress."""

    seed: int
    actions: list[int] = field(default_factory=list)
    rewards: list[float] = field(default_factory=list)
    repeats: int = 0  # further steps for which a random action is held
    exploring: bool = False  # the action now being taken is a random one


class Actors:
    """The bookkeeping and exploration of any number of lanes. A subclass steps them."""

    def __init__(
        self, inputs: Inputs, actions: Actions, replay: Replay, settings: Any, seed: int
    ) -> None:
        self.inputs, self.actions, self.replay, self.settings = inputs, actions, replay, settings
        self.steps = self.begun = 0
        self.returns: list[float] = []
        self.lengths: list[int] = []
        self.episodes: list[Episode | None] = [None] * replay.lanes
        self.rows = np.zeros((replay.lanes, *inputs.shape), inputs.dtype)
        self.masks = np.ones((replay.lanes, actions.n), bool)
        self.on_episode: Callable[[list[float], bool], None] | None = None
        self.random = random.Random(f"explore {settings.seed}")
        self._first_seed = random.Random(f"environment {seed}").getrandbits(31)

    @property
    def idle(self) -> bool:
        """Whether evaluation may borrow the environment now."""
        raise NotImplementedError

    def step(self, valuer: Valuer, most: float) -> None:
        """Take one step in every lane, and count no more than ``most`` of them."""
        raise NotImplementedError

    def interrupt(self) -> None:
        """Hear that something else has stepped the environment."""

    @property
    def epsilon(self) -> float:
        chosen = self.settings
        if self.steps < chosen.warmup_steps:
            return 1.0
        left = max(0.0, 1 - self.steps / chosen.exploration_steps)
        return chosen.epsilon_end + left * (chosen.epsilon_start - chosen.epsilon_end)

    def stored(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        episodes = [e and {"seed": e.seed, "repeats": e.repeats} for e in self.episodes]
        arrays = {"random": np.array(self.random.getstate()[1]), "rows": self.rows.copy()}
        for lane, episode in enumerate(self.episodes):
            if episode:
                arrays[f"actions.{lane}"] = np.array(episode.actions, np.int32)
        return {"steps": self.steps, "begun": self.begun, "episodes": episodes}, arrays

    def restore(self, record: dict[str, Any], arrays: dict[str, np.ndarray]) -> None:
        self.steps, self.begun = record["steps"], record["begun"]
        self.random.setstate((3, tuple(arrays["random"].tolist()), None))

    def _choose(self, valuer: Valuer) -> list[int]:
        epsilon = self.epsilon
        if len(self.episodes) == 1:  # the usual case, kept free of lists and of axes
            action = self._explore(0, epsilon)
            return [action if action >= 0 else int(self._allowed_values(valuer).argmax())]
        chosen = [self._explore(lane, epsilon) for lane in range(len(self.episodes))]
        if -1 not in chosen:
            return chosen
        best = self._allowed_values(valuer).argmax(1).tolist()
        return [best[lane] if action < 0 else action for lane, action in enumerate(chosen)]

    def _allowed_values(self, valuer: Valuer) -> np.ndarray:
        if self.replay.barred is None:
            return valuer(self.rows)
        return np.where(self.masks, np.nan_to_num(valuer(self.rows)), -np.inf)

    def _explore(self, lane: int, epsilon: float) -> int:
        """A random action, or -1 to act greedily."""
        episode, draw = self.episodes[lane], self.random.random
        if episode is None:
            return 0
        episode.exploring = True
        if episode.repeats and self.masks[lane, episode.actions[-1]]:
            episode.repeats -= 1
            return episode.actions[-1]
        episode.repeats = 0
        if draw() >= epsilon:
            episode.exploring = False
            return -1
        # It is held for n steps or more with probability 1 / n: long runs reach far states.
        episode.repeats = min(self.settings.max_repeat, int(1 / (1 - draw()))) - 1
        allowed = self.masks[lane].nonzero()[0]
        return int(allowed[int(draw() * len(allowed))])

    def _next_seed(self, count: int = 1) -> int:
        """The first of ``count`` consecutive seeds that have not been used."""
        self.begun += count
        return (self._first_seed + self.begun - count + 1) % 2**31

    def _begin(self, lane: int, seed: int, observation: Any, mask: Any) -> None:
        row, allowed = self._read(observation, mask, over=False)
        self.replay.begin(lane, row, allowed)
        self._show(lane, row, allowed)
        self.episodes[lane] = Episode(seed)

    def _record(
        self, lane: int, action: int, observation: Any, mask: Any, reward: Any, ended: Any, cut: Any
    ) -> None:
        episode, chosen = self.episodes[lane], self.settings
        assert episode is not None
        over = ended or cut or len(episode.actions) + 1 >= chosen.max_steps
        row, allowed = self._read(observation, mask, over)
        reward = self._checked(reward)
        if self.replay.stack > 1 and not np.array_equal(row[:-1], self.rows[lane, 1:]):
            raise InputError(
                f"At step {self.steps + 1:,} the observation is not the last one moved on by a "
                f"frame. Set {option('frame_stack')} to 1 to store whole observations."
            )
        # A state that offers no action is worth nothing more, however the episode ended.
        ended = bool(ended or (over and allowed is not None and not allowed.any()))
        self.replay.add(lane, action, self.learned(reward), ended, row, allowed, episode.exploring)
        self._show(lane, row, allowed)
        self.steps += 1
        episode.actions.append(action)
        episode.rewards.append(reward)
        if over:
            self.episodes[lane] = None
            self.returns.append(sum(episode.rewards))
            self.lengths.append(len(episode.rewards))
            if self.on_episode:
                self.on_episode(episode.rewards, ended)

    def learned(self, reward: float) -> float:
        """A reward as the agent learns from it."""
        return max(-1.0, min(1.0, reward)) if self.settings.clip_rewards else reward

    def _checked(self, reward: Any) -> float:
        if isinstance(reward, int | float) and -LARGEST_REWARD < reward < LARGEST_REWARD:
            return float(reward)
        try:
            return finite_reward(reward, LARGEST_REWARD)
        except InputError as error:
            raise InputError(f"At step {self.steps + 1:,}: {error}") from None

    def _read(
        self, observation: Any, mask: Any, over: bool
    ) -> tuple[np.ndarray, np.ndarray | None]:
        try:
            row = self.inputs.row(observation)
            allowed = None if mask is None else self.actions.allowed(mask)
            if allowed is not None and not over and not allowed.any():
                raise InputError("The action mask allows nothing, yet the episode goes on.")
        except InputError as error:
            raise InputError(f"At step {self.steps + 1:,}: {error}") from None
        return row, allowed

    def _show(self, lane: int, row: np.ndarray, allowed: np.ndarray | None) -> None:
        self.rows[lane] = row
        if allowed is not None or self.replay.barred is not None:
            self.masks[lane] = True if allowed is None else allowed


class SerialActors(Actors):
    """Ordinary environments, stepped one after another."""

    def __init__(self, envs: list[Env], *common: Any) -> None:
        super().__init__(*common)
        self.envs = envs

    @property
    def idle(self) -> bool:
        return self.episodes[0] is None

    def step(self, valuer: Valuer, most: float) -> None:
        if None in self.episodes:
            for lane, env in enumerate(self.envs):
                if self.episodes[lane] is None:
                    seed = self._next_seed()
                    observation, info = well_formed("reset", env.reset(seed=seed))
                    self._begin(lane, seed, observation, info.get("action_mask"))
        for lane, action in enumerate(self._choose(valuer)):
            if lane < most:
                result = self.envs[lane].step(self.actions.values[action])
                seen, reward, ended, cut, info = (
                    result if self.steps else well_formed("step", result)
                )
                self._record(lane, action, seen, info.get("action_mask"), reward, ended, cut)

    def restore(self, record: dict[str, Any], arrays: dict[str, np.ndarray]) -> None:
        """Play each unfinished episode again. One that comes out differently is left as cut."""
        super().restore(record, arrays)
        for lane, saved in enumerate(record["episodes"]):
            if saved:
                episode = Episode(saved["seed"], arrays[f"actions.{lane}"].tolist())
                episode.repeats = saved["repeats"] if episode.actions else 0
                if self._replayed(lane, episode) and np.array_equal(
                    self.rows[lane], arrays["rows"][lane]
                ):
                    self.episodes[lane] = episode

    def _replayed(self, lane: int, episode: Episode) -> bool:
        observation, info = self.envs[lane].reset(seed=episode.seed)
        for action in episode.actions:
            if not self.actions.allowed(info.get("action_mask"))[action]:
                return False
            observation, reward, ended, cut, info = self.envs[lane].step(
                self.actions.values[action]
            )
            episode.rewards.append(float(reward))
            if ended or cut:
                return False
        self._show(lane, *self._read(observation, info.get("action_mask"), over=False))
        return True


class VectorActors(Actors):
    """A vector environment. Its lanes can only be reset together, which cuts their episodes."""

    def __init__(self, env: VectorEnv, *common: Any) -> None:
        super().__init__(*common)
        self.lanes = VectorLanes(env)
        self.interrupt()

    @property
    def idle(self) -> bool:
        # Cutting any sooner could keep the late part of an episode out of replay for ever.
        return self._finished.min() >= 2 or self._stale

    def interrupt(self) -> None:
        self._stale, self._finished = True, np.zeros(len(self.episodes), int)

    def step(self, valuer: Valuer, most: float) -> None:
        if self._stale:
            for lane, first in enumerate(self.lanes.reset(self._next_seed(len(self.episodes)))):
                self._begin(lane, 0, *first)
            self._stale = False
        actions, last = self._choose(valuer), self.steps + most
        results = self.lanes.step([self.actions.values[action] for action in actions])
        for lane, (outcome, start) in enumerate(results):
            if outcome and self.steps < last:
                self._record(lane, actions[lane], *outcome)
                if outcome.terminated or outcome.truncated:
                    self._finished[lane] += 1
                elif self.episodes[lane] is None:  # max_steps cut it, unknown to the environment
                    self.interrupt()
            if start:
                self._begin(lane, 0, *start)
