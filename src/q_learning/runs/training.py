"""``train``: the front door for learning, with a table or a network."""

import importlib.util
import os
from dataclasses import replace
from pathlib import Path
from typing import Any

from q_learning.deep import settings as deep
from q_learning.errors import InputError, require_deep
from q_learning.problems.opening import open_problem
from q_learning.problems.options import ProblemOptions
from q_learning.problems.problem import Problem
from q_learning.problems.stored import named_again, names_the_same
from q_learning.progress import Callback
from q_learning.runs.folder import Out, folder_for, json_ready
from q_learning.runs.run import load
from q_learning.runs.settings import METHODS, SavingSettings
from q_learning.runs.supervise import Supervision
from q_learning.settings import RunSettings, given, option
from q_learning.tabular import settings as tabular
from q_learning.text import suggestion

DEFAULT_PROBLEM = "shortcut"
# More whole-number coordinates than this are an image or the like, not a state to look up.
MAX_TABLE_COORDINATES = 64
KINDS = ("a table", "a network")
# A table's setting, and the network's that does the same job.
TWINS = {"alpha": "learning_rate", "epsilon_decay": "exploration_steps"}
GROUPS = (tabular.TabularSettings, deep.DeepSettings, ProblemOptions, SavingSettings)


def train(
    problem: Any = None,
    *,
    out: Out = None,
    resume: str | os.PathLike[str] | None = None,
    callback: Callback | None = None,
    **settings: Any,
) -> Any:
    """Learn a policy, and return the run with its verdict: a ``TrainingRun`` or a ``NetworkRun``.

    ``problem`` is a built-in name, a path, a Gymnasium id or environment, a model, a grid world or
    an ``Environment``. ``settings`` are the options of ``qlearn train``, with underscores.

    Nothing is written unless ``out`` names a folder (True for a new one under ``runs/``), where
    checkpoints then go. ``resume`` names a folder to go on from; ``steps`` or ``episodes`` is then
    the new total. ``callback`` sees each ``Status`` and may return True to stop. An exception,
    Ctrl-C included, carries the run so far as its ``run`` attribute.
    """
    named = given(settings, *GROUPS)
    options, saving = ProblemOptions.take(named), SavingSettings.take(named)
    supervision = Supervision(callback, None, saving.checkpoint_seconds)
    if resume is not None:
        return _resume(Path(resume), problem, options, named, out, supervision)
    opened = open_problem(DEFAULT_PROBLEM if problem is None else problem, options)
    network, note = wants_network(opened, named)
    opened = replace(opened, notes=(*opened.notes, note)) if note else opened
    with folder_for(out, opened.name) as folder:
        supervision = replace(supervision, folder=folder)
        if network:
            from q_learning.runs.network_training import train_network

            return train_network(opened, named, supervision)
        from q_learning.runs.tables import train_table

        return train_table(opened, named, supervision)


def wants_network(problem: Problem, named: dict[str, Any]) -> tuple[bool, str | None]:
    """Whether a network learns, not a table; and what to tell the user if that was our choice."""
    table_names, network_names = tabular.TabularSettings.names(), deep.DeepSettings.names()
    for_table = [name for name in named if name not in network_names]
    for_network = [name for name in named if name not in table_names]
    method, note = named.get("method"), None
    if method is not None and method not in METHODS:
        hint = suggestion(str(method), METHODS)
        raise InputError(f"Unknown method {method!r}.{hint} Methods: {', '.join(METHODS)}.")
    if method is not None:
        network = method in deep.METHODS
    elif for_table or for_network:
        network, first = not for_table, (for_table or for_network)[0]
        if problem.model is None and first != "bins":
            note = (
                f"{KINDS[network].capitalize()} was chosen, because only that has {option(first)}."
            )
    else:
        network, note = _by_space(problem)
    for name in for_table if network else for_network:
        rival = f"not to {method}" if method else f"and {option(for_table[0])} to a table"
        raise InputError(f"{option(name)} applies to {KINDS[not network]}, {rival}.{_twin(name)}")
    if note and for_table:
        note += _twin(for_table[0])
    if network:
        require_deep(method or "A network")
    return network, note


def _twin(name: str) -> str:
    return f" A network has {option(TWINS[name])} instead." if name in TWINS else ""


def _by_space(problem: Problem) -> tuple[bool, str | None]:
    if problem.model is not None:
        return False, None
    from gymnasium.vector import VectorEnv

    from q_learning.problems.spaces import Actions, Coordinates

    env = problem.simulator()
    if isinstance(env, VectorEnv):
        return True, "A network was chosen, because this is a vector of environments."
    Actions(env.action_space)
    coordinates = Coordinates(env.observation_space)
    if coordinates.size > MAX_TABLE_COORDINATES:
        return (
            True,
            f"A network was chosen, because observations hold {coordinates.size:,} numbers.",
        )
    if coordinates.whole.all():
        return False, "A table was chosen, because observations are discrete."
    if importlib.util.find_spec("jax") is None:
        return False, "A binned table was chosen, because a network needs the 'deep' extra."
    return (
        True,
        "A network was chosen, because observations are real-valued; --bins asks for a table.",
    )


def _resume(
    folder: Path,
    source: Any,
    options: ProblemOptions,
    named: dict[str, Any],
    out: Out,
    supervision: Supervision,
) -> Any:
    run = load(folder)
    if run.kind not in ("training", "network"):
        raise InputError(f"{folder} holds a {run.kind}, and only training can be resumed.")
    total: dict[str, Any] = {
        name: named.pop(name) for name in ("steps", "episodes") if name in named
    }
    checked = RunSettings(**total)
    for name in total:
        total[name] = getattr(checked, name)
        if total[name] < getattr(run, name):
            raise InputError(
                f"{option(name)} is the new total, and the run is at {getattr(run, name):,}."
            )
    saved = run.settings | run.named | run.problem.source.get("options", {})
    for name, value in (named | options.as_dict()).items():
        if _comparable(value) != _comparable(saved.get(name)) and name != "encoder":
            raise InputError(
                f"A resumed run keeps its settings, and {option(name)} was {saved.get(name)!r}. "
                "Only steps or episodes can change."
            )
    problem = replace(named_again(run.problem, source), notes=run.problem.notes)
    # A model is compared entry by entry. Of a simulator, only the name can be.
    if run.problem.model is None and source is not None and not names_the_same(run.problem, source):
        renamed = problem.name.split(":")[-1] != run.problem.name.split(":")[-1]
        if renamed or (problem.source and run.problem.source):
            raise InputError(f"The run was trained on {run.problem.name}, not on {problem.name}.")
    with folder_for(out, problem.name) as elsewhere:
        supervision = replace(supervision, folder=elsewhere or folder)
        if run.kind == "network":
            from q_learning.runs.network_training import resume_network

            run.encoder = named.get("encoder")
            return resume_network(run, problem, total, supervision)
        from q_learning.runs.tables import resume_table

        return resume_table(run, problem, total, supervision)


def _comparable(value: Any) -> Any:
    return json_ready(value if isinstance(value, list | tuple) else [value])
