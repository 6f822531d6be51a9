"""The compiled loops of modified policy iteration. Each covers states ``first:last``.

``arrays`` is ``Process.arrays``: firsts, offsets, targets, chances and rewards. ``chain`` is a
policy's rows side by side: bounds, targets, chances and rewards, where state ``s`` has entries
``bounds[2 * s]:bounds[2 * s + 1]``.
"""

from typing import Any

import numpy as np

from q_learning.compiled import kernel, rule
from q_learning.planning.prefetch import AHEAD, Arrays, prefetch

ONE, TWO, THREE, FOUR = (np.uint64(count) for count in (1, 2, 3, 4))
BLOCK = 128


@rule
def row_mean(
    offsets: np.ndarray, targets: np.ndarray, chances: np.ndarray, row: Any, values: np.ndarray
) -> float:
    """One row of P V. Four running sums keep a wide row from waiting on each addition."""
    entry, end = np.uint64(offsets[np.uint64(row)]), np.uint64(offsets[np.uint64(row) + ONE])
    a = b = c = d = 0.0
    while entry + FOUR <= end:
        a += chances[entry] * values[targets[entry]]
        b += chances[entry + ONE] * values[targets[entry + ONE]]
        c += chances[entry + TWO] * values[targets[entry + TWO]]
        d += chances[entry + THREE] * values[targets[entry + THREE]]
        entry += FOUR
    while entry < end:
        a += chances[entry] * values[targets[entry]]
        entry += ONE
    return (a + b) + (c + d)


@kernel(allocates=False)
def back_up(
    first: int,
    last: int,
    arrays: Arrays,
    gamma: float,
    values: np.ndarray,
    q: np.ndarray,
    best: np.ndarray,
    policy: np.ndarray,
) -> None:
    firsts, offsets, targets, chances, rewards = arrays
    for state in range(first, last):
        top, choice = -np.inf, firsts[state]
        for pair in range(firsts[state], firsts[state + 1]):
            value = rewards[pair] + gamma * row_mean(offsets, targets, chances, pair, values)
            q[pair] = value
            choice = pair if value > top else choice
            top = value if value > top else top
        best[state], policy[state] = top if top > -np.inf else 0.0, choice


@kernel(allocates=False)
def make_room(arrays: Arrays, bounds: np.ndarray) -> None:
    """Give each state an empty slot that its widest row would fit in."""
    firsts, offsets, _, _, _ = arrays
    bounds[0] = 0
    for state in range(len(firsts) - 1):
        widest = 0
        for pair in range(firsts[state], firsts[state + 1]):
            widest = np.maximum(widest, np.int64(offsets[pair + ONE] - offsets[pair]))
        bounds[2 * state + 1], bounds[2 * state + 2] = bounds[2 * state], bounds[2 * state] + widest


@kernel(allocates=False)
def take_best(
    first: int, last: int, arrays: Arrays, chain: Arrays, q: np.ndarray, policy: np.ndarray
) -> None:
    """The first policy, greedy on ``q``. A state that has ended keeps its empty row."""
    firsts, offsets, targets, chances, rewards = arrays
    for state in range(first, last):
        top, choice = -np.inf, firsts[state]
        for pair in range(firsts[state], firsts[state + 1]):
            choice = pair if q[pair] > top else choice
            top = q[pair] if q[pair] > top else top
        policy[state] = choice
    for state in range(first, last):
        entry = offsets[policy[min(state + AHEAD, last - 1)]]
        prefetch(targets, entry)
        prefetch(chances, entry)
        if rewards[policy[state]] > -np.inf:
            _take_row(arrays, np.uint64(policy[state]), chain, state)


@kernel()
def improve(
    first: int,
    last: int,
    arrays: Arrays,
    chain: Arrays,
    gamma: float,
    values: np.ndarray,
    rise: float,
    ceilings: np.ndarray,
    best: np.ndarray,
    policy: np.ndarray,
) -> None:
    """Raise ``best``, the policy's own backup, to the greedy one, and keep ``chain`` in step.

    No q is above its ceiling plus ``rise``, so most pairs can be skipped. The policy's own pairs
    have a ceiling of -inf. Contenders are listed first, so that their rows can be fetched early.
    """
    firsts, offsets, targets, chances, rewards = arrays
    room = np.int64(firsts[last] - firsts[first]) + 1
    contenders, owners = np.empty(room, np.uint64), np.empty(room, np.uint32)
    for begin in range(first, last, BLOCK):
        count, changed = np.uint64(0), False
        for state in range(begin, min(begin + BLOCK, last)):
            bar = best[state] - rise
            for pair in range(firsts[state], firsts[state + 1]):
                contenders[count], owners[count] = pair, state
                count += np.uint64(ceilings[pair] > bar)
        for index in range(count):
            coming = contenders[min(index + np.uint64(AHEAD), count - ONE)]
            prefetch(rewards, coming)
            prefetch(targets, offsets[coming])
            prefetch(chances, offsets[coming])
            prefetch(chances, offsets[coming] + FOUR)
            pair, owner = contenders[index], owners[index]
            value = rewards[pair] + gamma * row_mean(offsets, targets, chances, pair, values)
            ceilings[pair] = value - rise
            if value > best[owner]:
                ceilings[policy[owner]], ceilings[pair] = best[owner] - rise, -np.inf
                best[owner], policy[owner], changed = value, pair, True
            if changed and (index + ONE == count or owners[index + ONE] != owner):
                _take_row(arrays, np.uint64(policy[owner]), chain, owner)
                changed = False


@rule
def _take_row(arrays: Arrays, pair: Any, chain: Arrays, state: int) -> None:
    (_, offsets, targets, chances, rewards), (bounds, own_targets, own_chances, paid) = (
        arrays,
        chain,
    )
    own = np.uint64(bounds[2 * state])
    for entry in range(offsets[pair], offsets[pair + ONE]):
        own_targets[own], own_chances[own] = targets[entry], chances[entry]
        own += ONE
    bounds[2 * state + 1], paid[state] = own, rewards[pair]


@kernel(allocates=False)
def follow(
    first: int, last: int, chain: Arrays, gamma: float, values: np.ndarray, following: np.ndarray
) -> tuple[float, float]:
    """One step of V = r + gamma P V. Returns the least and the greatest change."""
    bounds, targets, chances, rewards = chain
    low, high = np.inf, -np.inf
    for state in range(np.uint64(first), np.uint64(last)):
        value = rewards[state] + gamma * row_mean(bounds, targets, chances, TWO * state, values)
        following[state], change = value, value - values[state]
        low, high = change if change < low else low, change if change > high else high
    return low, high
