"""The user's own names for states and actions."""

from collections.abc import Hashable, Iterable, Iterator, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from q_learning.errors import InputError
from q_learning.text import shown, suggestion


class Labels(Sequence[Any]):
    """Label number ``i`` names state or action ``i``.

    ``values`` is a range, a list of hashable values, an ``(n,)`` array, or an ``(n, k)`` array
    whose rows are tuples. Ranges and arrays keep ten million labels cheap.
    """

    def __init__(self, values: range | np.ndarray | Iterable[Hashable]) -> None:
        if isinstance(values, Labels):
            values = values.values
        self.values: range | np.ndarray | list[Any] = (
            values if isinstance(values, range | np.ndarray) else list(values)
        )

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return Labels(self.values[index])
        return plain(self.values[index])

    def __iter__(self) -> Iterator[Any]:
        values = self.values
        if isinstance(values, np.ndarray) and values.dtype != object:
            return map(tuple, values.tolist()) if values.ndim == 2 else iter(values.tolist())
        return iter(values) if isinstance(values, range) else map(plain, values)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Sequence) and list(self) == list(other)

    def __repr__(self) -> str:
        first = ", ".join(repr(label) for label in self[:6])
        return f"Labels([{first}{f', ... {len(self):,} in all' if len(self) > 6 else ''}])"

    def text(self, index: int) -> str:
        return str(self[index])

    def texts(self, indices: np.ndarray | None = None) -> list[str]:
        """The labels at ``indices`` (all by default), as ``policy.csv`` writes them."""
        if isinstance(self.values, np.ndarray):
            rows = (self.values if indices is None else self.values[indices]).tolist()
            return list(map(str, map(tuple, rows) if self.values.ndim == 2 else rows))
        chosen = range(len(self)) if indices is None else indices.tolist()
        return [str(plain(self.values[index])) for index in chosen]

    def find(self, label: Any) -> int | None:
        """The number of a label, given as itself or as its text; None if there is none."""
        label = plain(label)
        if isinstance(self.values, range):
            number = _number(label)
            if not isinstance(number, int) or number not in self.values:
                return None
            return self.values.index(number)
        try:
            found = self._numbers.get(label)
        except TypeError:  # unhashable
            return None
        if found is None and isinstance(label, str) and (number := _number(label)) is not None:
            found = self._numbers.get(number, self._numbers.get(str(number)))
        if found is None:
            found = self._numbers_by_text.get(str(label))
        return self._numbers_by_loose_text.get(_squeezed(str(label))) if found is None else found

    def number(self, label: Any, what: str) -> int:
        """Like ``find``, but an unknown label is bad input. ``what`` is "state" or "action"."""
        found = self.find(label)
        if found is None:
            hint = suggestion(str(label), self[:10_000].texts()) if isinstance(label, str) else ""
            raise InputError(f"There is no {what} {shown(label)}.{hint}")
        return found

    def stored(self) -> tuple[dict[str, Any], np.ndarray | None]:
        """A JSON record and an optional array, from which ``restore`` rebuilds the labels."""
        values = self.values
        if isinstance(values, range):
            return {"range": [values.start, values.stop, values.step]}, None
        if isinstance(values, np.ndarray) and values.dtype.kind in "biuf":
            return {}, values
        return {"list": [_storable(label) for label in self]}, None

    @classmethod
    def restore(cls, record: dict[str, Any], array: np.ndarray | None) -> "Labels":
        if array is not None:
            return cls(array)
        return cls(range(*record["range"]) if "range" in record else map(plain, record["list"]))

    @cached_property
    def _numbers(self) -> dict[Any, int]:
        return {label: number for number, label in enumerate(self)}

    @cached_property
    def _numbers_by_text(self) -> dict[str, int]:
        return {text: number for number, text in enumerate(self.texts())}

    @cached_property
    def _numbers_by_loose_text(self) -> dict[str, int | None]:
        """A loose spelling that fits two labels names neither."""
        loose: dict[str, int | None] = {}
        for number, text in enumerate(map(_squeezed, self.texts())):
            loose[text] = None if text in loose else number
        return loose


def plain(value: Any) -> Any:
    """``value`` with NumPy scalars as Python's, and arrays and lists as tuples."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, list) or type(value) is tuple:
        return tuple(map(plain, value))
    return value


def _storable(label: Any) -> Any:
    """A label as JSON can hold it. Objects of the user's own classes are kept as their text."""
    if type(label) is tuple:
        return [_storable(part) for part in label]
    return label if label is None or type(label) in (bool, int, float, str) else str(label)


def _squeezed(text: str) -> str:
    """``(3, 0)``, ``(3,0)`` and ``3,0`` all name one cell, and ``low,2`` names ``('low', 2)``."""
    if "," not in text:
        return text.strip()
    return ",".join(part.strip(" '") for part in text.strip().strip("()[]").split(","))


def _number(label: Any) -> int | float | None:
    """The number that a label such as ``457.0`` or ``"457"`` stands for; an int if it is whole."""
    try:
        if isinstance(label, int) or (isinstance(label, str) and label.isdecimal()):
            return int(label)
        number = float(label)
    except (TypeError, ValueError):
        return None
    return int(number) if number % 1 == 0 else number
