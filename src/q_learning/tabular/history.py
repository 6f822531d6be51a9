"""What a run keeps of each episode, in memory that has a bound."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

# Past this many episodes, neighbours are merged two by two, so the history never outgrows 64 MB.
MAX_HISTORY = 2**22


class History(NamedTuple):
    """Sums over blocks of ``2 ** merges`` episodes."""

    returns: np.ndarray
    lengths: np.ndarray


@dataclass(frozen=True)
class Track:
    """``(episodes,)`` arrays: how right the table was after each episode."""

    max_error: np.ndarray
    mean_error: np.ndarray
    residual: np.ndarray
    max_change: np.ndarray  # the largest change of an entry during the episode
    optimal: np.ndarray  # whether the greedy policy was optimal from the start
    optimal_everywhere: np.ndarray  # whether its action was optimal in every reachable state


def block_means(
    history: History, episodes: int, merges: int, last: int = MAX_HISTORY
) -> tuple[np.ndarray, np.ndarray]:
    """The mean return and length in each of the ``last`` blocks that are complete."""
    stop = episodes >> merges
    returns, lengths = (sums[max(stop - last, 0) : stop] for sums in history)
    return (returns / 2**merges, lengths / 2**merges) if merges else (returns, lengths)
