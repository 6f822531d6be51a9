"""Acting on a model in the user's own labels."""

import warnings
from typing import Any

import numpy as np

from q_learning.errors import InputError, UnseenStateWarning
from q_learning.problems.masks import best_allowed
from q_learning.problems.model import TabularModel


def state_number(model: TabularModel, observation: Any) -> tuple[int, bool]:
    """The state that a label names, and False; or the state with that number, and True.

    Numbers are understood only where no label is one, as on a map.
    """
    is_number = isinstance(observation, int | np.integer) and 0 <= observation < model.n_states
    if is_number and not isinstance(model.states[0], int | float):
        labelled = None if isinstance(model.states[0], tuple) else model.states.find(observation)
        if labelled is None:
            return int(observation), True
    return model.states.number(observation, "state"), False


def act_on_model(
    model: TabularModel, policy: np.ndarray, q: np.ndarray, observation: Any, mask: Any
) -> Any:
    """``policy``'s action, or under a mask that forbids it the best other by ``q`` (in rewards).

    A label is answered with a label and a state's number with an action's number.
    """
    state, by_number = state_number(model, observation)
    action = max(int(policy[state]), 0)
    if model.terminal[state]:
        warn_unseen(f"State {model.states.text(state)} is terminal, so no action is taken there.")
    elif mask is not None:
        flags = np.asarray(mask, bool)
        if flags.shape != (model.n_actions,) or not (flags & model.available[state]).any():
            raise InputError(
                f"The mask {mask!r} must hold {model.n_actions} flags and allow an action that "
                f"state {model.states.text(state)} offers."
            )
        if not flags[action]:
            action = best_allowed(q[state], flags & model.available[state])
    return action if by_number else model.actions[action]


def warn_unseen(message: str) -> None:
    warnings.warn(message, UnseenStateWarning, stacklevel=3)
