"""The one training loop, for every tabular method, on a model or on a real environment.

It is a compiled generator. On a model it draws its own transitions and yields only to pause. On a
real environment it yields each action, and finds the outcome in ``inbox`` when it is resumed. All
that it knows lives in arrays, so it can be dropped at any yield and started again.
"""

import functools
import math
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from q_learning.compiled import kernel, rule, signed
from q_learning.tabular.experience import Experience, remember
from q_learning.tabular.history import History
from q_learning.tabular.planner import Known, Queue, plan_at_random, sweep
from q_learning.tabular.rules import (
    best_value,
    epsilon_greedy_action,
    epsilon_greedy_value,
    greedy_action,
    random_action,
    scheduled_epsilon,
    softmax_action,
    softmax_value,
    td_target,
    updated,
)
from q_learning.tabular.sampler import Sampler, sample_start, sample_step
from q_learning.tabular.step_sizes import quick_step_size
from q_learning.tabular.streams import AGENT, draw_uniform
from q_learning.tabular.traces import Traces, share_error

# What the loop yields besides an action; `RESET` also marks that no episode is under way.
RESET, PAUSED = -1, -2
UNCHOSEN = -1
# The inbox holds the next state, the reward, and one of these.
GOES_ON, TERMINAL, CUT = 0, 1, 2

RATES = np.dtype(
    [(name, "f8") for name in ("gamma", "alpha", "power", "offset", "trace_decay")]
    + [(name, "f8") for name in ("epsilon", "epsilon_end", "pace", "temperature", "bonus")]
    + [(name, "i8") for name in ("schedule", "max_steps", "planning_steps")]
)
CLOCK = np.dtype(
    [(name, "i8") for name in ("steps", "episodes", "endings", "state", "action", "length")]
    + [(name, "f8") for name in ("earned", "epsilon", "best_reward", "best_last_reward")]
    # The loop pauses at `last_step`, and between episodes from `last_episode` or `rest_step` on.
    + [(name, "i8") for name in ("last_step", "last_episode", "rest_step", "merges")]
)


class Table(NamedTuple):
    q: np.ndarray  # (K, S, A): K is 2 for Double Q-learning, else 1
    visits: np.ndarray  # (K, S, A)
    allowed: np.ndarray  # (S, A); on a model, the other entries of q are -inf
    starts: np.ndarray  # (S,) episodes begun in each state of a real environment


class Variant(NamedTuple):
    """What is fixed at compile time, so that each loop holds only the code that it runs."""

    method: str
    stepped: bool
    softmax: bool
    bonus: bool
    n_actions: int  # 0 leaves it open; a known small number unrolls the loops over a row


