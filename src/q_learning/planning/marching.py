"""The compiled loops that put states in order of falling value.

A value of NaN means "not known yet". ``arrays`` is ``Process.arrays``, and ``inward`` is the
offsets and entries of each state's list of predecessors.
"""

from typing import Any

import numpy as np

from q_learning.compiled import kernel, rule
from q_learning.planning.prefetch import Arrays, prefetch, prefetch_rows

WAITING, MARCHED = -1, -2
BATCH = 256


@rule
def local_value(arrays: Arrays, gamma: float, state: Any, values: np.ndarray) -> float:
    """The state's backup, if every move to a state of unknown value stayed in place instead.

    Staying is solved for: v = r + gamma (known + (1 - mass) v).
    """
    firsts, offsets, targets, chances, rewards = arrays
    best, one = -np.inf, np.uint64(1)
    for pair in range(firsts[np.uint64(state)], firsts[np.uint64(state) + one]):
        known = mass = 0.0
        for entry in range(offsets[pair], offsets[pair + one]):
            value = values[targets[entry]]
            if value == value:
                known += chances[entry] * value
                mass += chances[entry]
        leaving = 1 - gamma + gamma * mass
        value = (rewards[pair] + gamma * known) / leaving if leaving > 0 else -np.inf
        best = value if value > best else best
    return best


@kernel(allocates=False)
def list_predecessors(
    arrays: Arrays, seen: np.ndarray, cursors: np.ndarray, entries: np.ndarray
) -> None:
    """Advance each state's cursor once for each distinct predecessor, stored if there is room."""
    firsts, offsets, targets, _, rewards = arrays
    for state in range(len(seen)):
        seen[state] = state
        for pair in range(firsts[state], firsts[state + 1]):
            if rewards[pair] == -np.inf:
                continue
            for entry in range(offsets[pair], offsets[pair + np.uint64(1)]):
                target = targets[entry]
                if seen[target] != state:
                    seen[target] = state
                    if len(entries):
                        entries[cursors[target]] = state
                    cursors[target] += 1


@kernel(allocates=False)
def first_keys(arrays: Arrays, gamma: float, values: np.ndarray, keys: np.ndarray) -> None:
    """Each state's value with only the ends known; inf where that is exact, as it never leaves."""
    firsts, offsets, targets, _, _ = arrays
    for state in range(len(keys)):
        keys[state] = np.inf
        for entry in range(offsets[firsts[state]], offsets[firsts[state + 1]]):
            if targets[entry] != state:
                keys[state] = local_value(arrays, gamma, state, values)
                break


@rule
def _raise_key(heap: Arrays, size: int, state: int, key: float) -> int:
    """Put a state in the heap, or move it up to a higher key. Returns the heap's size."""
    keys, states, slots = heap
    new = slots[state] == WAITING
    slot = size if new else slots[state]
    if not new and key <= keys[slot]:
        return size
    while slot > 0:
        parent = (slot - 1) >> 1
        if keys[parent] >= key:
            break
        keys[slot], states[slot], slots[states[parent]] = keys[parent], states[parent], slot
        slot = parent
    keys[slot], states[slot], slots[state] = key, state, slot
    return size + new


@rule
def _drop_top(heap: Arrays, size: int) -> int:
    keys, states, slots = heap
    top, size, slot = states[0], size - 1, 0
    key, state = keys[size], states[size]
    while 2 * slot + 1 < size:
        child = 2 * slot + 1 + (keys[2 * slot + 2] > keys[2 * slot + 1])
        if keys[child] <= key:
            break
        keys[slot], states[slot], slots[states[child]] = keys[child], states[child], slot
        slot = child
    keys[slot], states[slot], slots[state] = key, state, slot
    slots[top] = MARCHED
    return size


@rule
def _gather(
    inward: Arrays, states: np.ndarray, slots: np.ndarray, listed: np.ndarray, batch: np.ndarray
) -> int:
    """List in ``batch``, once each, the states' predecessors that have no rank yet."""
    starts, predecessors = inward
    for state in states:
        prefetch(predecessors, starts[state])
    count = 0
    for state in states:
        for entry in range(starts[state], starts[state + 1]):
            other = predecessors[entry]
            new = (slots[other] != MARCHED) & (not listed[other])
            batch[count] = other
            listed[other] |= new
            count += new
    return count


@kernel(allocates=False)
def march(
    arrays: Arrays,
    gamma: float,
    inward: Arrays,
    seeds: Arrays,
    heap: Arrays,
    values: np.ndarray,
    ranking: Arrays,
    scratch: Arrays,
    place: tuple[int, int, int],
    until: int,
) -> tuple[int, int, int]:
    """Rank states by falling value, as Dijkstra's algorithm does, until ``until`` are ranked.

    ``seeds`` is every state by falling first key, and those keys. ``ranking`` gets the order and
    the frontier's width at each rank. ``place`` is the counts of ranks, seeds and heap entries.
    """
    starts, (seed_states, seed_keys), (order, widths) = inward[0], seeds, ranking
    listed, batch = scratch
    keys, states, slots = heap
    ranked, seed, size = place
    fall = 0.0
    while ranked < until:
        while seed < len(seed_states) and (size == 0 or seed_keys[seed] > keys[0]):
            if slots[seed_states[seed]] != MARCHED:
                size = _raise_key(heap, size, seed_states[seed], seed_keys[seed])
            seed += 1
        # States within one move's fall in value of the best hardly depend on each other. Taking
        # them together lets their predecessors' rows be fetched together, and backed up once.
        first, top, width = ranked, keys[0], size
        while size and ranked < min(first + BATCH, until) and keys[0] >= top - fall:
            state, key = states[0], keys[0]
            prefetch(starts, state)
            order[ranked], widths[ranked] = state, width
            ranked, size = ranked + 1, _drop_top(heap, size)
            values[state] = key if key < np.inf else local_value(arrays, gamma, state, values)
        count = _gather(inward, order[first:ranked], slots, listed, batch)
        best = -np.inf
        for index in range(count):
            prefetch_rows(arrays, batch, index, count)
            key = local_value(arrays, gamma, batch[index], values)
            size, best = _raise_key(heap, size, batch[index], key), max(best, key)
            listed[batch[index]] = False
        fall = top - best if -np.inf < best < top < np.inf else 0.0
    return ranked, seed, size


@kernel(allocates=False)
def sweep_back(arrays: Arrays, gamma: float, order: np.ndarray, values: np.ndarray) -> None:
    for rank in range(len(order) - 1, -1, -1):
        values[order[rank]] = np.nan
        values[order[rank]] = local_value(arrays, gamma, order[rank], values)
