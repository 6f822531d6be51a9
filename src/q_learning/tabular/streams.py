"""Random streams that cost a few instructions a draw and whose whole state is one number.

The generator is SplitMix64: a counter, scrambled.
"""

import numpy as np

from q_learning.compiled import rule

AGENT, ENVIRONMENT = 0, 1

_STEP = np.uint64(0x9E3779B97F4A7C15)
_FIRST, _SECOND = np.uint64(0xBF58476D1CE4E5B9), np.uint64(0x94D049BB133111EB)
_HALF, _LOW = np.uint64(32), np.uint64(2**32 - 1)


def seeded_streams(seed: int) -> np.ndarray:
    """``(2,)``: the agent's stream and the environment's."""
    return np.random.SeedSequence(seed).generate_state(2, np.uint64)


@rule
def draw_bits(streams: np.ndarray, which: int) -> tuple[np.uint64, np.uint64]:
    """Two independent 32-bit numbers."""
    bits = streams[which] + _STEP
    streams[which] = bits
    bits = (bits ^ (bits >> np.uint64(30))) * _FIRST
    bits = (bits ^ (bits >> np.uint64(27))) * _SECOND
    bits ^= bits >> np.uint64(31)
    return bits >> _HALF, bits & _LOW


@rule
def draw_uniform(streams: np.ndarray, which: int) -> tuple[float, float]:
    """Two independent numbers from [0, 1)."""
    first, second = draw_bits(streams, which)
    return float(np.int64(first) * 2.0**-32), float(np.int64(second) * 2.0**-32)
