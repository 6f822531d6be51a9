"""Choosing among the actions that a mask allows."""

import numpy as np

from q_learning.errors import InputError


def offered(allowed: np.ndarray) -> np.ndarray:
    """The numbers of the actions that ``(A,)`` flags allow. There must be one."""
    if not (actions := np.flatnonzero(allowed)).size:
        raise InputError("The action mask allows nothing, so there is no action to choose.")
    return actions


def best_allowed(values: np.ndarray, allowed: np.ndarray) -> int:
    """The allowed action with the highest of ``(A,)`` values, even if all of theirs are -inf."""
    actions = offered(allowed)
    return int(actions[values[actions].argmax()])
