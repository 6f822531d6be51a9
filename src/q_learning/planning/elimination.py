"""Gaussian elimination on a chain with no subtraction, after Grassmann, Taksar and Heyman.

A poor policy on a slippery map can take 1e30 steps to end. An ordinary pivot, 1 less the chance
of coming back, then loses every digit, and the values come out with the wrong sign. Here a pivot
is the sum of the chances of not coming back, so each keeps its relative accuracy.
"""

import numpy as np
from scipy import sparse
from scipy.sparse import linalg

from q_learning.errors import require_memory
from q_learning.planning.effort import Effort, loop_for
from q_learning.planning.process import UNIT

PLAIN_STATES = 256
UPDATES_A_CALL = 10**8


def eliminate(
    moves: sparse.csr_array, leaks: np.ndarray, b: np.ndarray, effort: Effort
) -> tuple[np.ndarray, float]:
    """Solve (leak + sum of moves) x = b + moves @ x. Returns x and a bound on its relative error.

    The bound holds where b has one sign. By the matrix-tree theorem x is a ratio of sums that are
    linear in each row, so scaling a row's entries by 1 + e moves it by at most 2 e, and the
    roundings of all the updates can only add up.
    """
    n = len(b)
    order = _sparing_order(moves)
    moves = moves[order][:, order]
    rows = moves.indptr.astype(np.int64), moves.indices.astype(np.uint32), moves.data
    leaks, x = leaks[order], b[order]
    offsets = np.zeros(n + 1, np.int64)
    targets, chances = np.empty(0, np.uint32), np.empty(0)
    scratch = np.zeros(n), np.empty(n + 1, np.int64), np.empty(n + 1, np.int64)
    done, updates = 0, 8 * n
    while done < n:
        if len(targets) < offsets[done] + n:
            room = len(targets) + max(len(targets) // 2, 2 * moves.nnz + n)
            require_memory(12.0 * room, f"Evaluating a policy on {n:,} states exactly")
            targets.resize(room, refcheck=False)
            chances.resize(room, refcheck=False)
        reduce_rows = loop_for(n <= PLAIN_STATES, _reduce_rows)
        done, more = reduce_rows(rows, (offsets, targets, chances), leaks, x, scratch, done)
        updates += more
        effort.check()
    loop_for(n <= PLAIN_STATES, _substitute)(offsets, targets, chances, x)
    solution = np.empty(n)
    solution[order] = x
    return solution, 16 * UNIT * updates


def _sparing_order(moves: sparse.csr_array) -> np.ndarray:
    """A minimum-degree order. SciPy gives one only with a factorisation, so ask for a crude one."""
    system = sparse.eye_array(moves.shape[0], format="csr") - 1e-3 * moves
    factors = linalg.spilu(
        system.T,
        drop_tol=0.5,
        fill_factor=1,
        permc_spec="MMD_AT_PLUS_A",
        diag_pivot_thresh=0,
        panel_size=1,
        relax=1,
        options={"SymmetricMode": True},
    )
    return np.argsort(factors.perm_c)


def _reduce_rows(
    rows: tuple[np.ndarray, ...],
    reduced: tuple[np.ndarray, ...],
    leaks: np.ndarray,
    x: np.ndarray,
    scratch: tuple[np.ndarray, ...],
    first: int,
) -> tuple[int, int]:
    """Rewrite each row as the chances of the first later state that the chain reaches from it.

    Returns the first row not done and the count of updates, when ``reduced`` is nearly full or
    a report is due.
    """
    row_offsets, row_targets, row_chances = rows
    offsets, targets, chances = reduced
    weights, earlier, later = scratch
    n, updates = len(x), 0
    for state in range(first, n):
        used = offsets[state]
        if used + n - state > len(targets) or updates > UPDATES_A_CALL:
            return state, updates
        n_earlier = n_later = 0
        begin, end = row_offsets[state], row_offsets[state + 1]
        to, by, share = row_targets[begin:end], row_chances[begin:end], 1.0
        while True:
            for entry in range(len(to)):
                target, weight = to[entry], share * by[entry]
                if weights[target] == 0 and weight > 0:
                    if target > state:
                        later[n_later], n_later = target, n_later + 1
                    elif target < state:
                        # `earlier` is a heap, so that earlier states are replaced in order.
                        slot, n_earlier = n_earlier, n_earlier + 1
                        while slot > 0 and earlier[(slot - 1) >> 1] > target:
                            earlier[slot], slot = earlier[(slot - 1) >> 1], (slot - 1) >> 1
                        earlier[slot] = target
                weights[target] += weight
            updates += len(to) + 1
            if n_earlier == 0:
                break
            other, n_earlier, slot = earlier[0], n_earlier - 1, 0
            while 2 * slot + 1 < n_earlier:
                child = 2 * slot + 1 + (earlier[2 * slot + 2] < earlier[2 * slot + 1])
                if earlier[child] >= earlier[n_earlier]:
                    break
                earlier[slot], slot = earlier[child], child
            earlier[slot] = earlier[n_earlier]
            share, weights[other] = weights[other], 0.0
            leaks[state] += share * leaks[other]
            x[state] += share * x[other]
            begin, end = offsets[other], offsets[other + 1]
            to, by = targets[begin:end], chances[begin:end]
        pivot = leaks[state]
        for target in later[:n_later]:
            pivot += weights[target]
        pivot = max(pivot, 1e-300)
        for target in later[:n_later]:
            targets[used], chances[used], weights[target] = target, weights[target] / pivot, 0.0
            used += 1
        offsets[state + 1], weights[state] = used, 0.0
        leaks[state], x[state] = leaks[state] / pivot, x[state] / pivot
    return n, updates


def _substitute(
    offsets: np.ndarray, targets: np.ndarray, chances: np.ndarray, x: np.ndarray
) -> None:
    for state in range(len(x) - 1, -1, -1):
        for entry in range(offsets[state], offsets[state + 1]):
            x[state] += chances[entry] * x[targets[entry]]
