"""Replay on the host. Each frame is stored once, in its own type.

Every environment (a "lane") has a ring of slots, interleaved with the other lanes' rings. A slot
holds a frame and the transition that left it, if there is one; the next frame is in the lane's next
slot. An episode's last frame has a slot with no transition, so a time limit needs no flag: an
n-step sum stops there and bootstraps from it. An episode of stacked frames begins by storing its
whole first stack, so no stack reaches into another episode.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from q_learning.errors import InputError, require_memory
from q_learning.settings import option

NO_TRANSITION, CONTINUES, TERMINATES = 0, 1, 2
SMALLEST_ERROR = 1e-4


class Batch(NamedTuple):
    """Transitions. ``rewards + discounts * V(next_observations)`` is the target."""

    observations: Any
    actions: Any
    rewards: Any
    discounts: Any  # gamma^n, or 0 where the episode terminated
    next_observations: Any
    masks: Any = None  # (..., A) allowed actions; None allows all
    next_masks: Any = None
    weights: Any = None  # of each transition's loss; None weighs all alike


class Replay:
    """Uniform replay. ``stack`` is the number of frames along an observation's first axis."""

    def __init__(
        self, size: int, shape: tuple[int, ...], dtype: Any, *, lanes: int = 1, stack: int = 1
    ) -> None:
        if size < (least := 4 * stack * lanes):
            raise InputError(
                f"{option('replay_size')} must be at least {least:,} here, got {size}."
            )
        self.size, self.shape, self.lanes, self.stack = size - size % lanes, shape, lanes, stack
        frame = shape[1:] if stack > 1 else shape
        # Beside its frame a slot has an action, a reward, two flags and up to four tree nodes.
        self._require(math.prod(frame) * np.dtype(dtype).itemsize + 42)
        self.frames = np.zeros((self.size, *frame), dtype)
        self.actions = np.zeros(self.size, np.int32)
        self.rewards = np.zeros(self.size, np.float32)
        self.kinds = np.zeros(self.size, np.int8)
        self.explored = np.zeros(self.size, bool)  # the action was a random one
        # A memoryview writes one number several times faster than its array does.
        self._cells: Any = [a.data for a in (self.actions, self.rewards, self.explored, self.kinds)]
        self.barred: np.ndarray | None = None  # (size, A), from the first mask on
        self.heads = list(range(-lanes, 0))  # each lane's newest slot
        self.used = 0  # no slot from here on has been written

    def begin(self, lane: int, observation: np.ndarray, mask: np.ndarray | None = None) -> None:
        """Store an episode's first observation."""
        for frame in observation if self.stack > 1 else (observation,):
            self._push(lane, frame, mask)

    def add(
        self,
        lane: int,
        action: int,
        reward: float,
        terminated: bool,
        observation: np.ndarray,
        mask: np.ndarray | None = None,
        explored: bool = False,
    ) -> None:
        """Store the transition from the lane's newest observation to this one."""
        slot = self.heads[lane]
        self._push(lane, observation[-1] if self.stack > 1 else observation, mask)
        actions, rewards, explorations, _ = self._cells
        actions[slot], rewards[slot], explorations[slot] = action, reward, explored
        self._mark(slot, TERMINATES if terminated else CONTINUES)

    def sample(self, rng: np.random.Generator, *shape: int) -> np.ndarray:
        """Slots that hold transitions. There must be one."""
        slots = rng.integers(self.used, size=math.prod(shape))
        missed = np.flatnonzero(self.kinds.take(slots) == NO_TRANSITION)
        while len(missed):
            slots[missed] = rng.integers(self.used, size=len(missed))
            missed = missed[self.kinds[slots[missed]] == NO_TRANSITION]
        return slots.reshape(shape)

    def batch(self, slots: np.ndarray, gamma: float, n_step: int = 1) -> Batch:
        """The transitions of up to ``n_step`` steps that start at these slots.

        A sum stops before a random action, as in Watkins's Q(lambda): what follows it says nothing
        of the greedy policy.
        """
        rewards, ends = self.rewards.take(slots), slots + self.lanes
        ends[ends >= self.size] -= self.size
        discounts = np.float32(gamma) * (self.kinds.take(slots) == CONTINUES)
        for _ in range(n_step - 1):
            kinds = self.kinds[ends] * ~self.explored[ends]
            going = kinds != NO_TRANSITION
            rewards += discounts * self.rewards[ends] * going
            discounts *= np.array([1, gamma, 0], np.float32)[kinds]
            ends = (ends + self.lanes * going) % self.size
        masks = () if self.barred is None else (~self.barred[slots], ~self.barred[ends])
        first, last = self.observations(slots), self.observations(ends)
        return Batch(first, self.actions.take(slots), rewards, discounts, last, *masks)

    def observations(self, slots: np.ndarray) -> np.ndarray:
        if self.stack > 1:
            slots = (slots[..., None] + self.lanes * np.arange(1 - self.stack, 1)) % self.size
        return self.frames.take(slots, axis=0)

    @property
    def transitions(self) -> np.ndarray:
        """Every slot that holds a transition."""
        return np.flatnonzero(self.kinds[: self.used])

    def stored(self) -> dict[str, np.ndarray]:
        """Views of what has been written."""
        arrays = {"frames": self.frames, "actions": self.actions, "rewards": self.rewards}
        arrays |= {"kinds": self.kinds, "explored": self.explored} | (
            {} if self.barred is None else {"barred": self.barred}
        )
        return {name: a[: self.used] for name, a in arrays.items()} | {
            "heads": np.array(self.heads)
        }

    def restore(self, arrays: dict[str, np.ndarray]) -> None:
        self.used, self.heads = len(arrays["kinds"]), arrays["heads"].tolist()
        if "barred" in arrays:
            self._allow_masks(arrays["barred"].shape[1])
        for name in {"frames", "actions", "rewards", "kinds", "explored", "barred"} & arrays.keys():
            getattr(self, name)[: self.used] = arrays[name]

    def _push(self, lane: int, frame: np.ndarray, mask: np.ndarray | None) -> None:
        slot = self.heads[lane] = (self.heads[lane] + self.lanes) % self.size
        # The oldest transition whose stack needs this slot's old frame is lost with it.
        self._mark((slot + (self.stack - 1) * self.lanes) % self.size, NO_TRANSITION)
        self.frames[slot] = frame
        if slot >= self.used:
            self.used = slot + 1
        if mask is not None and self.barred is None:
            self._allow_masks(len(mask))
        if self.barred is not None:
            self.barred[slot] = False if mask is None else ~mask

    def _mark(self, slot: int, kind: int) -> None:
        self._cells[-1][slot] = kind

    def _allow_masks(self, n_actions: int) -> None:
        self._require(n_actions)
        self.barred = np.zeros((self.size, n_actions), bool)

    def _require(self, slot_bytes: int) -> None:
        what = f"A replay of {self.size:,} observations"
        require_memory(float(self.size) * slot_bytes, what, f"Lower {option('replay_size')}.")


