"""Learning one step at a time, as on paper. These call the very rules that the loop compiles."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from q_learning.errors import InputError
from q_learning.planning.arguments import ModelLike, as_model
from q_learning.tabular import rules
from q_learning.tabular.settings import SCHEDULES, Schedule, TabularSettings
from q_learning.verdict.reading import optimal_actions


@dataclass(frozen=True)
class Update:
    """One update, with each quantity that a worked example writes down."""

    state: int
    action: int
    reward: float
    next_state: int
    terminal: bool
    old: float
    bootstrap: float  # the next state's value; 0 if the transition is terminal
    target: float  # reward + gamma * bootstrap
    td_error: float  # target - old
    new: float  # old + alpha * td_error

    def __str__(self) -> str:
        return (
            f"Q[{self.state}, {self.action}]: {self.old:.6g} -> {self.new:.6g} (reward "
            f"{self.reward:.6g}, bootstrap {self.bootstrap:.6g}, target {self.target:.6g}, "
            f"TD error {self.td_error:.6g})"
        )


def q_learning_target(
    reward: float,
    next_row: ArrayLike,
    gamma: float,
    terminal: bool = False,
    mask: ArrayLike | None = None,
) -> float:
    """r + gamma * max Q(s', .) over the actions that ``mask`` allows; r alone if terminal."""
    return rules.td_target(reward, gamma, _best(next_row, terminal, mask), terminal)


def q_learning_update(
    q: np.ndarray,
    state: int,
    action: int,
    reward: float,
    next_state: int,
    *,
    alpha: float,
    gamma: float,
    terminal: bool = False,
) -> Update:
    """Move ``q[state, action]``, in place, towards r + gamma * max Q(s', .)."""
    bootstrap = _best(q[next_state], terminal)
    return _update(q, state, action, reward, next_state, terminal, bootstrap, alpha, gamma)


def sarsa_update(
    q: np.ndarray,
    state: int,
    action: int,
    reward: float,
    next_state: int,
    next_action: int,
    *,
    alpha: float,
    gamma: float,
    terminal: bool = False,
) -> Update:
    """Move ``q[state, action]``, in place, towards r + gamma * Q(s', a')."""
    bootstrap = 0.0 if terminal else float(q[next_state, next_action])
    return _update(q, state, action, reward, next_state, terminal, bootstrap, alpha, gamma)


def replay_episode(
    world: ModelLike,
    q: np.ndarray,
    actions: Iterable[int | str],
    *,
    alpha: float,
    gamma: float,
    rng: np.random.Generator | None = None,
) -> list[Update]:
    """Take the given actions from the start, with a Q-learning update of ``q`` after each.

    Actions are names or numbers. ``rng`` is needed only where chance plays a part.
    """
    model = as_model(world)
    if rng is None and not (model.deterministic and np.count_nonzero(model.start) == 1):
        raise InputError("Chance plays a part in this problem, so pass rng.")
    rng = rng or np.random.default_rng(0)
    state, updates = model.reset(rng), list[Update]()
    for given in actions:
        if updates and updates[-1].terminal:
            raise InputError(f"The episode ended after {len(updates)} actions, yet more follow.")
        action = model.actions.number(given, "action") if isinstance(given, str) else given
        next_state, reward, terminal = model.step(state, action, rng)
        bootstrap = _best(q[next_state], terminal, model.available[next_state])
        updates.append(
            _update(q, state, action, reward, next_state, terminal, bootstrap, alpha, gamma)
        )
        state = next_state
    return updates


def epsilon_greedy(
    row: ArrayLike,
    epsilon: float,
    rng: np.random.Generator | None = None,
    *,
    draws: Sequence[float] = (),
) -> int:
    """Choose from one row of a table, breaking ties at random.

    A choice takes two numbers from [0, 1): the agent explores if the first is under ``epsilon``,
    and the second picks among the candidates. ``draws`` scripts them; ``rng`` supplies the rest.
    """
    TabularSettings(epsilon=epsilon)
    if len(draws) > 2 or not all(0 <= draw < 1 for draw in draws):
        raise InputError(f"draws must be at most two numbers from [0, 1), got {draws}.")
    rng, entries = rng or np.random.default_rng(), np.asarray(row, float)
    draw, pick = [*draws, *(rng.random() for _ in range(2 - len(draws)))]
    return int(rules.epsilon_greedy_action(entries, len(entries), epsilon, draw, pick))


def epsilon_greedy_probabilities(row: ArrayLike, epsilon: float) -> np.ndarray:
    """Each action's chance: epsilon is spread over those available, the rest over the best."""
    TabularSettings(epsilon=epsilon)
    available, best = np.asarray(row, float) > -np.inf, optimal_actions(row, 0.0)
    exploring = epsilon * available / available.sum(axis=-1, keepdims=True)
    return exploring + (1 - epsilon) * best / best.sum(axis=-1, keepdims=True)


def epsilon_greedy_policy(q: ArrayLike, epsilon: float) -> np.ndarray:
    """``(S, A)``: the probabilities in every state, as ``evaluate_policy`` takes them."""
    return epsilon_greedy_probabilities(q, epsilon)


def epsilon_schedule(
    episode: int,
    schedule: Schedule = "exponential",
    *,
    start: float = 1.0,
    end: float | None = None,
    decay: float | None = None,
    episodes: int | None = None,
) -> float:
    """Epsilon in an episode counted from 0. What is left out is as ``train`` would fill it in.

    exponential: start * decay^k. linear: from start to end in ``episodes``. 1/k: start / (k + 1).
    None of them falls below ``end``.
    """
    filled = TabularSettings(
        epsilon_schedule=schedule,
        epsilon_start=start,
        epsilon_end=end,
        epsilon_decay=decay,
        epsilon_episodes=episodes,
    ).resolved(gamma=1.0, max_steps=1)
    pace = filled.epsilon_decay or filled.epsilon_episodes or 0
    kind = SCHEDULES.index(schedule)
    return rules.scheduled_epsilon(kind, start, filled.epsilon_end or 0.0, pace, episode)


def _best(row: ArrayLike, terminal: bool, mask: ArrayLike | None = None) -> float:
    if terminal:
        return 0.0
    entries = np.where(True if mask is None else mask, np.asarray(row, float), -np.inf)
    if (best := float(rules.best_value(entries, len(entries)))) == -np.inf:
        raise InputError("The next state allows no action, yet the transition is not terminal.")
    return best


def _update(
    q: np.ndarray,
    state: int,
    action: int,
    reward: float,
    next_state: int,
    terminal: bool,
    bootstrap: float,
    alpha: float,
    gamma: float,
) -> Update:
    if q.dtype.kind != "f":
        raise InputError(f"A table of {q.dtype} would round every update. Make it of floats.")
    old, target = float(q[state, action]), rules.td_target(reward, gamma, bootstrap, terminal)
    q[state, action] = new = rules.updated(old, target, alpha)
    return Update(
        state, action, reward, next_state, terminal, old, bootstrap, target, target - old, new
    )
