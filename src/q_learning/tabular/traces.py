"""Replacing eligibility traces, kept as a short list so that no step touches the whole table."""

import math
from typing import NamedTuple

import numpy as np

from q_learning.compiled import rule

# A trace is dropped once it has faded to this share, or is this many steps old.
FADED = 1e-4
MAX_TRACES = 10_000


class Traces(NamedTuple):
    pairs: np.ndarray  # oldest first
    weights: np.ndarray  # each trace times its pair's step size
    size: np.ndarray  # (1,)


def empty_traces(decay: float) -> Traces:
    """Room for every trace that still counts when each step multiplies it by ``decay``."""
    steps = 1 if decay == 0 else MAX_TRACES if decay == 1 else math.log(FADED, decay) + 1
    room = min(int(steps), MAX_TRACES)
    return Traces(np.zeros(room, np.int64), np.zeros(room), np.zeros(1, np.int64))


@rule
def share_error(
    traces: Traces, entries: np.ndarray, pair: int, alpha: float, td_error: float, decay: float
) -> None:
    """Fade the earlier pairs' traces and pass them the TD error. Then trace ``pair`` afresh."""
    kept = 0
    for index in range(traces.size[0] == len(traces.pairs), traces.size[0]):
        earlier, weight = traces.pairs[index], traces.weights[index] * decay
        if earlier != pair:
            entries[earlier] += weight * td_error
            traces.pairs[kept], traces.weights[kept] = earlier, weight
            kept += 1
    traces.pairs[kept], traces.weights[kept] = pair, alpha
    traces.size[0] = kept + 1
