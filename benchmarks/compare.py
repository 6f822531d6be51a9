"""Time `qlearn compare` as a whole process, on one core and on two.

python benchmarks/compare.py [cliff] [tables] [networks] [loop]
"""

import json
import os
import sys
import tempfile
import time
from pathlib import Path

from harness import measure, print_table, run

CLIFF = "cliff --method q-learning,sarsa --preset textbook --alpha 0.4 --epsilon 0.1 --episodes 500"
JOBS = {
    "cliff": f"{CLIFF} --seeds 1000",
    "tables": f"{CLIFF} --seeds 10000",
    "networks": "CartPole-v1 --method dqn --steps 20000 --eval-episodes 10 --seeds 24",
}
LOOP_SEEDS = 5


def timed(arguments, cores):
    """Seconds, peak bytes of the largest process, and runs.csv, with the default workers."""
    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, sorted(allowed)[:cores])
    try:
        with tempfile.TemporaryDirectory() as folder:
            command = [sys.executable, "-m", "q_learning", "compare", *arguments.split()]
            seconds, peak, _ = run([*command, "--json", "--out", folder], one_core=False)
            return seconds, peak, Path(folder, "runs.csv").read_bytes()
    finally:
        os.sched_setaffinity(0, allowed)


def textbook_loop(seed):
    """One Q-learning run of the cliff job, as a course would write it."""
    import gymnasium
    import numpy as np

    env, rng, q = gymnasium.make("CliffWalking-v1"), np.random.default_rng(seed), np.zeros((48, 4))
    started = time.perf_counter()
    for _ in range(500):
        (state, _), ended = env.reset(), False
        while not ended:
            action = rng.integers(4) if rng.random() < 0.1 else q[state].argmax()
            following, reward, ended, _, _ = env.step(action)
            q[state, action] += 0.4 * (reward + q[following].max() * (not ended) - q[state, action])
            state = following
    return time.perf_counter() - started


def main(names):
    timed(f"{CLIFF} --seeds 2", 1)  # fills the cache of compiled code
    rows = []
    for name in filter(JOBS.__contains__, names):
        (one, peak, first), (two, _, second) = (timed(JOBS[name], cores) for cores in (1, 2))
        same = "yes" if first == second else "NO"
        rows.append([name, f"{one:.1f}", f"{two:.1f}", f"{one / two:.2f}", same, peak >> 20])
    print_table(["Job", "One core, s", "Two cores, s", "Ratio", "Same runs.csv", "Peak MB"], rows)
    if "loop" in names:
        print(f"A NumPy loop over Gymnasium: {measure(__file__, '--loop')['seconds']:.3f} s a run")


if __name__ == "__main__":
    if sys.argv[1:] == ["--loop"]:
        print(json.dumps({"seconds": min(map(textbook_loop, range(LOOP_SEEDS)))}))
    else:
        main(sys.argv[1:] or [*JOBS, "loop"])
