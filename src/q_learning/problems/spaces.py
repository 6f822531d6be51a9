"""Gymnasium's spaces as numbers: observations as coordinates, actions as 0..n-1, masks as flags."""

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from gymnasium import Space, spaces

from q_learning.errors import InputError, require_memory
from q_learning.problems.labels import Labels, plain
from q_learning.text import shown

MAX_ACTIONS = 2**16 - 1


class Coordinates:
    """A space whose values are read as ``size`` numbers, nested parts one after another.

    ``low`` and ``high`` are inclusive and may be infinite. ``whole`` marks the coordinates that are
    integers, and ``categorical`` those among them whose order means nothing.
    """

    def __init__(self, space: Space) -> None:
        self.space = space
        low, high, whole, categorical = zip(*map(_leaf_columns, _leaves(space)), strict=True)
        self.low, self.high = np.concatenate(low), np.concatenate(high)
        self.whole, self.categorical = np.concatenate(whole), np.concatenate(categorical)
        self.size = len(self.low)
        self.read = _reader(space)  # a value's coordinates as a tuple, unchecked

    def checked(self, value: Any) -> tuple[Any, ...]:
        """A value's coordinates. Real numbers may pass their bounds, as rounding makes them do."""
        try:
            numbers = self.read(value)
            array = np.array(numbers, dtype=float)
            fits = array.shape == self.low.shape and bool(np.isfinite(array).all())
        except (TypeError, ValueError, KeyError, IndexError):
            fits = False
        if fits:
            inside = (self.low <= array) & (array <= self.high) & (array % 1 == 0)
            if inside[self.whole].all():
                return numbers
        raise InputError(f"The observation {value!r} is outside its space, {self.space}.")

    def label(self, numbers: Sequence[Any]) -> Any:
        """Coordinates nested as the space nests them, in plain tuples and dictionaries."""
        return _nested(self.space, iter(numbers))


class Actions:
    """A discrete action space, numbered from 0. ``values[i]`` is what the environment takes."""

    def __init__(self, space: Space) -> None:
        if not isinstance(space, spaces.Discrete | spaces.MultiDiscrete | spaces.MultiBinary):
            raise InputError(
                f"Q-learning takes a maximum over actions, so they must be Discrete or "
                f"MultiDiscrete; this environment has {space}. For continuous actions, wrap it in "
                "gymnasium.wrappers.DiscretizeAction."
            )
        self.space = space
        coordinates = Coordinates(space)
        self._ranges = [
            range(int(low), int(high) + 1)
            for low, high in zip(coordinates.low, coordinates.high, strict=True)
        ]
        self.n = math.prod(map(len, self._ranges))
        if self.n > MAX_ACTIONS:
            raise InputError(
                f"{shown(space)} holds too many actions; the limit is {MAX_ACTIONS:,}."
            )

    @cached_property
    def values(self) -> list[Any]:
        if isinstance(self.space, spaces.Discrete):
            return list(self._ranges[0])
        table = np.array(list(itertools.product(*self._ranges)), self.space.dtype)
        table.flags.writeable = False
        return list(table.reshape(-1, *self.space.shape))

    @cached_property
    def labels(self) -> Labels:
        if isinstance(self.space, spaces.Discrete):
            return Labels(self._ranges[0])
        return Labels(map(plain, self.values))

    def allowed(self, mask: Any) -> np.ndarray:
        """``(n,)`` flags from an ``info["action_mask"]``; all True for None.

        A MultiDiscrete space takes a tuple with a mask for each part, as Gymnasium's ``sample``
        does, those masks joined end to end, or one flag for each combination.
        """
        if mask is None:
            return np.ones(self.n, bool)
        sizes = [len(part) for part in self._ranges]
        by_part = len(sizes) > 1 and isinstance(mask, tuple)
        given = np.concatenate(mask, axis=None) if by_part else np.asarray(mask)
        if ((flags := given != 0) != given).any():
            raise InputError(f"An action mask is a 1 or a 0 for each action, got {shown(mask)}.")
        if len(sizes) > 1 and flags.shape == (sum(sizes),):
            if sum(sizes) == self.n and not by_part:
                raise InputError(
                    f"A flat action mask is ambiguous for {self.space}. Give a tuple with a mask "
                    f"for each part, or an array of shape {tuple(sizes)}."
                )
            parts = np.split(flags, np.cumsum(sizes)[:-1])
            return np.all(np.meshgrid(*parts, indexing="ij"), axis=0).ravel()
        if flags.size != self.n:
            raise InputError(f"The action mask {mask!r} does not fit {self.space}.")
        return flags.ravel()


