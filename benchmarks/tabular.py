"""Tabular speed, through the public ``train``. Usage: tabular.py compiled|large|stepped|process"""

import json
import sys
import tempfile
import time
from pathlib import Path

from harness import HERE, best_seconds, measure, peer_python, print_table, run

TOY_TEXT = ("CliffWalking-v1", "FrozenLake8x8-v1", "Taxi-v4")
PLAIN = {"alpha": 0.1, "epsilon": 0.1, "gamma": 0.99}
VARIANTS = {
    "Q-learning": {},
    "SARSA": {"method": "sarsa"},
    "Expected SARSA": {"method": "expected-sarsa"},
    "Double Q-learning": {"method": "double-q"},
    "1 / n^0.6": {"alpha": 1, "alpha_power": 0.6},
    "51 / (50 + n)": {"alpha": 1, "alpha_offset": 50},
}


def peer(*arguments):
    python = peer_python("tabular", "jax", "gymnasium")
    return measure(HERE / "tabular_peers.py", *arguments, python=python)


def compiled_worker(name, steps=5 * 10**7):
    import q_learning as ql

    rates = {}
    for title, named in VARIANTS.items():
        ql.train(name, steps=10, **PLAIN | named)
        timed = lambda: ql.train(name, steps=steps, **PLAIN | named)  # noqa: B023, E731
        rates[title] = steps / best_seconds(timed, 1 if named else 2)
    print(json.dumps(rates))


def compiled():
    against, among = [], []
    for name in TOY_TEXT:
        ours = measure(__file__, "compiled_worker", name)
        scan, loop, rate = (
            peer("jax_scan", name)["rate"],
            peer("numpy_loop", name)["rate"],
            ours["Q-learning"],
        )
        against.append(
            [name, f"{rate / 1e6:.1f} million", f"{scan / 1e6:.1f} million", f"{rate / scan:.1f}"]
        )
        against[-1] += [f"{loop / 1e3:.0f} thousand", f"{rate / loop:.0f}"]
        among.append([name, *(f"{rate / ours[title]:.2f}" for title in list(VARIANTS)[1:])])
    print_table(["Steps a second", "Ours", "jax.lax.scan", "Ratio", "NumPy loop", "Ratio"], against)
    print_table(["Time against Q-learning's", *list(VARIANTS)[1:]], among)


def large_worker(steps=2 * 10**8):
    import q_learning as ql

    ql.train("maze", steps=10, **PLAIN)
    rows = ["S" + "." * 999, *["." * 1000] * 998, "." * 999 + "G", "", "G 0", "slip 0.1"]
    world, moments = ql.parse_map("\n".join(rows)), []

    def note(status):
        if status.task == "Training":
            moments.append((time.perf_counter(), status.done))

    seconds = best_seconds(lambda: ql.train(world, steps=steps, callback=note, **PLAIN), 1)
    (began, first), (ended, last) = moments[0], moments[-1]
    print(json.dumps({"rate": (last - first) / (ended - began), "seconds": seconds}))


def large():
    found = measure(__file__, "large_worker")
    row = [
        f"{found['rate'] / 1e6:.1f} million",
        f"{found['seconds']:.1f}",
        f"{found['peak_bytes'] / 1e9:.2f}",
    ]
    print_table(["Steps a second while learning", "Seconds, with the verdict", "Peak GB"], [row])


def stepped_worker(name, steps=300_000):
    """Time ``train``, verdict included, and the environment alone on training's own actions."""
    import gymnasium as gym

    import q_learning as ql

    steps, calls = steps // (3 if name == "Blackjack-v1" else 1), []

    class Recording(gym.Wrapper):
        def reset(self, **named):
            calls.append(named)
            return self.env.reset(**named)

        def step(self, action):
            calls.append(action)
            return self.env.step(action)

    def train(env):
        ql.train(ql.GymnasiumEnvironment(env), steps=steps, **PLAIN)

    def alone(env):
        for call in calls:
            if type(call) is dict:
                env.reset(**call)
            else:
                env.step(call)

    train(Recording(gym.make(name)))
    made = [index for index, call in enumerate(calls) if type(call) is not dict]
    del calls[made[steps - 1] + 1 :]  # the verdict's episodes count against training alone
    pairs = [
        [best_seconds(lambda w=work: w(gym.make(name)), 1) for work in (train, alone)]
        for _ in range(2)
    ]
    ours, bare = (min(seconds) for seconds in zip(*pairs, strict=True))
    print(json.dumps({"ours": steps / ours, "alone": steps / bare}))


def stepped():
    rows = []
    for name in (*TOY_TEXT, "Blackjack-v1"):
        found = measure(__file__, "stepped_worker", name)
        rates = [f"{found[key] / 1e3:.0f} thousand" for key in ("ours", "alone")]
        rows.append([name, *rates, f"{found['ours'] / found['alone']:.0%}"])
    print_table(["Steps a second", "Training", "env.step alone", "Share"], rows)


def process():
    qlearn = Path(sys.executable).with_name("qlearn")
    with tempfile.TemporaryDirectory() as folder:

        def seconds(*arguments):
            return run([qlearn, *arguments], cwd=folder, env={"NUMBA_CACHE_DIR": folder})[0]

        textbook = ("train", "--preset", "textbook")
        first, warm = seconds(*textbook), min(seconds(*textbook) for _ in range(3))
        script = min(peer("textbook_script")["process_seconds"] for _ in range(2))
        row = [first, warm, script, warm / script, min(seconds("--help") for _ in range(3))]
    print_table(
        ["First run", "Later runs", "NumPy script", "Ratio", "--help"], [[f"{x:.2f}" for x in row]]
    )


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
