"""The Markov chain that a policy makes of a model, and what it earns in the long run."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from scipy import sparse

from q_learning.planning.effort import Effort
from q_learning.planning.graphs import components, leading_to, sources_of
from q_learning.planning.linear import System
from q_learning.planning.process import Process
from q_learning.problems.model import TabularModel

ZERO_GAIN = 1e-12
"""A loop's mean reward counts as 0 when it is this small beside its rewards."""


@dataclass(frozen=True, eq=False)
class Chain:
    """Each state's next states, mean reward and chance of ending with the next step."""

    matrix: sparse.csr_array  # (S, S), with no stored zero
    rewards: np.ndarray  # (S,)
    ends: np.ndarray  # (S,); 1 in terminal states
    effort: Effort = field(default_factory=Effort)
    try_sweeps: bool = True

    @classmethod
    def of(cls, model: TabularModel, policy: np.ndarray) -> "Chain":
        """``policy`` is ``(S,)`` actions or ``(S, A)`` probabilities, already checked."""
        if policy.ndim == 1:
            rows = np.arange(model.n_states) * model.n_actions + policy
            matrix = model.continuation[rows]
            rewards = model.expected_rewards.ravel()[rows]
            ends = model.end_chances.ravel()[rows]
        else:
            offsets = np.arange(0, policy.size + 1, model.n_actions, dtype=model.offsets.dtype)
            pairs = np.arange(policy.size, dtype=offsets.dtype)
            weights = sparse.csr_array((policy.ravel(), pairs, offsets))
            matrix = weights @ model.continuation
            rewards = weights @ model.expected_rewards.ravel()
            sizes = weights @ abs(model.expected_rewards.ravel())
            rewards[abs(rewards) <= np.finfo(float).eps * model.n_actions * sizes] = 0.0
            ends = weights @ model.end_chances.ravel()
        matrix.eliminate_zeros()
        return cls(matrix, rewards, ends + model.terminal)

    @classmethod
    def within(cls, process: Process, policy: np.ndarray, effort: Effort) -> "Chain":
        """For the solver, which turns to linear solves only where sweeps are slow."""
        matrix, ended = process.matrix[policy], process.ended
        ends = ended.astype(float)
        if ended.any():
            ends = np.maximum(ends, matrix @ ends)
            matrix.data[ended[matrix.indices] | ended[sources_of(matrix)]] = 0.0
            matrix.eliminate_zeros()
        rewards = np.where(ended, 0.0, process.rewards[policy])
        return cls(matrix, rewards, ends, effort, try_sweeps=False)

    @cached_property
    def loops(self) -> np.ndarray:
        """``(S,)``: a number from 0 for each class of states that is never left; -1 elsewhere."""
        count, labels = components(self.matrix)
        from_labels = labels[sources_of(self.matrix)]
        closed = np.ones(count, bool)
        closed[labels[self.ends > 0]] = False
        closed[from_labels[from_labels != labels[self.matrix.indices]]] = False
        return np.where(closed, np.cumsum(closed) - 1, -1)[labels]

    @cached_property
    def may_end(self) -> np.ndarray:
        return leading_to(self.matrix, self.ends > 0)

    def system(self, gamma: float) -> System:
        return System.of(self.matrix, gamma, self.ends, self.effort, self.try_sweeps)

    def totals(self, counted: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
        """A function from ``(S,)`` rewards to their expected sums while in the counted states."""
        if counted.all():
            return self.system(1.0).solve
        rows = self.matrix[counted]
        ends = self.ends[counted] + rows @ ~counted
        system = System.of(rows[:, counted], 1.0, ends, self.effort, self.try_sweeps)

        def total(rewards: np.ndarray) -> np.ndarray:
            sums = np.zeros(len(rewards))
            sums[counted] = system.solve(rewards[counted])
            return sums

        return total

    def long_run(self, rewards: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """``(S,)`` each: the gain g, the mean reward a step, and the bias h: g + h = r + P h.

        A loop's gain is the reward of a round trip over the trip's length. The long-run mean of h
        is 0 in each loop, so that loops compare.
        """
        looping, homes = self.loops >= 0, self._homes()
        away = np.ones(len(rewards), bool)
        away[homes] = False
        total, leaving = self.totals(away), self.matrix[homes]
        lengths = 1 + leaving @ total(looping.astype(float))

        def means(per_state: np.ndarray) -> np.ndarray:
            own = (per_state[homes] + leaving @ total(per_state * looping)) / lengths
            if one_fate:
                return np.full(len(rewards), own[0])
            at_home = np.zeros(len(rewards))
            at_home[homes] = own
            spread = total(self.matrix @ at_home)
            spread[looping] = own[self.loops[looping]]
            return spread

        one_fate = len(homes) == 1 and not self.ends.any()
        gains = means(rewards)
        bias = total(rewards - gains)
        return gains, bias - means(bias)

    def undiscounted_values(self) -> np.ndarray:
        """``(S,)``: the expected total reward; infinite where a loop gains or loses for ever.

        Where the total swings for ever about a level, the value is that level.
        """
        looping = self.loops >= 0
        paying, costing = self._looping_with(self.rewards > 0), self._looping_with(self.rewards < 0)
        signs, levels = paying.astype(float) - costing, np.zeros(len(looping))
        if (mixed := paying & costing).any():
            gains, bias = self.long_run(self.rewards * mixed)
            sizes = self.long_run(abs(self.rewards) * mixed)[0]
            signs += mixed * np.sign(gains) * (abs(gains) > ZERO_GAIN * sizes)
            levels = np.where(mixed & (signs == 0), bias, 0.0)
        up, down = leading_to(self.matrix, signs > 0), leading_to(self.matrix, signs < 0)
        values = levels + self.totals(~(looping | up | down))(self.rewards + self.matrix @ levels)
        values[up], values[down] = np.inf, -np.inf
        if (both := up & down).any():
            values[both & (self.long_run(self.rewards)[0] > 0)] = np.inf
        return values

    def _looping_with(self, flags: np.ndarray) -> np.ndarray:
        """``(S,)``: the states of each loop that holds a flagged state."""
        return np.isin(self.loops, self.loops[flags & (self.loops >= 0)])

    def _homes(self) -> np.ndarray:
        """Each loop's most visited state. A trip back to a rare one could overflow."""
        states = np.flatnonzero(self.loops >= 0)
        visits: np.ndarray | None = np.ones(len(states))
        if len(states) > self.loops.max() + 1:
            inward = self.matrix[states][:, states].T.tocsr()
            system = System.of(inward, 1 - 1e-7, 1 - inward.sum(axis=1), self.effort)
            visits = system.inverse(np.ones(len(states)))
        if visits is not None:
            states = states[np.argsort(-visits, kind="stable")]
        return states[np.unique(self.loops[states], return_index=True)[1]]
