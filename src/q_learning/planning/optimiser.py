"""Choose how to look for optimal values. Nothing here is trusted: a certificate checks the result.

- A small model gets policy iteration, with NumPy and SciPy alone.
- A large one whose moves are local gets ordered sweeps.
- Any other gets modified policy iteration.

Where sweeps prove slow, policy iteration takes over from where it got to.
"""

from functools import cached_property, partial
from typing import TYPE_CHECKING

import numpy as np

from q_learning.planning.effort import Effort
from q_learning.planning.graphs import FLAT, LOCAL, depth
from q_learning.planning.policies import iterate_policies
from q_learning.planning.process import Process

if TYPE_CHECKING:
    from q_learning.planning.ordered import OrderedSweeps

MEAN_WIDTH, MOST_WIDTH = 100, 2000
"""Ordering backs a state up once for each successor, so it needs few transitions a state."""

FLAT_PATIENCE, LOCAL_PATIENCE = 1000, 40
"""Backups a state that cost about as much as the linear solves that would replace them."""

FADING_GAMMA, NARROW = 0.995, 16


class Optimiser:
    """Finds the values of one process, or of that process with other rewards."""

    def __init__(self, process: Process, effort: Effort) -> None:
        self.process, self.effort = process, effort
        self.by_sweeps = not process.small

    def values(self, process: Process, target: float, fresh: bool = True) -> np.ndarray:
        """Values whose residual is about ``target``. If not ``fresh``, they are all near 0."""
        values, settled = np.zeros(process.n), bool(process.ended.all())
        if self.by_sweeps and not settled:
            values, settled = self._swept(process, target, None if fresh else values)
        if settled or self.effort.stopped:
            return values
        self.by_sweeps = False
        return self.exactly(process, values, 0.0 if process.small else target)[0]

    def exactly(
        self, process: Process, values: np.ndarray, target: float = 0.0
    ) -> tuple[np.ndarray, np.ndarray]:
        """By policy iteration from these values: the last policy's values, and that policy."""
        look_ahead = partial(self._look_ahead, process, target)
        return iterate_policies(process, values, target, look_ahead, self.effort)

    def _swept(
        self, process: Process, target: float, guess: np.ndarray | None
    ) -> tuple[np.ndarray, bool]:
        from q_learning.planning.modified import sweep_policies

        if not self._sweeps:
            return sweep_policies(process, target, self.effort)
        # Where value has no one way to flow, the discount does the work, and a sweep of one
        # policy is the cheapest way to let it.
        fading = process.gamma <= FADING_GAMMA and self._sweeps.width > NARROW
        patience = FLAT_PATIENCE if self._depth >= FLAT and not fading else LOCAL_PATIENCE
        values, settled = self._sweeps.settle(process, target, patience, guess)
        if fading and not (settled or self.effort.stopped):
            return sweep_policies(process, target, self.effort, values)
        return values, settled

    def _look_ahead(
        self, process: Process, target: float, values: np.ndarray, count: int
    ) -> np.ndarray:
        """A few sweeps at first, and more while policy iteration keeps asking."""
        sweeps = min(4 + 4 * count, 200)
        if not process.small and self._sweeps:
            if count < 3:
                return values
            values = self._sweeps.settle(process, target, sweeps, values)[0]
            return self._sweeps.against(process, values)
        for _ in range(sweeps):
            values = process.next_values(values)
            if self.effort.should_stop():
                break
        return values

    @cached_property
    def _depth(self) -> int:
        matrix = self.process.matrix
        offsets = matrix.indptr[self.process.firsts]
        if matrix.nnz > MEAN_WIDTH * self.process.n or np.diff(offsets).max() > MOST_WIDTH:
            return 0
        return depth(offsets, matrix.indices)

    @cached_property
    def _sweeps(self) -> "OrderedSweeps | None":
        if self._depth < LOCAL:
            return None
        from q_learning.planning.ordered import OrderedSweeps

        self.effort.use("ordered sweeps")
        return OrderedSweeps(self.process, self.effort)
