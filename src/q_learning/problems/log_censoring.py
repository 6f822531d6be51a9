"""Rows after which an episode went on, to a state that the log does not show.

With one step a row, that is the last row of every unfinished episode. Dropping those rows while
keeping the last rows that ended would select rows by their outcome, and make ending look likelier
than it is.
"""

from dataclasses import replace

import numpy as np

from q_learning.errors import InputError
from q_learning.problems.log import Steps
from q_learning.text import count


def completed(steps: Steps, censored: np.ndarray, name: str) -> tuple[Steps, list[str]]:
    """``steps`` with a next state for each ``(N,)`` censored row, or without it; and notes."""
    if not censored.any():
        return steps, []
    total = int(steps.counts[censored].sum())
    note = (
        f"{name}: after {count(total, 'row')} the episode went on, to a state that is not logged."
    )
    dropped = censored
    if steps.state.ndim == 1:
        steps, dropped = _with_borrowed_states(steps, censored)
        note += " Each borrows the next state of another row with its state and action."
    if dropped.all():
        raise InputError(f"{name} has no row whose next state is known.")
    if dropped.any():
        note += f" Rows left out for want of a next state: {steps.counts[dropped].sum():,}."
    return steps.only(~dropped), [note]


def _with_borrowed_states(steps: Steps, censored: np.ndarray) -> tuple[Steps, np.ndarray]:
    """Give censored rows the next states of their pair's other rows that went on, evenly.

    Also flags every row of a pair that has none to give, since only its ends would be left.
    """
    pairs = steps.state.astype(np.int64) * (int(steps.action.max()) + 1) + steps.action
    donors = np.flatnonzero(~censored & ~steps.terminated)
    donors = donors[np.argsort(pairs[donors], kind="stable")]
    before = np.append(0, np.cumsum(steps.counts[donors]))
    takers = np.flatnonzero(censored)
    low, high = (
        before[pairs[donors].searchsorted(pairs[takers], side)] for side in ("left", "right")
    )
    lacking = np.isin(pairs, pairs[takers[low == high]])
    # Multiples of the golden ratio spread over a pair's rows more evenly than random draws would.
    takers, low, high = (array[low < high] for array in (takers, low, high))
    turns = np.argsort(np.argsort(pairs[takers], kind="stable"))
    picks = low + (turns * 0.6180339887 % 1 * (high - low)).astype(np.int64)
    next_state = steps.next_state.copy()
    next_state[takers] = next_state[donors[before.searchsorted(picks, "right") - 1]]
    return replace(steps, next_state=next_state), lacking
