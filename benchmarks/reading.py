"""Loading large tables and maps, and writing a large policy, beside the usual script.

The peer for a table is pandas with its pyarrow engine, then SciPy: it numbers the labels and builds
the sparse matrix and the mean rewards, with no check of any kind. mdpsolver reads its own two
files. Both sides may use all cores. Each time includes the imports.

    python benchmarks/reading.py [ROWS]
"""

import json
import sys
import tempfile
import time
from pathlib import Path

import harness

PEER = ("pandas", "pyarrow", "scipy", "mdpsolver")
ACTIONS, SUCCESSORS = 4, 5
FORMS = {
    "CSV, numbers": ("numbers.csv", "{}", "{}", ""),
    "CSV, text labels": ("labels.csv", "'shelf ' || {}", "'order ' || {}", ""),
    "CSV, semicolons and decimal commas": ("german.csv", "{}", "{}", "(DELIMITER ';')"),
    "Parquet, numbers": ("numbers.parquet", "{}", "{}", ""),
}


def make_table(path, rows, state, action, settings):
    import duckdb

    pair, n_states = f"(range // {SUCCESSORS})", rows // (ACTIONS * SUCCESSORS)
    number = "replace(({})::VARCHAR, '.', ',')" if settings else "{}"
    duckdb.sql("SET enable_progress_bar = false")
    duckdb.sql(
        f"""COPY (SELECT
            {state.format(f"({pair} // {ACTIONS})")} AS state,
            {action.format(f"({pair} % {ACTIONS})")} AS action,
            {state.format(f"(hash(range) % {n_states})::BIGINT")} AS next_state,
            {number.format(f"(range % {SUCCESSORS} + 1) / 15")} AS probability,
            {number.format("(hash(-range) % 10000) / 100")} AS reward
        FROM range({rows})) TO '{path}' {settings}"""
    )


def load_ours(path):
    import q_learning as ql

    return ql.model_from_table(path).expected_rewards.sum()


def load_peer(path):
    import numpy as np
    import pandas as pd
    from scipy import sparse

    if path.endswith("parquet"):
        frame = pd.read_parquet(path)
    else:
        style = {"sep": ";", "decimal": ","} if "german" in path else {}
        frame = pd.read_csv(path, engine="pyarrow", **style)
    codes, states = pd.factorize(pd.concat([frame.state, frame.next_state]))
    action, actions = pd.factorize(frame.action)
    pairs = codes[: len(frame)] * len(actions) + action
    shape = (len(states) * len(actions), len(states))
    sparse.csr_array((frame.probability, (pairs, codes[len(frame) :])), shape)
    return np.bincount(pairs, frame.probability * frame.reward).sum()


def split_table(path):
    """The table as mdpsolver reads it: the transitions, and each pair's reward in its own file."""
    import duckdb

    duckdb.sql("SET enable_progress_bar = false")
    duckdb.sql(f"COPY (SELECT * EXCLUDE reward FROM '{path}') TO '{path}.moves.csv'")
    duckdb.sql(
        f"COPY (SELECT state, action, sum(probability * reward) AS reward FROM '{path}' "
        f"GROUP BY ALL ORDER BY ALL) TO '{path}.rewards.csv'"
    )


def load_two_ours(path):
    import q_learning as ql

    return ql.model_from_table(f"{path}.moves.csv", rewards=f"{path}.rewards.csv").n_states


def load_two_peer(path):
    import mdpsolver

    files = {"tranMatFromFile": f"{path}.moves.csv", "rewardsFromFile": f"{path}.rewards.csv"}
    mdpsolver.model().mdp(discount=0.99, **files)
    return float("nan")  # It tells nothing of a model until it has solved it.


def policy(rows):
    import numpy as np

    rng = np.random.default_rng(0)
    return np.arange(int(rows)), rng.integers(4, size=int(rows)), rng.normal(size=int(rows))


def write_ours(path, rows):
    from q_learning.problems.csv_text import write_csv
    from q_learning.problems.labels import Labels

    states, actions, values = policy(rows)
    names = Labels(["up", "right", "down", "left"])
    write_csv(path, {"state": states, "action": (names, actions), "value": values})
    return Path(path).stat().st_size


def write_peer(path, rows):
    import pandas as pd

    states, actions, values = policy(rows)
    names = pd.Categorical.from_codes(actions, ["up", "right", "down", "left"])
    pd.DataFrame({"state": states, "action": names, "value": values}).to_csv(path, index=False)
    return Path(path).stat().st_size


def load_map(path):
    import q_learning as ql

    return ql.load_map(path).model.n_states


def measure(job, *arguments, python=sys.executable):
    return harness.measure(__file__, "worker", job, *arguments, python=python, one_core=False)


def shown(result):
    return [f"{result['seconds']:.1f}", f"{result['peak_bytes'] / 1e9:.1f}"]


def compared(name, job, arguments, peer_python):
    ours = measure(f"{job}_ours", *arguments)
    peer = measure(f"{job}_peer", *arguments, python=peer_python)
    if abs(ours["answer"] / peer["answer"] - 1) > 1e-9:
        raise SystemExit(f"{name}: the answers differ: {ours} and {peer}")
    return [name, *shown(ours), *shown(peer), f"{peer['seconds'] / ours['seconds']:.1f}"]


def main(rows):
    peer_python, table = harness.peer_python("pandas", *PEER), []
    with tempfile.TemporaryDirectory() as folder:
        for name, (file, *form) in FORMS.items():
            # A process of its own, since a worker's peak memory starts from its parent's.
            harness.run(
                [sys.executable, __file__, "make", Path(folder, file), rows, *form], one_core=False
            )
            table.append(compared(name, "load", [Path(folder, file)], peer_python))
        whole = Path(folder, "numbers.parquet")
        harness.run([sys.executable, __file__, "split", whole], one_core=False)
        table.append(compared("Two CSV files, beside mdpsolver", "load_two", [whole], peer_python))
        table.append(
            compared("Write a policy", "write", [Path(folder, "q.csv"), rows], peer_python)
        )
        side = round(rows**0.5)
        cells = "S" + "\n".join(["." * side] * side)[1:-1] + "G"
        Path(folder, "map.txt").write_text(cells + "\n\nG 0\nslip 0.1\n")
        result = measure("load_map", Path(folder, "map.txt"))
        table.append([f"A {side}x{side} slippery map, to its model", *shown(result), "", "", ""])
    header = [f"{rows:,} rows", "Seconds", "Peak GB", "Peer seconds", "Peer GB", "Times as fast"]
    harness.print_table(header, table)


if __name__ == "__main__":
    if sys.argv[1:2] == ["worker"]:
        started = time.perf_counter()
        answer = globals()[sys.argv[2]](*sys.argv[3:])
        print(json.dumps({"seconds": time.perf_counter() - started, "answer": float(answer)}))
    elif sys.argv[1:2] == ["split"]:
        split_table(sys.argv[2])
    elif sys.argv[1:2] == ["make"]:
        make_table(sys.argv[2], int(sys.argv[3]), *sys.argv[4:])
    else:
        main(int(sys.argv[1]) if sys.argv[1:] else 10_000_000)
