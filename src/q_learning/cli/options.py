"""Command-line options, made from the settings' own declarations.

Options arrive as text and leave as Python values. Whether a value is allowed is for the settings
to say, so that Python and the command line give one and the same message.
"""

import ast
import dataclasses
import inspect
import os
import types
import typing
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

from cyclopts import Group, Parameter

from q_learning.errors import InputError
from q_learning.settings import Settings

Command = TypeVar("Command", bound=Callable[..., Any])

OUTPUT = Group("Output", sort_key=1)
Json = Annotated[
    bool,
    Parameter(help="Print one JSON object and nothing else.", group=OUTPUT, negative=""),
]
Out = Annotated[
    str | None,
    Parameter(help="A new folder for the run. Default: one under runs/.", group=OUTPUT),
]


def _folder_can_exist(kind: Any, value: str | None) -> None:
    """Refuse before the work, not after it."""
    path = Path(value or ".").absolute()
    nearest = next(place for place in (path, *path.parents) if place.exists())
    if not nearest.is_dir() or not os.access(nearest, os.W_OK):
        raise ValueError(f"{nearest} is not a folder that can be written to.")


Figures = Annotated[
    str | None, Parameter(help="A folder for figures.", group=OUTPUT, validator=_folder_can_exist)
]

PYTHON_ONLY = ("encoder",)


def with_settings(
    groups: dict[str, type[Settings]], skip: Iterable[str] = ()
) -> Callable[[Command], Command]:
    """Give a command with ``**named`` an option for each field, under each group's title.

    ``named`` then holds the text of the options that were given; ``parsed`` turns it into values.
    """

    def decorate(command: Command) -> Command:
        signature = inspect.signature(command)
        parameters = {n: p for n, p in signature.parameters.items() if p.kind != p.VAR_KEYWORD}
        for order, (title, settings) in enumerate(groups.items()):
            group = Group(title, sort_key=order + 2 if order else 0)
            for field in dataclasses.fields(settings):
                if field.name not in (*parameters, *skip, *PYTHON_ONLY):
                    parameters[field.name] = _parameter(field, group)
        command.__signature__ = signature.replace(parameters=list(parameters.values()))  # type: ignore[attr-defined]
        command.__annotations__ |= {name: p.annotation for name, p in parameters.items()}
        return command

    return decorate


def parsed(named: dict[str, Any], *groups: type[Settings]) -> dict[str, Any]:
    """The options that were given, as Python values."""
    kinds = {f.name: _kind(f) for group in groups for f in dataclasses.fields(group)}
    return {name: value_of(text, kinds[name]) for name, text in named.items() if text is not None}


def value_of(text: Any, kind: Any) -> Any:
    """A number where one is wanted and given. Any other text is left for the settings to refuse."""
    origin = typing.get_origin(kind)
    if origin is dict:
        return dict(map(_keyword, text))
    if origin is tuple and text != "auto":
        return tuple(value_of(part, typing.get_args(kind)[0]) for part in text.split(","))
    if kind in (int, float):
        for convert in (int, float):
            try:
                return convert(text)
            except ValueError:
                continue
    return text


def _kind(field: dataclasses.Field) -> Any:
    """A field's type, less its None."""
    is_union = typing.get_origin(field.type) in (types.UnionType, typing.Union)
    return typing.get_args(field.type)[0] if is_union else field.type


def _parameter(field: dataclasses.Field, group: Group) -> inspect.Parameter:
    kind, text = _kind(field), field.metadata["help"]
    if typing.get_origin(kind) is Literal:
        text += f" One of: {', '.join(typing.get_args(kind))}."
    if field.default not in (None, False) or (kind is int and field.default == 0):
        text += f" Default: {field.default}."
    given: Any = str
    more: dict[str, Any] = {"metavar": _metavar(kind)}
    if kind is bool:
        given, more = bool, {"negative": ""} if field.default is False else {}
    elif typing.get_origin(kind) is dict:
        given, more = list[str], {"name": "--env-arg", "negative": "", "metavar": "KEY=VALUE"}
    annotation = Annotated[given | None, Parameter(help=text, group=group, **more)]
    return inspect.Parameter(
        field.name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation
    )


def _metavar(kind: Any) -> str:
    return {int: "N", float: "X"}.get(kind) or (
        "N,N" if typing.get_origin(kind) is tuple else "TEXT"
    )


def _keyword(text: str) -> tuple[str, Any]:
    key, equals, value = text.partition("=")
    if not equals or not key.isidentifier():
        raise InputError(f"--env-arg takes KEY=VALUE, got {text!r}.")
    words = {"true": True, "false": False, "none": None, "null": None}
    if value.lower() in words:
        return key, words[value.lower()]
    try:
        return key, ast.literal_eval(value)
    except (ValueError, SyntaxError):
        return key, value
