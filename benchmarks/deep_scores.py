"""What the deep agent's defaults score on the classic tasks, and how soon.

    python benchmarks/deep_scores.py defaults [TASK ...]   five seeds, no settings named
    python benchmarks/deep_scores.py zoo [TASK ...]        Stable-Baselines3, tuned for each task
    python benchmarks/deep_scores.py presets               every method on CartPole

Seconds are processor time of a whole process on one core, imports and compilation included.
LunarLander needs ``pip install "gymnasium[box2d]"``.
"""

import json
import sys
import time
from statistics import median

from deep_peers import TORCH
from harness import HERE, measure, peer_python, print_table

SCORES = {"CartPole-v1": 500, "Acrobot-v1": -85, "MountainCar-v0": -110, "LunarLander-v3": 240}
SEEDS = range(5)


def worker(task, seed, method=None):
    import q_learning as ql

    reached = []

    def watch(status):
        if not reached and status.figures.get("greedy", -1e9) >= SCORES[task]:
            reached.append(time.process_time())

    run = ql.train(task, seed=int(seed), method=method, callback=watch)
    passing = run.curve["steps"][run.curve["score"] >= SCORES[task]]
    result = {
        "return": run.verdict.mean_return,
        "steps": run.steps,
        "seconds": time.process_time(),
        "steps to score": int(passing[0]) if reached else float("inf"),
        "seconds to score": reached[0] if reached else float("inf"),
    }
    print(task, seed, method or "", result, file=sys.stderr)
    return result


def defaults(*tasks):
    columns, rows = ("return", "steps to score", "seconds to score", "steps", "seconds"), []
    for task in tasks or SCORES:
        runs = [measure(__file__, "worker", task, seed) for seed in SEEDS]
        medians = [f"{median(run[name] for run in runs):,.1f}" for name in columns]
        rows.append([task, ", ".join(f"{run['return']:.1f}" for run in runs), *medians])
    print_table(["Task", "Each seed", *(f"Median {name}" for name in columns)], rows)


def zoo(*tasks):
    python, rows = peer_python("torch", *TORCH), []
    for task in tasks or SCORES:
        for seed in SEEDS if task == "CartPole-v1" else [0]:  # the others take minutes a seed
            run = measure(HERE / "deep_peers.py", "zoo", task, SCORES[task], seed, python=python)
            figures = f"{run['best']:.1f}", f"{run['steps']:,}", f"{run['seconds']:.1f}"
            rows.append([task, seed, *figures])
    print_table(["Task", "Seed", "Best of 10 episodes", "Steps", "Seconds"], rows)


def presets():
    from q_learning.deep.settings import METHODS

    runs = {method: measure(__file__, "worker", "CartPole-v1", 0, method) for method in METHODS}
    rows = [
        [m, f"{r['return']:.1f}", f"{r['steps']:,}", f"{r['seconds']:.1f}"] for m, r in runs.items()
    ]
    print_table(["Method", "Return", "Steps", "Seconds"], rows)


if __name__ == "__main__":
    job, *arguments = sys.argv[1:] or ["defaults"]
    if job == "worker":
        print(json.dumps(worker(*arguments)))
    else:
        {"defaults": defaults, "zoo": zoo, "presets": presets}[job](*arguments)
