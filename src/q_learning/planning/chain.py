"""The Markov chain that a policy makes of a model, and what it earns in the long run."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from q_learning.planning.graphs import components, leading_to, sources_of
from q_learning.planning.linear import solve_chain
from q_learning.problems.model import TabularModel

ZERO_GAIN = 1e-12
"""A loop's mean reward counts as 0 when it is this small beside its rewards."""


@dataclass(frozen=True, eq=False)
class Chain:
    """Each state's next states, mean reward and chance of ending with the next step."""

    matrix: sparse.csr_array  # (S, S), with no stored zero
    rewards: np.ndarray  # (S,)
    ends: np.ndarray  # (S,); 1 in terminal states

    @classmethod
    def of(cls, model: TabularModel, policy: np.ndarray) -> "Chain":
        """``policy`` is ``(S,)`` actions or ``(S, A)`` probabilities, already checked."""
        if policy.ndim == 1:
            rows = np.arange(model.n_states) * model.n_actions + policy
            matrix = model.continuation[rows]
            rewards = model.expected_rewards.ravel()[rows]
            ends = model.end_chances.ravel()[rows]
        else:
            offsets = np.arange(0, policy.size + 1, model.n_actions)
            weights = sparse.csr_array((policy.ravel(), np.arange(policy.size), offsets))
            matrix = weights @ model.continuation
            rewards = weights @ model.expected_rewards.ravel()
            ends = weights @ model.end_chances.ravel()
        matrix.eliminate_zeros()
        return cls(matrix, rewards, ends + model.terminal)

    @cached_property
    def loops(self) -> np.ndarray:
        """``(S,)``: a number from 0 for each class of states that is never left; -1 elsewhere."""
        count, labels = components(self.matrix)
        from_labels = labels[sources_of(self.matrix)]
        closed = np.ones(count, bool)
        closed[labels[self.ends > 0]] = False
        closed[from_labels[from_labels != labels[self.matrix.indices]]] = False
        return np.where(closed, np.cumsum(closed) - 1, -1)[labels]

    def total(self, rewards: np.ndarray, counted: np.ndarray) -> np.ndarray:
        """``(S,)``: the expected sum of rewards until the chain leaves the counted states."""
        if counted.all():
            return solve_chain(self.matrix, 1.0, rewards)
        totals = np.zeros(len(rewards))
        totals[counted] = solve_chain(self.matrix[counted][:, counted], 1.0, rewards[counted])
        return totals

    def arriving_at(self, values: np.ndarray) -> np.ndarray:
        """``(S,)``: the mean of ``values`` where the chain enters a loop; an end counts for 0."""
        looping = self.loops >= 0
        values = np.where(looping, values, 0.0)
        passing = leading_to(self.matrix, values != 0) & ~looping
        return values + self.total(self.matrix @ values, passing)

    def loop_means(self, rewards: np.ndarray, wanted: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each wanted loop's mean reward a step, and values relative to one of its states.

        Both are ``(S,)``. A loop's mean is the reward of a round trip over the trip's length.
        """
        states = np.flatnonzero(wanted)
        _, firsts, loop = np.unique(self.loops[states], return_index=True, return_inverse=True)
        homes, away = states[firsts], wanted.copy()
        away[homes] = False
        earned, steps = self.total(rewards, away), self.total(np.ones(len(rewards)), away)
        leaving = self.matrix[homes]
        means = np.zeros(len(rewards))
        means[states] = ((rewards[homes] + leaving @ earned) / (1 + leaving @ steps))[loop]
        return means, earned - means * steps

    def in_loop_with(self, flags: np.ndarray) -> np.ndarray:
        """``(S,)``: the states of each loop that holds a flagged state."""
        return np.isin(self.loops, self.loops[flags & (self.loops >= 0)])

    def undiscounted_values(self) -> np.ndarray:
        """``(S,)``: the expected total reward; infinite where a loop gains or loses for ever.

        Where the total swings for ever about a level, the value is that level.
        """
        looping = self.loops >= 0
        if not looping.any():
            return self.total(self.rewards, ~looping)
        paying, costing = self.in_loop_with(self.rewards > 0), self.in_loop_with(self.rewards < 0)
        signs = paying.astype(float) - costing
        levels = np.zeros(len(signs))
        if (mixed := paying & costing).any():
            gains, relative = self.loop_means(self.rewards, mixed)
            sizes = self.loop_means(abs(self.rewards), mixed)[0]
            signs += np.sign(gains) * (abs(gains) > ZERO_GAIN * sizes)
            levels = np.where(signs == 0, relative - self.loop_means(relative, mixed)[0], 0.0)
        up, down = leading_to(self.matrix, signs > 0), leading_to(self.matrix, signs < 0)
        values = levels + self.total(self.rewards + self.matrix @ levels, ~(looping | up | down))
        values[up], values[down] = np.inf, -np.inf
        if (both := up & down).any():
            gains = self.arriving_at(self.loop_means(self.rewards, looping)[0])
            values[both & (gains > 0)] = np.inf
        return values
