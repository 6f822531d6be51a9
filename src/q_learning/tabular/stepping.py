"""Serve the compiled loop with the steps of a real environment."""

import contextlib
import math
from collections.abc import Iterator
from typing import Any

import gymnasium
import numpy as np
from gymnasium.spaces import Discrete
from gymnasium.vector import VectorEnv

from q_learning.errors import InputError
from q_learning.problems.outcomes import finite_reward, well_formed
from q_learning.problems.problem import Problem
from q_learning.problems.spaces import Actions, space_record
from q_learning.problems.state_index import StateIndex
from q_learning.tabular.binning import bin_edges
from q_learning.tabular.loop import CUT, GOES_ON, PAUSED, RESET, TERMINAL
from q_learning.tabular.settings import TabularSettings
from q_learning.tabular.streams import ENVIRONMENT, seeded_streams
from q_learning.verdict.rollouts import evaluation_seed

# How many states can be reached is unknown here, so the default step limit counts at most these.
MANY_STATES = 1000


class Stepper:
    """An environment, and enough of its recent past to bring a fresh one to the same point.

    That past is ``origin``, the state of ``np_random`` at the last pause between episodes (None
    before the seeded first reset), and ``trail``, the actions and resets since.
    """

    def __init__(self, env: gymnasium.Env, index: StateIndex, seed: int) -> None:
        self.env, self.index, self.actions, self.seed = env, index, Actions(env.action_space), seed
        self.origin: dict[str, Any] | None = None
        self.trail: list[int] = []
        self.masks_vary = False  # whether one state has been shown with two masks
        self._has_stepped = False
        self._masks: dict[int, bytes] = {}  # each row's last, to notice a change cheaply

    @classmethod
    def of(
        cls, problem: Problem, named: TabularSettings, index: StateIndex | None = None
    ) -> "Stepper":
        """Make the problem's environment. ``index`` is a saved run's, which it must fit."""
        env = problem.simulator()
        if isinstance(env, VectorEnv):
            raise InputError("A table learns from one environment, not from a vector of them.")
        Actions(env.action_space)
        seed = problem.env_seed
        if seed is None:
            seed = int(seeded_streams(named.seed)[ENVIRONMENT]) >> 33  # some take only 31 bits
        if index is None:
            StateIndex(env.observation_space)  # refuses what is too large before any survey
            limit = named.max_steps or problem.step_limit()
            edges = bin_edges(env, named.bins, limit, evaluation_seed(seed, 0, 0, 0))
            index = StateIndex(env.observation_space, edges)
        elif space_record(env.observation_space) != space_record(index.coordinates.space):
            raise InputError(
                f"The run was trained on observations from {index.coordinates.space}, and this "
                f"environment has {env.observation_space}."
            )
        return cls(env, index, seed)

    def step_limit(self, problem: Problem, named: TabularSettings) -> int:
        return named.max_steps or problem.step_limit(int(min(self.index.n_possible, MANY_STATES)))

    def serve(
        self, loop: Iterator[int], inbox: np.ndarray, allowed: np.ndarray, clock: Any
    ) -> None:
        """Answer the loop's requests until it pauses. Every line here runs on every step."""
        step = self.env.step if self._has_stepped else self._first_step
        values, remember = self.actions.values, self.trail.append
        rows, key, masks = self.index.rows, self.index.key, self._masks
        post: Any = inbox.data  # a memoryview is written faster than an array
        isfinite, plain = math.isfinite, isinstance(self.index.coordinates.space, Discrete)
        for request in loop:
            if request >= 0:
                observation, reward, terminal, cut, info = step(values[request])
            elif request == PAUSED:
                break
            else:
                (observation, info), reward, terminal, cut = self._reset(), 0.0, False, False
            try:
                row = rows[observation if plain else key(observation)]
                post[1] = reward
                if not isfinite(reward):
                    raise ValueError
            except (LookupError, TypeError, ValueError):
                row, post[1] = self._checked(observation, reward, request, clock)
            if (masks or "action_mask" in info) and not terminal:
                mask = info.get("action_mask")
                if type(mask) is not np.ndarray or mask.tobytes() != masks.get(row):
                    self._apply(mask, row, allowed, request, clock, cut)
            post[0] = row
            post[2] = TERMINAL if terminal else CUT if cut else GOES_ON
            remember(request)
        if clock["state"] == RESET and self.trail:
            self.origin, self.trail = dict(self._bits().state), []

    def replay(self) -> int | None:
        """Bring the environment to where the run stopped. Return the row of its state, if any."""
        if self.origin is not None:
            self.env.reset(seed=self.seed)
            self._bits().state = self.origin
        requests, self.trail, over = self.trail, [], True
        for request in requests:
            if request == RESET:
                (observation, _), over = self._reset(), False
            elif over:
                return None
            else:
                observation, _, terminal, cut, _ = self.env.step(self.actions.values[request])
                over = terminal or cut
            self.trail.append(request)
        return None if over else self.index.find(observation)

    @contextlib.contextmanager
    def lent(self) -> Iterator[gymnasium.Env]:
        """Lend the environment between episodes, and get it back with its random stream intact."""
        generator, bits = self.env.np_random, self._bits()
        state = bits.state
        try:
            yield self.env
        finally:
            bits.state = state
            self.env.np_random = generator

    def _reset(self) -> tuple[Any, dict[str, Any]]:
        seed = None if self.trail or self.origin else self.seed
        return well_formed("reset", self.env.reset(seed=seed))

    def _first_step(self, action: Any) -> Any:
        self._has_stepped = True
        return well_formed("step", self.env.step(action))

    def _bits(self) -> Any:
        generator: Any = self.env.np_random  # older code puts a RandomState here
        return getattr(generator, "bit_generator", None) or generator._bit_generator

    def _checked(
        self, observation: Any, reward: Any, request: int, clock: Any
    ) -> tuple[int, float]:
        with _placed(request, clock):
            number = finite_reward(reward)
            return self.index.add(observation), number

    def _apply(
        self, mask: Any, row: int, allowed: np.ndarray, request: int, clock: Any, cut: bool
    ) -> None:
        with _placed(request, clock):
            flags = self.actions.allowed(mask)
            if not flags.any():
                if cut:  # no action follows, and the bootstrap keeps the state's last real mask
                    return
                raise InputError("The action mask allows nothing, yet the episode has not ended.")
        if row in self._masks or not allowed[row].all():
            self.masks_vary |= not np.array_equal(allowed[row], flags)
        allowed[row] = flags
        self._masks[row] = mask.tobytes() if type(mask) is np.ndarray else b""


@contextlib.contextmanager
def _placed(request: int, clock: Any) -> Iterator[None]:
    """Put the step and the episode in front of an error."""
    try:
        yield
    except InputError as error:
        step = "the reset" if request == RESET else f"step {clock['steps'] + 1:,}"
        raise InputError(f"At {step}, in episode {clock['episodes'] + 1:,}: {error}") from None