class PrioritizedReplay(Replay):
    """Draws a slot in proportion to its priority. A new one gets the highest priority so far."""

    def __init__(self, *arguments: Any, **keywords: Any) -> None:
        from q_learning.deep.priorities import SumTree  # Numba takes a while to import

        super().__init__(*arguments, **keywords)
        self.tree, self.highest = SumTree(self.size), 1.0
        self._changed: list[int] = []  # slots whose kind the tree has yet to hear of

    def sample(self, rng: np.random.Generator, *shape: int) -> np.ndarray:
        """One slot from each of ``shape[-1]`` equal parts of the total priority."""
        self._catch_up()
        return self.tree.find((np.arange(shape[-1]) + rng.random(shape)) / shape[-1])

    def importance(self, slots: np.ndarray, beta: float) -> np.ndarray:
        """The weights ``(N P)^-beta``, over the largest along the last axis."""
        priorities = self.tree.priorities[slots]
        return (priorities.min(-1, keepdims=True) / priorities).astype(np.float32) ** np.float32(
            beta
        )

    def prioritize(self, slots: np.ndarray, errors: np.ndarray, exponent: float) -> None:
        """Set the priorities of the slots last drawn to ``(error + small)^exponent``."""
        priorities = (errors + SMALLEST_ERROR) ** exponent
        self.highest = max(self.highest, float(priorities.max()))
        self.tree.set(slots, priorities)

    def stored(self) -> dict[str, np.ndarray]:
        self._catch_up()
        own = {"priorities": self.tree.priorities[: self.used], "highest": np.array(self.highest)}
        return super().stored() | own

    def restore(self, arrays: dict[str, np.ndarray]) -> None:
        super().restore(arrays)
        self.highest = float(arrays["highest"])
        self.tree.set(np.arange(self.used), arrays["priorities"])

    def _mark(self, slot: int, kind: int) -> None:
        super()._mark(slot, kind)
        self._changed.append(slot)

    def _catch_up(self) -> None:
        slots = np.array(self._changed, np.int64)
        self.tree.set(slots, self.highest * (self.kinds[slots] != NO_TRANSITION))
        self._changed.clear()
