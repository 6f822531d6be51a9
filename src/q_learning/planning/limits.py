"""The sum r + P r + ... + P^(n-1) r of a chain's first n rewards, without taking n steps."""

import numpy as np
from scipy import sparse

from q_learning.planning.linear import System

DENSE_STATES = 200
NEGLIGIBLE = 1e-15
FIRST_LEAP = 512
LEAP_SIZE, LEAP_AGREEMENT = 48, 1e-10


def limited_sum(
    matrix: sparse.csr_array, ends: np.ndarray, rewards: np.ndarray, steps: int
) -> np.ndarray:
    """``ends`` is 1 less each row's sum."""
    if len(rewards) <= DENSE_STATES:
        return _by_doubling(matrix.toarray(), rewards, steps)
    if np.diff(matrix.indptr).max() <= 1:
        return _by_doubling(matrix, rewards, steps)
    total, term, taken, leap_at = np.zeros(len(rewards)), rewards, 0, FIRST_LEAP
    system = None
    while taken < steps:
        total += term
        term, before, taken = matrix @ term, term, taken + 1
        if taken % 16:
            continue
        # No later term moves by more than this one did, which bounds the error of repeating it.
        left, size = steps - taken, NEGLIGIBLE * abs(total).max()
        if abs(term).max() * left <= size or abs(term - before).max() * left**2 <= size:
            return total + left * term
        if taken >= leap_at and left > 4 * taken:
            shift = 1 - 20 / steps
            system = system or System.of(matrix, shift, ends)
            if (rest := _leap(system, shift, term, left, abs(total).max())) is not None:
                return total + rest
            leap_at *= 4
    return total


def _by_doubling(
    power: np.ndarray | sparse.csr_array, rewards: np.ndarray, steps: int
) -> np.ndarray:
    """``block`` sums as many rewards as ``power`` takes steps, and both double."""
    total, block = np.zeros(len(rewards)), rewards
    while steps:
        if steps & 1:
            total = block + power @ total
        if steps := steps >> 1:
            block, power = block + power @ block, power @ power
    return total


def _leap(
    system: System, shift: float, term: np.ndarray, steps: int, scale: float
) -> np.ndarray | None:
    """The sum from ``term`` on, in a small model of the chain; None unless larger ones agree.

    After many steps only a chain's slow modes are left. Arnoldi's method on the inverse of
    I - shift * P finds them in a few solves.
    """
    norm = _norm(term)
    basis, inverse = [term / norm], np.zeros((LEAP_SIZE + 1, LEAP_SIZE))
    weights, agreed = np.zeros(0), 0
    for size in range(1, LEAP_SIZE + 1):
        if (vector := system.inverse(basis[-1])) is None:
            return None
        length = _norm(vector)
        # A second round takes out what rounding left of the first.
        for row, other in 2 * list(enumerate(basis)):
            overlap = np.einsum("i,i", other, vector)
            inverse[row, size - 1] += overlap
            vector -= overlap * other
        inverse[size, size - 1] = _norm(vector)
        with np.errstate(all="ignore"):
            small = (np.eye(size) - np.linalg.pinv(inverse[:size, :size])) / shift
            weights, before = _by_doubling(small, norm * np.eye(size)[0], steps), weights
            gap = _norm(weights - np.append(before, 0.0))
            # Doubling loses a digit for each power of ten in the steps.
            close = (LEAP_AGREEMENT + NEGLIGIBLE * steps) * max(_norm(weights), scale)
        agreed = agreed + 1 if gap <= close < np.inf else 0
        if agreed == 2 or inverse[size, size - 1] <= 1e-14 * length:
            return np.einsum("k,ki->i", weights, basis)
        basis.append(vector / inverse[size, size - 1])
    return None


def _norm(vector: np.ndarray) -> float:
    return float(np.sqrt(np.einsum("i,i", vector, vector)))
