"""The one door through which every form of problem comes in."""

import json
import os
import re
from dataclasses import replace
from pathlib import Path
from typing import Any

from q_learning.errors import InputError
from q_learning.problems.built_in import BUILT_IN
from q_learning.problems.ends import with_ends
from q_learning.problems.files import PARQUET_SUFFIXES, existing_file, is_frame, read_text
from q_learning.problems.grid import GridWorld
from q_learning.problems.labels import plain
from q_learning.problems.maps import adjusted, load_map, parse_map
from q_learning.problems.model import TabularModel
from q_learning.problems.options import ProblemOptions
from q_learning.problems.problem import Problem
from q_learning.settings import option
from q_learning.text import shown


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
        return _of_model("model", with_ends(source, options.start, options.goal), [])
    if hasattr(source, "reset") and hasattr(source, "step"):
        return _simulator(source, options)
    if is_frame(source):
        return _of_table(source, "table", options)
    raise InputError(
        "A problem is a name, a path, a model, a grid world, a data frame, or an object with "
        f"reset and step; got {shown(source)}. Arrays go through model_from_arrays, and a "
        "function through model_from_function."
    )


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
    if not re.fullmatch(r"([\w.]+:)?([\w-]+/)?[\w.-]+", name) or len(name.encode()) > 250:
        return True
    if re.search(r"-v\d+$", name):
        return Path(name).is_file()
    in_folder = "/" in name and Path(name).parent.is_dir()
    return bool(re.search(r"\.\w+$", name)) or Path(name).exists() or in_folder


def _of_file(path: Path, options: ProblemOptions) -> Problem:
    suffix = path.suffix.lower()
    if suffix in (".npz", ".npy"):
        from q_learning.problems.arrays import read_arrays

        model, notes = read_arrays(path, options)
        return _of_model(path.name, model, notes)
    if is_table(path):
        return _of_table(path, path.name, options)
    return _of_world(load_map(path, **_map_options(options)))


def is_table(path: Path) -> bool:
    """Whether a file is a table rather than a map, by its suffix or else by its first lines."""
    if path.suffix.lower() in (".csv", ".tsv", ".gz", *PARQUET_SUFFIXES):
        return True
    # No row of a map has a separator in it, and no setting has two.
    lines = read_text(path, 4096).splitlines()
    return sum(len(re.findall(r"[,;|]|\w\t(?=\w\w)|\d\t", line)) > 1 for line in lines) > 1


def _of_table(source: Any, name: str, options: ProblemOptions) -> Problem:
    from q_learning.problems.table_model import read_model

    model, notes = read_model(source, options)
    return _of_model(name, model, notes)


def _of_model(name: str, model: TabularModel, notes: list[str]) -> Problem:
    starts = model.start[~model.terminal]
    if len(starts) > 1 and starts.min() == starts.max():
        notes.append(
            f"The start is any of the {len(starts):,} states that are not terminal, all alike, so "
            f"a figure from the start is a mean over them. {option('start')} names one."
        )
    return Problem(name, model, notes=tuple(notes))


def _map_options(options: ProblemOptions) -> dict[str, Any]:
    options.allow_only("a map", "slip", "start", "goal")
    return options.as_dict()


def _of_world(world: GridWorld) -> Problem:
    model = world.model
    notes = ("No exit can be reached from the start.",) if world.is_cut_off() else ()
    return Problem(world.name, model, world, notes=notes)


def _simulator(source: Any, options: ProblemOptions) -> Problem:
    from q_learning.problems.simulators import open_simulator

    options.allow_only("a simulator", "env_args")
    return open_simulator(source, options)


def _record(name: str, options: ProblemOptions) -> dict[str, Any]:
    """What opens the problem again, as JSON; nothing if an option is a Python object."""
    named = {key: plain(value) for key, value in options.as_dict().items()}
    if isinstance(options.rewards, str | os.PathLike):
        named["rewards"] = str(existing_file(options.rewards).resolve())
    try:
        return json.loads(json.dumps({"name": name, "options": named}))
    except (TypeError, ValueError):
        return {}
