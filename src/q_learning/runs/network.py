"""A trained network as a run: act, look inside, save, load and export."""

import os
import warnings
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from gymnasium import Space

from q_learning.deep.settings import DeepSettings
from q_learning.errors import InputError, require_deep
from q_learning.problems.spaces import Actions, space_from_record, space_record
from q_learning.problems.stored import Arrays
from q_learning.runs.acting import act_on_model, state_number
from q_learning.runs.folder import Parts
from q_learning.runs.run import Run

if TYPE_CHECKING:
    from q_learning.deep.agent import Agent
    from q_learning.deep.scoring import Greedy


@dataclass(eq=False, repr=False, kw_only=True)
class NetworkRun(Run):
    """Its arrays can be read without JAX; acting and exporting need the ``deep`` extra.

    Where the problem has costs, ``returns``, ``values`` and ``q`` are costs too.
    """

    kind, command = "network", "train"

    observation_space: Space
    action_space: Space
    weights: Arrays  # of the policy that was kept, by name
    steps: int
    returns: np.ndarray  # of each training episode, exploration included
    lengths: np.ndarray
    # One entry for each greedy evaluation: "steps", "score" and its standard "error", and the
    # "predicted" and "realised" discounted return from the start.
    # This and the findings count rewards, also where the problem has costs.
    curve: Arrays
    # What the verdict rests on: "predicted" and "realised" for each episode, and, for a
    # distributional head, the (A, N) "start_returns" and "start_chances" at one start state.
    findings: Arrays = field(default_factory=dict)
    masked: bool = False  # whether the environment gave action masks
    encoder: Any = None  # the user's own; a saved run keeps its weights but not its code
    # What resuming needs: a record, and a reader of the "learner" and "replay" arrays.
    progress: dict[str, Any] = field(default_factory=dict)
    read_progress: Callable[[str], Arrays] | None = None

    @property
    def episodes(self) -> int:
        return len(self.returns)

    def act(self, observation: Any, mask: Any = None) -> Any:
        if (model := self.problem.model) is not None:
            q = self.q if self.problem.sign > 0 or mask is None else -self.q
            return act_on_model(model, self.policy, q, observation, mask)
        if mask is None and self.masked:
            warnings.warn(
                "This network was trained under action masks, and without one it may choose an "
                "action that is not allowed. Pass the mask to act.",
                stacklevel=2,
            )
        return self._greedy(observation, mask)

    def values(self, observation: Any, mask: Any = None) -> np.ndarray:
        """``(A,)``: the value of each of ``actions.values``; infinitely bad if not allowed."""
        if (model := self.problem.model) is None:
            return self._greedy.values(observation, mask)
        values = self.q[state_number(model, observation)[0]]
        return np.where(self.actions.allowed(mask), values, -self.problem.sign * np.inf)

    def distribution(self, observation: Any) -> tuple[np.ndarray, np.ndarray]:
        """``(A, N)`` discounted returns in rising order, and their probabilities."""
        if self.settings["head"] == "scalar":
            raise InputError(
                "A scalar head has no distribution. Train c51, qr-dqn, iqn or rainbow."
            )
        returns, chances = self.agent.distribution(self.weights, self._row(observation))
        sign = self.problem.sign
        return sign * returns[0, :, ::sign], chances[0, :, ::sign]

    @cached_property
    def q(self) -> np.ndarray:
        """``(S, A)``: the network as a table, on a problem with a model."""
        agent = self.agent
        from q_learning.deep.tabulating import q_table

        return self.problem.sign * q_table(self.problem, agent, self.weights) + 0.0

    @cached_property
    def policy(self) -> np.ndarray:
        """``(S,)``: the number of each state's greedy action, on a problem with a model."""
        return (self.problem.sign * self.q).argmax(axis=1)

    @cached_property
    def actions(self) -> Actions:
        return Actions(self.action_space)

    @cached_property
    def agent(self) -> "Agent":
        require_deep("A network")
        from q_learning.deep.agent import make_agent

        if self.encoder is None and self.settings.get("encoder"):
            raise InputError(
                f"This run was trained with a {self.settings['encoder']} encoder, and a saved run "
                "holds no code. Set run.encoder to a module of the same shape, or pass encoder= to "
                "resume."
            )
        agent = make_agent(self.observation_space, self.actions.n, self.deep_settings)
        for name, array in agent.network.weights().items():
            if name not in self.weights or self.weights[name].shape != array.shape:
                raise InputError(f"The saved weights do not fit the network's {name}.")
        return agent

    @property
    def deep_settings(self) -> DeepSettings:
        return DeepSettings.take(self.settings | {"encoder": self.encoder})

    def export(self, path: str | os.PathLike[str]) -> Path:
        from q_learning.runs.network_export import export_network

        return export_network(self, Path(path))

    def stored(self) -> tuple[dict[str, Any], Parts]:
        spaces = [space_record(self.observation_space), space_record(self.action_space)]
        history = {"returns": self.returns, "lengths": self.lengths}
        parts = {"weights": self.weights, "history": history, "curve": self.curve}
        parts["findings"] = self.findings
        if self.read_progress is not None:
            parts |= {name: self.read_progress(name) for name in ("learner", "replay")}
        return {
            "spaces": spaces,
            "steps": self.steps,
            "masked": self.masked,
            "progress": self.progress,
        }, parts

    @classmethod
    def restored(cls, record: dict[str, Any], part: Callable[[str], Arrays], **common: Any) -> Self:
        observation_space, action_space = map(space_from_record, record["spaces"])
        history = part("history")
        return cls(
            observation_space=observation_space,
            action_space=action_space,
            weights=part("weights"),
            steps=record["steps"],
            masked=record["masked"],
            returns=history["returns"],
            lengths=history["lengths"],
            curve=part("curve"),
            findings=part("findings"),
            progress=record["progress"],
            # Replay may take gigabytes, so it is read only to resume or to copy the run.
            read_progress=part if record["progress"] else None,
            **common,
        )

    @cached_property
    def _greedy(self) -> "Greedy":
        agent = self.agent
        from q_learning.deep.scoring import Greedy

        return Greedy(agent, self.actions, self.weights)

    def _row(self, observation: Any) -> np.ndarray:
        agent, model = self.agent, self.problem.model
        if model is None:
            return agent.inputs.row(observation)[None]
        from q_learning.deep.tabulating import model_rows

        return model_rows(self.problem, agent, np.array([state_number(model, observation)[0]]))
