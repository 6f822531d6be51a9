"""Copy, check and normalise the rows of a large sparse matrix in one compiled pass."""

import numpy as np

from q_learning.compiled import kernel, signed

ONE = np.uint64(1)


@kernel(allocates=False, fastmath={"reassoc"})
def copy_sound_rows(
    source: tuple[np.ndarray, ...],
    copy: tuple[np.ndarray, ...],
    rewards: np.ndarray,
    n_states: int,
    tolerance: float,
) -> int:
    """Both are offsets, next states and chances. Returns the widest row's length; 0 for a fault.

    Chances of 0 and rows whose reward is -inf are left out, and an empty row's reward becomes 0.
    """
    (offsets, targets, chances), (own_offsets, own_targets, own_chances) = source, copy
    used, widest, limit = np.uint64(0), np.uint64(0), np.uint64(n_states)
    own_offsets[0] = 0
    for row in range(len(rewards)):
        first, total = used, 0.0
        begin, end = np.uint64(offsets[row]), np.uint64(offsets[row + 1])
        if not begin <= end <= np.uint64(len(chances)) or used > begin:
            return 0
        # This loop has no branch, so that it is vectorised. Rows with a 0 take the next one too.
        odd = 0
        for step in range(end - begin):
            chance, target = chances[begin + step], targets[begin + step]
            own_targets[first + step], own_chances[first + step] = target, chance
            total += chance
            odd += (not chance > 0) | bool(np.uint64(target) >= limit)
        used = first if odd else first + end - begin
        for entry in range(begin, end if odd else begin):
            if chances[entry] > 0 and np.uint64(targets[entry]) < limit:
                own_targets[used], own_chances[used] = targets[entry], chances[entry]
                used += ONE
            elif chances[entry] != 0:
                return 0
        if used == first or rewards[row] == -np.inf:
            used, rewards[row] = first, 0.0
        elif not (abs(total - 1) <= tolerance and rewards[row] < np.inf):
            return 0
        elif abs(total - 1) > (used - first) * 2.0**-53:
            for entry in range(first, used):
                own_chances[entry] /= total
        own_offsets[row + 1], widest = used, max(widest, used - first)
    return signed(widest)


@kernel(allocates=False, fastmath={"reassoc"})
def widest_if_tidy(source: tuple[np.ndarray, ...], rewards: np.ndarray, n_states: int) -> int:
    """The widest row's length, if ``copy_sound_rows`` would change nothing; otherwise 0."""
    offsets, targets, chances = source
    widest, limit = np.uint64(0), np.uint64(n_states)
    for row in range(len(rewards)):
        begin, end, total, odd = np.uint64(offsets[row]), np.uint64(offsets[row + 1]), 0.0, 0
        if not begin <= end <= np.uint64(len(chances)):
            return 0
        for entry in range(begin, end):
            total += chances[entry]
            odd += (not chances[entry] > 0) | bool(np.uint64(targets[entry]) >= limit)
        tidy = abs(total - 1) <= (end - begin) * 2.0**-53 and abs(rewards[row]) < np.inf
        if odd or not (tidy if end > begin else rewards[row] == 0):
            return 0
        widest = max(widest, end - begin)
    return signed(widest)
