"""The start and the goal that a user names for a model."""

from typing import Any

from q_learning.errors import InputError
from q_learning.problems.model import TabularModel
from q_learning.text import shown


def with_ends(model: TabularModel, start: Any, goal: Any) -> TabularModel:
    """``model``, starting at the state labelled ``start`` and ending at ``goal``, if named."""
    if start is not None:
        model = model.with_start(model.states.number(start, "state"))
    if goal is None:
        return model
    end = model.states.number(goal, "state")
    weights, allowed = model.start.copy(), model.available.copy()
    weights[end], allowed[end] = 0, False
    if not weights.any():
        raise InputError(f"The goal {shown(goal)} is the start.")
    return model.with_start(weights).restricted(allowed)
