"""``step_size`` without calling ``pow``, which would cost as much as all the rest of a step.

Sizes are tabled at anchors: every n up to 1,024, then 512 evenly spaced n in each doubling. Five
terms of the binomial series bridge from the anchor below n, to within 1e-13 of the exact size.
"""

import functools
from typing import Any

import numpy as np

from q_learning.compiled import rule
from q_learning.tabular.rules import step_size

# A float's top bits, its exponent and 9 more, number its anchor.
_DROPPED = 52 - 9
_FIRST = 1023 << 9


@functools.lru_cache(maxsize=16)
def anchor_sizes(alpha: float, power: float, offset: float) -> np.ndarray:
    if power in (0, 1):
        return np.zeros(0)
    anchors = (np.arange(_FIRST, _FIRST + (52 << 9)) << _DROPPED).view(np.float64)
    return np.array([step_size(n, alpha, power, offset) for n in anchors.tolist()])


@rule
def quick_step_size(n: int, rates: Any, sizes: np.ndarray) -> float:
    power = rates.power
    if power == 0:
        return step_size(n, rates.alpha, 0.0, 0.0)
    if power == 1:
        return step_size(n, rates.alpha, 1.0, rates.offset)
    top = np.float64(n).view(np.int64) >> _DROPPED
    anchor = np.int64(top << _DROPPED).view(np.float64)
    x = (n - anchor) / (rates.offset + n)  # the size is the anchor's times (1 - x) ** power
    tail = 1 - (power - 2) * (1 / 3) * x * (1 - (power - 3) * 0.25 * x)
    return sizes[np.uint64(top - _FIRST)] * (1 - power * x * (1 - (power - 1) * 0.5 * x * tail))
