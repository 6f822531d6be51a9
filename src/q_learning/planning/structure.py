"""What the graph of a process decides, whatever its rewards: where it can end, stay, or go.

``allowed`` is always a ``(pairs,)`` mask of pairs that are not barred.
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from q_learning.planning.effort import loop_for
from q_learning.planning.graphs import components, leading_to, search
from q_learning.planning.process import Process


@dataclass(frozen=True, eq=False)
class Loops:
    """Maximal end components: sets of states that some pairs can stay in, and tour, for ever."""

    labels: np.ndarray  # (n,) each state's loop, numbered from 0; -1 for none
    inside: np.ndarray  # (pairs,) the pairs that stay in their loop

    @property
    def count(self) -> int:
        return int(self.labels.max()) + 1

    def maxima(self, per_state: np.ndarray) -> np.ndarray:
        """``(count,)``: the largest entry in each loop."""
        maxima = np.full(self.count + 1, -np.inf)
        np.maximum.at(maxima, self.labels, per_state)
        return maxima[:-1]

    def states(self, per_loop: np.ndarray) -> np.ndarray:
        """``(n,)``: the states of the flagged loops."""
        return np.append(per_loop, False)[self.labels]


def may_enter(process: Process, states: np.ndarray) -> np.ndarray:
    """``(pairs,)``: the pairs that may lead to one of the ``(n,)`` states."""
    return process.matrix @ states.astype(float) > 0


def state_graph(process: Process, allowed: np.ndarray) -> sparse.csr_array:
    """``(n, n)``: an edge for each transition of an allowed pair."""
    offsets, targets = process.matrix.indptr, process.matrix.indices
    counts = np.diff(offsets)
    if counts[~allowed].any():
        targets = targets[np.repeat(allowed, counts)]
        offsets = np.zeros_like(offsets)
        np.cumsum(counts * allowed, out=offsets[1:])
    edges = np.ones(len(targets), bool), targets, offsets[process.firsts]
    return sparse.csr_array(edges, (process.n, process.n))


def surely_reaching(process: Process, allowed: np.ndarray, goals: np.ndarray) -> np.ndarray:
    """``(pairs,)``: the allowed pairs after which a goal can still be reached with certainty."""
    while True:
        lost = ~leading_to(state_graph(process, allowed), goals)
        if not lost.any():
            return allowed
        risky = allowed & (may_enter(process, lost) | lost[process.owners])
        if not risky.any():
            return allowed
        allowed = _pruned(process, allowed & ~risky, goals)


def end_components(process: Process, allowed: np.ndarray) -> Loops:
    """Drop each pair that leaves its strongly connected component, until none does."""
    allowed = allowed & ~may_enter(process, process.ended)
    if not allowed.any():
        return Loops(np.full(process.n, -1), allowed)
    while True:
        labels = components(state_graph(process, allowed))[1]
        leaving = allowed & leaves(process, labels)
        if not leaving.any():
            break
        allowed = _pruned(process, allowed & ~leaving, np.zeros(process.n, bool))
    looping = process.any_pair(allowed)
    numbers = np.full(process.n, -1)
    numbers[looping] = np.unique(labels[looping], return_inverse=True)[1]
    return Loops(numbers, allowed)


def leaves(process: Process, labels: np.ndarray) -> np.ndarray:
    """``(pairs,)``: the pairs that may lead to a state with another label than their own."""
    own = np.repeat(labels[process.owners], np.diff(process.matrix.indptr))
    return chances_of(process, labels[process.matrix.indices] != own) > 0


def toward(process: Process, allowed: np.ndarray, goals: np.ndarray) -> np.ndarray:
    """``(n,)``: each state's allowed pair most likely to get nearer a goal; -1 if none may."""
    order = search(state_graph(process, allowed).T.tocsr(), goals)
    ranks = np.full(process.n, process.n, np.int32)
    ranks[order] = np.arange(len(order))
    ranks[goals] = -1
    own = np.repeat(ranks[process.owners], np.diff(process.matrix.indptr))
    progress = chances_of(process, ranks[process.matrix.indices] < own) * allowed
    policy = process.first_best(progress)
    return np.where(progress[policy] > 0, policy, -1)


def chances_of(process: Process, flags: np.ndarray) -> np.ndarray:
    """``(pairs,)``: the chance of a flagged transition."""
    matrix = process.matrix
    flagged = sparse.csr_array((matrix.data * flags, matrix.indices, matrix.indptr), matrix.shape)
    return flagged @ np.ones(process.n)


def _pruned(process: Process, allowed: np.ndarray, kept: np.ndarray) -> np.ndarray:
    """Drop the pairs that may move into a state with no way out, over and over.

    The callers' own rounds would do it too, but a layer at a time: a long corridor would take
    time in the square of its length.
    """
    matrix, owners = process.matrix, process.owners
    moving = allowed & leaves(process, np.arange(process.n, dtype=np.int32))
    ways_out = np.bincount(owners[moving], minlength=process.n) + kept
    pattern = np.ones(matrix.nnz, bool), matrix.indices, matrix.indptr
    inward = sparse.csr_array(pattern, matrix.shape).tocsc()
    left, stack = moving.copy(), np.empty(process.n, np.int64)
    loop_for(process.small, _prune)(inward.indptr, inward.indices, owners, ways_out, left, stack)
    return allowed & (left | ~moving)


def _prune(
    starts: np.ndarray,
    entering: np.ndarray,
    owners: np.ndarray,
    ways_out: np.ndarray,
    left: np.ndarray,
    stack: np.ndarray,
) -> None:
    size = 0
    for state in range(len(ways_out)):
        if ways_out[state] == 0:
            stack[size], size = state, size + 1
    while size:
        state, size = stack[size - 1], size - 1
        for pair in entering[starts[state] : starts[state + 1]]:
            if left[pair]:
                left[pair] = False
                ways_out[owners[pair]] -= 1
                if ways_out[owners[pair]] == 0:
                    stack[size], size = owners[pair], size + 1
