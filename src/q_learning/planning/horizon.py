"""The finite-horizon criterion, by backward induction."""

import numpy as np

from q_learning.errors import require_memory
from q_learning.planning.certificate import MARGIN, Answer, greedy_slack
from q_learning.planning.effort import Effort
from q_learning.planning.process import UNIT, Process, largest
from q_learning.problems.model import TabularModel


def solve_horizon(
    model: TabularModel, process: Process, horizon: int, tolerance: float, effort: Effort
) -> tuple[Answer, np.ndarray]:
    """The first step's answer and each step's actions. A stop leaves a shorter horizon's."""
    effort.use("backward induction")
    kind = np.min_scalar_type(-model.n_actions)
    require_memory(
        float(horizon) * model.n_states * (kind.itemsize + 2),  # an export compares the steps
        f"A policy for each of {horizon:,} steps and {model.n_states:,} states",
        "Name a shorter horizon, or a discount instead.",
    )
    actions = np.empty((horizon, model.n_states), kind)
    firsts, gamma = process.firsts[:-1], process.gamma
    values, error, step = np.zeros(process.n), 0.0, horizon
    coarse = float(np.max(process.slack))
    while step:
        backup = process.backup(values)
        slack = coarse if coarse * horizon <= tolerance / 10 else greedy_slack(process, backup)
        fresh = process.backup_error(values, backup.values) + slack
        step, error = step - 1, gamma * error + fresh
        actions[step] = (backup.policy - firsts)[: model.n_states]
        effort.iterations += 1
        if step and (backup.values == values).all():
            # Every earlier step would repeat this one, bit for bit.
            error += fresh * min(step, gamma / (1 - gamma) if gamma < 1 else step)
            actions[:step], step = actions[step], 0
        values = backup.values
        if effort.should_stop(horizon):
            break
    actions = actions[step:]
    actions[:, model.terminal] = -1
    q_error = error + coarse + 3 * UNIT * largest(backup.q)
    bounds = (float(bound * MARGIN) for bound in (error, q_error, 2 * error))
    return Answer(backup.q, values, backup.policy, *bounds), actions
