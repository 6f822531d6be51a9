"""A Q-table from the user's own code, brought into the model's order of states and actions."""

import math
from typing import Any

import numpy as np

from q_learning.errors import InputError
from q_learning.problems.problem import Problem
from q_learning.problems.q_labels import Order, action_numbers, state_numbers
from q_learning.problems.q_sheets import Sheet, read_sheet
from q_learning.text import listed


def read_q_table(
    source: Any, problem: Problem, actions: Order = None
) -> tuple[np.ndarray, list[str]]:
    """Read an ``(S, A)`` table, and say what was assumed in reading it.

    ``source`` is an array, a data frame, a dict by state or by pair, or a file: .npy, Parquet, or
    text from ``np.savetxt`` or pandas. It has a row a state; on a map, perhaps a row a cell or the
    shape ``(rows, columns, 4)``; or the columns state, action and value. ``actions`` gives the
    order of the columns, as ``"left,down,right,up"`` or ``"LDRU"``.

    The table of a model with costs holds costs, and comes back negated, as rewards. An entry that
    does not count is 0 if it was missing or not finite.
    """
    model = problem.require_model("Checking a table")
    sheet = read_sheet(source, problem)
    columns, note = action_numbers(sheet.columns, actions, problem)
    if sheet.rows is None:
        values, notes = _by_position(sheet.values, problem)
        q = values[:, np.argsort(columns)]
    else:
        q, notes = _by_label(sheet, columns, problem)
    bad = ~np.isfinite(q)
    if (wrong := np.flatnonzero(bad & model.graded)).size:
        value = q.flat[wrong[0]]
        raise InputError(
            f"The table's entry for {model.pair_name(wrong[0])} is "
            f"{'missing or NaN' if np.isnan(value) else value}. "
            f"Entries that count and are not finite: {len(wrong):,}."
        )
    q[bad] = 0
    if model.costs:
        return 0 - q, [note, *notes, "The table's entries are read as costs."]
    return q, [note, *notes]


def _by_position(values: np.ndarray, problem: Problem) -> tuple[np.ndarray, list[str]]:
    """``(S, A)``, from a table whose rows have no labels."""
    model, world = problem.require_model("Checking a table"), problem.world
    shapes: list[tuple[int, ...]] = [(model.n_states, model.n_actions)]
    if world:
        shapes += [(world.cells.size, model.n_actions), (*world.shape, model.n_actions)]
    elif values.ndim > 2 and (box := values.shape[:-1]) and math.prod(box) == model.n_states:
        shapes += [(*box, model.n_actions)] if model.states == list(np.ndindex(box)) else []
    if values.shape not in shapes:
        hint = " It may need transposing." if values.shape[::-1] in shapes else ""
        raise InputError(
            f"The table has shape {values.shape}, and {problem.name} needs "
            f"{' or '.join(map(str, dict.fromkeys(shapes)))}.{hint}"
        )
    values = values.reshape(-1, model.n_actions)
    if world and len(values) > model.n_states:
        note = "The table has a row a cell; walls and cliff cells are skipped."
        return values[world.state_grid.ravel() >= 0], [note]
    if world or isinstance(model.states.values, range):
        return values, []
    return values, [f"The table's rows are read as the states {listed(model.states)}."]


def _by_label(sheet: Sheet, columns: list[int], problem: Problem) -> tuple[np.ndarray, list[str]]:
    model = problem.require_model("Checking a table")
    states, notes = state_numbers(sheet.rows or [], problem)
    given = (states >= 0)[:, None] & ~np.isnan(sheet.values)
    pairs = (states[:, None] * model.n_actions + columns)[given]
    for pair in np.flatnonzero(np.bincount(pairs) > 1)[:1]:
        raise InputError(f"The table gives {model.pair_name(pair)} more than once.")
    q = np.full(model.available.shape, np.nan)
    q.flat[pairs] = sheet.values[given]
    return q, notes
