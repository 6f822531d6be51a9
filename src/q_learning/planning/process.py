"""A model as the solver works on it: mean rewards, one discount, and ends as states worth 0."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import sparse

from q_learning.planning.effort import is_small, loop_for
from q_learning.problems.model import TabularModel

UNIT = 2.0**-53
"""The largest relative error of one float64 operation."""


@dataclass(frozen=True, eq=False)
class Backup:
    q: np.ndarray  # (pairs,)
    values: np.ndarray  # (n,) each state's largest q; 0 where it has ended
    policy: np.ndarray  # (n,) the first pair that attains it


@dataclass(frozen=True, eq=False)
class Process:
    """State ``s`` owns pairs ``firsts[s]:firsts[s + 1]``, at least one, and a pair is a row.

    A reward of -inf bars a pair, and a state with every pair barred has ended. A policy here is
    ``(n,)`` pair numbers. The truth that bounds refer to has rows that add up to exactly 1, and
    rewards within ``slack`` of those stored.
    """

    firsts: np.ndarray  # (n + 1,) int64
    matrix: sparse.csr_array  # (pairs, n); every row that is not barred adds up to 1
    rewards: np.ndarray  # (pairs,)
    ended: np.ndarray  # (n,) bool
    gamma: float
    width: int  # the most transitions in a row
    slack: float | np.ndarray = 0.0
    model: TabularModel | None = None  # the source of the rewards, which knows each one's slack

    @classmethod
    def of(cls, model: TabularModel, gamma: float) -> "Process":
        """The model's states and pairs keep their numbers. One ended state may follow them."""
        offsets, targets, ended = model.offsets, model.next_states, model.terminal
        firsts = np.arange(0, len(offsets), model.n_actions)
        rewards = model.expected_rewards.ravel()
        if not model.available.all():
            rewards = np.where(model.available.ravel(), rewards, -np.inf)
        if model.terminated.any() and not ended[targets[model.terminated]].all():
            targets = np.where(model.terminated, np.int32(model.n_states), targets)
            firsts, offsets = np.append(firsts, len(offsets)), np.append(offsets, offsets[-1])
            rewards, ended = np.append(rewards, -np.inf), np.append(ended, True)
        matrix = sparse.csr_array(
            (model.probabilities, targets, offsets), (len(rewards), len(ended))
        )
        slack = rounding(model.widest_row) * model.largest_averaged_reward
        return cls(firsts, matrix, rewards, ended, float(gamma), model.widest_row, slack, model)

    @property
    def n(self) -> int:
        return len(self.ended)

    @property
    def small(self) -> bool:
        return is_small(self.n, self.matrix.nnz)

    @cached_property
    def offered(self) -> np.ndarray:
        """``(pairs,)``: the pairs that are not barred."""
        return self.rewards > -np.inf

    @cached_property
    def owners(self) -> np.ndarray:
        """``(pairs,)``: each pair's state."""
        return np.repeat(np.arange(self.n, dtype=np.int32), np.diff(self.firsts))

    @cached_property
    def pair_slack(self) -> np.ndarray:
        """``(pairs,)``: each pair's own slack, so that one huge penalty blurs no other pair."""
        if self.model is None or not self.slack:
            return np.broadcast_to(self.slack, self.rewards.shape)
        sizes = np.append(self.model.reward_sizes, 0.0)
        return rounding(self.width) * sizes[: len(self.rewards)]

    @property
    def arrays(self) -> tuple[np.ndarray, ...]:
        """What compiled loops read. Unsigned indices spare them a check for negative ones."""
        indices = (self.firsts, self.matrix.indptr, self.matrix.indices)
        unsigned = (index.view(f"u{index.itemsize}") for index in indices)
        return *unsigned, self.matrix.data, self.rewards

    def with_rewards(self, rewards: np.ndarray) -> "Process":
        """The same transitions with other rewards, taken as exact. They may bar more pairs."""
        ended = ~self.any_pair(rewards > -np.inf)
        return replace(self, rewards=rewards, ended=ended, slack=0.0, model=None)

    def restricted(self, allowed: np.ndarray) -> "Process":
        """The same process with only the ``(pairs,)`` allowed pairs."""
        rewards = np.where(allowed, self.rewards, -np.inf)
        return replace(self, rewards=rewards, ended=~self.any_pair(rewards > -np.inf))

    def any_pair(self, flags: np.ndarray) -> np.ndarray:
        """``(n,)``: the states that own a flagged pair."""
        return np.logical_or.reduceat(flags, self.firsts[:-1])

    def pairs_of(self, policy: np.ndarray) -> np.ndarray:
        """``(pairs,)``: the pairs that a policy takes."""
        taken = np.zeros(len(self.rewards), bool)
        taken[policy[~self.ended]] = True
        return taken

    def best(self, q: np.ndarray) -> np.ndarray:
        """``(n,)``: each state's largest entry; 0 where it has ended."""
        values = np.maximum.reduceat(q, self.firsts[:-1])
        values[self.ended] = 0.0
        return values

    def first_best(self, q: np.ndarray) -> np.ndarray:
        """``(n,)``: each state's first pair with the largest entry."""
        winners = np.flatnonzero(q == np.maximum.reduceat(q, self.firsts[:-1])[self.owners])
        return winners[np.searchsorted(winners, self.firsts[:-1])]

    def backup(self, values: np.ndarray) -> Backup:
        """q = r + gamma P V, and its maximum in each state."""
        if self.small:
            q = self.rewards + self.gamma * (self.matrix @ values)
            return Backup(q, self.best(q), self.first_best(q))
        from q_learning.planning.kernels import back_up
        from q_learning.planning.threads import over_states

        out = np.empty(len(self.rewards)), np.empty(self.n), np.empty(self.n, np.int64)
        over_states(back_up, self.n, self.matrix.nnz, self.arrays, self.gamma, values, *out)
        return Backup(*out)

    def next_values(self, values: np.ndarray) -> np.ndarray:
        """One sweep of value iteration."""
        if self.small:
            return self.best(self.rewards + self.gamma * (self.matrix @ values))
        return self.backup(values).values

    def backup_error(self, *values: np.ndarray) -> float:
        """The most that rounding moves an entry of a backup of about the size of these values."""
        return rounding(self.width) * max(map(largest, values))

    def shaped(self, values: np.ndarray) -> "Process":
        """The process whose optimal values are this one's less ``values``.

        Its rewards are the advantages r + gamma P V - V. They are summed over differences of
        values, so their rounding is that of a reward, however large the values are.
        """
        rewards, slack = np.empty(len(self.rewards)), self.pair_slack.copy()
        advantages = loop_for(self.small, _advantages)
        advantages(self.arrays, self.gamma, rounding(self.width), values, rewards, slack)
        return replace(self, rewards=rewards, slack=slack, model=None)


