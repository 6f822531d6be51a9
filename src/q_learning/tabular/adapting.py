"""What the ``auto`` preset takes from the transitions seen so far. It never looks at a model."""

from q_learning.tabular.learner import FIRST_OFFSET, Learner

# Optimism is renewed only when the best imaginable return has grown this much.
RENEWAL = 1.5


def adapt(learner: Learner) -> None:
    if learner.settings.alpha_offset is None:
        learner.rates["offset"] = _horizon(learner)
    if learner.settings.initial_value is None:
        _stay_optimistic(learner)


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
    clock, table = learner.clock, learner.table
    if learner.rates["gamma"] == 1 and clock["best_reward"] == 0:
        return  # a loop of free steps would keep the surplus for ever
    hope = max(clock["best_reward"], 0) * _discounted_steps(learner)
    hope = float(hope + max(clock["best_last_reward"], 0))
    if hope > RENEWAL * learner.initial_value:
        table.q[...] += hope - learner.initial_value
        learner.initial_value = hope
        learner.earlier_visits += table.visits.sum(axis=0)
        table.visits[...] = 0


def _discounted_steps(learner: Learner) -> float:
    gamma = float(learner.rates["gamma"])
    return 1 / (1 - gamma) if gamma < 1 else float(learner.rates["max_steps"])
