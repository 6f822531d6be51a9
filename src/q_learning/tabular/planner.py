"""Planning between real steps: Dyna-Q and prioritized sweeping.

Both move an entry towards its *expected* target under the outcomes seen so far. Replaying only the
last outcome, as the deterministic textbook versions do, would be wrong where moves can slip.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from q_learning.compiled import rule
from q_learning.tabular.experience import PAIRS, Experience
from q_learning.tabular.rules import step_size, td_target, updated
from q_learning.tabular.streams import AGENT, draw_uniform

# A pair waits in the queue until the changes owed to it pass this share of its entry.
NEGLIGIBLE = 1e-12


class Known(NamedTuple):
    """The table as planning sees it, with a flat entry for each pair."""

    q: np.ndarray
    visits: np.ndarray
    allowed: np.ndarray
    n_actions: int


class Queue(NamedTuple):
    """Pairs by priority: a binary max-heap from position 1, in which a pair can be found."""

    heap: np.ndarray  # (S * A + 1,); heap[0] is the size
    position: np.ndarray  # (S * A,); 0 for a pair that is not queued
    priority: np.ndarray  # (S * A,)


def empty_queue(n_pairs: int) -> Queue:
    return Queue(np.zeros(n_pairs + 1, np.int64), np.zeros(n_pairs, np.int64), np.zeros(n_pairs))


@rule
def plan_at_random(known: Known, rates: Any, seen: Experience, streams: np.ndarray) -> None:
    """Dyna-Q: update pairs drawn evenly from those tried so far."""
    for _ in range(rates.planning_steps):
        pair = seen.tried[int(draw_uniform(streams, AGENT)[0] * seen.tallies[PAIRS])]
        _plan(known, rates, seen, pair)


@rule
def sweep(known: Known, rates: Any, seen: Experience, queue: Queue, pair: int) -> None:
    """Prioritized sweeping: update the pair just tried, then those that its change moves most."""
    for left in range(rates.planning_steps, -1, -1):
        state = pair // known.n_actions
        before = _state_value(known, state)
        _queue(queue, known, pair, _plan(known, rates, seen, pair))
        change = rates.gamma * abs(_state_value(known, state) - before)
        outcome = seen.first_into_state[state] if change else 0
        while outcome:
            earlier = seen.pair[outcome]
            _queue(queue, known, earlier, change * seen.times[outcome] / seen.tries[earlier])
            outcome = seen.next_into_state[outcome]
        if not left or not queue.heap[0]:
            break
        pair = _pop(queue)


@rule
def _state_value(known: Known, state: int) -> float:
    best = -math.inf
    for pair in range(state * known.n_actions, (state + 1) * known.n_actions):
        if known.allowed[pair]:
            best = max(best, known.q[pair])
    return best


@rule
def _plan(known: Known, rates: Any, seen: Experience, pair: int) -> float:
    """Update a pair towards its expected target. Return the gap that is left."""
    mean, outcome = 0.0, seen.first_of_pair[pair]
    while outcome:
        bootstrap = _state_value(known, seen.next_state[outcome])
        target = td_target(seen.mean_reward[outcome], rates.gamma, bootstrap, seen.ends[outcome])
        mean += target * (seen.times[outcome] / seen.tries[pair])
        outcome = seen.next_of_pair[outcome]
    alpha = step_size(max(known.visits[pair], 1), rates.alpha, rates.power, rates.offset)
    known.q[pair] = updated(known.q[pair], mean, alpha)
    return abs(mean - known.q[pair])


@rule
def _queue(queue: Queue, known: Known, pair: int, amount: float) -> None:
    """Add to a pair's priority. Small changes add up, so none is lost."""
    queue.priority[pair] += amount
    at = queue.position[pair]
    if not at:
        if queue.priority[pair] <= NEGLIGIBLE * abs(known.q[pair]):
            return
        at = queue.heap[0] = queue.heap[0] + 1
    while at > 1 and queue.priority[queue.heap[at // 2]] < queue.priority[pair]:
        _place(queue, queue.heap[at // 2], at)
        at //= 2
    _place(queue, pair, at)


@rule
def _pop(queue: Queue) -> int:
    heap, priority = queue.heap, queue.priority
    top, last, at = heap[1], heap[heap[0]], 1
    heap[0] -= 1
    while 2 * at <= heap[0]:
        child = 2 * at
        child += child < heap[0] and priority[heap[child + 1]] > priority[heap[child]]
        if priority[heap[child]] <= priority[last]:
            break
        _place(queue, heap[child], at)
        at = child
    _place(queue, last, at)
    queue.position[top], priority[top] = 0, 0.0
    return top


@rule
def _place(queue: Queue, pair: int, at: int) -> None:
    queue.heap[at], queue.position[pair] = pair, at
