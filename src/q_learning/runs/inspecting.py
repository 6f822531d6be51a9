"""``inspect``: what was understood from a map, a model or a log."""

import os
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from q_learning.offline.describing import log_figures, log_rows, log_size, pair_rows, suspicions
from q_learning.problems.files import is_frame
from q_learning.problems.log import Log
from q_learning.problems.log_columns import LOG_SPELLINGS
from q_learning.problems.log_ends import UnsettledEndsError
from q_learning.problems.log_minari import is_minari
from q_learning.problems.log_options import LogOptions
from q_learning.problems.log_reader import read_log
from q_learning.problems.model import TabularModel
from q_learning.problems.opening import is_table, open_problem
from q_learning.problems.options import ProblemOptions
from q_learning.problems.problem import Problem
from q_learning.problems.table_sources import open_table
from q_learning.settings import given
from q_learning.text import count, listed, number
from q_learning.verdict.verdict import Verdict


@dataclass(frozen=True, repr=False)
class Inspection:
    """Printing it gives the findings. ``verdict.figures`` has them as numbers."""

    name: str
    verdict: Verdict

    def as_dict(self) -> dict[str, Any]:
        found = self.verdict
        return {"file": self.name, "summary": found.summary, **found.figures, "notes": found.notes}

    def __str__(self) -> str:
        return str(self.verdict).partition(" verdict. ")[2]

    def __repr__(self) -> str:
        return f"Inspection({self.verdict.summary})"


def inspect(source: Any, **options: Any) -> Inspection:
    """Say what a map, a model or a log was understood to hold, and what looks wrong with it.

    A table is a model if it has probabilities and no episodes, and otherwise a log. ``options``
    are those that say how to read either.
    """
    named = given(options, ProblemOptions, LogOptions)
    if _is_log(source, named):
        return _of_log(source, LogOptions.of(named))
    return _of_problem(open_problem(source, ProblemOptions.of(named)))


def _is_log(source: Any, named: dict[str, Any]) -> bool:
    if named.keys() - set(LogOptions.names()):
        return False
    if named.keys() - set(ProblemOptions.names()) or is_minari(source) or type(source) is list:
        return True
    if not is_frame(source):
        path = Path(source).expanduser() if isinstance(source, str | os.PathLike) else None
        if not (path and path.is_file()) or path.suffix in (".npz", ".npy") or not is_table(path):
            return False
    with open_table(source) as table:
        episodes = table.find("episode", None, LOG_SPELLINGS["episode"])
        return bool(episodes) or not table.find("probability")


def _of_log(source: Any, options: LogOptions) -> Inspection:
    try:
        log, unsettled = read_log(source, options, need_rewards=False), []
    except UnsettledEndsError as error:
        log = read_log(source, replace(options, ends=error.as_written), need_rewards=False)
        unsettled = [f"fit needs this settled first. {error}"]
    rows = log_rows(log)
    if unsettled:
        episodes = f"{len(log.steps.lengths):,}; which of them really end is not known"
        rows = [(label, episodes if label == "Episodes" else text) for label, text in rows]
    figures = {"type": "log", **log_figures(log), **_pairs(log), "columns": dict(log.columns)}
    figures |= {"ends": None} if unsettled else {}
    kind = "an unlabeled log" if np.isnan(log.steps.reward).any() else "a log"
    summary = f"{log.name} is {kind} of {log_size(log)}."
    notes = [*unsettled, *suspicions(log), *log.notes]
    return Inspection(log.name, Verdict("none", "inspected", summary, figures, rows, notes))


def _pairs(log: Log) -> dict[str, int]:
    return {} if log.states is None else {"pairs": len(pair_rows(log)[0])}


def _of_problem(problem: Problem) -> Inspection:
    model, world = problem.require_model("Inspecting"), problem.world
    figures = {
        "type": "map" if world else "model",
        "states": model.n_states,
        "actions": model.n_actions,
        "pairs": int(model.available.sum()),
        "transitions": len(model.next_states),
        "terminal_states": int(model.terminal.sum()),
        "reachable_states": int(model.reachable.sum()),
        "gamma": problem.default_gamma,
    }
    rows = _model_rows(model)
    if world:
        size = "{:,} rows by {:,} columns".format(*world.shape)
        exits = ", ".join(f"{letter} pays {number(pay)}" for letter, pay in world.exits.items())
        rows.insert(0, ("Map", f"{size}; slip {world.slip:g}; {exits or 'no exits'}"))
    rows.append(("Default gamma", f"{problem.default_gamma:g}"))
    summary = (
        f"{problem.name} is a {figures['type']} of {count(model.n_states, 'state')}, "
        f"{count(model.n_actions, 'action')} and {count(len(model.next_states), 'transition')}."
    )
    notes = [*_model_suspicions(model), *problem.notes]
    return Inspection(problem.name, Verdict("none", "inspected", summary, figures, rows, notes))


def _model_rows(model: TabularModel) -> list[tuple[str, str]]:
    rewards = model.sign * model.rewards
    live = int((~model.terminal).sum())
    chance = "deterministic" if model.deterministic else f"up to {model.widest_row:,} a pair"
    return [
        ("States", listed(model.states[:10], model.n_states)),
        ("Actions", listed(model.actions[:10], model.n_actions)),
        ("Start", _states(model, model.start > 0)),
        ("Terminal", _states(model, model.terminal) or "none"),
        ("Coverage", f"{model.available.sum():,} of {live * model.n_actions:,} pairs are offered"),
        ("Outcomes", chance),
        (f"{model.paid.capitalize()}s", f"{number(rewards.min())} to {number(rewards.max())}"),
    ]


def _model_suspicions(model: TabularModel) -> list[str]:
    notes = []
    if cut_off := _states(model, ~model.reachable & ~model.terminal):
        notes.append(f"No start reaches these states: {cut_off}.")
    if not model.end_chances[model.reachable].any():
        notes.append("No episode can end, so this is a continuing task.")
    if not model.rewards.any():
        notes.append("Every reward is 0, so every policy is optimal.")
    return notes


def _states(model: TabularModel, flags: np.ndarray) -> str:
    numbers = np.flatnonzero(flags)
    return listed([model.states[state] for state in numbers[:10]], len(numbers))
