"""Tiny random models, and their answers by enumerating every policy in rational arithmetic."""

import itertools
import math
from dataclasses import dataclass
from fractions import Fraction

import numpy as np
from hypothesis import strategies as st

from q_learning import GridWorld, TabularModel

ALMOST_ONE = 1 - Fraction(1, 10**60)
HUGE = 10**30


def model_of(rows, **named):
    """A model from (state, action, next state, probability, reward[, terminated]) rows."""
    return TabularModel.from_transitions(*map(np.array, zip(*rows, strict=True)), **named)


@dataclass
class Tiny:
    pairs: dict  # (state, action): [(next state, exact probability, reward, terminated)]
    n: int
    start: int | None

    def model(self):
        rows = [
            (*pair, to, float(chance), float(reward), ends)
            for pair, outcomes in self.pairs.items()
            for to, chance, reward, ends in outcomes
        ]
        return model_of(rows, states=range(self.n), start=self.start)

    def policies(self):
        offered = ([a for s, a in self.pairs if s == state] or [-1] for state in range(self.n))
        return itertools.product(*offered)

    def q(self, pair, values, gamma):
        return sum(
            p * (r + (0 if ends else gamma * values[t])) for t, p, r, ends in self.pairs[pair]
        )

    def values(self, policy, gamma, reward=lambda mean, ends: mean):
        """Gauss-Jordan elimination on (I - gamma P | r)."""
        rows = [[Fraction(i == j) for j in range(self.n + 1)] for i in range(self.n)]
        for state, action in enumerate(policy):
            outcomes = self.pairs.get((state, int(action)), [])
            for to, chance, _, ends in outcomes:
                rows[state][to] -= 0 if ends else gamma * chance
            ending = sum(p for _, p, _, ends in outcomes if ends) if outcomes else 1
            rows[state][-1] += reward(sum(p * r for _, p, r, _ in outcomes), ending)
        for i in range(self.n):
            rows[i] = [entry / rows[i][i] for entry in rows[i]]
            for j in range(self.n):
                if j != i and rows[j][i]:
                    rows[j] = [a - rows[j][i] * b for a, b in zip(rows[j], rows[i], strict=True)]
        return [row[-1] for row in rows]

    def gains(self, policy):
        return [rounded(v * (1 - ALMOST_ONE)) for v in self.values(policy, ALMOST_ONE)]

    def totals(self, policy):
        """The total reward where the policy ends or comes to rest, and otherwise -inf."""
        sizes = self.values(policy, ALMOST_ONE, lambda mean, _: abs(mean))
        values = self.values(policy, ALMOST_ONE)
        return [rounded(v) if s < HUGE else -math.inf for v, s in zip(values, sizes, strict=True)]

    def ending_chances(self, policy):
        return [rounded(v) for v in self.values(policy, ALMOST_ONE, lambda _, ends: ends)]

    def best(self, worth):
        return [max(column) for column in zip(*map(worth, self.policies()), strict=True)]

    def leading_to(self, flags):
        flags = list(flags)
        for _ in range(self.n):
            for (state, _), outcomes in self.pairs.items():
                flags[state] |= any(flags[to] and not ends for to, _, _, ends in outcomes)
        return np.array(flags)


def rounded(value):
    """The limit as gamma goes to 1, of which ``ALMOST_ONE`` leaves a trace."""
    return value.limit_denominator(10**20)


def within(found, truth, bound):
    """Whether a float is within a bound of a fraction, with no rounding in the comparison."""
    if math.isinf(truth) or math.isinf(found):
        return found == truth
    return abs(Fraction(float(found)) - truth) <= Fraction(bound)


@st.composite
def tiny_models(draw, rewards=(0, 0, 0, -1, -1, -2, 1, 3), ends=True):
    """Few distinct rewards and chances make for many ties, loops and unreachable parts."""
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    n, pairs = draw(st.integers(1, 5)), {}
    end_rate = rng.choice([0, 0.1, 0.3]) * ends
    for state, action in itertools.product(range(n - (ends and rng.random() < 0.4)), range(3)):
        if action == state % 3 or rng.random() < 0.45:
            weights = rng.integers(1, 4, size=rng.choice([1, 1, 2, 3])).tolist()
            pairs[state, action] = [
                (
                    int(rng.integers(n)),
                    Fraction(weight, sum(weights)),
                    Fraction(rng.choice(rewards).item()),
                    bool(rng.random() < end_rate),
                )
                for weight in weights
            ]
    pairs = pairs or {(0, 0): [(0, Fraction(1), Fraction(rewards[-1]), ends)]}
    return Tiny(pairs, n, draw(st.sampled_from([0, None])))


def trap_map(side, traps=0.05, exits=(0.0, -200.0), slip=0.1, **rules):
    cells = np.where(np.random.default_rng(0).random((side, side)) < traps, "T", ".")
    cells[:3, :3] = cells[-3:, -3:] = "."
    cells[0, 0], cells[-1, -1] = "S", "G"
    return GridWorld(cells, dict(zip("GT", exits, strict=True)), slip=slip, **rules)


def random_model(n, actions=3, successors=4, scale=1.0):
    rng = np.random.default_rng(0)
    state, action, _ = np.indices((n, actions, successors)).reshape(3, -1)
    chances = rng.dirichlet(np.ones(successors), n * actions).ravel()
    rewards = scale * rng.random(len(state))
    return TabularModel.from_transitions(
        state, action, rng.integers(n, size=len(state)), chances, rewards
    )
