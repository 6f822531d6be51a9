"""What the network takes from the problem: the scale of inputs and rewards, and C51's range."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from q_learning.deep.agent import Agent
from q_learning.deep.state import State, on_device, on_host

# A range that must widen goes this far past the return that it failed to hold.
MARGIN = 1.5
# A value in the outer tenth of the range is a sign that its distribution is being clipped.
CROWDED = 0.9


def calibrated(agent: Agent, state: State, rows: np.ndarray, rewards: np.ndarray) -> State:
    """The state, scaled for a sample of rows and rewards. The unit is a typical reward."""
    shift, scale = agent.inputs.scaling(rows)
    paid = np.abs(rewards[rewards != 0])
    unit = np.array(paid.mean(dtype=float) if len(paid) else 1, np.float32)
    fixed = {**state.fixed, "shift": shift, "scale": scale, "unit": unit}
    return state._replace(fixed=on_device(fixed))


@dataclass
class ReturnRange:
    """The discounted returns seen so far, and the bounds that the rewards seen put on any return.

    Each pair includes 0, which is what remains when an episode ends.
    """

    gamma: float
    seen: tuple[float, float] = (0.0, 0.0)
    possible: tuple[float, float] = (0.0, 0.0)

    def observe(self, rewards: Sequence[float], terminated: bool) -> None:
        """Take in an episode, whole or in part."""
        self.include(*itertools.accumulate(reversed(rewards), lambda g, r: r + self.gamma * g))
        # A return lies between the last reward and a repeatable reward received for ever.
        repeatable = _hull(*(rewards[:-1] if terminated else rewards))
        horizon = 1 / (1 - self.gamma) if self.gamma < 1 else math.inf
        endless = [reward * horizon for reward in repeatable if reward]
        self.possible = _hull(*self.possible, *endless)

    def include(self, *returns: float) -> None:
        self.seen, self.possible = _hull(*self.seen, *returns), _hull(*self.possible, *returns)

    def covering(
        self, current: tuple[float, float], values: tuple[float, float] = (0.0, 0.0)
    ) -> tuple[float, float]:
        """``current``, widened on each side that a return seen or a predicted value presses on."""
        low = max(self.possible[0], min(self.seen[0], values[0] / CROWDED))
        high = min(self.possible[1], max(self.seen[1], values[1] / CROWDED))
        return (
            max(self.possible[0], MARGIN * low) if low < current[0] else current[0],
            min(self.possible[1], MARGIN * high) if high > current[1] else current[1],
        )


def with_range(state: State, low: float, high: float, *, keep_values: bool = False) -> State:
    """The state with its atoms spread over ``[low, high]``, in the problem's terms.

    With ``keep_values`` the last layer is resampled, so that the distributions hardly move.
    """
    old = np.asarray(state.fixed["support"])
    new = np.linspace(low, high, len(old), dtype=np.float32) / np.asarray(state.fixed["unit"])
    state = on_host(state._replace(fixed={**state.fixed, "support": new}))
    if keep_values:
        blend = np.stack([np.interp(new, old, basis) for basis in np.eye(len(old))])
        # Atoms beyond the old range start with almost no mass.
        outside = 10.0 * (np.abs(new - np.clip(new, old[0], old[-1])) > (new[1] - new[0]) / 2)
        for weights, name in itertools.product((state.online, state.target), state.online):
            if name.startswith("output."):
                array = weights[name]
                moved = array.reshape(-1, len(old)) @ blend - outside * (name == "output.bias")
                weights[name] = moved.reshape(array.shape).astype(np.float32)
    return on_device(state)


def _hull(*numbers: float) -> tuple[float, float]:
    return min((0.0, *numbers)), max((0.0, *numbers))
