"""How close each value head comes to answers that are known exactly. Three seeds each.

python benchmarks/deep_values.py [maze] [distribution] [routes]
"""

import itertools
import sys

import numpy as np
from harness import print_table

import q_learning as ql

SEEDS = range(3)
# A random walk covers every pair, and one-step targets do not depend on the behaviour.
SETTINGS = {"epsilon": 1, "hidden": (64,), "batch_size": 128, "updates_per_step": 0.125}
SETTINGS |= {"learning_rate": 5e-4, "replay_size": 200_000, "eval_period": 0}

# Beside the cliff the way is short, and a slip is costly. A fall ends the episode.
LEDGE = """
.....
.###.
S...G
##T##

G 20
T -20
slip 0.2
gamma 0.95
"""


def maze_errors():
    rows, world = [], ql.maze(slip=0.2)
    for method in ("dqn", "c51", "qr-dqn", "iqn"):
        runs = [ql.train(world, method=method, steps=100_000, seed=s, **SETTINGS) for s in SEEDS]
        figures = ("max_error", "mean_error", "policy_loss")
        rows.append([method, *(f"{max(r.verdict.figures[f] for r in runs):.2f}" for f in figures)])
    print_table(["Method", "Largest error", "Mean error", "Policy's loss"], rows)


def distribution_errors():
    """Four fair coins are tossed, one a step, and each head pays 1: the return is binomial."""
    steps = np.repeat(np.arange(4), 2)
    model = ql.TabularModel.from_transitions(steps, 0, steps + 1, 0.5, [0, 1] * 4, start=0)
    levels = (np.arange(1600) + 0.5) / 1600
    truth = np.searchsorted(np.cumsum([1, 4, 6, 4, 1]) / 16, levels)
    rows = []
    for method in ("c51", "qr-dqn", "iqn"):
        distances = []
        for seed in SEEDS:
            run = ql.train(model, method=method, gamma=1, steps=40_000, seed=seed, **SETTINGS)
            (returns,), (chances,) = run.distribution(0)
            quantiles = returns[np.searchsorted(np.cumsum(chances), levels)]
            distances.append(np.abs(quantiles - truth).mean())
        rows.append([method, f"{max(distances):.3f}"])
    print_table(["Method", "Wasserstein distance"], rows)


def routes():
    rows = []
    for slip, risk in itertools.product((0.2, 0.1), ({}, {"risk": "cvar", "risk_level": 0.1})):
        world = ql.parse_map(LEDGE, slip=slip)
        runs = [ql.train(world, method="iqn", steps=40_000, seed=seed, **risk) for seed in SEEDS]
        first_moves = ", ".join(run.act((2, 0)) for run in runs)
        values = ", ".join(f"{run.verdict.policy_value:.2f}" for run in runs)
        rows.append([slip, risk.get("risk", "neutral"), first_moves, values])
    print_table(["Slip", "Attitude", "First move", "Exact value"], rows)


JOBS = {"maze": maze_errors, "distribution": distribution_errors, "routes": routes}

if __name__ == "__main__":
    for job in sys.argv[1:] or JOBS:
        JOBS[job]()
