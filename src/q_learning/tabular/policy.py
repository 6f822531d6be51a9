"""A table's greedy policy in a simulator's own observations and actions."""

from functools import cached_property
from typing import Any

import numpy as np

from q_learning.problems.masks import best_allowed
from q_learning.problems.spaces import Actions
from q_learning.problems.state_index import StateIndex


class TablePolicy:
    """``q`` is ``(S, A)``, whatever the masks; ``allowed`` holds each state's last mask."""

    def __init__(
        self,
        index: StateIndex,
        actions: Actions,
        q: np.ndarray,
        allowed: np.ndarray,
        seen: np.ndarray,
    ) -> None:
        self.index, self.actions, self.q, self.allowed, self.seen = index, actions, q, allowed, seen
        self._greedy = np.where(seen, np.where(allowed, q, -np.inf).argmax(axis=1), -1).tolist()
        self._last_masked: dict[int, tuple[bytes | None, int]] = {}

    def __call__(self, observation: Any, mask: Any = None) -> Any:
        return self.actions.values[self.choice(observation, mask)[1]]

    def choice(self, observation: Any, mask: Any = None) -> tuple[int | None, int]:
        """The state's row, or None if it was never seen, and the number of the action to take.

        An unseen bin borrows the nearest seen bin's entries. Any other unseen state gets the
        action that is greedy in most states.
        """
        row = self.index.find(observation)
        if row is not None and row < len(self._greedy) and self._greedy[row] >= 0:
            if mask is None:
                return row, self._greedy[row]
            # One state is seldom shown with two masks, so the last answer usually serves again.
            shown = mask.tobytes() if type(mask) is np.ndarray else None
            if shown is None or self._last_masked.get(row, (None,))[0] != shown:
                action = best_allowed(self.q[row], self.actions.allowed(mask))
                self._last_masked[row] = (shown, action)
            return row, self._last_masked[row][1]
        entries = self._popularity
        if self.index.edges and self._seen_rows.size:
            entries = self.q[self.index.nearest(observation, self._seen_rows)]
        return None, best_allowed(entries, self.actions.allowed(mask))

    @cached_property
    def _seen_rows(self) -> np.ndarray:
        return np.flatnonzero(self.seen)

    @cached_property
    def _popularity(self) -> np.ndarray:
        return np.bincount(np.array(self._greedy, int)[self.seen], minlength=self.actions.n)
