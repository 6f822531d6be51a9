"""A model from a Python function, explored from its start states."""

from array import array
from collections.abc import Callable, Hashable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np

from q_learning.errors import InputError, require_memory
from q_learning.problems.labels import plain
from q_learning.problems.model import TabularModel
from q_learning.settings import Settings, setting
from q_learning.text import shown

MAX_ACTIONS = 1_000_000
MAX_OUTCOMES = 10_000_000
"""Of one pair. These two limits stop a generator that never ends."""


@dataclass(frozen=True, kw_only=True)
class Limit(Settings):
    max_states: int = setting(1_000_000, "The most states to explore.", low=1, high=2**31 - 1)


def model_from_function(
    outcomes: Callable[[Any, Any], Iterable[tuple]],
    *,
    actions: Iterable[Hashable] | Callable[[Any], Iterable[Hashable]],
    start: Hashable = None,
    starts: Iterable[Hashable] | Mapping[Hashable, float] | None = None,
    costs: bool = False,
    max_states: int = Limit.max_states,
) -> TabularModel:
    """Build the model of every state that a start can reach.

    ``outcomes(state, action)`` gives ``(probability, next_state, reward)`` tuples, with a fourth
    item if the episode ends there. With ``costs`` the third item is minimised. ``actions`` is one
    list for all states, or a function of the state. A state with no action is terminal, and an
    action with no outcome is unavailable.

    Name one ``start``, or ``starts``: equally likely states, or a dict of their probabilities.
    States and actions are any hashable values. They are numbered in sorted order if they are
    numbers or tuples, and otherwise as they are found. More than ``max_states`` is an error.
    """
    found = _Exploration(outcomes, Limit(max_states=max_states).max_states)
    weights = _start_weights(start, starts, found.max_states)
    fixed = [] if callable(actions) else _bounded(actions, MAX_ACTIONS, "actions")
    for state in weights:
        found.reach(state, explore=True)
    for number in found.queue:
        state = found.states[number]
        offered = _bounded(actions(state), MAX_ACTIONS, "actions") if callable(actions) else fixed
        for action in offered:
            found.add_pair(number, action)
    if not found.next_states:
        raise InputError("The model has no transitions: no start offers an action with an outcome.")

    states, state_ranks = _ordered(found.states)
    action_labels, action_ranks = _ordered(list(found.action_numbers))
    first = np.zeros(len(states))
    first[state_ranks[: len(weights)]] = list(weights.values())
    rewards = np.asarray(found.rewards)
    return TabularModel.from_transitions(
        np.repeat(state_ranks[found.pair_states], found.pair_sizes),
        np.repeat(action_ranks[found.pair_actions], found.pair_sizes),
        state_ranks[found.next_states],
        np.asarray(found.probabilities),
        0 - rewards if costs else rewards,
        np.asarray(found.ends),
        states=states,
        actions=action_labels,
        start=first,
        costs=costs,
    )


class _Exploration:
    """The states and transitions found so far. Typed arrays keep a transition to 21 bytes."""

    def __init__(self, outcomes: Callable[[Any, Any], Iterable[tuple]], max_states: int) -> None:
        self.outcomes, self.max_states = outcomes, max_states
        self.states: list[Any] = []
        self.queue: list[int] = []
        self.explored: dict[Any, int] = {}  # the number of each state that is in the queue
        self.ended: dict[Any, int] = {}  # and of each that only an episode's end has led to
        self.action_numbers: dict[Any, int] = {}
        self.pair_states, self.pair_actions, self.pair_sizes = array("i"), array("i"), array("i")
        self.next_states, self.ends = array("i"), array("b")
        self.probabilities, self.rewards = array("d"), array("d")
        self.checked_size = 2**20

    def reach(self, state: Any, explore: bool) -> int:
        """The number of a state that is not yet in the queue."""
        if (number := self.ended.get(state)) is None:
            if (number := len(self.states)) == self.max_states:
                raise InputError(
                    f"The function reaches more than {self.max_states:,} states, the latest "
                    f"being {shown(state)}. Bound the states, or raise max_states."
                )
            self.states.append(state)
        (self.explored if explore else self.ended)[state] = number
        if explore:
            self.queue.append(number)
        return number

    def add_pair(self, number: int, action: Any) -> None:
        state, before = self.states[number], len(self.next_states)
        # The user's code runs outside the try block, so that its own errors keep their traceback.
        outcomes = _bounded(self.outcomes(state, action), MAX_OUTCOMES, "outcomes")
        outcome = None
        try:
            action_number = self.action_numbers.setdefault(action, len(self.action_numbers))
            for outcome in outcomes:
                chance, target, reward, ends = outcome if len(outcome) == 4 else (*outcome, False)
                if chance != 0:
                    known = self.explored.get(target)
                    self.next_states.append(
                        self.reach(target, not ends) if known is None else known
                    )
                    self.probabilities.append(chance)
                    self.rewards.append(reward)
                    self.ends.append(bool(ends))
        except InputError:
            raise
        except (TypeError, ValueError, OverflowError):
            raise InputError(
                f"State {shown(state)}, action {shown(action)}: expected a list of (probability, "
                "next state, reward) or (probability, next state, reward, ends), where states and "
                f"actions are hashable, such as tuples; got the item {shown(outcome)}."
            ) from None
        self.pair_states.append(number)
        self.pair_actions.append(action_number)
        self.pair_sizes.append(len(self.next_states) - before)
        if (size := len(self.next_states) + len(self.pair_sizes)) > self.checked_size:
            self.checked_size = size + 2**20
            require_memory(80.0 * self.checked_size, f"A model of over {size:,} transitions")


def _bounded(items: Any, limit: int, what: str) -> list[Any]:
    if isinstance(items, str) or not isinstance(items, Iterable):
        raise InputError(f"The {what} must come as a list or be yielded, got {shown(items)}.")
    listed = list(islice(items, limit + 1))
    if len(listed) > limit:
        raise InputError(f"There are more than {limit:,} {what}.")
    return listed


def _start_weights(start: Any, starts: Any, limit: int) -> dict[Any, float]:
    if (start is None) == (starts is None):
        raise InputError("Name either one start state, as start, or several, as starts.")
    states = [start] if starts is None else _bounded(starts, limit, "starts")
    try:
        return {s: float(starts[s]) if isinstance(starts, Mapping) else 1.0 for s in states}
    except (TypeError, ValueError):
        raise InputError(
            "A start must be hashable, such as a tuple, and its probability a number. Give "
            "several states as starts."
        ) from None


def _ordered(labels: list[Any]) -> tuple[list[Any], np.ndarray]:
    """The labels in their final order, and each one's place in it."""
    order = list(range(len(labels)))
    if not any(isinstance(label, str) for label in labels):
        with suppress(TypeError):
            order = sorted(order, key=labels.__getitem__)
    return [plain(labels[number]) for number in order], np.argsort(order).astype(np.int32)