def space_record(space: Space) -> dict[str, Any]:
    """A space as JSON. ``space_from_record`` is its inverse."""
    if isinstance(space, spaces.Tuple):
        return {"type": "Tuple", "parts": [space_record(part) for part in space.spaces]}
    if isinstance(space, spaces.Dict):
        parts = [space_record(part) for part in space.spaces.values()]
        return {"type": "Dict", "keys": list(space.spaces), "parts": parts}
    kind = next(kind.__name__ for kind in _LEAVES if isinstance(space, kind))
    bounds = [[b[0].item()] if (b == b[0]).all() else b.tolist() for b in _leaf_columns(space)[:2]]
    shape = list(space.shape or ())
    return {"type": kind, "shape": shape, "dtype": str(space.dtype), "bounds": bounds}


def space_from_record(record: dict[str, Any]) -> Space:
    kind = record["type"]
    if kind in ("Tuple", "Dict"):
        parts = [space_from_record(part) for part in record["parts"]]
        if kind == "Tuple":
            return spaces.Tuple(parts)
        return spaces.Dict(list(zip(record["keys"], parts, strict=True)))
    shape, dtype = tuple(record["shape"]), np.dtype(record["dtype"]).type
    low, high = (np.resize(bound, shape) for bound in record["bounds"])
    if kind == "Discrete":
        return spaces.Discrete(int(high - low) + 1, start=int(low))
    if kind == "MultiDiscrete":
        return spaces.MultiDiscrete(high - low + 1, dtype, start=low)
    if kind == "MultiBinary":
        return spaces.MultiBinary(shape[0] if len(shape) == 1 else shape)
    if np.issubdtype(dtype, np.floating):
        low, high = low.astype(dtype), high.astype(dtype)
    return spaces.Box(low, high, shape, dtype)


_LEAVES = (spaces.Discrete, spaces.MultiDiscrete, spaces.MultiBinary, spaces.Box)


def _parts(space: Space) -> list[tuple[Any, Space]] | None:
    """The keys and spaces inside a Tuple or a Dict; None for any other space."""
    if isinstance(space, spaces.Tuple):
        return list(enumerate(space.spaces))
    return list(space.spaces.items()) if isinstance(space, spaces.Dict) else None


def _leaves(space: Space) -> list[Space]:
    if parts := _parts(space):
        return [leaf for _, part in parts for leaf in _leaves(part)]
    if not isinstance(space, _LEAVES):
        raise InputError(
            f"The observation space {space} has no fixed set of coordinates. Use Discrete, "
            "MultiDiscrete, MultiBinary or Box, alone or inside Tuple and Dict."
        )
    return [space]


def _leaf_columns(space: Any) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Flat ``low``, ``high``, ``whole`` and ``categorical`` of a space with no parts."""
    require_memory(64.0 * math.prod(space.shape), f"A space of shape {space.shape}")
    if isinstance(space, spaces.Box):
        low = np.where(space.bounded_below, space.low, -np.inf)
        high = np.where(space.bounded_above, space.high, np.inf)
    elif isinstance(space, spaces.MultiBinary):
        low, high = np.zeros(space.shape), np.ones(space.shape)
    else:
        low = space.start
        high = low + ((space.n if isinstance(space, spaces.Discrete) else space.nvec) - 1)
    low, high = np.ravel(low).astype(float), np.ravel(high).astype(float)
    categorical = isinstance(space, spaces.Discrete | spaces.MultiDiscrete)
    return low, high, np.full(len(low), space.dtype.kind != "f"), np.full(len(low), categorical)


def _reader(space: Space) -> Callable[[Any], tuple[Any, ...]]:
    """The quickest function from a value to its coordinates. A loop calls it on every step."""
    if isinstance(space, spaces.Discrete):
        return lambda value: (value.item() if type(value) is np.ndarray else value,)
    parts = _parts(space)
    if parts is None:
        return lambda value: tuple(np.asarray(value).ravel().tolist())
    readers = [(key, _reader(part)) for key, part in parts]
    return lambda value: tuple([number for key, read in readers for number in read(value[key])])


def _nested(space: Space, numbers: Iterator[Any]) -> Any:
    parts = _parts(space)
    if parts is None:
        shape = space.shape or ()
        flat = list(itertools.islice(numbers, math.prod(shape)))
        return plain(np.array(flat, object).reshape(shape))
    values = {key: _nested(part, numbers) for key, part in parts}
    return values if isinstance(space, spaces.Dict) else tuple(values.values())
