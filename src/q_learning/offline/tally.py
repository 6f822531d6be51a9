"""A log with discrete states as counts, and its split into two independent parts.

Given its state and action, a row's outcome is a fresh draw. So the rows of each pair can be dealt
into two parts after they have been counted, and the file is read only once.
"""

import zlib
from dataclasses import dataclass, replace

import numpy as np

from q_learning.errors import InputError
from q_learning.problems.log import Steps

MAX_PAIR_ROWS = 10**9 - 1
"""NumPy's limit for a hypergeometric draw."""


@dataclass(frozen=True, eq=False)
class Outcomes:
    """T distinct transitions, in order of their pair ``s * A + a``."""

    shape: tuple[int, int]  # S, A
    pair: np.ndarray
    next_state: np.ndarray
    terminated: np.ndarray
    rows: np.ndarray  # may be 0
    reward: np.ndarray  # the mean over the labelled rows; NaN if there is none
    scatter: np.ndarray  # rows^2 times the variance of that mean

    @property
    def state(self) -> np.ndarray:
        return self.pair // self.shape[1]

    def by_pair(self, values: np.ndarray) -> np.ndarray:
        """``(S, A)``: sums of a ``(T,)`` array."""
        return np.bincount(self.pair, values, self.shape[0] * self.shape[1]).reshape(self.shape)

    def only(self, kept: np.ndarray) -> "Outcomes":
        """Those of the flagged transitions that have rows."""
        kept = kept & (self.rows > 0)
        names = ("pair", "next_state", "terminated", "rows", "reward", "scatter")
        return replace(self, **{name: getattr(self, name)[kept] for name in names})


@dataclass(frozen=True, eq=False)
class Tally:
    """C cells, each the rows that share a transition and a reward. Unlabeled cells come last."""

    shape: tuple[int, int]
    keys: np.ndarray  # (T,) the distinct transitions: (pair * S + next state) * 2 + terminated
    outcome: np.ndarray  # (C,) each cell's place in `keys`
    rows: np.ndarray  # (C,)
    reward: np.ndarray  # (C,) NaN if unlabeled
    scatter: np.ndarray  # (C,) the sum of squared deviations, where `reward` is only a mean

    @classmethod
    def of(cls, steps: Steps, n_states: int, n_actions: int) -> "Tally":
        pair = steps.state.astype(np.int64) * n_actions + steps.action
        keys, outcome = np.unique(
            (pair * n_states + steps.next_state) * 2 + steps.terminated, return_inverse=True
        )
        rewards, level = np.unique(steps.reward, return_inverse=True)
        unlabeled = np.isnan(steps.reward)
        cells, cell = np.unique(
            (unlabeled * len(keys) + outcome) * len(rewards) + level, return_inverse=True
        )
        rows = np.bincount(cell, steps.rows).astype(np.int64)
        scatter: np.ndarray = np.zeros(len(cells))
        if steps.spread is not None:
            scatter = np.bincount(cell, np.nan_to_num(steps.spread[:, 0]))
        outcome, level = np.divmod(cells, len(rewards))
        return cls((n_states, n_actions), keys, outcome % len(keys), rows, rewards[level], scatter)

    @property
    def pair(self) -> np.ndarray:
        """``(C,)``"""
        return self.keys[self.outcome] // (2 * self.shape[0])

    def outcomes(self, unlabeled_weight: np.ndarray | float = 1.0) -> Outcomes:
        """The cells merged by transition. ``unlabeled_weight`` is one number, or ``(C,)``."""

        def sums(values: np.ndarray) -> np.ndarray:
            return np.bincount(self.outcome, values, len(self.keys))

        unlabeled, reward = np.isnan(self.reward), np.nan_to_num(self.reward)
        labelled = np.where(unlabeled, 0, self.rows)
        known, rows = sums(labelled), sums(np.where(unlabeled, unlabeled_weight, 1) * self.rows)
        divisor = np.maximum(known, 1)
        means = sums(labelled / divisor[self.outcome] * reward)
        scatter = sums(labelled * (reward - means[self.outcome]) ** 2 + self.scatter)
        pair, next_state = np.divmod(self.keys // 2, self.shape[0])
        return Outcomes(
            *(self.shape, pair, next_state, self.keys % 2 == 1, rows),
            reward=np.where(known > 0, means, np.nan),
            scatter=scatter * (rows / divisor) ** 2,
        )

    def split(self, holdout: float, seed: int) -> tuple["Tally", "Tally"]:
        """Two parts, the second with that share of each pair's rows, rounded down."""
        # Cells are in order of outcome, so one fixed stream would hand the good outcomes of the
        # same pairs to the same part in every log. The counts themselves must vary the stream.
        rewards = np.nan_to_num(self.reward).astype(np.float32)
        rng = np.random.default_rng([seed, zlib.crc32(self.rows.tobytes() + rewards.tobytes())])
        group = self.pair * 2 + np.isnan(self.reward)
        edges = np.flatnonzero(np.diff(group, prepend=-1, append=-1))
        totals = np.add.reduceat(self.rows, edges[:-1])
        if totals.max() > MAX_PAIR_ROWS:
            raise InputError(f"A state and action may have at most {MAX_PAIR_ROWS:,} rows.")
        held = _dealt(self.rows, edges, (totals * holdout).astype(np.int64), rng)
        kept = self.rows - held
        # Where only a mean and a scatter were kept, the parts' sums differ as a normal's would.
        variance = self.scatter / np.maximum(self.rows - 1, 1)
        gap = np.sqrt(variance * held * kept / self.rows) * rng.standard_normal(len(held))

        def part(rows: np.ndarray, surplus: np.ndarray) -> "Tally":
            reward = self.reward + surplus / np.maximum(rows, 1)
            return replace(self, rows=rows, reward=reward, scatter=variance * rows)

        return part(kept, -gap), part(held, gap)


def _dealt(
    rows: np.ndarray, edges: np.ndarray, wanted: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """How many rows of each cell are drawn, when group g draws ``wanted[g]`` without replacement.

    Group g is the cells ``edges[g]:edges[g + 1]``. Every group is halved until one cell is left.
    """
    before, drawn = np.concatenate([[0], np.cumsum(rows)]), np.zeros(len(rows), np.int64)
    low, high = edges[:-1], edges[1:]
    while len(low):
        single = high - low == 1
        drawn[low[single]] = wanted[single]
        open_ = ~single & (wanted > 0)
        low, high, wanted = low[open_], high[open_], wanted[open_]
        middle = (low + high) // 2
        sizes = before[middle] - before[low], before[high] - before[middle]
        left = rng.hypergeometric(*sizes, wanted)
        low, high = np.concatenate([low, middle]), np.concatenate([middle, high])
        wanted = np.concatenate([left, wanted - left])
    return drawn
