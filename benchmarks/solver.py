"""Time the exact solver beside QuantEcon and mdpsolver, at gamma 0.99 and tolerance 1e-6.

python benchmarks/solver.py peers [MODEL ...]   one core, with memory
python benchmarks/solver.py cores               one core against all
python benchmarks/solver.py maps                gamma 1, and ten million states
python benchmarks/solver.py cold                a first call, with and without compiled code on disk
"""

import json
import math
import os
import resource
import sys
import tempfile
import time
from functools import partial

import harness
import numpy as np
from solver_models import MODELS, grid

GAMMA, TOLERANCE = 0.99, 1e-6
QUANTECON_K = {"random": 10, "inventory": 50, "queue": 100, "noisy grid 200x200": 100}
"""Sweeps a policy: the fastest of several from 5 to 300. On the other grids it is 50."""
MDPSOLVER_UPDATES, MDPSOLVER_LIMIT = ("standard", "gs"), 5
PROBES = slice(None, None, 997)


def ours(transitions, rewards, copy=True):
    import q_learning as ql

    model = ql.TabularModel.from_sparse(transitions, rewards, copy=copy)
    solved = ql.solve(model, gamma=GAMMA, tolerance=TOLERANCE)
    assert solved.error_bound <= TOLERANCE
    return solved.values


def quantecon(transitions, rewards, k):
    from quantecon.markov import DiscreteDP

    states, actions = np.divmod(np.arange(rewards.size), rewards.shape[1])
    problem = DiscreteDP(rewards.ravel(), transitions, GAMMA, states, actions)
    return problem.solve("mpi", epsilon=TOLERANCE, max_iter=10**5, k=k).v


def mdpsolver(lists, update):
    from mdpsolver import model

    problem = model()
    problem.mdp(discount=GAMMA, **lists)
    problem.solve(algorithm="mpi", tolerance=TOLERANCE, update=update, parallel=False)
    return np.array(problem.getValueVector())


def nested_lists(transitions, rewards):
    """mdpsolver's input. Making it is not timed."""
    cuts, width = transitions.indptr[1:-1], rewards.shape[1]
    lists = {"rewards": rewards.tolist()}
    for name, flat in ("tranMatProbs", transitions.data), ("tranMatColumns", transitions.indices):
        rows = [row.tolist() for row in np.split(flat, cuts)]
        lists[name] = [rows[first : first + width] for first in range(0, len(rows), width)]
    return lists


def cpu_seconds(work):
    started = time.process_time()
    result = work()
    return time.process_time() - started, result


def lists_worker(update, name):
    lists = nested_lists(*MODELS[name]())
    limit = math.ceil(time.process_time()) + MDPSOLVER_LIMIT
    resource.setrlimit(resource.RLIMIT_CPU, (limit, limit))
    return {"seconds": cpu_seconds(lambda: mdpsolver(lists, update))[0]}


def model_worker(solver, name):
    run = {
        "ours": ours,
        "shared": partial(ours, copy=False),
        "quantecon": partial(quantecon, k=QUANTECON_K.get(name, 50)),
    }[solver]
    if "1000" in name:
        # A smaller model of the same kind loads the compiled code. Elsewhere the first run does.
        run(*grid(200))
    solve, repeats = partial(run, *MODELS[name]()), 1 if "1000" in name else 3
    probes = []
    seconds = harness.best_seconds(lambda: probes.append(solve()[PROBES].tolist()), repeats)
    return {"seconds": seconds, "values": probes[-1]}


def trap_map(side, traps):
    """A start and a goal in opposite corners, with a share of the cells as traps."""
    import q_learning as ql

    cells = np.where(np.random.default_rng(0).random((side, side)) < traps, "T", ".")
    cells[0, 0], cells[-1, -1] = "S", "G"
    return ql.GridWorld(cells, {"G": 0.0, "T": -200.0}, slip=0.1)


def map_worker(side, traps, gamma):
    import q_learning as ql

    ql.solve(trap_map(min(int(side), 100), float(traps)), gamma=float(gamma))
    world = trap_map(int(side), float(traps))
    seconds, solved = cpu_seconds(lambda: ql.solve(world, gamma=float(gamma)))
    return {"seconds": seconds, "bound": solved.error_bound}


