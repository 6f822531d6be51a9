"""Copy, check and normalise the rows of a large sparse matrix in one compiled pass."""

import numpy as np

from q_learning.compiled import kernel

ONE = np.uint64(1)


@kernel(allocates=False)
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
    used = widest = np.uint64(0)
    own_offsets[0] = 0
    for row in range(len(rewards)):
        first, total = used, 0.0
        begin, end = np.uint64(offsets[row]), np.uint64(offsets[row + 1])
        if not begin <= end <= np.uint64(len(chances)) or used > begin:
            return 0
        for entry in range(begin, end):
            chance, target = chances[entry], targets[entry]
            if chance > 0 and np.uint64(target) < np.uint64(n_states):
                own_targets[used], own_chances[used] = target, chance
                total += chance
                used += ONE
            elif chance != 0:
                return 0
        if used == first or rewards[row] == -np.inf:
            used, rewards[row] = first, 0.0
        elif not (abs(total - 1) <= tolerance and rewards[row] < np.inf):
            return 0
        elif abs(total - 1) > (used - first) * 2.0**-53:
            for entry in range(first, used):
                own_chances[entry] /= total
        own_offsets[row + 1], widest = used, max(widest, used - first)
    return np.int64(widest)
