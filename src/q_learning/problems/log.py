"""A log of past decisions, as arrays. ``problems.log_reader.read_log`` makes one from files."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from q_learning.problems.labels import Labels


@dataclass(frozen=True, eq=False)
class Steps:
    """N transitions. A state is a label's number, or a row of F features."""

    state: np.ndarray  # (N,) or (N, F)
    action: np.ndarray
    reward: np.ndarray  # NaN in an unlabeled log
    next_state: np.ndarray
    terminated: np.ndarray  # the episode really ends here; False at a time limit
    # Marks each episode's first step, if the entries are whole episodes in order.
    first: np.ndarray | None = None
    # In a log that was counted as it was read, an entry stands for this many rows. If their rewards
    # differ, `reward` is the mean, and `spread` has the squared deviations' sum, lowest, highest.
    rows: np.ndarray | None = None
    spread: np.ndarray | None = None  # (N, 3)

    def __len__(self) -> int:
        return len(self.action)

    @property
    def counts(self) -> np.ndarray:
        return np.ones(len(self), np.int64) if self.rows is None else self.rows

    @property
    def spreads(self) -> np.ndarray:
        if self.spread is not None:
            return self.spread
        return np.column_stack([np.zeros(len(self)), self.reward, self.reward])

    @property
    def size(self) -> int:
        """The number of rows."""
        return len(self) if self.rows is None else int(self.rows.sum())

    @property
    def lengths(self) -> np.ndarray:
        """Each episode's number of steps; empty if the episodes are not known."""
        if self.first is None:
            return np.empty(0, np.int64)
        return np.diff(np.flatnonzero(self.first), append=len(self))

    def only(self, kept: np.ndarray) -> "Steps":
        """The flagged entries. Episodes stay whole if they lose only their last rows."""
        if kept.all():
            return self
        arrays: dict[str, Any] = {k: a if a is None else a[kept] for k, a in vars(self).items()}
        if self.first is not None and (~kept[:-1] & kept[1:] & ~self.first[1:]).any():
            arrays["first"] = None
        return Steps(**arrays)

    @classmethod
    def joined(cls, parts: Sequence["Steps"]) -> "Steps":
        if len(parts) == 1:
            return parts[0]
        names = {name: name for name in ("state", "action", "reward", "next_state", "terminated")}
        if all(part.first is not None for part in parts):
            names["first"] = "first"
        if any(part.rows is not None for part in parts):
            names["rows"] = "counts"
        if any(part.spread is not None for part in parts):
            names["spread"] = "spreads"
        return cls(**{k: np.concatenate([getattr(p, v) for p in parts]) for k, v in names.items()})


@dataclass(frozen=True, eq=False)
class Log:
    name: str
    states: Labels | None  # None if the states are real-valued
    actions: Labels
    steps: Steps
    unlabeled: Steps | None = None
    # (S,): how many episodes began in each state. None if the log does not show it.
    starts: np.ndarray | None = None
    costs: bool = False  # the user gave costs: the rewards are their negatives
    columns: tuple[tuple[str, str], ...] = ()  # each role, and the columns that it was read from
    notes: tuple[str, ...] = ()
    state_columns: tuple[str, ...] = ()

    def own(self, value: float) -> float:
        """A reward or a value in the user's own terms."""
        return 0.0 - value if self.costs else value

    def own_range(self, ends: tuple[float, float]) -> tuple[float, float]:
        """A range of rewards in the user's own terms, lower end first. It also turns one back."""
        return (0.0 - ends[1], 0.0 - ends[0]) if self.costs else ends

    @cached_property
    def all_steps(self) -> Steps:
        """The labelled steps, and then the unlabeled."""
        return self.steps if self.unlabeled is None else Steps.joined([self.steps, self.unlabeled])

    @cached_property
    def frozen(self) -> bool:
        """Whether there are several states and no step leads from one to another."""
        steps = self.steps
        if steps.terminated.all() or (steps.state == steps.state[0]).all():
            return False
        return not (steps.state != steps.next_state)[~steps.terminated].any()
