"""Checks on what an environment returns, with a message for each way that people get it wrong."""

import math
from typing import Any

import numpy as np

from q_learning.errors import InputError
from q_learning.text import shown

RETURNS = {
    "reset": ("observation", "info"),
    "step": ("observation", "reward", "terminated", "truncated", "info"),
}


def well_formed(call: str, result: Any) -> Any:
    """What ``reset`` or ``step`` returned, if it has the form that Gymnasium asks for."""
    parts = RETURNS[call]
    if (
        not isinstance(result, tuple | list)
        or len(result) != len(parts)
        or not isinstance(result[-1], dict)
    ):
        raise InputError(
            f"The environment's {call} must return ({', '.join(parts)}), where info is a "
            f"dictionary; it returned {shown(result)}."
        )
    return result


def finite_reward(reward: Any, largest: float = math.inf) -> float:
    try:
        number = float(np.asarray(reward, float).item())
    except (TypeError, ValueError):
        number = math.nan
    if not math.isfinite(number):
        raise InputError(f"The reward is {shown(reward)}, not a finite number.")
    if abs(number) > largest:
        raise InputError(f"The reward is {number:g}, and its size may be at most {largest:g}.")
    return number
