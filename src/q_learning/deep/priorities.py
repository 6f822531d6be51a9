"""A sum tree: draws in proportion to priority, and changes a priority, in O(log n).

Node ``i`` holds the sum of nodes ``2i`` and ``2i + 1``, and the second half of the array is the
leaves. A sum is always taken afresh from its two children, so rounding errors never build up.
"""

import numpy as np

from q_learning.compiled import kernel


class SumTree:
    def __init__(self, size: int) -> None:
        self._nodes = np.zeros(2 << (size - 1).bit_length())
        self.priorities = self._nodes[len(self._nodes) // 2 :][:size]  # to read, not to write

    def set(self, slots: np.ndarray, priorities: np.ndarray) -> None:
        """Where a slot repeats, its last priority holds."""
        _set(self._nodes, slots.astype(np.int64).ravel(), priorities.astype(float).ravel())

    def find(self, shares: np.ndarray) -> np.ndarray:
        """The slots at these shares of the total, in [0, 1]. None of them has priority 0."""
        slots = np.empty(shares.size, np.int64)
        _find(self._nodes, shares.ravel(), slots)
        return slots.reshape(shares.shape)


@kernel(allocates=False)
def _set(nodes: np.ndarray, slots: np.ndarray, priorities: np.ndarray) -> None:
    for i in range(len(slots)):
        node = len(nodes) // 2 + slots[i]
        nodes[node] = priorities[i]
        while node > 1:
            node //= 2
            nodes[node] = nodes[2 * node] + nodes[2 * node + 1]


@kernel(allocates=False)
def _find(nodes: np.ndarray, shares: np.ndarray, slots: np.ndarray) -> None:
    leaves = len(nodes) // 2
    for i in range(len(shares)):
        node, mass = 1, shares[i] * nodes[1]
        while node < leaves:
            node *= 2
            # Rounding may leave more mass than the right side holds, even when it holds none.
            if mass >= nodes[node] and nodes[node + 1] > 0:
                mass -= nodes[node]
                node += 1
        slots[i] = node - leaves
