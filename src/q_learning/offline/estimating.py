"""What a policy is worth by a log's counts, with a 95% interval.

The counts make a Markov chain, in which a state that has no rows is *unseen*. The interval starts
from the chain's value with every unseen state worth the worst possible return, and from its value
with the best. Each end then moves out by 1.96 standard errors from the delta method:

    error^2 = sum over s of (d(s) / n(s))^2 * (sum of squared TD errors of the n(s) rows in s)

where d is the discounted number of visits. Rows that all agree would give no error at all, so rows
are imagined whose target is as extreme as any: two in the state where they matter most, for an
outcome too rare to have been seen, and half of one in every other, since few rows understate a
spread.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import sparse

from q_learning.offline.limits import Limits, Range
from q_learning.offline.tally import Outcomes
from q_learning.planning.graphs import leading_to
from q_learning.planning.linear import System
from q_learning.problems.log import Steps
from q_learning.verdict.intervals import IMAGINED, mean_interval

Z = 1.959964
IMAGINED_ELSEWHERE = 0.5
FEWEST_EPISODES = 30
"""With fewer episodes than this, their mean return says less than the counts do."""


@dataclass(frozen=True)
class Start:
    chances: np.ndarray  # (S,)
    episodes: float  # how many it was estimated from; inf if it is exact


@dataclass(frozen=True)
class Estimate:
    value: float
    bounds: Range  # with what is unseen at its worst and at its best
    margins: Range  # for sampling error, below and above the bounds
    possible: Range
    unseen_chance: float = 0.0  # of meeting an unseen state, discounted

    @property
    def interval(self) -> Range:
        low, high = self.bounds[0] - self.margins[0], self.bounds[1] + self.margins[1]
        worst, best = self.possible
        return min(max(low, worst), self.value), max(min(high, best), self.value)

    def beats(self, other: "Estimate") -> bool:
        """Whether the difference's 95% interval lies above 0, the errors taken as independent."""
        gap = self.bounds[0] - other.bounds[1]
        rounding = 1e-9 * max(abs(self.value), abs(other.value))
        return bool(gap > np.hypot(self.margins[0], other.margins[1]) + rounding)


