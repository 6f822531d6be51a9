"""The least and the most that anything unseen can be worth."""

import math
from dataclasses import dataclass

import numpy as np

from q_learning.errors import InputError
from q_learning.offline.settings import FitSettings
from q_learning.problems.log import Log
from q_learning.settings import option

Range = tuple[float, float]


@dataclass(frozen=True)
class Limits:
    """Ranges of reward. A goal's prize is paid once, so ends are kept apart from other steps."""

    rewards: Range  # of any row
    steps: Range | None  # of a row that does not end its episode; None if all do
    ends: bool  # whether episodes can end

    @classmethod
    def of(cls, log: Log, settings: FitSettings) -> "Limits":
        """Those of the log, or else the range in the settings, which is in the user's own sign."""
        steps, named = log.steps, settings.reward_range
        lows, highs = (steps.reward,) * 2 if steps.spread is None else steps.spread[:, 1:].T
        seen, going = (float(lows.min()), float(highs.max())), ~steps.terminated
        ends = bool(log.all_steps.terminated.any())
        if settings.gamma == 1 and not ends:
            raise InputError(
                f"No episode of {log.name} ends, so {option('gamma')} must be below 1."
            )
        if named is not None:
            low, high = log.own_range((named[0], named[1]))
            if low > seen[0] or high < seen[1]:
                shown = log.own_range(seen)
                raise InputError(
                    f"{option('reward_range')} must hold the log's own range, "
                    f"{shown[0]:g} to {shown[1]:g}."
                )
            return cls((low, high), (low, high), ends)
        if going.any():
            return cls(seen, (float(lows[going].min()), float(highs[going].max())), ends)
        return cls(seen, None if log.all_steps.terminated.all() else seen, ends)

    def returns(self, gamma: float) -> Range:
        """A return lies between a last reward and a step's reward received for ever."""
        candidates = list(self.rewards) if self.ends else []
        horizon = 1 / (1 - gamma) if gamma < 1 else math.inf
        candidates += [reward and reward * horizon for reward in self.steps or ()]
        return min(candidates), max(candidates)

    def highest(self, terminated: np.ndarray) -> np.ndarray:
        """The most that each of some unlabeled rows could have paid."""
        return np.where(terminated, self.rewards[1], (self.steps or self.rewards)[1])
