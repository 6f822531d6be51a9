"""Time every feature, through Python and the command line. Usage: features.py [FEATURE...]

Each is timed on a small input, a usual one and one ten times larger. Python figures are a second
call in a running process. Command-line figures are whole processes: cold with an empty cache of
compiled code (on the usual input only), and warm.
"""

import json
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from harness import measure, print_table, run

SIZES = {"small": 100, "usual": 10_000, "large": 100_000}  # states; other amounts grow with them
STEPS_A_STATE, ROWS_A_STATE, SEEDS_A_STATE = 1000, 50, 0.01
COMPARED = {"method": ["q-learning", "sarsa"], "alpha": 0.5, "epsilon": 0.1, "episodes": 200}


def prepare(folder, states):
    """Inputs that nothing was tuned to: a wide map with walls, and a ring with three actions."""
    import q_learning as ql
    from q_learning.problems.csv_text import write_csv

    folder, states, rng = Path(folder), int(states), np.random.default_rng(int(states))
    height = int((states / 2.7) ** 0.5)
    cells = np.where(rng.random((height, 3 * height)) < 0.1, "#", ".")
    cells[0], cells[:, -1] = ".", "."
    cells[0, 0], cells[-1, -1] = "S", "G"
    (folder / "world.map").write_text("\n".join([*map("".join, cells), "", "G 20", "slip 0.15"]))

    state, action, outcome = np.indices((states, 3, 4)).reshape(3, -1)
    model = {
        "state": state,
        "action": action,
        "next_state": (state + outcome * action - 2) % states,
    }
    model |= {"probability": (outcome + 1) / 10, "reward": rng.normal(size=state.size).round(3)}
    write_csv(folder / "model.csv", model)
    drawn = rng.integers(states * 3, size=states * ROWS_A_STATE)
    drawn = 4 * drawn + rng.choice(4, drawn.size, p=np.arange(1, 5) / 10)
    write_csv(folder / "log.csv", {k: v[drawn] for k, v in model.items() if k != "probability"})

    trained = ql.train(folder / "world.map", steps=states * STEPS_A_STATE, out=folder / "run")
    np.save(folder / "q.npy", trained.q)
    print("{}")


def commands(states):
    seeds = max(int(states * SEEDS_A_STATE), 2)
    return {
        "read a map": "inspect world.map",
        "read a table": "inspect model.csv",
        "solve a map": "solve world.map",
        "solve a table": "solve model.csv",
        "train": f"train world.map --steps {states * STEPS_A_STATE}",
        "verdict": "check world.map q.npy --gamma 1",
        "export": "export run out.csv --force",
        "figures": "solve world.map --figures figures",
        "report": "report run --out page.html",
        "fit": "fit log.csv",
        "compare": "compare cliff --method q-learning,sarsa --alpha 0.5 --epsilon 0.1 "
        f"--episodes 200 --seeds {seeds}",
    }


def python_worker(folder, states, *features):
    import q_learning as ql

    folder, states = Path(folder), int(states)
    world, table, saved = folder / "world.map", folder / "model.csv", ql.load(folder / "run")
    calls = {
        "read a map": lambda: ql.inspect(world),
        "read a table": lambda: ql.inspect(table),
        "solve a map": lambda: ql.solve(world),
        "solve a table": lambda: ql.solve(table),
        "train": lambda: ql.train(world, steps=states * STEPS_A_STATE),
        "verdict": lambda: ql.check(world, folder / "q.npy", gamma=1),
        "save": lambda: saved.save(tempfile.mkdtemp(dir=folder)),
        "load": lambda: ql.load(folder / "run"),
        "act, 10,000 calls": lambda: [saved.act((0, 0)) for _ in range(10_000)],
        "export": lambda: saved.export(folder / "out.csv"),
        "figures": lambda: ql.save_figures(ql.solve(world), folder / "figures"),
        "report": lambda: ql.report(saved, folder / "page.html"),
        "fit": lambda: ql.fit(folder / "log.csv"),
        "compare": lambda: ql.compare(
            "cliff", seeds=max(int(states * SEEDS_A_STATE), 2), **COMPARED
        ),
    }
    seconds = {}
    for name in features or calls:
        if name in calls:
            calls[name]()
            started = time.perf_counter()
            calls[name]()
            seconds[name] = time.perf_counter() - started
    print(json.dumps({"seconds": seconds}))


def main(*features):
    qlearn, table = Path(sys.executable).with_name("qlearn"), {}
    for size, states in SIZES.items():
        with tempfile.TemporaryDirectory() as folder:
            measure(__file__, "prepare", folder, states, one_core=False)
            found = measure(__file__, "python_worker", folder, states, *features, one_core=False)
            for name, seconds in found["seconds"].items():
                row = table.setdefault(name, {})
                row[f"Python, {size}"] = seconds
                if line := commands(states).get(name):
                    command, where = [qlearn, *line.split()], {"cwd": folder, "one_core": False}
                    row[f"qlearn, {size}"] = run(command, succeeds=(0, 1), **where)[0]
                    if size == "usual":
                        empty = {"NUMBA_CACHE_DIR": tempfile.mkdtemp(dir=folder)}
                        row["qlearn, cold"] = run(command, succeeds=(0, 1), env=empty, **where)[0]
                print(name, row, file=sys.stderr, flush=True)
    columns = [f"{way}, {size}" for way in ("Python", "qlearn") for size in SIZES] + [
        "qlearn, cold"
    ]
    rows = [
        [name, *(f"{row[c]:.3f}" if c in row else "" for c in columns)]
        for name, row in table.items()
    ]
    print_table(["Seconds", *columns], rows)


if __name__ == "__main__":
    if sys.argv[1:2] in (["prepare"], ["python_worker"]):
        globals()[sys.argv[1]](*sys.argv[2:])
    else:
        main(*sys.argv[1:])