def rounding(width: int) -> float:
    """The relative error of a mean over a row: of its sum, and of its chances not adding to 1."""
    return (3 * width + 8) * UNIT


def largest(values: np.ndarray) -> float:
    """The largest magnitude among the finite entries."""
    size = max(values.max(initial=0.0), -values.min(initial=0.0))
    if np.isfinite(size):
        return float(size)
    # In pieces, since a copy of a large q would set the solver's peak memory.
    pieces = np.array_split(values.ravel(), 1 + values.size // 2**16)
    return max(largest(piece[np.isfinite(piece)]) for piece in pieces)


def _advantages(
    arrays: tuple[np.ndarray, ...],
    gamma: float,
    row_rounding: float,
    values: np.ndarray,
    advantages: np.ndarray,
    slack: np.ndarray,
) -> None:
    firsts, offsets, targets, chances, rewards = arrays
    for state in range(len(values)):
        here = values[state]
        fading = (1 - gamma) * here
        for pair in range(firsts[state], firsts[state + 1]):
            advantages[pair] = -np.inf
            if rewards[pair] == -np.inf:
                continue
            rise = size = 0.0
            for entry in range(offsets[pair], offsets[pair + 1]):
                term = chances[entry] * (values[targets[entry]] - here)
                rise += term
                size += abs(term)
            advantages[pair] = rewards[pair] + gamma * rise - fading
            slack[pair] += row_rounding * size + 4 * UNIT * (abs(rewards[pair]) + abs(fading))
