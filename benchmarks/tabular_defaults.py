"""Does ``train`` find the right policy with no tuning?

    python benchmarks/tabular_defaults.py [SEEDS] [NAME...]
    python benchmarks/tabular_defaults.py methods

Each problem is trained from several seeds, and the greedy policy is graded exactly.
"""

import sys
import time

import numpy as np
from harness import print_table

import q_learning as ql
from q_learning.tabular.settings import METHODS


def random_map(size, index):
    """The ``index``th map with 5% traps whose optimal policy reaches the goal 9 times in 10."""
    rng = np.random.default_rng(size)
    while True:
        cells = np.where(rng.random((size, size)) < 0.05, "T", ".")
        cells[0, 0], cells[-1, -1] = "S", "G"
        if not (cells == "T").any():
            continue
        world = ql.GridWorld(cells, {"G": 0, "T": -200}, slip=0.1, gamma=1.0)
        if ql.evaluate_greedy(world, ql.solve(world).q).exit_shares["G"] >= 0.9:
            if not index:
                return world
            index -= 1


PROBLEMS = {
    "shortcut": lambda seed: ql.shortcut(),
    "maze": lambda seed: ql.maze(),
    "cliff": lambda seed: ql.cliff_walk(),
    "shortcut, slip 0": lambda seed: ql.shortcut(slip=0),
    "FrozenLake 4x4": lambda seed: "FrozenLake-v1",
    "FrozenLake 8x8": lambda seed: "FrozenLake8x8-v1",
    "Taxi": lambda seed: "Taxi-v4",
    "rainy Taxi": lambda seed: ql.open_problem(
        "Taxi-v4", ql.ProblemOptions(env_args={"is_rainy": True})
    ),
    "slippery cliff": lambda seed: "CliffWalkingSlippery-v1",
    "random 10x10": lambda seed: random_map(10, seed),
    "random 25x25": lambda seed: random_map(25, seed),
    "random 50x50": lambda seed: random_map(50, seed % 5),
}


def main(seeds=20, *names):
    rows = []
    for name in names or PROBLEMS:
        losses, steps, seconds = [], [], []
        for seed in range(int(seeds)):
            problem = PROBLEMS[name](seed)
            started = time.process_time()
            verdict = ql.train(problem, seed=seed).verdict
            seconds.append(time.process_time() - started)
            losses.append(verdict.policy_loss / abs(verdict.optimal_value))
            steps.append(verdict.steps)
        within = f"{sum(loss <= 0.01 for loss in losses)} of {seeds}"
        rows.append(
            [
                name,
                within,
                f"{max(losses):.3%}",
                f"{np.median(steps):,.0f}",
                f"{np.median(seconds):.2f}",
            ]
        )
        print(rows[-1], file=sys.stderr, flush=True)
    print_table(["Problem", "Within 1%", "Worst loss", "Median steps", "Median CPU seconds"], rows)


def methods(seeds=5):
    """The median loss of each other method."""
    names = ["maze", "cliff", "shortcut, slip 0", "FrozenLake 8x8", "rainy Taxi", "random 10x10"]
    rows = []
    for method in METHODS[1:]:
        rows.append([f"`{method}`"])
        for name in names:
            runs = (ql.train(PROBLEMS[name](s), method=method, seed=s) for s in range(seeds))
            losses = [run.verdict.policy_loss / abs(run.verdict.optimal_value) for run in runs]
            rows[-1].append(f"{np.median(losses):.1%}")
    print_table(["Median loss", *names], rows)


if __name__ == "__main__":
    methods() if sys.argv[1:] == ["methods"] else main(*sys.argv[1:])
