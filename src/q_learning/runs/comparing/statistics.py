"""Statistics over seeds. Every interval is a 95% one, and too small a sample gives NaN."""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import betaincinv, stdtrit

from q_learning.verdict.intervals import LEVEL, mean_interval, t_interval

TAIL = (1 - LEVEL) / 2
TIE_DIGITS = 10


class Estimate(NamedTuple):
    value: float
    interval: tuple[float, float] = (math.nan, math.nan)


def mean(sample: np.ndarray) -> Estimate:
    """The interval spans Student's, which suits few seeds, and one that allows for rare runs."""
    if len(sample) < 2:
        return Estimate(float(sample[0]) if len(sample) else math.nan)
    ends = (*t_interval(sample), *mean_interval(sample))
    return Estimate(float(sample.mean()), (min(ends), max(ends)))


def interquartile_mean(sample: np.ndarray) -> Estimate:
    """The mean of the middle half, with Tukey and McLaughlin's interval for a trimmed mean."""
    n, cut = len(sample), len(sample) // 4
    if n < 2:
        return mean(sample)
    middle = np.sort(sample)[cut : n - cut]
    error = sample.clip(middle[0], middle[-1]).std(ddof=1) * math.sqrt(n) / len(middle)
    value, margin = float(middle.mean()), float(stdtrit(len(middle) - 1, 1 - TAIL) * error)
    return Estimate(value, (value - margin, value + margin))


def share(flags: np.ndarray) -> Estimate:
    """The share of ones, with Clopper and Pearson's interval."""
    n, hits = len(flags), int(flags.sum())
    if not n:
        return Estimate(math.nan)
    low = betaincinv(hits, n - hits + 1, TAIL) if hits else 0.0
    high = betaincinv(hits + 1, n - hits, 1 - TAIL) if hits < n else 1.0
    return Estimate(hits / n, (float(low), float(high)))


def with_ties(scores: np.ndarray) -> np.ndarray:
    """Scores rounded to ten digits, so that equally good policies tie despite rounding."""
    fractions, exponents = np.frexp(scores)
    return np.ldexp(fractions.round(TIE_DIGITS), exponents)


def placements(scores: np.ndarray, rivals: np.ndarray) -> np.ndarray:
    """For each score, the share of the rivals that it beats. A tie counts half."""
    ordered = np.sort(rivals)
    below = ordered.searchsorted(scores, "left") + ordered.searchsorted(scores, "right")
    return below / (2 * len(ordered))


def beating_chances(scores: np.ndarray) -> np.ndarray:
    """``(C, C)`` from ``(C, N)``: the chance that a run of the row's beats one of the column's.

    Higher is better, and NaN is a run that is missing.
    """
    counts = (~np.isnan(scores)).sum(axis=1)
    rows, ordered = counts > 0, np.sort(scores, axis=1)
    chances = np.full((len(scores), len(scores)), np.nan)
    for column in np.flatnonzero(rows):
        placed = placements(ordered[rows], ordered[column, : counts[column]])
        chances[rows, column] = placed.mean(axis=1, where=~np.isnan(ordered[rows]))
    return chances.round(12)


def beating_chance(first: np.ndarray, second: np.ndarray) -> Estimate:
    """One entry of ``beating_chances``, over the seeds that both have, with an interval.

    The two runs of a seed share their environment's luck, so the spread is taken seed by seed, of
    each one's whole influence on the chance, as in DeLong's method.
    """
    both = ~(np.isnan(first) | np.isnan(second))
    if both.sum() < 2:
        return Estimate(math.nan)
    wins = placements(first[both], second[both])
    losses = placements(second[both], first[both])
    chance = float(wins.mean())
    low, high = mean_interval(wins + (1 - losses) - chance, possible=(0, 1))
    return Estimate(chance, (max(low, 0.0), min(high, 1.0)))
