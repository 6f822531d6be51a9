"""Put a job into bytes, for a worker that shares no disk and has registered no environment.

These bytes go only from this process to its own workers. They are never stored or read back.
"""

import copy
import functools
import site
import sys
from dataclasses import replace
from pathlib import Path
from types import ModuleType
from typing import Any

import cloudpickle

from q_learning.problems.problem import Problem
from q_learning.runs.comparing.job import Job


def is_own_object(problem: Problem) -> bool:
    """Whether the simulator is one object of the user's, rather than made anew from an id."""
    return problem.make_env is not None and not problem.source.get("name")


def can_be_copied(problem: Problem) -> bool:
    try:
        copy.deepcopy(problem.simulator())
    except Exception:  # whatever the user's object holds decides what is raised
        return False
    return True


def packed(job: Job, with_source: bool) -> bytes:
    """``with_source`` sends the code of an environment's module too, unless it is installed."""
    problem = _free_of_the_registry(job.problem)
    graders = {gamma: replace(grader, problem=problem) for gamma, grader in job.graders.items()}
    modules = _own_modules(problem) if with_source and problem.make_env else set()
    for module in modules:
        cloudpickle.register_pickle_by_value(module)
    try:
        return cloudpickle.dumps(replace(job, problem=problem, graders=graders))
    finally:
        for module in modules:
            cloudpickle.unregister_pickle_by_value(module)


def _free_of_the_registry(problem: Problem) -> Problem:
    """An id may have been registered by the user's script, so its specification goes instead."""
    if problem.make_env is None or is_own_object(problem):
        return problem
    import gymnasium
    from gymnasium.envs.registration import load_env_creator

    from q_learning.problems.arcade import is_arcade

    if is_arcade(problem.source["name"]) or not (made := problem.simulator().unwrapped.spec):
        return problem
    spec = gymnasium.spec(made.id)
    if isinstance(spec.entry_point, str):
        creator: Any = load_env_creator(spec.entry_point)
        spec = replace(spec, entry_point=creator)
    arguments = {"disable_env_checker": True} | problem.source["options"].get("env_args", {})
    return replace(problem, make_env=functools.partial(gymnasium.make, spec, **arguments))


def _own_modules(problem: Problem) -> set[ModuleType]:
    """The modules behind an environment, its wrappers and their bases, that are not installed."""
    layer: Any = problem.simulator()
    classes: set[type] = set()
    while layer is not None and type(layer) not in classes:
        classes.update(type(layer).__mro__)
        layer = getattr(layer, "env", getattr(layer, "environment", None))
    installed = [sys.base_prefix, *site.getsitepackages(), site.getusersitepackages()]
    installed.append(str(Path(__file__).parents[2]))
    names = {cls.__module__ for cls in classes} - set(cloudpickle.list_registry_pickle_by_value())
    return {
        module
        for module in map(sys.modules.get, names)
        if module and (file := getattr(module, "__file__", None))
        if not any(map(Path(file).is_relative_to, installed))
    }
