"""Learning curves on MinAtar, three seeds, with no settings named but the length.

python benchmarks/deep_minatar.py METHOD GAME FRAMES [FOLDER]

GAME is Breakout or SpaceInvaders. Runs that are kept in FOLDER are made longer, not made again.
"""

import sys
from pathlib import Path

import numpy as np
from harness import print_table

import q_learning as ql

SEEDS = range(3)
WINDOW = 50_000


def training_curve(run):
    """The mean return, exploration included, of the episodes that ended in each window."""
    windows = (np.cumsum(run.lengths) - 1) // WINDOW
    return np.bincount(windows, run.returns) / np.bincount(windows)


def train(method, game, frames, seed, folder):
    out = folder and Path(folder, f"{game}-{method}-{seed}")
    if out and out.exists():
        return ql.train(resume=out, steps=frames)
    return ql.train(f"MinAtar/{game}-v0", method=method, steps=frames, seed=seed, out=out)


def main(method, game, frames, folder=None):
    curves, greedy = [], []
    for seed in SEEDS:
        run = train(method, game, int(frames), seed, folder)
        curves.append(training_curve(run))
        greedy.append(run.verdict.mean_return)
        print(method, game, seed, greedy[-1], curves[-1].round(1).tolist(), file=sys.stderr)
    mean = np.mean(curves, axis=0)
    header = [f"{WINDOW * (i + 1) // 1000}k" for i in range(len(mean))]
    scores = f"{np.mean(greedy):.1f} ({', '.join(f'{score:.1f}' for score in greedy)})"
    row = [f"{game}, {method}", scores, *(f"{score:.1f}" for score in mean)]
    print_table(["Run", "Greedy, 100 episodes (each seed)", *header], [row])


if __name__ == "__main__":
    main(*sys.argv[1:])
