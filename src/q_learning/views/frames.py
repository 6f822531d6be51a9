"""What the report's map shows: a table's earlier forms, cut down to a few megabytes."""

import base64
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from q_learning.planning.bellman import action_values, distances, state_values
from q_learning.problems.grid import GridWorld
from q_learning.text import count
from q_learning.verdict.reading import optimal_actions
from q_learning.views import scenery
from q_learning.views.tables import Table

MOST_SQUARES = 128 * 128
MOST_FRAMES = 80
SQUARE_FRAMES = 100_000  # squares times frames; each takes 28 bytes of the page
MOST_SWEEPS, SWEEP_WORK = 5000, 300_000_000  # the second counts transitions
SETTLED = 1e-4  # of the range of values: no eye sees a later sweep


@dataclass(frozen=True)
class Frame:
    """The table at one moment, in the states that are shown."""

    label: str
    q: np.ndarray  # (n, 4)
    visits: np.ndarray | None = None  # (n,)


def map_data(result: Any, world: GridWorld, table: Table) -> dict[str, Any]:
    """The JSON that ``templates/map.js`` reads. Arrays are little-endian, in base64."""
    kinds = scenery.scenery(world)
    cells, stride = _shown_cells(world, kinds, table.acts)
    states = world.state_grid.ravel()[cells]
    acting = (states >= 0) & table.acts[states]
    states, exact = states[acting], table.exact or table
    frames = _frames(result, world, table, states)
    marks = np.array([_marks(frame.q, exact.ties(states)) for frame in frames])
    marks[-1] = _bits(table.ties(states), table.wrong(states))
    visits = [frame.visits for frame in frames if frame.visits is not None]
    return {
        "shape": cells.shape,
        "columns": world.shape[1],
        "stride": stride,
        "cells": _packed(cells, "<u4"),
        "letters": world.cells.ravel()[cells].ravel().tolist(),
        "kinds": _packed(kinds.ravel()[cells], "u1"),
        "acting": _packed(acting, "u1"),
        "exits": dict(world.exits),
        "fall": world.fall_reward,
        "actions": table.action_names,
        "column": "Value iteration" if table.solution else table.name.replace("Your", "Yours"),
        "labels": [frame.label for frame in frames],
        "q": _packed([frame.q for frame in frames], "<f4"),
        "marks": _packed(marks, "u1"),
        "visits": _packed(visits, "<f4") if visits else None,
        "exact": _packed(exact.q(states), "<f4"),
        "optimal": _packed(_bits(exact.ties(states), False), "u1"),
        "range": scenery.value_range(table.values(states), exact.values(states)),
        "arrow": scenery.ARROW.tolist(),
        "colours": {
            "value": scenery.VALUE_SHADES,
            "error": scenery.ERROR_SHADES,
            "visits": scenery.VISIT_SHADES,
            "scenery": scenery.SCENERY_COLOURS,
            "ink": scenery.INK,
            "wrong": scenery.RED,
        },
    }


def _shown_cells(world: GridWorld, kinds: np.ndarray, acts: np.ndarray) -> tuple[np.ndarray, int]:
    """One cell for each ``stride`` x ``stride`` block: the start, a goal, or else one that acts."""
    (rows, columns), stride = world.shape, 1
    while -(-rows // stride) * -(-columns // stride) > MOST_SQUARES:
        stride += 1
    rank = np.where(kinds == scenery.GOAL, 2, world.on_grid(acts, False)).astype(np.int8)
    rank[tuple(world.positions[world.start_state])] = 3
    down, across = min(stride, rows), min(stride, columns)
    rank = np.pad(rank, ((0, -rows % down), (0, -columns % across)), constant_values=-1)
    blocks = rank.reshape(-1, down, rank.shape[1] // across, across).swapaxes(1, 2)
    row, column = np.divmod(blocks.reshape(*blocks.shape[:2], -1).argmax(axis=2), across)
    block_row, block_column = np.indices(row.shape)
    return (block_row * down + row) * columns + block_column * across + column, stride


def _frames(result: Any, world: GridWorld, table: Table, states: np.ndarray) -> list[Frame]:
    """Earlier tables, thinned evenly, and then the final one."""
    label, earlier = "The final table", []
    if table.solution:
        label, earlier = "The exact solution", list(_sweeps(world, table, states))
    elif result.kind == "training":
        label = f"{_moment(result.steps, result.episodes)}: the final table"
        earlier = list(_snapshots(result, states))
    room = min(MOST_FRAMES, SQUARE_FRAMES // len(states)) - 1
    kept = np.linspace(0, len(earlier) - 1, min(room, len(earlier))).round().astype(int)
    visits = None if table.visits is None else table.visits[states].sum(axis=1)
    return [*(earlier[n] for n in kept), Frame(label, table.q(states), visits)]


def _snapshots(run: Any, states: np.ndarray) -> Iterator[Frame]:
    columns = (run.snapshots.get(name, ()) for name in ("steps", "episodes", "q", "visits"))
    for steps, episodes, q, visits in zip(*columns, strict=True):
        if steps < run.steps:
            yield Frame(_moment(int(steps), int(episodes)), q[states], visits[states])


def _sweeps(world: GridWorld, table: Table, states: np.ndarray) -> Iterator[Frame]:
    """Value iteration from zeros: each early sweep, then ever fewer."""
    model, solution = world.model, table.solution
    if solution is None or solution.criterion == "average":
        return
    most = min(MOST_SWEEPS, SWEEP_WORK // len(model.next_states), solution.horizon or MOST_SWEEPS)
    low, high = scenery.value_range(solution.values)
    values, due = np.zeros(model.n_states), 1.0
    yield Frame("Before the first sweep", np.zeros((len(states), 4)))
    for sweep in range(1, most + 1):
        q = action_values(model, values, solution.gamma)
        values, before = state_values(model, q), values
        if sweep >= due:
            yield Frame(f"Sweep {sweep:,} of value iteration", q[states])
            due = 1.04 * sweep
        if distances(values, before).max() <= SETTLED * (high - low):
            return


def _moment(steps: int, episodes: int) -> str:
    return f"After {count(steps, 'step')} and {count(episodes, 'episode')}"


def _marks(q: np.ndarray, optimal: np.ndarray) -> np.ndarray:
    return _bits(optimal_actions(q), ~optimal[np.arange(len(q)), q.argmax(axis=1)])


def _bits(ties: np.ndarray, wrong: np.ndarray | bool) -> np.ndarray:
    """Bits 0 to 3 are the greedy actions; bit 4 says that the one taken is not optimal."""
    return ties @ np.array([1, 2, 4, 8]) + 16 * wrong


def _packed(array: Any, dtype: str) -> str:
    with np.errstate(over="ignore"):
        return base64.b64encode(np.asarray(array).astype(dtype).tobytes()).decode()
