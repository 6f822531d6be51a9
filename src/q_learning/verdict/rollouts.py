"""Play a policy in a simulator, and give the measured verdict on what it earned."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from q_learning.errors import InputError
from q_learning.problems.outcomes import finite_reward, well_formed
from q_learning.progress import Callback, Status
from q_learning.text import count, number
from q_learning.verdict.intervals import mean_interval
from q_learning.verdict.verdict import Verdict

if TYPE_CHECKING:
    import gymnasium

Policy = Callable[[Any, Any], Any]
"""From an observation and its action mask (or None) to an action, in the environment's values."""

Watcher = Callable[[Any, Any, float, Any, bool, bool], None]
"""Sees each step: observation, action, reward, next observation, terminated, truncated."""

MIN_EPISODES = 10
NO_SPREAD = (
    "Every episode earned the same, so the interval has no width. If chance plays a part, they may "
    "have missed an outcome that comes in up to {:.2%} of episodes."
)


@dataclass(frozen=True)
class Episodes:
    """``(episodes,)`` arrays of what a policy earned."""

    returns: np.ndarray  # undiscounted
    discounted: np.ndarray
    lengths: np.ndarray
    ended: np.ndarray  # False where a step limit cut the episode
    gamma: float
    costs: bool = False

    def as_costs(self) -> "Episodes":
        return replace(self, returns=-self.returns, discounted=-self.discounted, costs=True)

    def rescaled(self, returns: Sequence[float], values: np.ndarray) -> list[float]:
        """Other episodes' returns, shrunk as these episodes' were to make ``values``."""
        size = np.abs(self.returns).mean()
        shrink = np.abs(values).mean() / size if size else 1.0
        return [shrink * each for each in returns]


def evaluation_seed(seed: int, *purpose: int) -> int:
    """An environment seed that is independent of training's, and of other purposes'."""
    return int(np.random.SeedSequence(seed, spawn_key=(2, *purpose)).generate_state(1)[0])


def play(
    env: "gymnasium.Env",
    policy: Policy,
    episodes: int,
    *,
    gamma: float,
    max_steps: int,
    seed: int,
    step_budget: float = math.inf,
    watch: Watcher | None = None,
    callback: Callback | None = None,
) -> Episodes:
    """Play ``episodes`` episodes; fewer, but ten at least, once ``step_budget`` steps are spent."""
    if hasattr(env, "num_envs"):
        raise InputError(
            "Episodes are played in one environment, not in a vector of them. Pass a single one, "
            "or its id, as the problem."
        )
    rows, spent = [], 0
    for episode in range(episodes):
        observation, info = well_formed("reset", env.reset(seed=None if episode else seed))
        total, discounted, weight, length, over = 0.0, 0.0, 1.0, 0, False
        while not over:
            action = policy(observation, info.get("action_mask"))
            result = env.step(action)
            following, raw_reward, ended, cut, info = (
                result if length else well_formed("step", result)
            )
            plain = isinstance(raw_reward, int | float)
            reward, length = float(raw_reward) if plain else finite_reward(raw_reward), length + 1
            total, discounted, weight = total + reward, discounted + weight * reward, weight * gamma
            over = ended or cut or length == max_steps
            if watch:
                watch(observation, action, reward, following, bool(ended), over and not ended)
            observation = following
        if not math.isfinite(total):
            raise InputError(f"Evaluation episode {episode + 1:,} paid a reward of {total}.")
        rows.append((total, discounted, length, bool(ended)))
        spent += length
        stop = callback and callback(Status("Evaluating", len(rows), episodes, "episodes"))
        if (stop and len(rows) > 1) or (spent >= step_budget and len(rows) >= MIN_EPISODES):
            break
    returns, values, lengths, ends = map(np.array, zip(*rows, strict=True))
    return Episodes(returns, values, lengths, ends, gamma)


def measured_verdict(
    played: Episodes, possible_returns: Sequence[float] = (), policy: str = "greedy"
) -> Verdict:
    """The verdict that fresh greedy episodes support. Callers add their own figures to it.

    ``possible_returns`` are returns seen elsewhere, such as late in training. They widen the
    intervals to allow for a rare outcome that these episodes missed.
    """
    n, mean, value = len(played.returns), played.returns.mean(), played.discounted.mean()
    low, high = mean_interval(played.returns, possible_returns)
    possible_values = played.rescaled(possible_returns, played.discounted)
    value_low, value_high = mean_interval(played.discounted, possible_values)
    cut_share, total = 1 - played.ended.mean(), "cost" if played.costs else "return"
    return Verdict(
        "measured",
        "measured",
        f"Over {count(n, 'fresh episode')} the {policy} policy's mean {total} is {number(mean)} "
        f"(95% interval {number(low)} to {number(high)}). That is a measurement: it does not show "
        "that no policy does better.",
        {
            "gamma": played.gamma,
            "mean_return": float(mean),
            "mean_return_interval": (low, high),
            "policy_value": float(value),
            "policy_value_interval": (value_low, value_high),
            "mean_length": float(played.lengths.mean()),
            "cut_share": float(cut_share),
            "eval_episodes": n,
            "possible_returns": tuple(possible_returns),
        },
        (
            (
                f"{policy.capitalize()} {total}",
                f"{number(mean)}, 95% interval {number(low)} to {number(high)}",
            ),
            (
                f"Discounted at {played.gamma:g}",
                f"{number(value)}, 95% interval {number(value_low)} to {number(value_high)}",
            ),
            (
                f"{policy.capitalize()} episodes",
                f"{played.lengths.mean():,.1f} steps on average; {cut_share:.1%} cut by the limit",
            ),
        ),
        [NO_SPREAD.format(1 - 0.05 ** (1 / n))] if low == high else [],
    )
