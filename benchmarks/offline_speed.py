"""A tabular fit of 100 million rows of Parquet, beside DuckDB's own grouped count of the file.

    python benchmarks/offline_speed.py [FOLDER [exact|noisy]]

The logs are random play in Taxi, and are written to FOLDER unless they are there.
"""

import json
import sys
import tempfile
import time
from pathlib import Path

from harness import measure, print_table

ROWS, DISTINCT_ROWS = 100_000_000, 5_000_000
COUNTS = {
    "transition": "SELECT state, action, next_state, count(*) FROM '{}' GROUP BY ALL",
    "row": "SELECT state, action, next_state, terminated, truncated, count(*), sum(reward) "
    "FROM '{}' GROUP BY ALL",
}


def write_log(path, noisy):
    """Five million rows, twenty times over. ``noisy`` makes every reward different."""
    import duckdb
    import numpy as np
    from offline_intervals import logger, problem

    model, _, policy = problem("Taxi")
    steps = logger(model, policy, 200)(DISTINCT_ROWS, 0).steps
    columns = {name: getattr(steps, name) for name in ("state", "action", "reward", "next_state")}
    columns["terminated"] = steps.terminated
    columns["truncated"] = np.append(steps.first[1:], True) & ~steps.terminated
    duckdb.register("log", columns)
    reward = "reward + random() - 0.5" if noisy else "reward"
    one = f"SELECT * REPLACE ({reward} AS reward) FROM log"
    duckdb.sql(f"COPY ({' UNION ALL '.join([one] * (ROWS // DISTINCT_ROWS))}) TO '{path}'")


def worker(job, path):
    import duckdb

    if job in COUNTS:
        started = time.perf_counter()
        duckdb.sql(COUNTS[job].format(path)).fetchall()
        return {"seconds": time.perf_counter() - started}
    from q_learning import fit

    started = time.perf_counter()
    verdict = fit(path).verdict
    assert (verdict.outcome, verdict.figures["rows"]) == ("better", ROWS)
    return {"seconds": time.perf_counter() - started}


def main(folder, kinds):
    rows = []
    for kind in kinds or ("exact", "noisy"):
        if not (path := Path(folder, f"taxi-{kind}.parquet")).exists():
            measure(__file__, "--write", path, kind, one_core=False)
        found = {}
        for job in (*COUNTS, "fit"):
            runs = [measure(__file__, "--time", job, path, one_core=False) for _ in range(3)]
            found[job] = min(runs, key=lambda run: run["seconds"])
        for job, run in found.items():
            ratios = [f"{run['seconds'] / found[count]['seconds']:.2f}" for count in COUNTS]
            times = [f"{run[key]:.2f}" for key in ("seconds", "process_seconds")]
            rows.append([kind, job, *times, *ratios, f"{run['peak_bytes'] / 1e9:.2f}"])
    header = ["Rewards", "Job", "Seconds", "With start-up", "Over transition", "Over row", "GB"]
    print_table(header, rows)


if __name__ == "__main__":
    if sys.argv[1:2] == ["--time"]:
        print(json.dumps(worker(*sys.argv[2:])))
    elif sys.argv[1:2] == ["--write"]:
        write_log(sys.argv[2], sys.argv[3] == "noisy")
        print("{}")
    else:
        with tempfile.TemporaryDirectory() as scratch:
            main(sys.argv[1] if sys.argv[1:] else scratch, sys.argv[2:])
