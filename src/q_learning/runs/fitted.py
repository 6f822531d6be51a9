"""What ``fit`` returns: a table or a network that acts in the log's own labels."""

import os
from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from q_learning.errors import InputError
from q_learning.problems.labels import Labels, plain
from q_learning.problems.masks import best_allowed
from q_learning.problems.model import TabularModel
from q_learning.problems.stored import Arrays
from q_learning.runs.acting import warn_unseen
from q_learning.runs.exporting import POLICY_FILE, export_csv
from q_learning.runs.folder import Parts
from q_learning.runs.run import Run
from q_learning.text import shown

if TYPE_CHECKING:
    from q_learning.runs.network import NetworkRun


@dataclass(eq=False, repr=False, kw_only=True)
class FittedRun(Run):
    """Where the log has costs, values are costs too."""

    command = "fit"

    actions: Labels  # those that the log shows

    @property
    def sign(self) -> int:
        return -1 if self.verdict.costs else 1

    def allowed(self, mask: Any) -> np.ndarray:
        """``(A,)`` flags. A mask is indexed by the actions if it can be, else in their order."""
        flags = np.ones(len(self.actions), bool) if mask is None else np.ravel(mask) != 0
        if mask is not None and all(type(a) is int and 0 <= a < len(flags) for a in self.actions):
            flags = flags[list(self.actions)]
        if len(flags) != len(self.actions) or not flags.any():
            raise InputError(f"The mask {shown(mask)} must allow one of the log's {self.actions}.")
        return flags

    def act_in(self, model: TabularModel, state: int) -> int:
        """Act in a model's numbers. A log may give a map's states and actions as numbers too."""
        by_number = not any(isinstance(label, int | float) for label in model.actions)
        numbers = [
            action if by_number and action in range(model.n_actions) else model.actions.find(action)
            for action in self.actions
        ]
        if None in numbers:  # the error names the action that the model lacks
            model.actions.number(self.actions[numbers.index(None)], "action")
        flags = model.available[state, np.array(numbers)]
        return numbers[self._choice(self._observed(model, state), flags)] or 0

    def act(self, observation: Any, mask: Any = None) -> Any:
        return self.actions[self._choice(self._by_column(observation), self.allowed(mask))]

    def _by_column(self, observation: Any) -> Any:
        """A dict or a frame's row that has the log's state columns, as the state."""
        columns = self.verdict.figures.get("state_columns")
        if not (
            columns and hasattr(observation, "keys") and set(columns) <= set(observation.keys())
        ):
            return observation
        cells = plain([observation[name] for name in columns])
        return cells if len(cells) > 1 else cells[0]

    @abstractmethod
    def _choice(self, observation: Any, allowed: np.ndarray) -> int:
        """The number of the action to take."""

    def _observed(self, model: TabularModel, state: int) -> Any:
        return model.states[state]


@dataclass(eq=False, repr=False, kw_only=True)
class FittedTable(FittedRun):
    """``q`` and ``values`` come from the whole log, so the choice of the policy flatters them."""

    kind = "fit"

    states: Labels
    policy: np.ndarray  # (S,) the number of each state's action; -1 where the log has no row
    q: np.ndarray  # (S, A) one step, and then the policy; infinitely bad where there is no row
    visits: np.ndarray  # (S, A) rows

    @cached_property
    def values(self) -> np.ndarray:
        """``(S,)``; NaN where the log has no row."""
        return np.where(self.policy < 0, np.nan, self.q[np.arange(len(self.q)), self.policy])

    def policy_columns(self) -> dict[str, Any]:
        """The columns of ``policy.csv``: a row for each state that the log acts in."""
        states = np.flatnonzero(self.policy >= 0)
        return {
            "state": (self.states, states),
            "action": (self.actions, self.policy[states]),
            "value": self.values[states],
            "rows": self.visits[states, self.policy[states]],
        }

    def export(self, path: str | os.PathLike[str]) -> Path:
        return export_csv(path, self.policy_columns())

    def write(self, folder: Path) -> Path:
        super().write(folder)
        self.export(folder / POLICY_FILE)
        return folder

    def stored(self) -> tuple[dict[str, Any], Parts]:
        record, labels = _stored_labels(states=self.states, actions=self.actions)
        return record, {
            "table": {"policy": self.policy, "q": self.q, "visits": self.visits} | labels
        }

    @classmethod
    def restored(cls, record: dict[str, Any], part: Callable[[str], Arrays], **common: Any) -> Self:
        arrays: dict[str, Any] = part("table")
        arrays.update({name: Labels.restore(record[name], arrays.get(name)) for name in record})
        return cls(**arrays, **common)

    def _choice(self, observation: Any, allowed: np.ndarray) -> int:
        if isinstance(observation, dict | np.ndarray) or _is_nested(observation):
            numbers = plain(_features(observation))
            observation = numbers if len(numbers) > 1 else numbers[0]
        state = self.states.find(observation)
        if state is None or self.policy[state] < 0:
            warn_unseen(
                f"The log has no row for state {shown(plain(observation))}, so the policy takes "
                "the action that was logged most."
            )
            return best_allowed(self._totals, allowed)
        if allowed[self.policy[state]]:
            return int(self.policy[state])
        return best_allowed(self.sign * self.q[state], allowed)

    @cached_property
    def _totals(self) -> np.ndarray:
        return self.visits.sum(axis=0)

    def _observed(self, model: TabularModel, state: int) -> Any:
        numbered = isinstance(self.states[0], int) and isinstance(model.states[0], tuple)
        return state if numbered else model.states[state]


