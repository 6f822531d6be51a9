"""Input past a limit of size, or too large for memory, is refused with one message.

One child process runs every case under a cap on its address space, so a case that allocates before
it checks fails there and leaves the machine alone.
"""

import contextlib
import gzip
import importlib.util
import io
import itertools
import json
import os
import re
import subprocess
import sys
import traceback
from pathlib import Path

import duckdb
import gymnasium
import numpy as np
import psutil
import pytest
from gymnasium import spaces

import q_learning as ql
from q_learning.cli.app import run

pytestmark = pytest.mark.skipif(not hasattr(psutil, "RLIMIT_AS"), reason="needs a cap on memory")

ROOM = 10**9  # bytes that a case may take
MEMORY = r".* would need [\d,.]+ GB of memory, and [\d.]+ GB is available"

COMMANDS = {
    "solve cells.txt": "a map may have 50,000,000",
    "solve lines.txt": "1,000,000 lines",
    "solve large.txt": "A model of 4,000,000 states" + MEMORY,
    "solve columns.csv": "more than 10,000 columns",
    "solve line.csv": "line 3: the line is over 2 MB long",
    "solve last.csv": "its last line is over 2 MB long",
    "solve rows.csv.gz": "rows," + MEMORY,
    "solve huge.txt": "A model of 25,000,000 states" + MEMORY,
    "solve rows.parquet": "about 6,000,000 rows" + MEMORY,
    "solve pairs.csv": "10,000 actions" + MEMORY,
    "solve dense.npz": "32,000,000 transitions" + MEMORY,
    "solve maze --horizon 1000000001": "at most 1,000,000,000,",
    "solve maze --horizon 40000000": MEMORY + ". Name a shorter horizon",
    "check maze q.csv": "so many states and actions" + MEMORY,
    "check maze rows.parquet": "about 6,000,000 rows" + MEMORY,
    "check maze q.npy": "A table of that size" + MEMORY,
    "check maze q.txt.gz": "more than 1,000,000 rows, for 14 states",
    "fit rows.parquet --time-limit 5": "about 6,000,000 rows" + MEMORY,
    "fit pairs.csv": "10,000 actions" + MEMORY,
    "fit features.csv --method cql": "at most 10,000 numbers",
    "train Actions-v0": "the limit is 65,535",
    "train Numbers-v0 --bins 4": "the limit is 4,096",
    "train Pairs-v0": "A table of 1,048,576 states and 64 actions" + MEMORY,
    "train CartPole-v1 --bins 10001": "at most 10,000,",
    "train Wide-v0 --bins 10000": "may add up to 200,000",
    "train Switches-v0": "the limit is 65,535",
    f"train --steps 1{'0' * 400}": "must be a finite number",
    "evaluate random Wide-v0 --record log.csv --episodes 100000": "A log of" + MEMORY,
    "evaluate random Numbers-v0 --record log.csv": "at most 4,096 numbers",
    "evaluate random maze --episodes 100000001": "at most 100,000,000,",
    "compare maze --seeds 1000001": "at most 1,000,000,",
    "compare maze --seeds 1000000 --workers 1": "so many runs" + MEMORY,
}
CALLS = {
    "states": (
        lambda: ql.model_from_function(lambda s, a: [(1, s + 1, 0)], actions=[0], start=0),
        "more than 1,000,000 states",
    ),
    "actions": (
        lambda: ql.model_from_function(lambda s, a: [], actions=itertools.count(), start=0),
        "more than 1,000,000 actions",
    ),
    "outcomes": (
        lambda: ql.model_from_function(
            lambda s, a: itertools.repeat((1, 0, 0)), actions=[0], start=0
        ),
        "more than 10,000,000 outcomes",
    ),
    "logs": (lambda: ql.fit(["pairs.csv"] * 1001), "1 to 1,000 logs"),
    "configurations": (
        lambda: ql.compare("maze", planning_steps=range(10**12)),
        "holds at most 1,000[.]",
    ),
}
NETWORKS = {
    "train Inputs-v0 --method dqn": "the limit is 262,144",
    "train CartPole-v1 --replay-size 100000000": MEMORY + ". Lower replay_size",
    "train CartPole-v1 --hidden 8192,8192": MEMORY + ". Lower hidden",
    "train CartPole-v1 --batch-size 1048576": MEMORY + ". Lower batch_size",
    "train CartPole-v1 --method qr-dqn --atoms 1000 --batch-size 2048": MEMORY + ".* or atoms",
    "fit real.csv --method cql --hidden 8192,8192": MEMORY + ". Lower hidden",
    "fit real.csv --method cql --batch-size 1048576": MEMORY + ". Lower batch_size",
}
HAS_JAX = importlib.util.find_spec("jax") is not None
EXPECTED = COMMANDS | {name: text for name, (_, text) in CALLS.items()} | NETWORKS


class Sized(gymnasium.Env):
    def __init__(self, observations, actions):
        self.observation_space, self.action_space = observations, actions

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return self.observation_space.sample(), {}

    def step(self, action):
        return self.observation_space.sample(), 0.0, True, False, {}


