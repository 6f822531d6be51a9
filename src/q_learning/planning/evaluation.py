"""What a policy really earns. A policy is ``(S,)`` actions or ``(S, A)`` probabilities."""

import numpy as np
from numpy.typing import ArrayLike

from q_learning.errors import InputError
from q_learning.planning.arguments import ModelLike, as_model, as_policy, check_rates
from q_learning.planning.chain import Chain
from q_learning.planning.graphs import leading_to
from q_learning.planning.limits import limited_sum


def evaluate_policy(model: ModelLike, policy: ArrayLike, gamma: float) -> np.ndarray:
    """``(S,)``: the policy's exact values, the solution of V = r + gamma P V.

    At gamma 1 a state from which the policy may loop for ever is worth -inf if the loop loses,
    +inf if it gains, and a finite amount if it does neither.
    """
    check_rates(gamma)
    chain = _chain(model, policy)
    if gamma == 1:
        return chain.undiscounted_values()
    return chain.system(gamma).solve(chain.rewards)


def limited_value(
    model: ModelLike, policy: ArrayLike, steps: int, gamma: float = 1.0
) -> np.ndarray:
    """``(S,)``: the policy's expected return when an episode is cut after ``steps`` steps."""
    check_rates(gamma)
    if not isinstance(steps, int | np.integer) or steps < 0:
        raise InputError(f"steps must be a whole number, at least 0, got {steps!r}.")
    chain = _chain(model, policy)
    return limited_sum(
        chain.matrix * gamma, 1 - gamma + gamma * chain.ends, chain.rewards, int(steps)
    )


def ending_chances(model: ModelLike, policy: ArrayLike) -> np.ndarray:
    """``(S,)``: the chance that the policy ever ends. It is exactly 1 where it surely does."""
    chain = _chain(model, policy)
    may_loop = leading_to(chain.matrix, chain.loops >= 0)
    chances = chain.totals(may_loop & chain.may_end)(chain.ends + chain.matrix @ ~may_loop)
    return np.where(may_loop, chances.clip(0, np.nextafter(1, 0)), 1.0)


def episode_lengths(model: ModelLike, policy: ArrayLike) -> np.ndarray:
    """``(S,)``: the expected number of steps to the end; inf where the policy may never end."""
    chain = _chain(model, policy)
    may_loop = leading_to(chain.matrix, chain.loops >= 0)
    return np.where(may_loop, np.inf, chain.totals(~may_loop)(1.0 - as_model(model).terminal))


def start_value(model: ModelLike, values: np.ndarray) -> float:
    """The mean of ``(S,)`` values over the start distribution. Other states may be infinite."""
    start = as_model(model).start
    return float(np.sum(start * np.where(start > 0, values, 0.0)))


def _chain(model: ModelLike, policy: ArrayLike) -> Chain:
    model = as_model(model)
    return Chain.of(model, as_policy(model, policy))
