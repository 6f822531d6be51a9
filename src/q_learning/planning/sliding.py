"""The compiled loops that settle states in a given order. States go by their rank in it.

A slab holds the rows and the predecessors of a run of ranks side by side. In the model's own
layout a window's states are scattered, and a backup would wait on memory ten times as long.
"""

from typing import Any

import numpy as np

from q_learning.compiled import kernel, rule
from q_learning.planning.marching import local_value
from q_learning.planning.prefetch import AHEAD, Arrays, prefetch, prefetch_rows

ONE = np.uint64(1)
LEVELS_A_STEP = 2
NOISE = 2.0**-50


@kernel(allocates=False)
def pack(
    arrays: Arrays,
    inward: Arrays,
    states: np.ndarray,
    ranks: np.ndarray,
    own_arrays: Arrays,
    own_inward: Arrays,
) -> None:
    """Fill a slab for ``states``, less their barred pairs."""
    (firsts, offsets, targets, chances, rewards), (starts, predecessors) = arrays, inward
    own_firsts, own_offsets, own_targets, own_chances, own_rewards = own_arrays
    own_starts, own_predecessors = own_inward
    pairs = entries = links = np.uint64(0)
    own_firsts[0] = own_offsets[0] = own_starts[0] = 0
    for index in range(len(states)):
        state = states[index]
        prefetch_rows(arrays, states, index, len(states))
        prefetch(starts, states[min(index + AHEAD, len(states) - 1)])
        prefetch(predecessors, starts[states[min(index + AHEAD // 2, len(states) - 1)]])
        for pair in range(firsts[state], firsts[state + ONE]):
            if rewards[pair] == -np.inf:
                continue
            for entry in range(offsets[pair], offsets[pair + ONE]):
                own_targets[entries], own_chances[entries] = ranks[targets[entry]], chances[entry]
                entries += ONE
            own_rewards[pairs] = rewards[pair]
            pairs += ONE
            own_offsets[pairs] = entries
        for entry in range(starts[state], starts[state + ONE]):
            own_predecessors[links] = ranks[predecessors[entry]]
            links += ONE
        own_firsts[index + 1], own_starts[index + 1] = pairs, links


@rule
def _plain_value(arrays: Arrays, gamma: float, state: Any, values: np.ndarray) -> float:
    """The state's backup, or NaN if it reads an unknown value."""
    firsts, offsets, targets, chances, rewards = arrays
    best, unknown = -np.inf, 0.0
    for pair in range(firsts[state], firsts[state + ONE]):
        mean = 0.0
        for entry in range(offsets[pair], offsets[pair + ONE]):
            mean += chances[entry] * values[targets[entry]]
        value = rewards[pair] + gamma * mean
        best, unknown = value if value > best else best, unknown + mean
    return best if unknown == unknown else np.nan


@kernel(allocates=False)
def slide(
    arrays: Arrays,
    inward: Arrays,
    span: tuple[int, int],
    gamma: float,
    widths: np.ndarray,
    threshold: float,
    values: np.ndarray,
    stale: np.ndarray,
    fronts: np.ndarray,
    place: tuple[int, int, int],
    allowance: int,
) -> tuple[tuple[int, int, int], int]:
    """Sweep the stale states of a window in place, move the window along the order, and repeat.

    A state stays in the window for ``len(fronts)`` sweeps at most. ``place`` is the count of
    sweeps, and the window's back and front. Returns it and the number of backups made, on
    reaching the end of the slab's ``span`` of ranks or spending the allowance.
    """
    (starts, predecessors), (base, end), (sweeps, back, front) = inward, span, place
    backups = 0
    while back < end and backups < allowance and (front < end or end == len(widths)):
        stride = LEVELS_A_STEP * widths[max(front - 1, 0)]
        slot = sweeps % len(fronts)
        back, front = max(back, fronts[slot], base), min(front + stride, end)
        fronts[slot], sweeps, first_moved = front, sweeps + 1, front
        for rank in range(np.uint64(back), np.uint64(front)):
            if not stale[rank]:
                continue
            row = rank - np.uint64(base)
            # With its own value unknown, a state that can stay in place solves for that.
            old, values[rank], stale[rank] = values[rank], np.nan, False
            new = _plain_value(arrays, gamma, row, values)
            if new != new:
                new = local_value(arrays, gamma, row, values)
            backups += 1
            if new == -np.inf or abs(new - old) <= threshold + NOISE * abs(old):
                values[rank] = old
                continue
            values[rank], first_moved = new, min(first_moved, np.int64(rank))
            for entry in range(starts[row], starts[row + ONE]):
                stale[predecessors[entry]] = True
        back = front if first_moved == front else max(back, first_moved - 4 * stride)
    return (sweeps, back, front), backups
