"""Observations as arrays of one shape and type ("rows"), and rows as a network's input."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from gymnasium import Space, spaces

from q_learning.deep.settings import Kind
from q_learning.errors import InputError
from q_learning.problems.spaces import Coordinates

MAX_FEATURES = 2**18
# The Nature network's three convolutions leave nothing of a smaller picture.
SMALLEST_IMAGE = 36
# A convolution would squeeze a smaller board through a handful of features.
SMALLEST_GRID = 5
# Fewer rows than this say too little about a feature's spread.
FEWEST_ROWS = 32
SAMPLE_NUMBERS = 2**23


class Inputs:
    """How one observation space is stored and shown to a network.

    A Box keeps its shape, and its type if that has at most four bytes. Any other space becomes a
    flat float32 row of its coordinates. ``row(observation)`` converts and checks one observation.
    """

    def __init__(self, space: Space) -> None:
        self.space, self._coordinates = space, (coordinates := Coordinates(space))
        self.shape, self.dtype = (coordinates.size,), np.dtype(np.float32)
        self.row: Callable[[Any], np.ndarray] = self._coordinate_row
        if isinstance(space, spaces.Box):
            self.shape, self.row = space.shape, self._box_row  # type: ignore[assignment]
            self.dtype = np.dtype(space.dtype if space.dtype.itemsize <= 4 else np.float32)
        elif isinstance(space, spaces.Discrete):
            self._values, self.row = range(space.start, space.start + space.n), self._discrete_row
        self.kind, self._axes = _layout(self.shape, self.dtype)
        self.size = coordinates.size
        # Feature i reads coordinate columns[i]: scaled if levels[i] is NaN, else as a flag for it.
        if self.kind == "vector":
            self.columns, self.levels = _one_hot_plan(coordinates)
            self.feature_shape: tuple[int, ...] = (len(self.columns),)
            self._all_numeric = bool(np.isnan(self.levels).all())
        else:
            self.columns = np.arange(self.size).reshape(self.shape).transpose(self._axes).ravel()
            self.levels = np.full(self.size, np.nan, np.float32)
            height, width = (self.shape[axis] for axis in self._axes[:2])
            self.feature_shape = (height, width, self.size // (height * width))

    def features(self, rows: Any, shift: Any, scale: Any) -> Any:
        """``(B, *feature_shape)`` floats: scaled numbers, one-hot categories, channels last.

        The arrays may be JAX's or NumPy's.
        """
        x = rows.astype(np.float32)
        if self.kind != "vector":
            x = x.transpose(0, *(axis + 1 for axis in self._axes))
            return x.reshape(-1, *self.feature_shape) * scale
        x = x.reshape(-1, self.size)
        if self._all_numeric:
            return (x - shift) * scale
        if self.size == 1:
            return (x == self.levels).astype(np.float32)
        flags = (x[:, self.columns] == self.levels).astype(np.float32)
        scaled = ((x - shift) * scale)[:, self.columns]
        return x.__array_namespace__().where(np.isnan(self.levels), scaled, flags)

    def sample_size(self, wanted: int) -> int:
        """How many rows to take for ``scaling``, which copies them several times."""
        return min(wanted, max(SAMPLE_NUMBERS // self.size, 2 * FEWEST_ROWS))

    def scaling(self, rows: np.ndarray | None = None) -> tuple[np.ndarray, np.ndarray]:
        """The ``shift`` and ``scale`` that suit a sample of rows.

        A vector's numbers get mean 0 and deviation 1; one that never varied, or is a flag, is
        scaled by its bounds. A picture is divided by its largest value.
        """
        if self.kind != "vector":
            peak = 0 if rows is None else max(float(rows.max()), -float(rows.min()))
            return np.zeros((), np.float32), np.array(1 / (peak or 1), np.float32)
        low, high = self._coordinates.low, self._coordinates.high
        shift, spread = np.zeros(len(low)), np.where(high - low < 1e6, (high - low) / 2, 1)
        if rows is not None and len(rows) >= FEWEST_ROWS:
            rows = rows.reshape(len(rows), -1).astype(float)
            shift, deviation = rows.mean(0), rows.std(0)
            flags = ((rows == low) | (rows == high)).all(0)
            spread = np.where(flags | (deviation <= 1e-7 * abs(shift)), spread, deviation)
        return shift.astype(np.float32), (1 / np.where(spread > 0, spread, 1)).astype(np.float32)

    def _box_row(self, observation: Any) -> np.ndarray:
        try:
            row = np.asarray(observation, self.dtype)
        except (TypeError, ValueError, OverflowError):
            raise self._outside(observation) from None
        if self.dtype.kind == "f":
            fits = _finite(row)
        else:  # a cast would turn fractions into zeros, and wrap large numbers round
            fits = row is observation or np.array_equal(row, observation)
        if row.shape != self.shape or not fits:
            raise self._outside(observation)
        return row

    def _discrete_row(self, observation: Any) -> np.ndarray:
        if isinstance(observation, int | np.integer) and int(observation) in self._values:
            return np.array((observation,), np.float32)
        return self._coordinate_row(observation)

    def _coordinate_row(self, observation: Any) -> np.ndarray:
        return np.array(self._coordinates.checked(observation), np.float32)

    def _outside(self, observation: Any) -> InputError:
        large = isinstance(observation, np.ndarray) and observation.size > 32
        shown = (
            f"of {observation.dtype} and shape {observation.shape}" if large else repr(observation)
        )
        numbers = "finite numbers" if self.dtype.kind == "f" else f"numbers that fit {self.dtype},"
        return InputError(
            f"The observation {shown} is outside its space: it must be {numbers} of shape "
            f"{self.shape}."
        )


def _finite(row: np.ndarray) -> bool:
    if row.size > 32:
        return bool(np.isfinite(row).all())
    return math.isfinite(sum((row if row.ndim == 1 else row.ravel()).tolist()))


def _layout(shape: tuple[int, ...], dtype: np.dtype) -> tuple[Kind, tuple[int, ...]]:
    """The kind of observation and, for a picture, its axes in the order height, width, others."""
    axes: tuple[int, ...]
    if len(shape) == 2 and dtype == np.uint8 and min(shape) >= SMALLEST_IMAGE:
        axes = (0, 1)
    elif len(shape) == 3:
        channels_first = shape[0] != shape[1] and (shape[1] == shape[2] or shape[0] < shape[2])
        axes = (1, 2, 0) if channels_first else (0, 1, 2)
    elif len(shape) == 4:  # a stack of pictures with channels
        axes = (1, 2, 0, 3)
    else:
        return "vector", ()
    side = min(shape[axes[0]], shape[axes[1]])
    return (
        "image" if side >= SMALLEST_IMAGE else "grid" if side >= SMALLEST_GRID else "vector"
    ), axes


def _one_hot_plan(coordinates: Coordinates) -> tuple[np.ndarray, np.ndarray]:
    """For each feature: the coordinate that it reads, and the category that it flags, or NaN."""
    widths = np.where(coordinates.categorical, coordinates.high - coordinates.low + 1, 1)
    if widths.sum() > MAX_FEATURES:
        raise InputError(
            f"{coordinates.space} would give a network {widths.sum():,.0f} inputs; the limit is "
            f"{MAX_FEATURES:,}. Use a table, or describe the state by a few numbers."
        )
    columns = np.repeat(np.arange(coordinates.size), widths.astype(int))
    offsets = np.arange(len(columns)) - (np.cumsum(widths) - widths)[columns]
    firsts = np.where(coordinates.categorical, coordinates.low, np.nan)
    return columns, (firsts[columns] + offsets).astype(np.float32)
