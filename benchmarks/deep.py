"""Steps a second of the deep agent beside its peers, at one update a step on one core.

    python benchmarks/deep.py [A] [B] [C] [--also PYTHON]

``--also`` names another interpreter with q_learning[deep,minatar] installed, such as one with the
newest JAX.
"""

import argparse
import json
import sys

import deep_peers as peers
from harness import HERE, measure, peer_python, print_table

SECONDS = 3
BLOCKS = {"A": 32, "B": 8, "C": 32}  # the agent's defaults
PEERS = {"A": ("sb3", "rejax"), "B": ("sb3", "rejax"), "C": ("tianshou",)}
USUAL, MILLION = 50_000, 1_000_000


def worker(workload, block, replay_size):
    import jax

    import q_learning as ql
    from q_learning.deep.preparing import prepare
    from q_learning.deep.settings import DeepSettings

    work = dict(peers.WORKLOADS[workload])
    problem = ql.open_problem(work.pop("env"))
    method = (
        {"method": "rainbow"} if workload == "C" else {"method": "dqn", "epsilon": peers.EPSILON}
    )
    settings = DeepSettings(
        **work | method,
        block=block,
        replay_size=replay_size,
        updates_per_step=1,
        warmup_steps=peers.WARMUP,
        target_period=peers.TARGET_PERIOD,
        learning_rate=peers.LEARNING_RATE,
        eval_period=0,
    )
    learner = prepare(problem, settings).learner
    while not learner.updates:
        learner.advance()
    if replay_size == MILLION:
        fill(learner.replay)

    def advance():
        before = learner.updates
        learner.advance()
        return learner.updates - before

    return peers.rate(advance, SECONDS) | {"jax": jax.__version__}


def fill(replay):
    """Repeat what replay holds until it is full, so that sampling ranges over all of its memory."""
    import numpy as np

    used, arrays = replay.used, replay.stored()
    for name, array in arrays.items():
        if array.ndim and len(array) == used:
            arrays[name] = np.resize(array, (replay.size, *array.shape[1:]))
    replay.restore(arrays)


def compare(workload, pythons):
    block, results = BLOCKS[workload], []
    for peer in PEERS[workload]:
        python = peer_python(
            *(("rejax", *peers.REJAX) if peer == "rejax" else ("torch", *peers.TORCH))
        )
        for size in (1, block):
            arguments = (peer, workload, size, USUAL, SECONDS)
            results.append((peer, size, measure(HERE / "deep_peers.py", *arguments, python=python)))
    rows = [
        [name, size, f"{USUAL:,}", f"{r['rate']:,.0f}"] + [""] * len(results)
        for name, size, r in results
    ]
    cases = [(python, block, size) for python in pythons for size in (USUAL, MILLION)]
    for python, size, replay_size in [*cases, (pythons[0], 1, USUAL)]:
        ours = measure(__file__, "worker", workload, size, replay_size, python=python)
        ratios = [f"{ours['rate'] / r['rate']:.1f}" for _, _, r in results]
        name = f"q_learning, JAX {ours['jax']}"
        rows.append([name, size, f"{replay_size:,}", f"{ours['rate']:,.0f}", *ratios])
    against = [f"x {name}, {size}" for name, size, _ in results]
    print_table([f"Workload {workload}", "Block", "Replay", "Steps/s", *against], rows)


if __name__ == "__main__":
    if sys.argv[1:2] == ["worker"]:
        print(json.dumps(worker(sys.argv[2], *map(int, sys.argv[3:]))))
    else:
        parser = argparse.ArgumentParser(description=__doc__)
        parser.add_argument("workloads", nargs="*", default=list(BLOCKS))
        parser.add_argument("--also", action="append", default=[])
        options = parser.parse_args()
        for workload in options.workloads:
            compare(workload, [sys.executable, *options.also])
