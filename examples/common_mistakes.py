"""Mistakes that run without an error and give a wrong table, each beside the right answer."""

from dataclasses import replace
from pathlib import Path

import numpy as np

import q_learning as ql
from q_learning.views.drawing import new_figure
from q_learning.views.map_drawing import draw_map

ALPHA, GAMMA = 0.4, 0.95
maze = ql.maze()
model, exact = maze.model, ql.value_iteration(maze, GAMMA).q
wrong_tables = {}


def graded(q):
    verdict = ql.check(maze, q).verdict
    exit_letter = maze.letters[ql.greedy_path(maze, q).states[-1]]
    route = f"heads for {exit_letter}" if verdict.route_ends else "loops"
    return f"error {verdict.max_error:.2g}, residual {verdict.bellman_residual:.2g}, {route}"


def wander(q, ends_bootstrap, episodes=2500, limit=50):
    """Q-learning under random moves. ``ends_bootstrap(terminal, cut)`` is the line to get right."""
    rng = np.random.default_rng(0)
    for _ in range(episodes):
        state = model.reset(rng)
        for step, action in enumerate(rng.integers(4, size=limit).tolist(), 1):
            next_state, reward, terminal = model.step(state, action, rng)
            future = 0 if ends_bootstrap(terminal, step == limit) else max(q[next_state].tolist())
            q[state, action] += ALPHA * (reward + GAMMA * future - q[state, action])
            if terminal:
                break
            state = next_state
    return q


print("1. Exit entries updated once and then frozen. The rest settle on 0.4 of each reward.")
frozen = ql.value_iteration(replace(maze, exits={"G": ALPHA * 12, "E": ALPHA * 3}), GAMMA).q
print("  ", graded(frozen))
wrong_tables["Frozen exits"] = frozen

print("2. Too little exploration. The first exit found is the only one ever tried again.")
for epsilon in (0, 1):
    run = ql.train(maze, alpha=ALPHA, epsilon=epsilon, episodes=4000)
    print(f"   epsilon {epsilon}: {graded(run.q)}, {run.verdict.untried_pairs} pairs never tried")
    wrong_tables.setdefault("No exploration", run.q)

print("3. A time limit taken as the end. It says that a state with a future has none.")
first_move = (maze.start_state, 0, -1, maze.state_grid[2, 0])
jolt = ql.q_learning_update(exact.copy(), *first_move, alpha=ALPHA, gamma=GAMMA, terminal=True)
print(f"   One such update moves an exact entry from {jolt.old:.4f} to {jolt.new:.4f}.")
cut_short = wander(np.zeros_like(exact), lambda terminal, cut: terminal or cut)
print("   wrong:", graded(cut_short))
print("   right:", graded(wander(np.zeros_like(exact), lambda terminal, cut: terminal)))
wrong_tables["Limit as an end"] = cut_short

print("4. Bootstrapping through a terminal state. A table of zeros hides it; one of 20s does not.")
wrong, right = (ql.q_learning_target(12, [20] * 4, GAMMA, terminal) for terminal in (False, True))
print(f"   The target of a move into G is {wrong:g}, not {right:g}.")
through = wander(np.full_like(exact, 20), lambda terminal, cut: False)
print("  ", graded(through))
wrong_tables["Through the exit"] = through

print("5. Epsilon misread. It is the chance of a random action, which may be the best one too.")
chance = ql.epsilon_greedy_probabilities([0, 1, 0, 0], 0.2)[1]
print(f"   At epsilon 0.2 the best of four actions has the chance {chance:g}: not 0.8, nor 0.2.")

print("6. Ties broken by argmax. On a table of zeros, at epsilon 0.1, it nearly always goes left.")
lake = ql.open_problem("FrozenLake8x8-v1").model
zeros = np.zeros((lake.n_states, lake.n_actions))
first_wins = zeros + np.array([1, 0, 0, 0])
first_reward = {}
for ties, q in (("argmax", first_wins), ("random", zeros)):
    first_reward[ties] = ql.limited_value(lake, ql.epsilon_greedy_policy(q, 0.1), 200)[0]
    print(f"   {ties}: 1 episode in {1 / first_reward[ties]:,.0f} finds the 8x8 goal")

print("7. Maximisation bias. The largest of several noisy estimates is too high.")
larger = np.random.default_rng(0).normal(size=(10**6, 2)).max(axis=1).mean()
print(f"   The larger of two standard normals averages {larger:.3f}, though each averages 0.")


def outcomes(place, choice):
    """Go home for nothing, or enter and place one of four bets that each lose 0.1 on average."""
    if place == "door":
        return [(1.0, "casino" if choice else "home", 0.0)]
    return [(0.5, "home", 0.9), (0.5, "home", -1.1)]


choices = {"door": range(2), "casino": range(4), "home": []}
casino = ql.model_from_function(outcomes, actions=choices.get, starts=["door"])
gamblers = ql.compare(
    casino, method=["q-learning", "double-q"], alpha=0.1, epsilon=0.1, episodes=30, seeds=300
)
for result in gamblers.results:
    print(f"   {result['method']:10} still enters in {1 - result['optimal_share']:.0%} of 300 runs")

figure = new_figure(8, 8.6)
for (title, q), axes in zip(wrong_tables.items(), figure.subplots(2, 2).flat, strict=True):
    at_fault = ~ql.greedy_matches(q, exact) & model.reachable
    draw_map(axes, maze, q.max(axis=1), ql.optimal_actions(q), wrong=at_fault, title=title)
Path("figures").mkdir(exist_ok=True)
figure.savefig("figures/mistakes.png")
print("\nSaved figures/mistakes.png, with a ring round each wrong arrow")
