"""What the solver returns."""

from dataclasses import dataclass
from typing import Literal

import numpy as np


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Solution:
    """Optimal values and actions, in reward terms, and how far from the truth they can be.

    Under a finite horizon the tables are those of the first step. Under the average criterion
    they are relative values, and ``start_value`` and both bounds speak of the gain.
    """

    criterion: Literal["discounted", "total", "horizon", "average"]
    gamma: float
    q: np.ndarray  # (S, A); -inf where unavailable, 0 in terminal rows
    values: np.ndarray  # (S,)
    policy: np.ndarray  # (S,) actions; -1 in terminal states
    optimal_actions: np.ndarray  # (S, A) bool: each action that the bound cannot tell from the best
    start_value: float  # from the start distribution
    error_bound: float  # proven for every finite entry of q and values, rounding included
    policy_loss_bound: float  # the policy earns at most this much less than the optimum
    tolerance: float
    converged: bool  # whether error_bound <= tolerance; if not, the notes say why
    strategy: str
    iterations: int
    notes: tuple[str, ...] = ()
    horizon: int | None = None
    step_policies: np.ndarray | None = None  # (horizon, S): row t is the policy after t steps
    gain: float | None = None  # the best average reward a step
    gain_bounds: tuple[float, float] | None = None  # proven, for every start
    gains: np.ndarray | None = None  # (S,) the gain from each state

    def __repr__(self) -> str:
        name = "gain" if self.criterion == "average" else "start value"
        return (
            f"Solution({self.criterion}, {len(self.values):,} states, {name} "
            f"{self.start_value:.8g}, error at most {self.error_bound:.2g}"
            f"{'' if self.converged else ', tolerance not reached'})"
        )
