"""Grid worlds: a map of cells, and the model that it stands for."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property, partial

import numpy as np

from q_learning.errors import InputError
from q_learning.problems.deferred import DeferredModel
from q_learning.problems.labels import Labels
from q_learning.problems.model import TabularModel, drop_residue, require_model_memory
from q_learning.settings import DEFAULT_GAMMA

OPEN, WALL, START, CLIFF = ".", "#", "S", "C"
ACTIONS = ("up", "right", "down", "left")
MOVES = ((-1, 0), (0, 1), (1, 0), (0, -1))


@dataclass(frozen=True, eq=False, repr=False)
class GridWorld:
    """A map and its rules.

    A move goes sideways with probability ``slip / 2`` each way. A wall or the edge leaves the
    agent in place and pays ``step``. An exit pays its own reward and ends the episode. A cliff cell
    pays ``fall`` and sends the agent to the start. States are numbered in reading order, skipping
    walls and cliff cells.
    """

    cells: np.ndarray  # (rows, columns) of single characters
    exits: Mapping[str, float] = field(default_factory=dict)  # the reward of each exit letter
    step_reward: float = -1.0
    fall_reward: float = -100.0
    slip: float = 0.0
    gamma: float | None = None  # the map's own discount
    name: str = "map"

    @property
    def shape(self) -> tuple[int, int]:
        return self.cells.shape[0], self.cells.shape[1]

    @cached_property
    def n_states(self) -> int:
        return int(np.count_nonzero(self._is_state))

    @property
    def n_actions(self) -> int:
        return len(ACTIONS)

    @property
    def default_gamma(self) -> float:
        """The map's own discount; else 1 where steps cost, so that a distant goal still counts."""
        if self.gamma is not None:
            return self.gamma
        return 1.0 if self.step_reward < 0 else DEFAULT_GAMMA

    @cached_property
    def positions(self) -> np.ndarray:
        """``(S, 2)``: each state's row and column."""
        return np.stack(np.nonzero(self.state_grid >= 0), axis=1, dtype=np.int32)

    @cached_property
    def state_grid(self) -> np.ndarray:
        """``(rows, columns)``: each cell's state, or -1 for a wall or a cliff cell."""
        is_state = self._is_state
        numbers = np.cumsum(is_state, dtype=np.int32).reshape(self.shape) - 1
        return np.where(is_state, numbers, np.int32(-1))

    @cached_property
    def letters(self) -> np.ndarray:
        """``(S,)``: the character on each state's cell."""
        return self.cells[self.state_grid >= 0]

    @cached_property
    def start_state(self) -> int:
        return int(np.argmax(_holds(self.letters, START)))

    def state_at(self, row: int, column: int) -> int:
        inside = 0 <= row < self.shape[0] and 0 <= column < self.shape[1]
        if not inside or self.state_grid[row, column] < 0:
            reason = "a wall or a cliff" if inside else f"outside the map of shape {self.shape}"
            raise InputError(f"Cell ({row}, {column}) is {reason}.")
        return int(self.state_grid[row, column])

    def cell_name(self, state: int) -> str:
        """A state's ``(row, column)``, as output shows it."""
        return "({}, {})".format(*self.positions[state])

    def on_grid(self, per_state: np.ndarray, fill: float = np.nan) -> np.ndarray:
        """An ``(S, ...)`` array laid out as ``(rows, columns, ...)``; ``fill`` pads it."""
        grid = np.full(self.shape + per_state.shape[1:], fill, np.result_type(per_state, fill))
        grid[self.state_grid >= 0] = per_state
        return grid

    @cached_property
    def model(self) -> TabularModel:
        turns, chances = zip(
            *(
                (turn, chance)
                for turn, chance in ((0, 1 - self.slip), (-1, self.slip / 2), (1, self.slip / 2))
                if chance > 0
            ),
            strict=True,
        )
        require_model_memory(self.n_states, 4, self.n_states * 4 * len(turns))
        is_exit = np.zeros(self.n_states, bool)
        arrival_reward = np.full(self.n_states, float(self.step_reward))
        for letter, reward in self.exits.items():
            here = _holds(self.letters, letter)
            is_exit[here], arrival_reward[here] = True, reward
        landing, fell = self._landings(~is_exit)
        # The direction really taken by each action's each outcome.
        taken = ((np.arange(4)[:, None] + np.array(turns)) % 4).ravel()
        next_states = landing.take(taken, axis=1)

        # Most states are beside no exit or cliff, and their every move just pays the step.
        odd = np.flatnonzero((is_exit[landing] | fell).view(np.uint32))
        odd_rewards = np.where(fell[odd], self.fall_reward, arrival_reward[landing[odd]])[:, taken]
        terminated = np.zeros(next_states.shape, bool)
        terminated[odd] = is_exit[next_states[odd]]
        terms = odd_rewards.reshape(len(odd), 4, len(turns)) * chances
        odd_means = terms.sum(axis=2)
        drop_residue(odd_means, abs(terms).sum(axis=2), len(turns))
        means = np.full((self.n_states, 4), float(self.step_reward))
        means[is_exit], means[np.flatnonzero(~is_exit)[odd]] = 0.0, odd_means

        offsets = np.zeros(
            4 * self.n_states + 1, np.int32 if next_states.size < 2**31 else np.int64
        )
        offsets[1:] = len(turns)
        offsets[1:].reshape(-1, 4)[is_exit] = 0
        probabilities = np.empty(next_states.shape)
        probabilities[:] = chances * 4
        return DeferredModel.of(
            partial(_listed_rewards, next_states.shape, self.step_reward, odd, odd_rewards),
            offsets=np.cumsum(offsets, out=offsets),
            next_states=next_states.ravel(),
            probabilities=probabilities.ravel(),
            terminated=terminated.ravel(),
            start=_holds(self.letters, START).astype(float),
            states=Labels(self.positions),
            actions=Labels(ACTIONS),
            expected_rewards=means,
            terminal=is_exit,
            widest_row=len(turns),
            largest_averaged_reward=float(abs(odd_rewards).max(initial=0.0)),
        )

    def is_cut_off(self) -> bool:
        """Whether the map has exits, and walls or cliffs keep the start from them all."""
        if not self.exits or self.n_states == self.cells.size:
            return False
        from scipy.ndimage import label

        regions = label(self.state_grid >= 0)[0][self.state_grid >= 0]
        return not (regions[self.model.terminal] == regions[self.start_state]).any()

    def reset(self, rng: np.random.Generator) -> int:
        return self.start_state

    def step(self, state: int, action: int, rng: np.random.Generator) -> tuple[int, float, bool]:
        return self.model.step(state, action, rng)

    def _repr_png_(self) -> bytes:
        from q_learning.views.notebook import world_png

        return world_png(self)

    def __repr__(self) -> str:
        rows, columns = self.shape
        return (
            f"GridWorld({self.name!r}, {rows}x{columns}, {self.n_states:,} states, "
            f"slip={self.slip:g}, gamma={self.default_gamma:g})"
        )

    @property
    def _is_state(self) -> np.ndarray:
        return ~(_holds(self.cells, WALL) | _holds(self.cells, CLIFF))

    def _landings(self, live: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """A row a live state: where a move in each direction ends, and whether it fell."""
        blocked, cliff = -1, -2
        cells = np.where(_holds(self.cells, CLIFF), np.int32(cliff), self.state_grid)
        padded, (rows, columns) = np.pad(cells, 1, constant_values=blocked), self.shape
        chosen = self.on_grid(live, False)
        landing = np.empty((np.count_nonzero(live), 4), np.int32)
        for move, (down, right) in enumerate(MOVES):
            ahead = padded[1 + down : 1 + down + rows, 1 + right : 1 + right + columns]
            landing[:, move] = np.where(ahead == blocked, cells, ahead)[chosen]
        fell = landing == cliff
        landing[fell] = self.start_state
        return landing, fell


def _holds(cells: np.ndarray, letter: str) -> np.ndarray:
    """``cells == letter``, by code point: NumPy compares text slowly."""
    return cells.astype("U1", copy=False).view(np.uint32) == ord(letter)


def _listed_rewards(
    shape: tuple[int, ...], step_reward: float, odd: np.ndarray, odd_rewards: np.ndarray
) -> np.ndarray:
    rewards = np.full(shape, float(step_reward))
    rewards[odd] = odd_rewards
    return rewards.ravel()
