"""A network on a problem with a model: read as a table, and scored exactly."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from q_learning.deep.agent import Agent
from q_learning.deep.evaluation import Score
from q_learning.deep.network import Weights
from q_learning.problems.problem import Problem

if TYPE_CHECKING:
    from q_learning.verdict.exact import Grader

TABLE_CHUNK = 256


@dataclass(frozen=True)
class ExactScorer:
    """Reads a network as a table over a model's states, and scores that exactly."""

    grader: "Grader"
    agent: Agent

    def score(self, weights: Weights, episodes: int, purpose: int) -> Score:
        model, q = self.grader.model, q_table(self.grader.problem, self.agent, weights)
        value = self.grader.policy_value(q.argmax(1))
        starts = np.flatnonzero(model.start)
        predicted = float(model.start[starts] @ q[starts].max(1))
        return Score(value, 0.0, predicted, value, 0, self.grader.is_optimal(value))


def model_rows(problem: Problem, agent: Agent, states: np.ndarray) -> np.ndarray:
    """The rows of a model's states. An environment shows its labels; a bare model, its numbers."""
    labels = problem.require_model("A table").states
    shown = (
        states.tolist() if problem.make_env is None else map(labels.__getitem__, states.tolist())
    )
    return np.stack([agent.inputs.row(observation) for observation in shown])


def q_table(problem: Problem, agent: Agent, weights: Weights) -> np.ndarray:
    """``(S, A)``: the network's values, -inf for an action not on offer, 0 in a terminal state."""
    model, valuer = problem.require_model("A table"), agent.valuer(weights)
    size = min(TABLE_CHUNK, model.n_states)
    # Chunks of one size are compiled once; the last is filled up by starting again.
    chunks = np.resize(np.arange(model.n_states), (-(-model.n_states // size), size))
    q = np.concatenate([valuer(model_rows(problem, agent, chunk)) for chunk in chunks])
    q = np.where(model.available, q[: model.n_states].astype(float), -np.inf)
    return np.where(model.terminal[:, None], 0.0, q)
