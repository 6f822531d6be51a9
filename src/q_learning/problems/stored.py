"""A problem inside a saved run. A map or a model is kept whole; a simulator, by its name."""

import os
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from q_learning.errors import InputError
from q_learning.problems.grid import GridWorld
from q_learning.problems.labels import Labels
from q_learning.problems.model import TabularModel
from q_learning.problems.options import ProblemOptions
from q_learning.problems.problem import Problem

Arrays = dict[str, np.ndarray]

MODEL_ARRAYS = ("offsets", "next_states", "probabilities", "rewards", "terminated", "start")
_WORLD_FIELDS = ("step_reward", "fall_reward", "slip", "gamma", "name")
_PROBLEM_FIELDS = ("name", "env_seed", "time_limit", "source")


def store_problem(problem: Problem) -> tuple[dict[str, Any], Arrays]:
    record = {name: getattr(problem, name) for name in _PROBLEM_FIELDS}
    record |= {"notes": list(problem.notes), "simulated": problem.make_env is not None}
    arrays: Arrays = {}
    if world := problem.world:
        record["world"] = {name: getattr(world, name) for name in _WORLD_FIELDS}
        record["world"]["exits"] = dict(world.exits)
        arrays["cells"] = np.ascontiguousarray(world.cells, "U1").view(np.uint32)
    elif model := problem.model:
        arrays = {name: getattr(model, name) for name in MODEL_ARRAYS}
        record["model"] = {"costs": model.costs}
        for name in ("states", "actions"):
            record["model"][name], array = getattr(model, name).stored()
            if array is not None:
                arrays[name] = array
    return record, arrays


def restore_problem(record: dict[str, Any], arrays: Arrays) -> Problem:
    """The problem as it was stored. Nothing is imported or made until its simulator is needed."""
    problem = Problem(notes=tuple(record["notes"]), **{n: record[n] for n in _PROBLEM_FIELDS})
    if "world" in record:
        world = GridWorld(arrays["cells"].view("U1"), **record["world"])
        problem = replace(problem, world=world, model=world.model)
    elif stored := record.get("model"):
        model = TabularModel(
            **{name: arrays[name] for name in MODEL_ARRAYS},
            states=Labels.restore(stored["states"], arrays.get("states")),
            actions=Labels.restore(stored["actions"], arrays.get("actions")),
            costs=stored["costs"],
        )
        problem = replace(problem, model=model)
    if record["simulated"]:
        problem = replace(problem, make_env=lambda: _remade(record))
    return problem


def named_again(stored: Problem, source: Any, options: ProblemOptions | None = None) -> Problem:
    """The problem of a saved run: as stored if nothing is named, else opened again.

    The run's own problem keeps its stored options, under any that are given now.
    """
    given, name = options.as_dict() if options else {}, stored.source.get("name")
    if source is None and not given:
        return stored
    if source is None and (name is None or (":" in name and stored.make_env)):
        raise InputError(f"Name the problem {stored.name} again to go with these options.")
    from q_learning.problems.opening import open_problem

    if source is None or names_the_same(stored, source):
        kept = stored.source["options"]
        if "env_args" in kept and "env_args" in given:
            given["env_args"] = kept["env_args"] | given["env_args"]
        given = kept | given
    return open_problem(name if source is None else source, ProblemOptions.of(given))


def names_the_same(stored: Problem, source: Any) -> bool:
    """Whether ``source`` is the name, or a path to the file, that the problem was opened by."""
    name = stored.source.get("name")
    if name is None or not isinstance(source, str | os.PathLike):
        return False
    return source == name or str(Path(source).expanduser().resolve()) == name


def _remade(record: dict[str, Any]) -> Any:
    from q_learning.problems.simulators import make_by_id

    name = record["source"].get("name")
    if name is None:
        raise InputError(f"This run was trained on a {record['name']} object. Pass it again.")
    if ":" in name:
        raise InputError(
            f"This run was trained on {name}. Making it imports a module, which a saved run is "
            "never allowed to do by itself, so name the environment again."
        )
    return make_by_id(name, record["source"]["options"].get("env_args", {}))


def same_problem(first: Problem, second: Problem) -> bool:
    """Whether two models are equal entry by entry, or two simulators are opened alike."""
    if first.model is None or second.model is None:
        one, other = (
            (each.model, each.name, each.env_seed, each.source.get("options"))
            for each in (first, second)
        )
        return one == other
    pairs = ((getattr(first.model, name), getattr(second.model, name)) for name in MODEL_ARRAYS)
    limits = (first.sign, first.time_limit) == (second.sign, second.time_limit)
    return limits and (first.model is second.model or all(np.array_equal(*p) for p in pairs))
