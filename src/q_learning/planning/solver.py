"""Solve a model under any criterion, with a proven bound on the error."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from q_learning.errors import InputError
from q_learning.planning.arguments import ModelLike, as_model, as_tables
from q_learning.planning.bellman import bellman_residual, distances
from q_learning.planning.certificate import MARGIN, Answer
from q_learning.planning.discounted import solve_discounted
from q_learning.planning.effort import Effort
from q_learning.planning.evaluation import start_value
from q_learning.planning.optimiser import Optimiser
from q_learning.planning.process import UNIT, Process, largest, rounding
from q_learning.planning.settings import DEFAULT_TOLERANCE, SolveSettings
from q_learning.planning.solution import Solution
from q_learning.problems.grid import GridWorld
from q_learning.problems.model import TabularModel
from q_learning.progress import Callback
from q_learning.settings import DEFAULT_GAMMA

LARGEST_REWARD = 1e150
"""Beyond this, sums and squares of values could overflow."""


def solve_model(
    model: ModelLike,
    *,
    gamma: float | None = None,
    horizon: int | None = None,
    average: bool = False,
    tolerance: float = DEFAULT_TOLERANCE,
    callback: Callback | None = None,
) -> Solution:
    """Optimal values and actions, in reward terms.

    ``gamma`` is by default 1 with a horizon, else a map's own, else 0.99. If the callback stops
    the solve, the result holds what was found so far, with the bound that holds for that.
    """
    asked = SolveSettings(gamma=gamma, horizon=horizon, average=average, tolerance=tolerance)
    gamma, tolerance = _discount(model, asked), asked.tolerance
    model, effort = as_model(model), Effort(callback)
    if largest(model.expected_rewards) > LARGEST_REWARD:
        pair = model.pair_name(int(abs(model.expected_rewards).argmax()))
        never = "a cost of inf" if model.costs else "a reward of -inf"
        raise InputError(
            f"The size of the {model.paid} of {pair} is above "
            f"{LARGEST_REWARD:g}, so values could overflow. To forbid an action, give it {never}."
        )
    process = Process.of(model, gamma)
    if asked.average:
        return _average_solution(model, process, tolerance, effort)
    named: dict[str, Any] = {"gamma": gamma, "criterion": "discounted", "notes": ()}
    if asked.horizon:
        from q_learning.planning.horizon import solve_horizon

        answer, steps = solve_horizon(model, process, asked.horizon, tolerance, effort)
        named |= {"criterion": "horizon", "horizon": asked.horizon, "step_policies": steps}
        if len(steps) < asked.horizon:
            answer = replace(answer, q_error=np.inf, loss=np.inf)
            named["notes"] = (f"Only the last {len(steps):,} steps were planned.",)
    elif gamma == 1:
        from q_learning.planning.total import solve_total

        answer, notes = solve_total(model, process, tolerance, effort)
        named |= {"criterion": "total", "notes": notes}
    else:
        answer = solve_discounted(Optimiser(process, effort), tolerance)
    return _solution(model, answer, tolerance, effort, **named)


def table_error_bound(model: ModelLike, q: ArrayLike, gamma: float, solution: Solution) -> float:
    """A proven bound on the largest error of ``q`` over the graded pairs.

    Below gamma 1 it is the residual over 1 - gamma, which needs no solution. At gamma 1 a residual
    proves nothing, so it is the distance to the solution plus the solution's own bound; pairs
    worth -inf, which no table of numbers can match, are left out.
    """
    model = as_model(model)
    q = as_tables(model, q)
    if gamma < 1:
        size = largest(q[model.graded]) + model.largest_averaged_reward
        residual = bellman_residual(model, q, gamma) * (1 + 8 * UNIT)
        return (residual + rounding(model.widest_row) * size) / (1 - gamma)
    counted = model.graded & np.isfinite(solution.q)
    distance = distances(q, solution.q).max(where=counted, initial=0.0)
    return float(distance * (1 + 4 * UNIT)) + solution.error_bound


def _discount(model: ModelLike, asked: SolveSettings) -> float:
    if asked.gamma is not None:
        return asked.gamma
    if asked.horizon or asked.average:
        return 1.0
    return model.default_gamma if isinstance(model, GridWorld) else DEFAULT_GAMMA


def _average_solution(
    model: TabularModel, process: Process, tolerance: float, effort: Effort
) -> Solution:
    from q_learning.planning.average import solve_average

    found, starts = solve_average(model, process, tolerance, effort), model.start > 0
    lows, highs = found.lows[: model.n_states], found.highs[: model.n_states]
    gains = found.gains[: model.n_states].clip(lows, highs)
    bounds = (float(lows[starts].min()), float(highs[starts].max()))
    gain = float(np.clip(start_value(model, gains), *bounds))
    error = found.width + 4 * UNIT * (model.n_states.bit_length() + 8) * largest(gains)
    values = process.best(found.q)
    # Relative values are known up to a constant. An end fixes it, and otherwise the start does.
    level = 0.0 if process.ended.any() else start_value(model, values)
    answer = Answer(found.q - level, values - level, found.policy, error, error, found.width)
    notes = ["Episodes can end, and the average after an end is 0."] * bool(process.ended.any())
    named = {"gain": gain, "gain_bounds": bounds, "gains": gains, "notes": notes}
    solution = _solution(model, answer, tolerance, effort, criterion="average", gamma=1.0, **named)
    return replace(solution, start_value=gain)


def _solution(
    model: TabularModel, answer: Answer, tolerance: float, effort: Effort, **named: Any
) -> Solution:
    n_states, n_actions = shape = model.available.shape
    q, values = answer.q[: n_states * n_actions].reshape(shape), answer.values[:n_states]
    policy = answer.policy[:n_states] - np.arange(0, n_states * n_actions, n_actions)
    blur = 2 * answer.error * MARGIN + 8 * UNIT * largest(values)
    if blur < np.inf:
        optimal = model.available & (q >= (values - blur)[:, None])
    else:
        optimal = model.available.copy()
    optimal.ravel()[answer.policy[:n_states][~model.terminal]] = True
    q[model.terminal], policy[model.terminal] = 0.0, -1
    bound = max(answer.error, answer.q_error)
    named["notes"] = (*named["notes"], *_shortfall(answer, bound, tolerance, effort))
    return Solution(
        q=q,
        values=values,
        policy=policy,
        optimal_actions=optimal,
        start_value=start_value(model, values),
        error_bound=bound,
        policy_loss_bound=answer.loss,
        tolerance=tolerance,
        converged=bound <= tolerance,
        strategy=", then ".join(effort.strategies) or "graph search",
        iterations=effort.iterations,
        **named,
    )


def _shortfall(answer: Answer, bound: float, tolerance: float, effort: Effort) -> list[str]:
    if bound <= tolerance:
        return []
    proven = f"the error is at most {bound:.3g}" if bound < np.inf else "no bound is proven"
    if effort.stopped:
        return [f"The solve was stopped before it reached the tolerance {tolerance:g}: {proven}."]
    note = f"Rounding in float64 keeps the tolerance {tolerance:g} out of reach: {proven}."
    if answer.error <= tolerance:
        note += f" That is in the largest entries of Q; the values are within {answer.error:.3g}."
    return [note]
