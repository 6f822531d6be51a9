"""The one door through which every form of problem comes in."""

import json
import os
import re
from dataclasses import replace
from pathlib import Path
from typing import Any

from q_learning.errors import InputError
from q_learning.problems.files import existing_file, shown
from q_learning.problems.grid import GridWorld
from q_learning.problems.labels import plain
from q_learning.problems.maps import BUILT_IN, adjusted, load_map, parse_map
from q_learning.problems.model import TabularModel
from q_learning.problems.options import ProblemOptions
from q_learning.problems.problem import Problem

MAP_OPTIONS = ("slip", "start", "goal")


def open_problem(source: Any, options: ProblemOptions | None = None) -> Problem:
    """Open a built-in name, a file, a Gymnasium id, a model, a grid world or a simulator."""
    options = options or ProblemOptions()
    if isinstance(source, Problem):
        options.allow_only("a problem that is already open")
        return source
    if isinstance(source, str | os.PathLike):
        return _named(source, options)
    if isinstance(source, GridWorld):
        return _of_world(adjusted(source, **_map_options(options)))
    if isinstance(source, TabularModel):
        options.allow_only("a model", "start", "goal")
        return Problem("model", with_ends(source, options.start, options.goal))
    if hasattr(source, "reset") and hasattr(source, "step"):
        return _simulator(source, options)
    raise InputError(
        "A problem is a name, a path, a model, a grid world, a data frame, or an object with "
        f"reset and step; got {shown(source)}."
    )


def with_ends(model: TabularModel, start: Any, goal: Any) -> TabularModel:
    """``model``, starting at the state labelled ``start`` and ending at ``goal``, if named."""
    if start is not None:
        model = model.with_start(model.states.number(start, "state"))
    if goal is None:
        return model
    end = model.states.number(goal, "state")
    weights, allowed = model.start.copy(), model.available.copy()
    weights[end], allowed[end] = 0, False
    if not weights.any():
        raise InputError(f"The goal {shown(goal)} is the start.")
    return model.with_start(weights).restricted(allowed)


def _named(source: str | os.PathLike[str], options: ProblemOptions) -> Problem:
    name = os.fspath(source)
    if source in BUILT_IN:
        problem = _of_world(parse_map(BUILT_IN[name], name=name, **_map_options(options)))
    elif isinstance(source, os.PathLike) or _is_path(name):
        path = existing_file(name)
        problem, name = _of_file(path, options), str(path.resolve())
    else:
        problem = _simulator(name, options)
    return replace(problem, source=_record(name, options))


def _is_path(name: str) -> bool:
    """Whether a name is a file's, or reads more like one than like ``module:Space/Id-v0``."""
    if not re.fullmatch(r"([\w.]+:)?([\w-]+/)?[\w.-]{1,200}", name):
        return True
    folder, _, _ = name.rpartition("/")
    if re.search(r"-v\d+$", name):
        return os.path.isfile(name)  # noqa: PTH113
    return bool(re.search(r"\.\w+$", name)) or os.path.isfile(name) or os.path.isdir(folder)  # noqa: PTH112, PTH113


def _of_file(path: Path, options: ProblemOptions) -> Problem:
    return _of_world(load_map(path, **_map_options(options)))


def _map_options(options: ProblemOptions) -> dict[str, Any]:
    options.allow_only("a map", *MAP_OPTIONS)
    return options.as_dict()


def _of_world(world: GridWorld) -> Problem:
    return Problem(world.name, world.model, world)


def _simulator(source: Any, options: ProblemOptions) -> Problem:
    import importlib

    options.allow_only("a simulator", "env_args")
    return importlib.import_module("q_learning.problems.simulators").open_simulator(source, options)


def _record(name: str, options: ProblemOptions) -> dict[str, Any]:
    """What opens the problem again, as JSON; nothing if an option is a Python object."""
    named = {key: plain(value) for key, value in options.as_dict().items()}
    if isinstance(options.rewards, str | os.PathLike):
        named["rewards"] = str(existing_file(options.rewards).resolve())
    try:
        return json.loads(json.dumps({"name": name, "options": named}))
    except (TypeError, ValueError):
        return {}
