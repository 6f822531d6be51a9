"""Ties at gamma 1, where a free step round a loop is worth as much as a step towards the end."""

import numpy as np

from q_learning.planning.process import Process
from q_learning.planning.structure import toward
from q_learning.problems.model import TabularModel
from q_learning.verdict.reading import optimal_actions


def untied(model: TabularModel, q: np.ndarray, tried: np.ndarray) -> np.ndarray:
    """``q``, in which the best action is one that leads on to an end wherever such a one ties.

    Only the ``(S, A)`` tried pairs are followed. The other tied entries go just below it, so a
    plain argmax of the result is the policy.
    """
    tied = optimal_actions(np.where(model.available, q, -np.inf)) & model.available
    if not (tied.sum(axis=1) > 1).any():
        return q
    process = Process.of(model, 1.0)
    followed = np.zeros(len(process.rewards), bool)
    followed[: q.size] = (tied & tried).ravel()
    routes = toward(process, followed, process.ended)[: model.n_states]
    chosen = np.arange(q.size).reshape(q.shape) == routes[:, None]
    ceilings = np.where(routes >= 0, np.nextafter(q.ravel()[routes], -np.inf), np.inf)
    return np.where(tied & ~chosen, np.minimum(q, ceilings[:, None]), q)
