"""What a policy's episodes look like on a model: where they end, their return and their length.

These are exact means over all episodes, not a sample of them.
"""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from q_learning.planning.arguments import ModelLike, as_model, as_policy
from q_learning.planning.chain import Chain
from q_learning.planning.evaluation import evaluate_policy, limited_value, start_value
from q_learning.planning.graphs import leading_to
from q_learning.problems.grid import GridWorld
from q_learning.problems.model import TabularModel
from q_learning.verdict.reading import greedy_policy

MAX_EXITS = 6


@dataclass(frozen=True)
class GreedyEpisodes:
    exit_shares: dict[str, float]
    unfinished_share: float  # cut by the step limit or, without one, never ending
    mean_return: float  # undiscounted; infinite if episodes that never end keep losing or gaining
    mean_length: float


def evaluate_greedy(model: ModelLike, q: ArrayLike, max_steps: int | None = None) -> GreedyEpisodes:
    """The episodes of the greedy policy of ``q``, cut after ``max_steps`` steps if given."""
    return policy_episodes(model, greedy_policy(q, model), max_steps)


def policy_episodes(source: ModelLike, policy: np.ndarray, max_steps: int | None) -> GreedyEpisodes:
    model = as_model(source)

    policy = as_policy(model, policy)

    def mean_total(per_transition: np.ndarray) -> float:
        counted = replace(model, rewards=per_transition.astype(float, copy=False))
        if max_steps is not None:
            return start_value(model, limited_value(counted, policy, max_steps))
        rewards = counted.expected_rewards[np.arange(model.n_states), policy]
        if may_loop and rewards[chain.loops >= 0].any():
            return start_value(model, evaluate_policy(counted, policy, 1.0))
        return start_value(model, until_the_end(rewards))

    if max_steps is None:  # one system of equations serves every total
        chain = Chain.of(model, policy)
        may_loop = leading_to(chain.matrix, chain.loops >= 0)[model.start > 0].any()
        until_the_end = chain.totals(chain.loops < 0)

    shares = {name: mean_total(ends) for name, ends in _exits(source, model).items()}
    return GreedyEpisodes(
        exit_shares={name: min(max(share, 0.0), 1.0) for name, share in shares.items()},
        unfinished_share=max(0.0, round(1 - sum(shares.values()), 9)),
        mean_return=mean_total(model.rewards),
        mean_length=mean_total(np.ones(len(model.rewards))),
    )


def _exits(source: ModelLike, model: TabularModel) -> dict[str, np.ndarray]:
    """``(T,)`` flags for each way to end: by letter on a map, else by state, else by reward."""
    ends = model.terminated
    if isinstance(source, GridWorld):
        return {
            letter: ends & (source.letters == letter)[model.next_states] for letter in source.exits
        }
    if len(states := np.unique(model.next_states[ends])) <= MAX_EXITS:
        return {model.states.text(s): ends & (model.next_states == s) for s in states.tolist()}
    if len(rewards := np.unique(model.rewards[ends])) <= MAX_EXITS:
        named = {f"{model.paid} {model.sign * r + 0.0:g}": r for r in rewards}
        return {name: ends & (model.rewards == reward) for name, reward in named.items()}
    return {"an end": ends}
