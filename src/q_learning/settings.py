"""Settings are declared once, as the fields of frozen dataclasses.

A field's annotation gives its type and ``setting`` gives its default, help and range. Python
keywords, command-line options, validation and the saved run are all derived from those.
Modules that declare settings import nothing heavy, because ``qlearn --help`` reads them.
"""

import dataclasses
import numbers
import os
import sys
import types
import typing
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Literal, Self

from q_learning.errors import InputError
from q_learning.text import shown, suggestion

DEFAULT_GAMMA = 0.99
MAX_COUNT = 10**15


def setting(
    default: Any,
    help: str,
    *,
    low: float | None = None,
    high: float | None = None,
    above: float | None = None,
) -> Any:
    """Declare a field whose value lies in ``[low, high]``, or in ``(above, high]``."""
    return dataclasses.field(
        default=default, metadata={"help": help, "low": low, "high": high, "above": above}
    )


def option(name: str) -> str:
    """A setting's name as messages show it, for Python and command-line users alike."""
    return f"{name} (--{name.replace('_', '-')})"


@dataclass(frozen=True, kw_only=True)
class Settings:
    """Base of every group of settings. It checks each field and stores it as a plain value."""

    def __post_init__(self) -> None:
        for field in dataclasses.fields(self):
            if (value := getattr(self, field.name)) is not field.default:
                object.__setattr__(self, field.name, _checked(field, field.type, value))

    @classmethod
    def names(cls) -> list[str]:
        return [field.name for field in dataclasses.fields(cls)]

    @classmethod
    def of(cls, named: Mapping[str, Any]) -> Self:
        """Build from keywords, refusing any that is not a field."""
        refuse_unknown(named, cls.names())
        return cls(**named)

    @classmethod
    def take(cls, named: dict[str, Any]) -> Self:
        """Build from those keywords that are fields, and remove them from ``named``."""
        return cls(**{name: named.pop(name) for name in cls.names() if name in named})

    def as_dict(self) -> dict[str, Any]:
        """The fields that have a value."""
        values = {name: getattr(self, name) for name in self.names()}
        return {name: value for name, value in values.items() if value is not None}


def given(keywords: Mapping[str, Any], *groups: type[Settings]) -> dict[str, Any]:
    """The keywords that have a value. Each must be a field of one of the groups."""
    refuse_unknown(keywords, [name for group in groups for name in group.names()])
    return {name: value for name, value in keywords.items() if value is not None}


def refuse_unknown(named: Iterable[str], known: Iterable[str]) -> None:
    known = list(known)
    for name in named:
        if name not in known:
            raise InputError(f"{option(name)} is not a setting here.{suggestion(name, known)}")


def _checked(field: dataclasses.Field, kind: Any, value: Any) -> Any:
    """Return ``value`` as a plain ``kind``, or say why it is not one."""

    def refuse(expected: str, hint: str = "") -> InputError:
        return InputError(f"{option(field.name)} must be {expected}, got {shown(value)}.{hint}")

    origin, parts = typing.get_origin(kind), typing.get_args(kind)
    if origin in (types.UnionType, typing.Union):
        if value is None and type(None) in parts:
            return None
        kinds = [part for part in parts if part is not type(None)]
        return _checked(field, kinds[0], value) if len(kinds) == 1 else value
    if origin is Literal:
        if value not in parts:
            raise refuse(f"one of {', '.join(parts)}", suggestion(str(value), parts))
        return value
    if origin is tuple:
        items = value if isinstance(value, list | tuple) else [value]
        return tuple(_checked(field, parts[0], item) for item in items)
    if kind is str and isinstance(value, os.PathLike):
        return os.fspath(value)
    if kind in (bool, str) and not isinstance(value, kind):
        raise refuse("True or False" if kind is bool else "text")
    if kind not in (int, float):
        return value
    real = isinstance(value, numbers.Real) and not isinstance(value, bool)
    if not (real and abs(value) <= sys.float_info.max):
        raise refuse("a finite number")
    if kind is int and value % 1:
        raise refuse("a whole number")
    number = kind(value)
    low, high, above = (field.metadata.get(key) for key in ("low", "high", "above"))
    limits = {"at least": low, "above": above, "at most": high}
    if (
        (low is not None and number < low)
        or (above is not None and number <= above)
        or (high is not None and number > high)
    ):
        raise refuse(" and ".join(f"{word} {n:,}" for word, n in limits.items() if n is not None))
    return number


@dataclass(frozen=True, kw_only=True)
class Discount(Settings):
    """The discount alone, for every job that takes one."""

    gamma: float | None = setting(
        None,
        "Discount. Default: a map's own; else 1 on a map whose steps cost; else 0.99.",
        low=0,
        high=1,
    )


@dataclass(frozen=True, kw_only=True)
class RunSettings(Discount):
    """What every training run has, whether it learns a table or a network."""

    seed: int = setting(0, "Seed. It fixes the run bit for bit.", low=0, high=2**63 - 1)
    steps: int | None = setting(None, "Train for exactly this many steps.", low=1, high=MAX_COUNT)
    episodes: int | None = setting(
        None, "Train for exactly this many episodes.", low=1, high=MAX_COUNT
    )
    max_steps: int | None = setting(
        None,
        "Cut an episode after this many steps; the cut keeps the bootstrap. Default: the "
        "environment's own limit, else max(1000, 20 x reachable states).",
        low=1,
        high=MAX_COUNT,
    )
    epsilon: float | None = setting(
        None, "Chance of a random action; constant unless a decay is named too.", low=0, high=1
    )
    epsilon_start: float | None = setting(None, "Epsilon at the start of a decay.", low=0, high=1)
    epsilon_end: float | None = setting(None, "Epsilon at the end of a decay.", low=0, high=1)
    eval_episodes: int | None = setting(
        None, "Fresh greedy episodes behind the verdict on a simulator.", low=2, high=10**8
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.steps is not None and self.episodes is not None:
            raise InputError(f"Name {option('steps')} or {option('episodes')}, not both.")
