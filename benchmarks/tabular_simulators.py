"""Does ``train`` learn real simulators with no flags?

Usage: tabular_simulators.py [SEEDS] [NAME...]
"""

import sys
import time

import gymnasium as gym
import numpy as np
from harness import HERE, print_table

import q_learning as ql

sys.path.append(str(HERE.parent / "tests"))
from simulators import blackjack_value


def blackjack(seed):
    """The policy's exact value; the optimum is -0.0431."""
    run = ql.train("Blackjack-v1", seed=seed)
    return run, blackjack_value(run)


def fickle_taxi(seed):
    """The mean return, less that of plain Taxi's optimal policy on the same fickle episodes."""
    fickle = {"env_args": {"fickle_passenger": True}}
    run = ql.train("Taxi-v4", seed=seed, **fickle)
    ours, best = (
        ql.evaluate(r, "Taxi-v4", episodes=2000, **fickle) for r in (run, ql.solve("Taxi-v4"))
    )
    return run, ours.mean_return - best.mean_return


def scaled_lake(seed):
    """FrozenLake with rewards times 100. The policy's exact value; the optimum is 54.20."""
    run = ql.train(
        gym.wrappers.TransformReward(gym.make("FrozenLake-v1"), lambda r: 100 * r), seed=seed
    )
    model = ql.model_from_gymnasium("FrozenLake-v1")
    return run, 100 * ql.evaluate_policy(model, run.policy, 0.99)[0]


def cartpole(seed):
    run = ql.train("CartPole-v1", bins="auto", seed=seed)
    return run, run.verdict.mean_return


def mountain_car(seed):
    run = ql.train("MountainCar-v0", bins="auto", seed=seed)
    return run, run.verdict.mean_return


def main(seeds=5, *names):
    rows = []
    for name in names or ("blackjack", "fickle_taxi", "scaled_lake", "cartpole", "mountain_car"):
        started, scores, steps = time.process_time(), [], []
        for seed in range(int(seeds)):
            run, score = globals()[name](seed)
            scores.append(f"{score:.4g}")
            steps.append(run.steps)
            print(name, seed, score, run.steps, run.verdict.stopped, file=sys.stderr, flush=True)
        seconds = (time.process_time() - started) / int(seeds)
        rows.append(
            [
                name,
                ", ".join(scores),
                f"{np.median(steps):,.0f}",
                f"{max(steps):,}",
                f"{seconds:.0f}",
            ]
        )
    print_table(["Problem", "Scores", "Median steps", "Most steps", "Mean CPU seconds"], rows)


if __name__ == "__main__":
    main(*sys.argv[1:])
