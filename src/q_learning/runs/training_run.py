"""The result of training a table."""

import os
from collections.abc import Callable
from dataclasses import dataclass, fields
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from q_learning.planning.solution import Solution
from q_learning.problems.labels import Labels
from q_learning.problems.stored import Arrays
from q_learning.runs.acting import act_on_model, state_number, warn_unseen
from q_learning.runs.exporting import POLICY_FILE, export_csv
from q_learning.runs.folder import Parts
from q_learning.runs.run import Run
from q_learning.tabular.history import History, Track, block_means

if TYPE_CHECKING:
    from q_learning.tabular.policy import TablePolicy

PARTS = ("table", "learner", "judge", "curve", "snapshots", "track")


@dataclass(eq=False, repr=False, kw_only=True)
class TrainingRun(Run):
    """A learned table, how it was learned, and how right it is.

    Where the problem has costs, ``q`` and ``returns`` are costs too.
    """

    kind, command = "training", "train"

    record: dict[str, Any]
    parts: Parts

    @cached_property
    def q(self) -> np.ndarray:
        """``(S, A)``. An action that is not available is -inf (+inf in costs)."""
        return self.problem.sign * self._rewards_q + 0.0

    @property
    def visits(self) -> np.ndarray:
        """``(S, A)``: how often each pair was tried."""
        return self.parts["table"]["visits"]

    @cached_property
    def policy(self) -> np.ndarray:
        """``(S,)``: the number of each state's greedy action."""
        return self._rewards_q.argmax(axis=1)

    @property
    def returns(self) -> np.ndarray:
        """Each finished episode's undiscounted return, earned while exploring."""
        return self.problem.sign * self._history[0] + 0.0

    @property
    def lengths(self) -> np.ndarray:
        return self._history[1]

    @property
    def episodes_per_entry(self) -> int:
        """1, until a run passes four million episodes; then entries are means over this many."""
        return int(2 ** self._clock["merges"])

    @property
    def steps(self) -> int:
        return int(self._clock["steps"])

    @property
    def episodes(self) -> int:
        return int(self._clock["episodes"])

    @property
    def curve(self) -> Arrays:
        """Figures at each look: ``steps``, ``episodes``, and what was measured there.

        With a model: ``max_error``, ``mean_error`` and ``policy_value``. Without:
        ``greedy_return``. A figure that was not taken is NaN.
        """
        return self.parts["curve"]

    @property
    def snapshots(self) -> Arrays:
        """On a map, earlier tables: ``steps``, ``episodes``, ``q`` (K, S, A), ``visits`` (K, S)."""
        return self.parts["snapshots"]

    @property
    def track(self) -> Track | None:
        """How right the table was after each episode, if ``track=True`` asked for that."""
        stored = self.parts["track"]
        return Track(*(stored[field.name] for field in fields(Track))) if stored else None

    @cached_property
    def optimum(self) -> Solution:
        """The model's exact solution, in reward terms."""
        from q_learning.planning.solver import solve_model

        return solve_model(self.problem.require_model("The optimum"), gamma=self.settings["gamma"])

    @cached_property
    def states(self) -> Labels:
        """The state of each row of ``q``, in the environment's own values."""
        if model := self.problem.model:
            return model.states
        return Labels(self.table_policy.index.labels(np.arange(len(self.visits))))

    @property
    def actions(self) -> Labels:
        model = self.problem.model
        return model.actions if model else self.table_policy.actions.labels

    @cached_property
    def table_policy(self) -> "TablePolicy":
        """For a run on a simulator: its policy over the simulator's spaces."""
        from q_learning.problems.spaces import Actions, space_from_record
        from q_learning.problems.state_index import StateIndex
        from q_learning.tabular.policy import TablePolicy

        table = self.parts["table"]
        index = StateIndex.restored(self.record["index"], table["cells"])
        actions = Actions(space_from_record(self.record["actions"]))
        return TablePolicy(index, actions, table["q"], table["allowed"], table["seen"])

    def seen(self, observation: Any) -> bool:
        """Whether training ever acted in this state."""
        if model := self.problem.model:
            return bool(self.visits[state_number(model, observation)[0]].any())
        return self.table_policy.choice(observation)[0] is not None

    def act(self, observation: Any, mask: Any = None) -> Any:
        """The greedy action. A state never seen gets a guess and an ``UnseenStateWarning``."""
        if model := self.problem.model:
            action = act_on_model(model, self.policy, self._rewards_q, observation, mask)
            state = state_number(model, observation)[0]
            known = model.terminal[state] or self._visited[state]
        else:
            row, number = self.table_policy.choice(observation, mask)
            action, known = self.table_policy.actions.values[number], row is not None
        if not known:
            warn_unseen("Training never saw this state, so the action is a guess.")
        return action

    def policy_columns(self) -> dict[str, Any]:
        """The columns of ``policy.csv``: a row for each state that is reachable, or was seen."""
        model = self.problem.model
        rows = np.flatnonzero(model.reachable if model else self.parts["table"]["seen"])
        best = self.policy[rows]
        if model:
            states: Any = (model.states, rows)
        else:
            states = list(map(_as_cell, self.table_policy.index.labels(rows)))
        return {"state": states, "action": (self.actions, best), "value": self.q[rows, best]}

    def export(self, path: str | os.PathLike[str]) -> Path:
        return export_csv(path, self.policy_columns())

    def write(self, folder: Path) -> Path:
        super().write(folder)
        if self.steps:
            self.export(folder / POLICY_FILE)
        return folder

    def stored(self) -> tuple[dict[str, Any], Parts]:
        return self.record, {name: arrays for name, arrays in self.parts.items() if arrays}

    @classmethod
    def restored(cls, record: dict[str, Any], part: Callable[[str], Arrays], **common: Any) -> Self:
        parts = {name: part(name) if name in record["parts"] else {} for name in PARTS}
        return cls(record=record, parts=parts, **common)

    @property
    def _clock(self) -> dict[str, Any]:
        return dict(self.record["learner"]["clock"])

    @cached_property
    def _rewards_q(self) -> np.ndarray:
        table = self.parts["table"]
        return np.where(table["allowed"], table["q"], -np.inf) if "allowed" in table else table["q"]

    @cached_property
    def _visited(self) -> np.ndarray:
        return self.visits.sum(axis=1) > 0

    @cached_property
    def _history(self) -> tuple[np.ndarray, np.ndarray]:
        sums = History(*(self.parts["learner"][f"history.{name}"] for name in History._fields))
        return block_means(sums, self.episodes, self._clock["merges"])


def _as_cell(label: Any) -> Any:
    return label if isinstance(label, int) else str(label)
