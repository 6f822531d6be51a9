"""Q-learning on paper: two episodes in the maze, eleven updates, every number shown."""

from itertools import count
from pathlib import Path

import numpy as np

import q_learning as ql
from q_learning.views.drawing import new_figure
from q_learning.views.map_drawing import draw_map

ALPHA, GAMMA = 0.4, 0.95
EPISODES = ["up right up down left right right", "down left right right"]
maze = ql.maze()
model, start = maze.model, maze.start_state

q, figure = np.zeros((maze.n_states, maze.n_actions)), new_figure(8, 4.4)
print("  state   action  reward  bootstrap  target  TD error     old     new")
for number, (moves, axes) in enumerate(zip(EPISODES, figure.subplots(1, 2), strict=True), 1):
    updates = ql.replay_episode(maze, q, moves.split(), alpha=ALPHA, gamma=GAMMA)
    print(f"Episode {number}")
    for u in updates:
        print(
            f"  {maze.cell_name(u.state)}  {model.actions[u.action]:6}  {u.reward:6g}  "
            f"{u.bootstrap:9g}  {u.target:6.3g}  {u.td_error:8.3g}  {u.old:6.3g}  {u.new:6.3g}"
        )
    route = [start, *(u.next_state for u in updates)]
    arrows, title = ql.optimal_actions(q), f"After episode {number}"
    draw_map(axes, maze, q.max(axis=1), arrows, route=route, limits=(-1, 4), title=title)
Path("figures").mkdir(exist_ok=True)
figure.savefig("figures/episodes.png")

# The whole algorithm, with nothing from the library but the maze.
bare, rng = np.zeros_like(q), np.random.default_rng(0)
for moves in EPISODES:
    state = model.reset(rng)
    for action in map(["up", "right", "down", "left"].index, moves.split()):
        next_state, reward, terminal = model.step(state, action, rng)
        target = reward if terminal else reward + GAMMA * bare[next_state].max()
        bare[state, action] += ALPHA * (target - bare[state, action])
        state = next_state
print(f"\nA bare NumPy loop gives the same table: {np.array_equal(bare, q)}")

print("\nA move into G always has the target 12, so each update leaves 1 - alpha of the gap")
table = np.zeros((1, 1))
for n in count(1):
    entry = ql.q_learning_update(table, 0, 0, 12, 0, alpha=ALPHA, gamma=GAMMA, terminal=True).new
    if n <= 3:
        print(f"  update {n}: {entry:.4f} = 12 (1 - {1 - ALPHA:g}^{n})")
    if 12 - entry < 5e-5:
        print(f"  It takes {n} updates to be right to four decimals.")
        break

chances = ql.epsilon_greedy_probabilities(q[start], 0.2)
print(f"\nThe start's row is now {q[start]}. At epsilon 0.2 its chances are {chances}.")
for draws in ((0.37, 0.1), (0.13, 0.1)):
    action = model.actions[ql.epsilon_greedy(q[start], 0.2, draws=draws)]
    print(f"  A draw of {draws[0]} {'explores' if draws[0] < 0.2 else 'exploits'}: {action}")

print("\nSaved figures/episodes.png")