@dataclass(eq=False, repr=False, kw_only=True)
class FittedNetwork(FittedRun):
    """The CQL term pushes its values down, so they rank actions and do not predict returns."""

    kind = "fit-network"

    weights: Arrays
    curve: Arrays  # "updates", and the mean TD "error" and highest "value" there, in rewards

    def values(self, observation: Any) -> np.ndarray:
        """``(A,)``: the value of each of ``actions``."""
        return self.sign * self._network.values(_features(self._by_column(observation)))

    def export(self, path: str | os.PathLike[str]) -> Path:
        """As ONNX. Its action is the log's own integer, or else a place in ``actions``."""
        if Path(path).suffix.lower() != ".onnx":
            raise InputError(f"A network is exported as .onnx, not as {Path(path).name!r}.")
        return self._network.export(path)

    def write(self, folder: Path) -> Path:
        super().write(folder)
        export_csv(
            folder / "actions.csv", {"number": range(len(self.actions)), "action": self.actions}
        )
        return folder

    def stored(self) -> tuple[dict[str, Any], Parts]:
        record, labels = _stored_labels(actions=self.actions)
        return record, {"weights": self.weights, "curve": self.curve | labels}

    @classmethod
    def restored(cls, record: dict[str, Any], part: Callable[[str], Arrays], **common: Any) -> Self:
        curve = part("curve")
        actions = Labels.restore(record["actions"], curve.pop("actions", None))
        return cls(actions=actions, weights=part("weights"), curve=curve, **common)

    def _choice(self, observation: Any, allowed: np.ndarray) -> int:
        return best_allowed(self.sign * self.values(observation), allowed)

    @cached_property
    def _network(self) -> "NetworkRun":
        """The same weights as a trained network, which knows how to act and to export."""
        from gymnasium import spaces

        from q_learning.runs.network import NetworkRun

        network = NetworkRun(
            problem=self.problem,
            settings=self.settings,
            named=self.named,
            verdict=self.verdict,
            observation_space=spaces.Box(-np.inf, np.inf, self.weights["shift"].shape, np.float32),
            action_space=spaces.Discrete(len(self.actions)),
            weights=self.weights,
            steps=0,
            returns=np.empty(0),
            lengths=np.empty(0, int),
            curve={},
        )
        if all(type(action) is int for action in self.actions):
            network.actions.values = list(self.actions)
        return network


def _is_nested(observation: Any) -> bool:
    parts = observation if isinstance(observation, tuple) else ()
    return any(isinstance(part, tuple | dict | np.ndarray) for part in parts)


def _features(observation: Any) -> list[Any]:
    """An observation's numbers in a flat list, in the order that a recorded log has them."""
    if isinstance(observation, dict):
        observation = [observation[key] for key in sorted(observation)]
    if isinstance(observation, list | tuple):
        return [number for part in observation for number in _features(part)]
    return list(np.ravel(observation))


def _stored_labels(**labels: Labels) -> tuple[dict[str, Any], Arrays]:
    stored = {name: each.stored() for name, each in labels.items()}
    arrays = {name: array for name, (_, array) in stored.items() if array is not None}
    return {name: record for name, (record, _) in stored.items()}, arrays
