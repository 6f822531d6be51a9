"""Discrete CQL beside d3rlpy, on one core: updates a second, and the score on a CartPole log.

    python benchmarks/offline_cql.py [speed|score]

The log mixes 200 episodes of a hand-made controller under several amounts of randomness.
"""

import json
import sys
import tempfile
import time
from pathlib import Path

import gymnasium
import numpy as np
from harness import measure, peer_python, print_table

D3RLPY = ("torch==2.13.0", "d3rlpy>=2.8")
HIDDEN, BATCH, SECONDS = (256, 256), 256, 4
# Chance of a random action: episodes.
MIXTURE = {1.0: 80, 0.8: 50, 0.65: 40, 0.5: 20, 0.2: 10}
SEEDS, EPISODES, PEER_UPDATES = range(2), 20, 10_000


def episodes(act, count, seed):
    """Each step as (state, action, reward, next state, terminated, truncated)."""
    env, steps = gymnasium.make("CartPole-v1"), []
    for episode in range(count):
        state, over = env.reset(seed=seed + episode)[0], False
        while not over:
            action = int(act(state))
            following, reward, ended, cut, _ = env.step(action)
            steps.append((state, action, reward, following, ended, cut and not ended))
            state, over = following, ended or cut
    return steps


def write_log(path):
    rng, steps = np.random.default_rng(0), []
    for epsilon, count in MIXTURE.items():

        def act(state, epsilon=epsilon):
            return rng.integers(2) if rng.random() < epsilon else state @ (0.1, 0.5, 10, 2) > 0

        steps += episodes(act, count, len(steps))
    np.savez(path, *map(np.array, zip(*steps, strict=True)))
    return len(steps)


def score(act):
    return len(episodes(act, EPISODES, 10**6)) / EPISODES


def pace(update):
    """Updates a second, from the best of several stretches. ``update`` says how many it made."""
    update()
    rates = []
    for _ in range(SECONDS):
        started, done = time.perf_counter(), 0
        while time.perf_counter() - started < 1:
            done += update()
        rates.append(done / (time.perf_counter() - started))
    return max(rates)


def ours(job, seed, state, action, reward, following, ended, cut):
    import q_learning as ql

    log = {"action": action, "reward": reward, "terminated": ended, "truncated": cut}
    log |= {f"state_{k}": column for k, column in enumerate(state.T)}
    log |= {f"next_state_{k}": column for k, column in enumerate(following.T)}
    if job == "score":
        run = ql.fit(log, seed=seed)
        real = ql.evaluate(run, "CartPole-v1", episodes=EPISODES).policy_value
        return {"score": score(run.act), "estimate": run.verdict.policy_value, "value": real}
    marks = []

    def watch(status):
        if not marks or time.perf_counter() - marks[-1][0] >= 1:
            marks.append((time.perf_counter(), status.done))
        return len(marks) > SECONDS

    plain = {"layer_norm": False, "holdout": 0, "updates": 10**6}
    ql.fit(log, hidden=HIDDEN, batch_size=BATCH, callback=watch, **plain)
    seconds, updates = np.diff(marks, axis=0).T
    return {"pace": (updates / seconds).max()}


def theirs(job, seed, state, action, reward, _, ended, cut):
    import d3rlpy
    import torch

    torch.set_num_threads(1)
    d3rlpy.seed(seed)
    data = d3rlpy.dataset.MDPDataset(state, action, reward, ended, cut)
    if job == "speed":
        encoder = d3rlpy.models.VectorEncoderFactory(HIDDEN)
        cql = d3rlpy.algos.DiscreteCQLConfig(batch_size=BATCH, encoder_factory=encoder).create()
        cql.build_with_dataset(data)
        return {"pace": pace(lambda: bool(cql.update(data.sample_transition_batch(BATCH))))}
    # Its defaults are for Atari. These give it our scaling, step size and target period.
    cql = d3rlpy.algos.DiscreteCQLConfig(
        learning_rate=1e-3,
        batch_size=64,
        target_update_interval=100,
        encoder_factory=d3rlpy.models.VectorEncoderFactory((128, 128)),
        observation_scaler=d3rlpy.preprocessing.StandardObservationScaler(),
    ).create()
    quiet = {"logger_adapter": d3rlpy.logging.NoopAdapterFactory(), "show_progress": False}
    cql.fit(data, PEER_UPDATES, PEER_UPDATES, **quiet)
    return {"score": score(lambda state: cql.predict(state[None])[0])}


def main(jobs, path):
    rows, python = write_log(path), peer_python("d3rlpy", *D3RLPY)

    def both(job, seed):
        arguments = job, seed, path
        own = measure(__file__, "ours", *arguments)
        return own, measure(__file__, "theirs", *arguments, python=python)

    if "speed" in jobs:
        own, peer = (run["pace"] for run in both("speed", 0))
        print_table(
            ["Ours", "d3rlpy", "Ratio"], [[f"{own:,.0f}", f"{peer:,.0f}", f"{own / peer:.1f}"]]
        )
    if "score" in jobs:
        print(f"{rows:,} rows; the logged episodes score {rows / sum(MIXTURE.values()):.1f}")
        table = []
        for seed in SEEDS:
            own, peer = both("score", seed)
            figures = own["score"], peer["score"], own["estimate"], own["value"]
            table.append([seed, *(f"{figure:.1f}" for figure in figures)])
        print_table(["Seed", "Ours", "d3rlpy", "Our estimate", "Our measured value"], table)


if __name__ == "__main__":
    if sys.argv[1:2] in (["ours"], ["theirs"]):
        side, job, seed, path = sys.argv[1:]
        work = ours if side == "ours" else theirs
        print(json.dumps(work(job, int(seed), *np.load(path).values())))
    else:
        with tempfile.TemporaryDirectory() as scratch:
            main(sys.argv[1:] or ["speed", "score"], Path(scratch, "log.npz"))
