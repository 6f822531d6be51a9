"""Confidence intervals for a mean."""

from collections.abc import Sequence

import numpy as np
from scipy.special import stdtrit

LEVEL = 0.95
# As in Agresti and Coull's interval for a proportion: about z^2 / 2 imagined outcomes.
IMAGINED = 2


def t_interval(sample: np.ndarray) -> tuple[float, float]:
    """Student's 95% interval for the mean of at least two values."""
    n, mean = len(sample), sample.mean()
    margin = stdtrit(n - 1, (1 + LEVEL) / 2) * sample.std(ddof=1) / np.sqrt(n)
    return float(mean - margin), float(mean + margin)


def mean_interval(sample: np.ndarray, possible: Sequence[float] = ()) -> tuple[float, float]:
    """A 95% interval for a mean that also holds when one outcome is rare.

    Student's interval fails there: a sample that missed the rare outcome has no spread at all. So
    each end is taken after adding two outcomes at that extreme of the sample and of ``possible``,
    values known to occur from elsewhere.
    """
    known = np.concatenate([sample, np.asarray(possible, float)])
    worst, best = float(known.min()), float(known.max())
    low = t_interval(np.append(sample, [worst] * IMAGINED))[0]
    high = t_interval(np.append(sample, [best] * IMAGINED))[1]
    return min(max(low, worst), best), max(min(high, best), worst)