@functools.cache
def compiled_loop(variant: Variant) -> Callable[..., Iterator[int]]:
    method, stepped, softmax, bonus, fixed_actions = variant
    sarsa = method in ("sarsa", "sarsa-lambda")
    expected, double = method == "expected-sarsa", method == "double-q"
    traced, watkins = method in ("q-lambda", "sarsa-lambda"), method == "q-lambda"
    dyna, sweeping = method == "dyna-q", method == "prioritized-sweeping"
    plans = dyna or sweeping
    remembers, adjusted = stepped or plans, stepped or double or bonus

    @kernel(allocates=False, nogil=not stepped)
    def loop(
        table: Table,
        all_rates: np.ndarray,
        clocks: np.ndarray,
        step_sizes: np.ndarray,
        streams: np.ndarray,
        history: History,
        sampler: Sampler,
        inbox: np.ndarray,
        traces: Traces,
        known: Known,
        seen: Experience,
        queue: Queue,
        scratch: np.ndarray,
    ) -> Iterator[int]:
        q, visits, rates, clock = table.q, table.visits, all_rates[0], clocks[0]
        n = fixed_actions if fixed_actions else scratch.shape[1]
        # Indices are unsigned, which spares each lookup a test for a negative one.
        state, action = np.uint64(max(clock.state, 0)), clock.action

        def offered(which: int, state: Any) -> np.ndarray:
            return _masked(table, which, state, n, scratch[0]) if stepped else q[which, state]

        def choose(state: Any) -> int:
            if adjusted:
                row = _preferences(table, state, n, stepped, double, bonus, rates, scratch[0])
            else:
                row = q[0, state]
            draw, pick = draw_uniform(streams, AGENT)
            if softmax:
                if draw < clock.epsilon:
                    return random_action(row, n, pick)
                return softmax_action(row, n, rates.temperature, pick, scratch[1])
            return epsilon_greedy_action(row, n, clock.epsilon, draw, pick)

        while True:
            # Numba copies a record that is held across a yield, so these are fetched after each.
            rates, clock = all_rates[0], clocks[0]
            if clock.state == RESET:
                if clock.episodes >= clock.last_episode or clock.steps >= clock.rest_step:
                    yield PAUSED
                    continue
                if stepped:
                    yield RESET
                    rates, clock = all_rates[0], clocks[0]
                    state = np.uint64(inbox[0])
                    table.starts[state] += 1
                else:
                    state = sample_start(sampler, streams)
                clock.state, action, traces.size[0] = state, UNCHOSEN, 0
                clock.epsilon = scheduled_epsilon(
                    rates.schedule, rates.epsilon, rates.epsilon_end, rates.pace, clock.episodes
                )
            if clock.steps >= clock.last_step:
                clock.state, clock.action = state, action
                yield PAUSED
                continue

            # Act.
            if action == UNCHOSEN:
                action = choose(state)
            pair: Any = state * np.uint64(n) + np.uint64(action)
            if watkins:  # an exploring action says nothing about the greedy policy's past
                row = offered(0, state)
                traces.size[0] *= row[action] == best_value(row, n)
            if stepped:
                clock.state, clock.action = state, action
                yield action
                rates, clock = all_rates[0], clocks[0]
                next_state, reward = np.uint64(inbox[0]), inbox[1]
                terminal, cut = inbox[2] == TERMINAL, inbox[2] == CUT
            else:
                next_state, reward, terminal = sample_step(sampler, pair, streams)
                cut = False

            # Value the next state. SARSA picks its next action now, the others after the update.
            learner, bootstrap, next_action = 0, 0.0, UNCHOSEN
            if double:
                coin, pick = draw_uniform(streams, AGENT)
                learner = int(coin < 0.5)
            if not terminal:
                row = offered(learner, next_state)
                if sarsa:
                    next_action = choose(next_state)
                    bootstrap = q[0, next_state, np.uint64(next_action)]
                elif double:
                    bootstrap = q[1 - learner, next_state, np.uint64(greedy_action(row, n, pick))]
                elif expected:
                    if softmax:
                        bootstrap = softmax_value(row, n, rates.temperature, scratch[1])
                    else:
                        bootstrap = best_value(row, n)
                    bootstrap = epsilon_greedy_value(row, n, clock.epsilon, bootstrap)
                else:
                    bootstrap = best_value(row, n)

            # Learn.
            entry = (learner, state, np.uint64(action))
            visits[entry] += 1
            target = td_target(reward, rates.gamma, bootstrap, terminal)
            alpha = quick_step_size(visits[entry], rates, step_sizes)
            if traced:
                decay = rates.gamma * rates.trace_decay
                share_error(traces, known.q, signed(pair), alpha, target - q[entry], decay)
            if not sweeping:
                q[entry] = updated(q[entry], target, alpha)
            if remembers:
                remember(seen, signed(pair), signed(next_state), reward, terminal)
            if dyna:
                plan_at_random(known, rates, seen, streams)
            if sweeping:
                sweep(known, rates, seen, queue, signed(pair))

            _count_step(clock, reward, terminal)
            if terminal or cut or clock.length == rates.max_steps:
                _close_episode(clock, history, terminal)
            state, action = next_state, next_action

    return loop


@rule
def _masked(table: Table, which: int, state: Any, n: int, row: np.ndarray) -> np.ndarray:
    """A state's entries. A real environment's mask can change, so it is applied to a copy."""
    for action in range(n):
        row[action] = table.q[which, state, action] if table.allowed[state, action] else -math.inf
    return row


@rule
def _preferences(
    table: Table,
    state: Any,
    n: int,
    masked: bool,
    double: bool,
    bonus: bool,
    rates: Any,
    row: np.ndarray,
) -> np.ndarray:
    """What the agent chooses by: the entries (the mean of two tables), any bonus, and the mask."""
    for action in range(n):
        value, visits = table.q[0, state, action], table.visits[0, state, action]
        if double:
            value = (value + table.q[1, state, action]) / 2
            visits += table.visits[1, state, action]
        if bonus:
            value += rates.bonus / math.sqrt(visits + 1)
        row[action] = -math.inf if masked and not table.allowed[state, action] else value
    return row


@rule
def _count_step(clock: Any, reward: float, terminal: bool) -> None:
    clock.steps += 1
    clock.length += 1
    clock.earned += reward
    if terminal:
        clock.best_last_reward = max(clock.best_last_reward, reward)
    elif reward > clock.best_reward:
        clock.best_reward = reward


@rule
def _close_episode(clock: Any, history: History, terminal: bool) -> None:
    history.returns[clock.episodes >> clock.merges] += clock.earned
    history.lengths[clock.episodes >> clock.merges] += clock.length
    clock.episodes += 1
    clock.endings += terminal
    clock.state, clock.length, clock.earned = RESET, 0, 0.0