class CountedChain:
    """The chain of some transitions, pooled by state: one action's, or all that were logged."""

    def __init__(self, outcomes: Outcomes, limits: Limits, gamma: float) -> None:
        self.limits, self.gamma, self.n_states = limits, gamma, outcomes.shape[0]
        self._take(outcomes)
        if gamma == 1:  # what a loop with no logged way out is worth, the counts cannot say
            self._take(outcomes.only(leading_to(self.matrix, self.ends > 0)[outcomes.state]))
        self.system = System.of(self.matrix, gamma, self.ends)
        self.possible = limits.returns(gamma)
        reward, unlabeled = self.outcomes.reward, np.isnan(self.outcomes.reward)
        self.rewards = (
            np.where(unlabeled, limits.rewards[0], reward),
            np.where(unlabeled, limits.highest(self.outcomes.terminated), reward),
        )

    def _take(self, outcomes: Outcomes) -> None:
        self.outcomes, self.state, going = outcomes, outcomes.state, ~outcomes.terminated
        self.rows = self._by_state(outcomes.rows)
        self.unseen, self.chances = self.rows == 0, outcomes.rows / self.rows[self.state]
        moves = (self.chances[going], (self.state[going], outcomes.next_state[going]))
        self.matrix = sparse.csr_array(moves, shape=(self.n_states,) * 2)
        self.ends = self._by_state(self.chances * ~going) + self.unseen

    @cached_property
    def reach(self) -> np.ndarray:
        """``(S,)``: the discounted chance of meeting an unseen state; exactly 0 if it cannot."""
        chances = self.system.solve(self.unseen.astype(float)).clip(np.finfo(float).tiny, 1)
        return np.where(leading_to(self.matrix, self.unseen), chances, 0.0)

    @cached_property
    def bounds(self) -> tuple[np.ndarray, np.ndarray]:
        """``(S,)`` each: the values with everything unseen at its worst, and at its best."""
        low, high = (self._by_state(self.chances * rewards) for rewards in self.rewards)
        seen = self.system.solve(low)
        seen_high = seen if np.array_equal(low, high) else self.system.solve(high)
        worst, best = (weighted(self.reach, limit) for limit in self.possible)
        return seen + worst, seen_high + best

    def guessed(self, stand_ins: np.ndarray | float) -> np.ndarray:
        """``(S,)``: the values if each unseen state is worth its stand-in."""
        rewards = self._by_state(self.chances * self.rewards[0])
        return self.system.solve(np.where(self.unseen, stand_ins, rewards))

    def estimate(self, start: Start, stand_ins: np.ndarray | float) -> Estimate:
        """The value from the start, which is ``guessed``, and how far off it may be."""
        backward = self.matrix.T.tocsr()
        visits = System.of(backward, self.gamma, 1 - backward.sum(axis=1)).inverse(start.chances)
        assert visits is not None  # every state is discounted or can end
        weights = np.where(self.unseen, 0.0, visits.clip(0)) / np.where(self.unseen, 1, self.rows)
        low, high = (float(weighted(start.chances, values).sum()) for values in self.bounds)
        return Estimate(
            float(np.clip(start.chances @ self.guessed(stand_ins), low, high)),
            (low, high),
            (self._margin(0, weights, start, low), self._margin(1, weights, start, high)),
            self.possible,
            float(start.chances @ self.reach),
        )

    def _margin(self, side: int, weights: np.ndarray, start: Start, value: float) -> float:
        """1.96 standard errors of the lower (0) or the upper (1) bound."""
        if not np.isfinite(value):
            return 0.0
        # The start cannot reach a state whose bound is infinite, so any number will do there.
        values = np.where(np.isfinite(self.bounds[side]), self.bounds[side], value)
        outcomes, pick = self.outcomes, (np.min, np.max)[side]
        ahead = np.where(outcomes.terminated, 0.0, self.gamma * values[outcomes.next_state])
        errors = self.rewards[side] + ahead - values[self.state]
        squares = self._by_state(outcomes.rows * errors**2 + outcomes.scatter)
        extreme = self.limits.rewards[side] if self.limits.ends else value
        if self.limits.steps is not None:
            furthest = pick(values, where=~self.unseen, initial=value)
            extreme = pick([extreme, self.limits.steps[side] + self.gamma * furthest])
        variance = weights**2 @ squares + start.chances @ (values - value) ** 2 / start.episodes
        shocks = np.append(weights * (extreme - values), (extreme - value) / start.episodes) ** 2
        variance += IMAGINED_ELSEWHERE * (shocks.sum() - shocks.max()) + IMAGINED * shocks.max()
        return Z * float(np.sqrt(variance))

    def _by_state(self, values: np.ndarray) -> np.ndarray:
        return np.bincount(self.state, values, self.n_states).astype(float)


def episode_returns(steps: Steps, gamma: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each episode's discounted return, its last step, and the discount on what would follow."""
    lengths = steps.lengths
    lasts = np.cumsum(lengths) - 1
    firsts = lasts - lengths + 1
    discounts = (gamma ** np.arange(lengths.max()))[np.arange(len(steps)) - firsts.repeat(lengths)]
    tails = np.where(steps.terminated[lasts], 0.0, gamma**lengths)
    return np.add.reduceat(discounts * steps.reward, firsts), lasts, tails


def from_episodes(
    steps: Steps, chain: CountedChain, counted: Estimate, values: np.ndarray
) -> Estimate:
    """The logged policy's value as its episodes' mean return.

    Unlike the ``counted`` estimate, this is right for a log that mixes several policies. The
    chain, whose ``values`` these are, only finishes the episodes that were cut.
    """
    returns, lasts, tails = episode_returns(steps, chain.gamma)
    stops = steps.next_state[lasts]
    lows, highs = (returns + weighted(tails, bound[stops]) for bound in chain.bounds)
    margins = [
        abs(mean_interval(sample)[side] - sample.mean()) + tails.mean() * counted.margins[side]
        if np.isfinite(sample).all()
        else 0.0
        for side, sample in enumerate((lows, highs))
    ]
    bounds = (float(lows.mean()), float(highs.mean()))
    value = float(np.clip((returns + tails * values[stops]).mean(), *bounds))
    return replace(counted, value=value, bounds=bounds, margins=(margins[0], margins[1]))


def weighted(weights: np.ndarray, values: np.ndarray | float) -> np.ndarray:
    """``weights * values``, in which no weight on an infinite value is 0."""
    return weights * np.where(weights > 0, values, 0.0)
