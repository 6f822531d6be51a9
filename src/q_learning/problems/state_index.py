"""From a simulator's observations to the rows of a table."""

import contextlib
import math
from bisect import bisect_right
from collections.abc import Callable, Hashable, Sequence
from typing import Any

import numpy as np
from gymnasium import Space, spaces

from q_learning.errors import InputError
from q_learning.problems.spaces import Coordinates, space_from_record, space_record

# A space with more states than this gets a row only for each state that is seen.
MAX_DENSE_STATES = 2**16
MAX_DENSE_DISCRETE = 2**20
MAX_COORDINATES = 4096

Edges = list[list[float] | None]
"""For each coordinate, the edges between its bins, or None if it is a whole number already."""


class StateIndex:
    """Rows for a space's states, whose cells are their whole-number coordinates or their bins.

    A small space has a row for every state, in the space's own order. Any other gets its rows in
    order of appearance.
    """

    def __init__(self, space: Space, edges: Edges | None = None) -> None:
        self.coordinates, self.edges = Coordinates(space), edges
        if self.coordinates.size > MAX_COORDINATES:
            raise InputError(
                f"Observations of {self.coordinates.size:,} numbers are too large for a table "
                f"(the limit is {MAX_COORDINATES:,}). Use a network: --method dqn."
            )
        sizes = (self.coordinates.high - self.coordinates.low + 1).tolist()
        limit = MAX_DENSE_DISCRETE if isinstance(space, spaces.Discrete) else MAX_DENSE_STATES
        self.n_possible = math.inf if edges else math.prod(sizes)
        self.shape = tuple(map(int, sizes)) if self.n_possible <= limit else None
        self.rows: dict[Hashable, int] = {}  # by `key`: the states met so far
        self._cells: list[tuple[int, ...]] = []  # by row, where rows are not laid out in advance
        self._row_of_cell: dict[tuple[int, ...], int] = {}
        self._cell_array = np.empty(0, np.int64)
        self.key = self._key_function()

    def __len__(self) -> int:
        return math.prod(self.shape) if self.shape else len(self._cells)

    def add(self, observation: Any) -> int:
        """An observation's row, made if it is new. It is checked against the space."""
        cell = self._cell(observation)
        row = self._row(cell)
        if row is None:
            row = self._row_of_cell[cell] = len(self._cells)
            self._cells.append(cell)
        with contextlib.suppress(TypeError):  # such as a 0-d array, which is checked every time
            self.rows[self.key(observation)] = row
        return row

    def find(self, observation: Any) -> int | None:
        """An observation's row; None if it has none. It is checked against the space."""
        try:
            return self.rows[self.key(observation)]
        except (LookupError, TypeError, ValueError):
            row = self._row(self._cell(observation))
        return row if row is None else self.add(observation)

    def nearest(self, observation: Any, among: np.ndarray) -> int:
        """Of the rows ``among``, the one whose cell is closest to the observation's."""
        distances = abs(self.cells()[among] - np.array(self._cell(observation))).sum(axis=1)
        return int(among[distances.argmin()])

    def cells(self) -> np.ndarray:
        """``(rows, coordinates)``."""
        if self.shape:
            strides = len(self) // np.cumprod(self.shape)
            grid = np.arange(len(self))[:, None] // strides % self.shape
            return grid + self.coordinates.low.astype(np.int64)
        if len(self._cell_array) != len(self._cells):
            self._cell_array = np.array(self._cells, np.int64)
        return self._cell_array.reshape(-1, self.coordinates.size)

    def labels(self, rows: np.ndarray) -> list[Any]:
        """States in the environment's own values. A bin is written as its range."""
        cells = self.cells()[rows].tolist()
        if self.edges:
            cells = [list(map(_bin_text, cell, self.edges)) for cell in cells]
        if isinstance(self.coordinates.space, spaces.Discrete):
            return [cell[0] for cell in cells]
        return list(map(self.coordinates.label, cells))

    def stored(self) -> tuple[dict[str, Any], np.ndarray]:
        record = {"space": space_record(self.coordinates.space), "edges": self.edges}
        return record, np.empty(0, np.int64) if self.shape else self.cells()

    @classmethod
    def restored(cls, record: dict[str, Any], cells: np.ndarray) -> "StateIndex":
        index = cls(space_from_record(record["space"]), record["edges"])
        if cells.size:
            index.shape, index._cells = None, list(map(tuple, cells.tolist()))
            index._row_of_cell = {cell: row for row, cell in enumerate(index._cells)}
        return index

    def _key_function(self) -> Callable[[Any], Any]:
        """The quickest way to a hashable stand-in for an observation. It checks nothing."""
        space, read, edges = self.coordinates.space, self.coordinates.read, self.edges
        if edges:
            return lambda observation: _binned(read(observation), edges)
        parts = space.spaces if isinstance(space, spaces.Tuple) else ()
        if parts and all(isinstance(part, spaces.Discrete) for part in parts):
            return tuple
        return _same if isinstance(space, spaces.Discrete) else read

    def _cell(self, observation: Any) -> tuple[int, ...]:
        numbers = self.coordinates.checked(observation)
        return tuple(map(int, _binned(numbers, self.edges) if self.edges else numbers))

    def _row(self, cell: tuple[int, ...]) -> int | None:
        if self.shape is None:
            return self._row_of_cell.get(cell)
        row = 0
        for number, low, size in zip(cell, self.coordinates.low.tolist(), self.shape, strict=True):
            row = row * size + number - int(low)
        return row


def _same(observation: Any) -> Any:
    return observation


def _binned(numbers: Sequence[Any], edges: Edges) -> tuple[Any, ...]:
    if not math.isfinite(sum(numbers)):
        raise ValueError("not finite")
    return tuple(
        [x if e is None else bisect_right(e, x) for x, e in zip(numbers, edges, strict=True)]
    )


def _bin_text(cell: int, edges: list[float] | None) -> Any:
    if edges is None:
        return cell
    dust = 1e-12 * max(map(abs, edges), default=0)  # an edge at 0, but for rounding
    bounds = [-math.inf, *(edge if abs(edge) > dust else 0 for edge in edges), math.inf]
    return f"{bounds[cell]:.6g}..{bounds[cell + 1]:.6g}"
