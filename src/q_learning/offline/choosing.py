"""A cautious policy from counts: the fixed point of batch Q-learning, by the exact solver.

Batch Q-learning converges to the optimal Q of the model whose probabilities are the log's
frequencies. Three things make that model cautious:

- it offers only actions that the log shows, and a thinly shown one only if it is a usual one;
- a step into a state with no rows ends, and is paid the worst possible return;
- a step is charged ``caution * sigma * (1 / sqrt(n) - 1 / sqrt(n of the usual action))``, where
  sigma is the deviation of its target ``r + gamma V(s')``. The usual action is charged nothing,
  so a long route is not punished for its length.
"""

import numpy as np

from q_learning.offline.limits import Limits
from q_learning.offline.reweighting import unlabeled_weights
from q_learning.offline.settings import TableFitSettings
from q_learning.offline.tally import Outcomes, Tally
from q_learning.planning.solution import Solution
from q_learning.planning.solver import solve_model
from q_learning.problems.model import TabularModel

LARGEST_GAMMA = 1 - 1e-6
"""Chance can close a loop in the counts that pays for ever, so the choice is always discounted."""
# In units of the largest return. Values that only size the charges can be rough.
TOLERANCE, ROUGH_TOLERANCE = 1e-9, 1e-5


def choose(
    tally: Tally,
    visits: np.ndarray,
    limits: Limits,
    gamma: float,
    settings: TableFitSettings,
    reweight: bool = False,
) -> np.ndarray:
    """``(S,)`` actions, -1 where there is no row. ``visits`` is the whole log's ``(S, A)`` rows."""
    usual = 2 * visits > visits.max(axis=1, keepdims=True)
    offered = ((visits >= settings.min_rows) | usual).ravel()
    discount = min(gamma, LARGEST_GAMMA)

    def solved(outcomes: Outcomes) -> Solution:
        return _solved(outcomes.only(offered[outcomes.pair]), limits, discount, settings.caution)

    solution = solved(tally.outcomes())
    if reweight:
        values = np.maximum(solution.q.ravel()[tally.pair], limits.returns(discount)[0])
        labelled = np.where(np.isnan(tally.reward), 0, tally.rows)
        solution = solved(tally.outcomes(unlabeled_weights(values, labelled)))
    if gamma > LARGEST_GAMMA:  # a loop is then all but tied with the way out
        return solution.policy
    # Of actions that are equally good, the one that was logged most.
    best = np.where(solution.optimal_actions, visits, -1).argmax(axis=1)
    return np.where(solution.policy < 0, -1, best)


def _solved(outcomes: Outcomes, limits: Limits, gamma: float, caution: float) -> Solution:
    rows = outcomes.by_pair(outcomes.rows)
    lost = ~outcomes.terminated & (rows.sum(axis=1) == 0)[outcomes.next_state]
    reward = np.nan_to_num(outcomes.reward, nan=limits.rewards[0])
    reward = reward + gamma * limits.returns(gamma)[0] * lost
    ends = outcomes.terminated | lost

    def solve(rewards: np.ndarray, tolerance: float) -> Solution:
        model = TabularModel.from_transitions(
            *np.divmod(outcomes.pair, outcomes.shape[1]),
            *(outcomes.next_state, outcomes.rows / rows.ravel()[outcomes.pair], rewards, ends),
            states=range(outcomes.shape[0]),
            actions=range(outcomes.shape[1]),
        )
        size = max(map(abs, limits.rewards)) or 1.0
        return solve_model(model, gamma=gamma, tolerance=tolerance * size / (1 - gamma))

    if caution:
        values = solve(reward, ROUGH_TOLERANCE).values
        targets = reward + gamma * np.where(ends, 0.0, values[outcomes.next_state])
        reward = reward - caution * _extra_errors(outcomes, rows, targets).ravel()[outcomes.pair]
    return solve(reward, TOLERANCE)


def _extra_errors(outcomes: Outcomes, rows: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """``(S, A)``: how much larger a pair's standard error is than with the usual action's rows."""
    n = np.where(rows > 0, rows, 1.0)
    means = outcomes.by_pair(outcomes.rows / n.ravel()[outcomes.pair] * targets)
    deviations = targets - means.ravel()[outcomes.pair]
    squares = outcomes.by_pair(outcomes.rows * deviations**2 + outcomes.scatter)
    # A few rows can agree by luck, so no pair counts as steadier than its state.
    pooled = squares.sum(axis=1) / np.maximum(rows.sum(axis=1), 1)
    sigma = np.sqrt(np.maximum(squares / n, pooled[:, None]))
    return sigma * (n**-0.5 - n.max(axis=1, keepdims=True) ** -0.5)
