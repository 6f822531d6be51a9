"""What the ``auto`` preset takes from the transitions seen so far. It never looks at a model."""

import numpy as np

from q_learning.tabular.experience import SURPRISES
from q_learning.tabular.learner import FIRST_OFFSET, Learner
from q_learning.tabular.settings import ON_POLICY

LOSING_OPTIMISM = (*ON_POLICY, "double-q", "q-lambda")
# Optimism is renewed only when the best imaginable return has grown this much.
RENEWAL = 1.5
# A fresh start doubles the optimism, up to this many times the best imaginable return.
BOLDEST = 16
# Above this discount, step sizes would fade before so large a surplus was unlearned.
BOLD_GAMMA = 0.99


def adapt(learner: Learner) -> None:
    if learner.settings.alpha_offset is None:
        learner.rates["offset"] = _horizon(learner)
    if learner.settings.initial_value is None:
        _stay_optimistic(learner)


def second_chance(learner: Learner) -> None:
    """Start the table afresh, with more optimism, if a good action may have been written off.

    Q-learning's maximum keeps an entry optimistic until what follows it has been tried, unless the
    way there costs more than the hope: pairs then stay untried. SARSA's exploring action, a trace
    and a second table all pull an entry down sooner, and then nothing leads back to it.
    """
    settings, table, bolder = learner.settings, learner.table, learner.initial_value
    if settings.initial_value is not None:
        return
    if learner.rates["gamma"] <= BOLD_GAMMA:
        bolder = min(2 * bolder, BOLDEST * _hope(learner))
    too_timid = bolder > learner.initial_value and learner.untried().any()
    if learner.stepper:  # chance keeps bringing rare states, whose pairs are untried for a while
        again = too_timid and not (learner.seen.tallies[SURPRISES] or learner.stepper.index.edges)
    else:
        again = too_timid or settings.method in LOSING_OPTIMISM
    if again:
        learner.initial_value = bolder
        table.q[table.q > -np.inf] = bolder
        _restart_step_sizes(learner)


def adapted(learner: Learner) -> str:
    """Where the settings that adapt have ended up, in words; empty if none does."""
    parts = []
    if learner.settings.alpha_offset is None:
        parts.append(f"step size (c + 1) / (c + n) with c = {learner.rates['offset']:.3g}")
    if learner.settings.initial_value is None:
        parts.append(f"initial value {learner.sign * learner.initial_value + 0.0:.4g}")
    return "; ".join(parts)


def _horizon(learner: Learner) -> float:
    """The c of the step size (c + 1) / (c + n): about as many steps as a reward has to travel.

    A smaller c forgets the early, wrong targets too slowly, and a larger one keeps needless noise.
    """
    between_endings = learner.steps / max(int(learner.clock["endings"]), 1)
    return min(between_endings, _discounted_steps(learner), 2 * FIRST_OFFSET)


def _stay_optimistic(learner: Learner) -> None:
    """Keep untried actions worth as much as the rewards seen could add up to.

    When a better reward turns up, every entry is raised alike, and the step sizes restart so that
    the surplus is soon unlearned.
    """
    if (hope := _hope(learner)) > RENEWAL * learner.initial_value:
        learner.table.q[...] += hope - learner.initial_value
        learner.initial_value = hope
        _restart_step_sizes(learner)


def _hope(learner: Learner) -> float:
    clock = learner.clock
    if learner.rates["gamma"] == 1 and clock["best_reward"] == 0:
        return 0.0  # a loop of free steps would keep any surplus for ever
    on_the_way = max(clock["best_reward"], 0) * _discounted_steps(learner)
    return float(on_the_way + max(clock["best_last_reward"], 0))


def _restart_step_sizes(learner: Learner) -> None:
    learner.earlier_visits += learner.table.visits.sum(axis=0)
    learner.table.visits[...] = 0


def _discounted_steps(learner: Learner) -> float:
    gamma = float(learner.rates["gamma"])
    return 1 / (1 - gamma) if gamma < 1 else float(learner.rates["max_steps"])
