"""The small ``Environment`` protocol, and the bridges between it and Gymnasium's interface."""

from typing import Any, Protocol, runtime_checkable

import gymnasium
import numpy as np
from gymnasium import spaces

from q_learning.errors import InputError
from q_learning.problems.model import TabularModel


@runtime_checkable
class Environment(Protocol):
    """A simulator whose states and actions are numbers from 0. It draws only from ``rng``."""

    @property
    def n_states(self) -> int: ...

    @property
    def n_actions(self) -> int: ...

    def reset(self, rng: np.random.Generator) -> int: ...

    def step(self, state: int, action: int, rng: np.random.Generator) -> tuple[int, float, bool]:
        """The next state, the reward, and whether the episode has ended."""


class GymnasiumEnvironment:
    """A Gymnasium environment that is always stepped for real, whatever table it exposes.

    ``train`` takes any discrete spaces through it. Its own ``reset`` and ``step`` follow the
    ``Environment`` protocol, need ``Discrete`` spaces, and leave a time limit in ``truncated``.
    """

    def __init__(self, env: gymnasium.Env, seed: int = 0) -> None:
        self.env, self.seed = env, seed
        self.truncated = False
        self._next_seed: int | None = seed

    @property
    def n_states(self) -> int:
        return len(numbered(self.env.observation_space))

    @property
    def n_actions(self) -> int:
        return len(numbered(self.env.action_space))

    def reset(self, rng: np.random.Generator | None = None) -> int:
        observation, _ = self.env.reset(seed=self._next_seed)
        self._next_seed, self.truncated = None, False
        return numbered(self.env.observation_space).index(int(observation))

    def step(
        self, state: int, action: int, rng: np.random.Generator | None = None
    ) -> tuple[int, float, bool]:
        value = numbered(self.env.action_space)[action]
        observation, reward, terminated, self.truncated, _ = self.env.step(value)
        next_state = numbered(self.env.observation_space).index(int(observation))
        return next_state, float(reward), bool(terminated)

    def __repr__(self) -> str:
        return f"GymnasiumEnvironment({self.env}, seed={self.seed})"


class ProtocolEnv(gymnasium.Env):
    """An ``Environment`` behind Gymnasium's interface. A model's action sets become masks."""

    def __init__(self, environment: Environment) -> None:
        self.environment = environment
        self.observation_space = spaces.Discrete(environment.n_states)
        self.action_space = spaces.Discrete(environment.n_actions)
        self._state = 0
        self._masks = None
        if isinstance(environment, TabularModel) and environment.masked:
            self._masks = environment.available.view(np.int8)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[int, dict[str, Any]]:
        super().reset(seed=seed)
        self._state = self.environment.reset(self.np_random)
        return self._state, self._info()

    def step(self, action: int) -> tuple[int, float, bool, bool, dict[str, Any]]:
        self._state, reward, ended = self.environment.step(self._state, action, self.np_random)
        return self._state, reward, ended, False, self._info()

    def _info(self) -> dict[str, Any]:
        return {} if self._masks is None else {"action_mask": self._masks[self._state]}


def numbered(space: gymnasium.Space) -> range:
    """The values of a ``Discrete`` space."""
    if not isinstance(space, spaces.Discrete):
        raise InputError(f"Expected a Discrete space, got {space}.")
    return range(int(space.start), int(space.start + space.n))