def register_simulators():
    two = spaces.Discrete(2)
    for name, observations, actions in [
        ("Actions-v0", two, spaces.Discrete(65_536)),
        ("Switches-v0", two, spaces.MultiBinary(100_000)),
        ("Wide-v0", spaces.Box(0, 1, (4096,)), two),
        ("Numbers-v0", spaces.Box(0, 1, (4097,)), two),
        ("Pairs-v0", spaces.Discrete(2**20), spaces.Discrete(64)),
        ("Inputs-v0", spaces.Discrete(262_145), two),
    ]:
        gymnasium.register(name, Sized, kwargs={"observations": observations, "actions": actions})


def write_inputs():
    header = "state,action,next_state,reward"
    wide = f"[{' '.join(['0.5'] * 10_001)}]"
    texts = {
        "lines.txt": "S\n" + ".\n" * 1_000_000,
        "large.txt": "SG" + "." * 1998 + ("\n" + "." * 2000) * 1999 + "\n\nG 1\nslip 0.1",
        "huge.txt": "SG" + "." * 4998 + ("\n" + "." * 5000) * 4999 + "\n\nG 1",
        "last.csv": f"{header}\n0,0,1,1\n{'a' * 2_200_000}",
        "columns.csv": header + ",x" * 9997,
        "line.csv": f"{header}\n0,0,1,1\n{'a' * 2_200_000},0,1,1\n",
        "pairs.csv": header + "".join(f"\n{k},{k},{k + 1},1" for k in range(10_000)),
        "q.csv": "state,action,value" + "".join(f"\n{k},{k},1" for k in range(10_000)),
        "features.csv": f"{header}\n{wide},0,{wide},1\n",
        "real.csv": header + "".join(f"\n{k}.5,{k % 2},{k + 1}.5,1" for k in range(50)),
    }
    for name, text in texts.items():
        Path(name).write_text(text)
    with Path("cells.txt").open("wb") as file:
        file.truncate(50_000_001)  # a hole, which takes no room on the disk
    Path("rows.csv.gz").write_bytes(gzip.compress(f"{header}\n".encode() + b"0,0,1,1\n" * 10**7))
    Path("q.txt.gz").write_bytes(gzip.compress(b"0 0 0 0\n" * 2_000_000))
    np.lib.format.open_memmap("q.npy", "w+", np.float32, (12_000_000, 4))
    np.savez_compressed("dense.npz", P=np.ones((2, 4000, 4000), bool), R=np.zeros(4000))
    rows = "SELECT 0 AS s, 0 AS a, 1 AS sp, 1 AS r FROM range(6000000)"
    with duckdb.connect() as database:
        database.execute(f"COPY ({rows}) TO 'rows.parquet'")


def outcome(case):
    """The exit status and all that is printed, with ``ROOM`` more bytes to take than now."""
    process, printed = psutil.Process(), io.StringIO()
    before = process.rlimit(psutil.RLIMIT_AS)
    process.rlimit(psutil.RLIMIT_AS, (process.memory_info().vms + ROOM, before[1]))
    try:
        with contextlib.redirect_stdout(printed), contextlib.redirect_stderr(printed):
            if case not in CALLS:
                return run(case.split()), printed.getvalue()
            with pytest.raises(ql.InputError) as refusal:
                CALLS[case][0]()
            return 2, f"Error: {refusal.value}"
    except (Exception, pytest.fail.Exception):
        return 1, traceback.format_exc()
    finally:
        process.rlimit(psutil.RLIMIT_AS, before)


def main():
    # On one core, libraries start few threads, whose stacks would count against the cap.
    os.sched_setaffinity(0, [max(os.sched_getaffinity(0))])
    write_inputs()
    register_simulators()
    # Libraries and their threads reserve address space, so load them before the cap is measured.
    importlib.import_module("q_learning.tabular.session")
    found = {case: outcome(case) for case in [*COMMANDS, *CALLS]}
    if HAS_JAX:
        importlib.import_module("q_learning.deep.agent")
        importlib.import_module("jax.numpy").zeros(1)
        found |= {case: outcome(case) for case in NETWORKS}
    Path("outcomes.json").write_text(json.dumps(found))


@pytest.fixture(scope="module")
def outcomes(tmp_path_factory):
    folder = tmp_path_factory.mktemp("limits")
    # Otherwise each thread reserves an arena of its own.
    variables = os.environ | {"MALLOC_ARENA_MAX": "1", "JAX_PLATFORMS": "cpu"}
    subprocess.run([sys.executable, __file__], cwd=folder, env=variables, check=True, timeout=600)
    return json.loads((folder / "outcomes.json").read_text())


@pytest.mark.parametrize("case", EXPECTED)
def test_too_large_an_input_is_refused_under_a_cap_on_memory(outcomes, case):
    if case in NETWORKS and not HAS_JAX:
        pytest.skip("needs the deep extra")
    status, printed = outcomes[case]
    assert status == 2, printed
    assert re.fullmatch(f"Error: .*{EXPECTED[case]}.*", printed.strip())


if __name__ == "__main__":
    main()
