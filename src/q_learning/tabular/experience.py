"""The model that a run's own transitions add up to: each outcome seen, and how often.

Dyna-Q and prioritized sweeping plan on it, and a verdict without a true model consults it.
Outcomes are numbered from 1 in order of appearance and chained into lists; 0 ends a list.
"""

from typing import NamedTuple

import numpy as np

from q_learning.compiled import rule
from q_learning.problems.model import TabularModel

# Entries of `Experience.tallies`.
OUTCOMES, PAIRS, SURPRISES = range(3)


class Experience(NamedTuple):
    first_of_pair: np.ndarray  # (S * A,)
    first_into_state: np.ndarray  # (S,)
    tries: np.ndarray  # (S * A,)
    tried: np.ndarray  # (S * A,) the pairs tried, in order
    pair: np.ndarray  # this and the rest have an entry for each outcome
    next_state: np.ndarray
    ends: np.ndarray
    times: np.ndarray
    mean_reward: np.ndarray
    next_of_pair: np.ndarray
    next_into_state: np.ndarray
    tallies: np.ndarray  # (3,); a surprise is a pair doing something that it had not done before


def empty_experience(n_states: int, n_actions: int, n_outcomes: int) -> Experience:
    def whole(size: int) -> np.ndarray:
        return np.zeros(size, np.int64)

    size = n_outcomes + 1
    return Experience(
        first_of_pair=whole(n_states * n_actions),
        first_into_state=whole(n_states),
        tries=whole(n_states * n_actions),
        tried=whole(n_states * n_actions),
        pair=whole(size),
        next_state=whole(size),
        ends=np.zeros(size, bool),
        times=whole(size),
        mean_reward=np.zeros(size),
        next_of_pair=whole(size),
        next_into_state=whole(size),
        tallies=whole(3),
    )


@rule
def remember(seen: Experience, pair: int, next_state: int, reward: float, ends: bool) -> None:
    outcome = seen.first_of_pair[pair]
    while outcome and (seen.next_state[outcome] != next_state or seen.ends[outcome] != ends):
        outcome = seen.next_of_pair[outcome]
    if not outcome:
        if seen.first_of_pair[pair]:
            seen.tallies[SURPRISES] += 1
        else:
            seen.tried[seen.tallies[PAIRS]] = pair
            seen.tallies[PAIRS] += 1
        seen.tallies[OUTCOMES] += 1
        outcome = seen.tallies[OUTCOMES]
        seen.pair[outcome], seen.next_state[outcome], seen.ends[outcome] = pair, next_state, ends
        seen.mean_reward[outcome] = reward
        seen.next_of_pair[outcome], seen.first_of_pair[pair] = seen.first_of_pair[pair], outcome
        if not ends:
            seen.next_into_state[outcome] = seen.first_into_state[next_state]
            seen.first_into_state[next_state] = outcome
    seen.tries[pair] += 1
    seen.times[outcome] += 1
    if reward != seen.mean_reward[outcome]:
        seen.tallies[SURPRISES] += 1
        seen.mean_reward[outcome] += (reward - seen.mean_reward[outcome]) / seen.times[outcome]


def estimated_model(
    seen: Experience, allowed: np.ndarray, starts: np.ndarray
) -> TabularModel | None:
    """The observed frequencies as a model of the ``(S, A)`` allowed pairs that were tried.

    ``starts`` counts the episodes begun in each state. None if no start has such a pair.
    """
    outcomes = np.arange(1, seen.tallies[OUTCOMES] + 1)
    outcomes = outcomes[allowed.ravel()[seen.pair[outcomes]]]
    pair, times = seen.pair[outcomes], seen.times[outcomes]
    state, action = np.divmod(pair, allowed.shape[1])
    starts = starts * (np.bincount(state, minlength=len(allowed)) > 0)
    if not starts.any():
        return None
    return TabularModel.from_transitions(
        state,
        action,
        seen.next_state[outcomes],
        times / seen.tries[pair],
        seen.mean_reward[outcomes],
        seen.ends[outcomes],
        states=range(len(allowed)),
        actions=range(allowed.shape[1]),
        start=starts,
    )