def cold_worker(side):
    import q_learning as ql

    return {"seconds": cpu_seconds(lambda: ql.solve(trap_map(int(side), 0.05), gamma=1))[0]}


def peer_python():
    return harness.peer_python("solvers", "quantecon", "mdpsolver")


def peers(*names):
    rows = []
    for name in names or MODELS:
        own = harness.measure(__file__, "model_worker", "ours", name)
        theirs = harness.measure(__file__, "model_worker", "quantecon", name, python=peer_python())
        assert np.allclose(own["values"], theirs["values"], rtol=0, atol=2 * TOLERANCE), name
        runs = {name: own}
        if "1000" in name:
            runs[f"{name}, copy=False"] = harness.measure(__file__, "model_worker", "shared", name)
        for label, run in runs.items():
            times = run["seconds"], theirs["seconds"]
            peaks = (found["peak_bytes"] // 10**6 for found in (run, theirs))
            rows.append([label, *(f"{t:.3f}" for t in times), f"{times[1] / times[0]:.1f}", *peaks])
    header = ["Model", "Ours, s", "QuantEcon, s", "Ratio", "Ours, MB", "QuantEcon, MB"]
    harness.print_table(header, rows)


def third(*names):
    """mdpsolver, whose workers are ended at a limit of CPU time."""
    rows = []
    for name in names or [name for name in MODELS if "1000" not in name]:
        rows.append([name])
        for update in MDPSOLVER_UPDATES:
            try:
                found = harness.measure(
                    __file__, "lists_worker", update, name, python=peer_python()
                )
                rows[-1].append(f"{found['seconds']:.2f}")
            except SystemExit:
                rows[-1].append(f"none in {MDPSOLVER_LIMIT}")
    harness.print_table(["Model", *(f"{update}, CPU s" for update in MDPSOLVER_UPDATES)], rows)


def cores():
    rows = []
    for name in ("grid 1000x1000", "random", "inventory"):
        one, every = (
            harness.measure(__file__, "model_worker", "ours", name, one_core=one_core)
            for one_core in (True, False)
        )
        assert one["values"] == every["values"]
        times = one["seconds"], every["seconds"]
        rows.append([name, *(f"{t:.3f}" for t in times), f"{times[0] / times[1]:.2f}"])
    harness.print_table(["Model", "One core, s", f"{os.cpu_count()} cores, s", "Gain"], rows)


def maps():
    rows = []
    for side, traps, gamma in (
        (300, 0.05, 1),
        (1000, 0.05, 1),
        (1000, 0, 1),
        (1000, 0, 0.9999),
        (1000, 0, 0.99),
        (3163, 0, 0.99),
    ):
        found = harness.measure(__file__, "map_worker", side, traps, gamma)
        figures = f"{found['seconds']:.2f}", f"{found['bound']:.0e}", found["peak_bytes"] // 10**6
        rows.append([f"{side}x{side}", f"{traps:.0%}", gamma, *figures])
    harness.print_table(["Map", "Traps", "Gamma", "CPU s", "Error bound", "MB"], rows)


def cold():
    rows = []
    for side in (50, 300):
        with tempfile.TemporaryDirectory() as cache:
            env = {"NUMBA_CACHE_DIR": cache}
            runs = (harness.measure(__file__, "cold_worker", side, env=env) for _ in range(2))
            rows.append([f"{side}x{side}", *(f"{run['seconds']:.2f}" for run in runs)])
    harness.print_table(["Map", "First process, CPU s", "Later ones, CPU s"], rows)


if __name__ == "__main__":
    workers = model_worker, lists_worker, map_worker, cold_worker
    jobs = {job.__name__: job for job in (peers, third, cores, maps, cold, *workers)}
    every = [[name] for name in ("peers", "third", "cores", "maps", "cold")]
    for job, *arguments in [sys.argv[1:]] if sys.argv[1:] else every:
        if result := jobs[job](*arguments):
            print(json.dumps(result))
