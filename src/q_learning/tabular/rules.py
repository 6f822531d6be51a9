"""The rules of learning: the target, the update, the step size and the choice of an action.

Each is plain Python that the compiled loop inlines, so the worked examples and the loop share them.
A ``row`` is one state's ``n`` entries, with -inf for an action that is not available. ``draw`` and
``pick`` are uniform numbers from [0, 1).
"""

import math

import numpy as np

from q_learning.compiled import rule

CONSTANT, EXPONENTIAL, LINEAR, INVERSE = range(4)


@rule
def td_target(reward: float, gamma: float, bootstrap: float, terminal: bool) -> float:
    """r + gamma * V(s'). Only a terminal transition drops the bootstrap; a time limit keeps it."""
    return reward if terminal else reward + gamma * bootstrap


@rule
def updated(entry: float, target: float, alpha: float) -> float:
    """Q(s, a) <- Q(s, a) + alpha * (target - Q(s, a))."""
    return entry + alpha * (target - entry)


@rule
def step_size(n: int, alpha: float = 1.0, power: float = 0.0, offset: float = 0.0) -> float:
    """The size of a pair's ``n``th update: alpha * ((offset + 1) / (offset + n)) ** power.

    Power 0 is a constant, offset 0 is alpha / n^power, and power 1 is (c + 1) / (c + n).
    """
    if power == 0:
        return alpha
    share = (offset + 1.0) / (offset + n)
    return alpha * (share if power == 1 else share**power)


@rule
def scheduled_epsilon(schedule: int, start: float, end: float, pace: float, episode: int) -> float:
    """Epsilon in an episode counted from 0. ``pace`` is a factor, or a number of episodes."""
    if schedule == CONSTANT:
        return start
    if schedule == EXPONENTIAL:
        return max(end, start * pace ** float(episode))
    if schedule == LINEAR:
        return max(end, start + (end - start) * episode / pace)
    return max(end, start * pace / (pace + episode))


@rule
def best_value(row: np.ndarray, n: int) -> float:
    """max over a of Q(s, a): Q-learning's bootstrap."""
    best = row[0]
    for action in range(1, n):
        best = row[action] if row[action] > best else best
    return best


@rule
def epsilon_greedy_value(row: np.ndarray, n: int, epsilon: float, greedy_value: float) -> float:
    """The mean of a row under epsilon-greedy choice: Expected SARSA's bootstrap."""
    total, offered = 0.0, 0
    for action in range(n):
        available = row[action] > -math.inf
        total += row[action] if available else 0.0
        offered += available
    return (1 - epsilon) * greedy_value + epsilon * total / offered


@rule
def greedy_action(row: np.ndarray, n: int, pick: float) -> int:
    """The best action. ``pick`` chooses evenly among ties."""
    best, ties, action = best_value(row, n), 0, 0
    for candidate in range(n):  # sums, because a branch on each entry would be mispredicted
        ties += row[candidate] == best
        action += candidate * (row[candidate] == best)
    if ties == 1:
        return action
    skipped, action = int(pick * ties), 0
    for candidate in range(n - 1):
        skipped -= row[candidate] == best
        action += skipped >= 0
    return action


@rule
def random_action(row: np.ndarray, n: int, pick: float) -> int:
    """Any available action, all equally likely."""
    offered = 0
    for candidate in range(n):
        offered += row[candidate] > -math.inf
    skipped, action = int(pick * offered), 0
    for candidate in range(n - 1):
        skipped -= row[candidate] > -math.inf
        action += skipped >= 0
    return action


@rule
def epsilon_greedy_action(row: np.ndarray, n: int, epsilon: float, draw: float, pick: float) -> int:
    """Explore if ``draw`` is under epsilon. Exploring may well pick the greedy action too."""
    return random_action(row, n, pick) if draw < epsilon else greedy_action(row, n, pick)


@rule
def softmax_weights(row: np.ndarray, n: int, temperature: float, weights: np.ndarray) -> float:
    """Fill ``weights`` in proportion to exp(Q / temperature), and return their sum."""
    best, total = best_value(row, n), 0.0
    for action in range(n):
        weights[action] = math.exp((row[action] - best) / temperature)
        total += weights[action]
    return total


@rule
def softmax_action(
    row: np.ndarray, n: int, temperature: float, pick: float, weights: np.ndarray
) -> int:
    left, chosen = pick * softmax_weights(row, n, temperature, weights), 0
    for action in range(n):
        if left >= 0 and weights[action] > 0:
            chosen = action
        left -= weights[action]
    return chosen


@rule
def softmax_value(row: np.ndarray, n: int, temperature: float, weights: np.ndarray) -> float:
    total, mean = softmax_weights(row, n, temperature, weights), 0.0
    for action in range(n):
        if weights[action] > 0:
            mean += weights[action] * row[action]
    return mean / total
