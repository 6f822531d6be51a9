"""Draw a model's transitions in constant time, by Walker's alias method.

A pair with k outcomes gets k equally likely slots. A slot holds two outcomes and the threshold
that chooses between them, so a draw is one lookup and no search, however wide the row.
"""

from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from q_learning.compiled import kernel, rule
from q_learning.errors import require_memory
from q_learning.problems.model import TabularModel
from q_learning.tabular.streams import ENVIRONMENT, draw_bits

SLOT = np.dtype(
    [
        ("reward", "f8"),
        ("other_reward", "f8"),
        ("state", "u4"),
        ("other_state", "u4"),
        ("threshold", "u4"),
        ("ends", "?"),
        ("other_ends", "?"),
    ],
    align=True,
)


class Sampler(NamedTuple):
    slots: np.ndarray
    width: int  # slots a pair where rows are about equally wide, which saves a lookup; else 0
    offsets: np.ndarray  # each pair's first slot, where width is 0
    starts: np.ndarray  # the slots of the start distribution


NO_SAMPLER = Sampler(np.zeros(0, SLOT), 0, np.zeros(0, np.int64), np.zeros(0, SLOT))


_samplers: WeakKeyDictionary[TabularModel, Sampler] = WeakKeyDictionary()


def sampler_of(model: TabularModel) -> Sampler:
    """A model's sampler, built once for all the runs on it."""
    if model not in _samplers:
        _samplers[model] = _built(model)
    return _samplers[model]


def _built(model: TabularModel) -> Sampler:
    offsets = model.offsets.astype(np.int64)
    width = int(np.diff(offsets).max())
    if width * model.available.size > 2 * len(model.rewards) + 10_000:
        width = 0
    outcomes = (model.probabilities, model.next_states, model.rewards, model.terminated)
    slots = _slots(offsets, width, *outcomes)
    first = np.flatnonzero(model.start).astype(np.int32)
    nothing = np.zeros(len(first))
    starts = _slots(np.array([0, len(first)]), 0, model.start[first], first, nothing, nothing > 0)
    return Sampler(slots, width, offsets[:0] if width else offsets, starts)


@rule
def sample_start(sampler: Sampler, streams: np.ndarray) -> np.uint64:
    return _drawn(sampler.starts, np.uint64(0), np.uint64(len(sampler.starts)), streams)[0]


@rule
def sample_step(
    sampler: Sampler, pair: np.uint64, streams: np.ndarray
) -> tuple[np.uint64, float, bool]:
    """The next state, that transition's own reward, and whether it ends the episode."""
    width = np.uint64(sampler.width)
    if width == 1:
        slot = sampler.slots[pair]
        return np.uint64(slot.state), slot.reward, slot.ends
    first = pair * width
    if width == 0:
        first = np.uint64(sampler.offsets[pair])
        width = np.uint64(sampler.offsets[pair + np.uint64(1)]) - first
    return _drawn(sampler.slots, first, width, streams)


@rule
def _drawn(
    slots: np.ndarray, first: np.uint64, width: np.uint64, streams: np.ndarray
) -> tuple[np.uint64, float, bool]:
    where, coin = draw_bits(streams, ENVIRONMENT)
    slot = slots[first + ((where * width) >> np.uint64(32))]
    own = (np.uint64(slot.state), slot.reward, slot.ends)
    other = (np.uint64(slot.other_state), slot.other_reward, slot.other_ends)
    return own if coin < slot.threshold else other


def _slots(offsets: np.ndarray, width: int, *outcomes: np.ndarray) -> np.ndarray:
    size = width * (len(offsets) - 1) or int(offsets[-1])
    require_memory(size * SLOT.itemsize, "Training on this model")
    slots, widest = np.zeros(size, SLOT), int(np.diff(offsets).max())
    chances, states, rewards, ends = (np.require(c, requirements=["C", "W"]) for c in outcomes)
    _fill(
        slots,
        offsets,
        width,
        chances,
        states,
        rewards,
        ends,
        np.empty(widest),
        np.empty(widest, np.int64),
    )
    return slots


@kernel(allocates=False)
def _fill(
    slots: np.ndarray,
    offsets: np.ndarray,
    width: int,
    chances: np.ndarray,
    states: np.ndarray,
    rewards: np.ndarray,
    ends: np.ndarray,
    mass: np.ndarray,
    order: np.ndarray,
) -> None:
    """Vose's pairing: each outcome with less than a slot's mass is topped up by one with more."""
    for row in range(len(offsets) - 1):
        source, outcomes = offsets[row], offsets[row + 1] - offsets[row]
        if outcomes == 0:
            continue
        first, size = (row * width, width) if width else (source, outcomes)
        light, heavy = 0, size  # order[:light] and order[heavy:size] are two stacks
        for k in range(size):
            mass[k] = chances[source + k] * size if k < outcomes else 0.0
            if mass[k] < 1:
                order[light], light = k, light + 1
            else:
                order[heavy - 1], heavy = k, heavy - 1
        while light or heavy < size:
            if light:
                k, light = order[light - 1], light - 1
            else:
                k, heavy = order[heavy], heavy + 1
            donor = k
            if mass[k] < 1 and heavy < size:
                donor = order[heavy]
                mass[donor] -= 1 - mass[k]
                if mass[donor] < 1:
                    order[light], light, heavy = donor, light + 1, heavy + 1
            own, other = source + min(k, outcomes - 1), source + min(donor, outcomes - 1)
            slot = slots[first + k]
            slot.threshold = min(max(mass[k], 0.0) * 2.0**32, 2.0**32 - 1)
            slot.state, slot.reward, slot.ends = states[own], rewards[own], ends[own]
            slot.other_state, slot.other_reward = states[other], rewards[other]
            slot.other_ends = ends[other]
