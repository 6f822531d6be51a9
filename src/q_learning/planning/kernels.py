"""The compiled loops of modified policy iteration. Each covers states ``first:last``.

``arrays`` is ``Process.arrays``: firsts, offsets, targets, chances and rewards.
"""

from typing import Any

import numpy as np

from q_learning.compiled import kernel, rule

Arrays = tuple[np.ndarray, ...]
ONE, TWO, THREE, FOUR = (np.uint64(count) for count in (1, 2, 3, 4))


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
def improve(
    first: int,
    last: int,
    arrays: Arrays,
    gamma: float,
    values: np.ndarray,
    rise: float,
    ceilings: np.ndarray,
    best: np.ndarray,
    policy: np.ndarray,
) -> None:
    """A backup that skips each pair that cannot beat the policy's.

    ``ceilings`` bounded q from above at the last call, and no q has gained more than ``rise``.
    """
    firsts, offsets, targets, chances, rewards = arrays
    for state in range(first, last):
        held = choice = np.uint64(policy[state])
        if rewards[held] == -np.inf:
            best[state] = 0.0
            continue
        top = rewards[held] + gamma * row_mean(offsets, targets, chances, held, values)
        held_value, ceilings[held] = top, -np.inf
        for pair in range(firsts[state], firsts[state + 1]):
            value = ceilings[pair] + rise
            if value > top:
                value = rewards[pair] + gamma * row_mean(offsets, targets, chances, pair, values)
                choice = np.uint64(pair) if value > top else choice
                top = value if value > top else top
            ceilings[pair] = value
        ceilings[held], best[state], policy[state] = held_value, top, choice


@kernel(allocates=False)
def take_best(firsts: np.ndarray, q: np.ndarray, best: np.ndarray, policy: np.ndarray) -> None:
    for state in range(len(best)):
        top, choice = -np.inf, firsts[state]
        for pair in range(firsts[state], firsts[state + 1]):
            choice = pair if q[pair] > top else choice
            top = q[pair] if q[pair] > top else top
        best[state], policy[state] = top if top > -np.inf else 0.0, choice


@kernel(allocates=False)
def measure_rows(
    arrays: Arrays, policy: np.ndarray, own_offsets: np.ndarray, own_rewards: np.ndarray
) -> None:
    """The offsets and rewards of the policy's rows. An ended state's row is empty, and pays 0."""
    _, offsets, _, _, rewards = arrays
    own_offsets[0] = 0
    for state, pair in enumerate(policy):
        own_offsets[state + 1], own_rewards[state] = own_offsets[state], 0.0
        if rewards[pair] > -np.inf:
            own_offsets[state + 1] += offsets[pair + 1] - offsets[pair]
            own_rewards[state] = rewards[pair]


@kernel(allocates=False)
def copy_rows(first: int, last: int, arrays: Arrays, policy: np.ndarray, chain: Arrays) -> None:
    """Pack the policy's rows side by side, into ``chain``, whose offsets are already set."""
    _, offsets, targets, chances, _ = arrays
    own_offsets, own_targets, own_chances = chain
    for state in range(first, last):
        source = np.uint64(offsets[policy[state]])
        for entry in range(own_offsets[state], own_offsets[state + 1]):
            own_targets[entry], own_chances[entry] = targets[source], chances[source]
            source += ONE


@kernel(allocates=False)
def follow(
    first: int,
    last: int,
    chain: Arrays,
    rewards: np.ndarray,
    gamma: float,
    values: np.ndarray,
    following: np.ndarray,
) -> tuple[float, float]:
    """One step of V = r + gamma P V. Returns the least and the greatest change."""
    offsets, targets, chances = chain
    low, high = np.inf, -np.inf
    for state in range(np.uint64(first), np.uint64(last)):
        value = rewards[state] + gamma * row_mean(offsets, targets, chances, state, values)
        following[state], change = value, value - values[state]
        low, high = change if change < low else low, change if change > high else high
    return low, high
