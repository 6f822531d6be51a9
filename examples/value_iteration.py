"""Value iteration on the maze: news of the exits travels one cell a sweep."""

import math
from pathlib import Path

import q_learning as ql
from q_learning.views.drawing import new_figure
from q_learning.views.map_drawing import draw_map

GAMMA, TOLERANCE = 0.95, 1e-10
maze = ql.maze()
start = maze.start_state
Path("figures").mkdir(exist_ok=True)

print("Sweep by sweep, from a table of zeros")
sweeps = ql.value_iteration(maze, GAMMA, keep_tables=True)
figure = new_figure(9, 9.6)
panels = figure.subplots(3, 3).flat
for number, (q, change) in enumerate(zip(sweeps.tables, sweeps.changes, strict=True), 1):
    print(f"  {number}: largest change {change:7.4f}, the start is worth {q[start].max():7.4f}")
    arrows = ql.optimal_actions(q)
    draw_map(next(panels), maze, q.max(axis=1), arrows, limits=(-3, 12), title=f"Sweep {number}")
figure.savefig("figures/sweeps.png")

print("\nA route of k moves to an exit worth R is worth -(1 - g^(k-1)) / (1 - g) + g^(k-1) R")
figure = new_figure(8, 4.4)
for gamma, axes in zip((0.8, GAMMA), figure.subplots(1, 2), strict=True):
    far, near = ql.route_value(6, 12, gamma), ql.route_value(2, 3, gamma)
    exact = ql.value_iteration(maze, gamma)
    print(
        f"  gamma {gamma}: {far:.4f} to G in 6 moves, {near:.4f} to E in 2; "
        f"value iteration says {exact.values[start]:.4f}"
    )
    arrows = ql.optimal_actions(exact.q)
    draw_map(axes, maze, exact.values, arrows, limits=(-3, 12), title=f"gamma {gamma}")
figure.savefig("figures/discounts.png")

# Each sweep's change is at most gamma times the last one's. Episodes that end do better.
print(f"\nSweeps until no entry changes by {TOLERANCE:g}, when a fifth of all moves slip")
slippery = ql.maze(slip=0.2)
for gamma in (0.5, 0.8, 0.9, 0.95, 0.99):
    needed = ql.value_iteration(slippery, gamma, tolerance=TOLERANCE)
    bound = 1 + math.ceil(math.log(TOLERANCE / needed.changes[0], gamma))
    print(f"  gamma {gamma:<4}: {needed.sweeps} sweeps; the worst case is {bound:,}")

print("\nSaved figures/sweeps.png and figures/discounts.png")
