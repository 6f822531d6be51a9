"""Which state and which action the labels on a user's Q-table stand for."""

import re
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from q_learning.errors import InputError
from q_learning.problems.grid import ACTIONS, GridWorld
from q_learning.problems.labels import Labels
from q_learning.problems.problem import Problem
from q_learning.settings import option
from q_learning.text import listed, shown

Order = str | Sequence[Any] | None

_DIRECTIONS = {
    spelling: action
    for action, compass, arrow in zip(
        ACTIONS, ("north", "east", "south", "west"), "↑→↓←", strict=True
    )
    for spelling in (action, action[0], compass, compass[0], arrow)
}


def action_number(name: Any, labels: Labels) -> int | None:
    """The action that ``name`` is, in any letter case; ``Q_left`` and ``L`` are ``left`` too."""
    if (found := labels.find(name)) is not None or not isinstance(name, str):
        return found
    if isinstance(labels.values, range):
        return None
    folded = [text.casefold() for text in labels.texts()]
    word = name.strip("# ").casefold()
    bare = re.sub(r"^(q|action)[\W_]+|[)\]]$", "", word)
    for spelling in (word, bare, _DIRECTIONS.get(bare, "")):
        if folded.count(spelling) == 1:
            return folded.index(spelling)
    return None


def names_actions(names: Sequence[Any], labels: Labels) -> bool:
    """Whether ``names`` are the actions, each once."""
    return (
        len(names) == len(labels) == len({action_number(name, labels) for name in names} - {None})
    )


def action_numbers(
    header: list[Any] | None, order: Order, problem: Problem
) -> tuple[list[int], str]:
    """The action of each column, by its header, the user's order or the model's; and a note."""
    labels = problem.require_model("Checking a table").actions
    named = None if order is None else _named_order(order, labels)
    found = [action_number(name, labels) for name in header or []]
    headed = [number for number in found if number is not None]
    places = [Labels(range(len(labels))).find(name) for name in header or []]
    numbered = bool(header) and None not in places
    if header and headed == found and not (numbered and named):
        if named not in (None, headed):
            raise InputError(
                f"The table's own actions, {listed(header)}, contradict {option('actions')}."
            )
        numbers, reason = headed, "as the table names them"
    elif numbered or not header or (not headed and len(header) == len(labels)):
        numbers = named or list(range(len(labels)))
        reason = "as named" if named else f"unless {option('actions')} names another"
    else:
        raise InputError(
            f"The table has an action {shown(header[found.index(None)])}, and the actions of "
            f"{problem.name} are {listed(labels)}."
        )
    note = f"Actions are read in the order {listed([labels[k] for k in numbers])}, {reason}."
    if numbered and numbers is not headed:
        numbers = [numbers[place] for place in places if place is not None]
    return numbers, note


def state_numbers(rows: list[Any], problem: Problem) -> tuple[np.ndarray, list[str]]:
    """The state of each row, or -1 for a wall or a cliff cell; and notes."""
    model, world = problem.require_model("Checking a table"), problem.world
    counted = [Labels(range(2**62)).find(row) for row in rows]
    if world and None not in counted:
        return _states_or_cells(np.array(counted), world)
    found = [_cell_state(row, world) if world else model.states.find(row) for row in rows]
    if None not in found:
        return np.array(found), []
    if sorted(-1 if number is None else number for number in counted) == [*range(model.n_states)]:
        return np.array(counted), [
            f"The rows' numbers stand for the states {listed(model.states)}."
        ]
    strange = rows[counted.index(None) if world and counted[0] is not None else found.index(None)]
    raise InputError(f"The table has a state {shown(strange)}, and {problem.name} has not.")


def _named_order(order: str | Sequence[Any], labels: Labels) -> list[int]:
    readings: list[Sequence[Any]] = [list(order)] if isinstance(order, Iterable) else []
    if isinstance(order, str):
        readings = [re.split(r",(?![^()]*\))", order), order.split(), list(order)]
    for names in readings:
        if names_actions(names, labels):
            return [action_number(name, labels) or 0 for name in names]
    raise InputError(
        f"{option('actions')} must name each of {listed(labels)} once, in the order of the "
        f"table's columns; got {shown(order)}."
    )


def _cell_state(label: Any, world: GridWorld) -> int | None:
    match = re.fullmatch(r"[(\[\s]*(\d{1,9})\s*[, ]\s*(\d{1,9})[)\]\s]*", str(label))
    if match and int(match[1]) < world.shape[0] and int(match[2]) < world.shape[1]:
        return int(world.state_grid[int(match[1]), int(match[2])])
    return None


def _states_or_cells(numbers: np.ndarray, world: GridWorld) -> tuple[np.ndarray, list[str]]:
    """Numbers on a map count the states if that gives each one a row, and otherwise the cells."""
    if numbers.max() >= world.cells.size:
        raise InputError(
            f"The table has a state {numbers.max()}, and the map has {world.cells.size:,} cells."
        )
    cells, needed = world.state_grid.ravel()[numbers], np.flatnonzero(world.model.reachable)
    if numbers.max() < world.n_states and (
        np.isin(needed, numbers).all() or not np.isin(needed, cells).all()
    ):
        return numbers, []
    return cells, ["The table's states are read as cell numbers, row x width + column."]
