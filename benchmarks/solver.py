"""Time the exact solver beside QuantEcon and mdpsolver, at gamma 0.99 and tolerance 1e-6.

python benchmarks/solver.py peers [MODEL ...]   one core, with memory
python benchmarks/solver.py cores               one core against all
python benchmarks/solver.py maps                gamma 1, and ten million states
python benchmarks/solver.py cold                whole processes, with and without compiled code
"""

import json
import os
import sys
import tempfile
from functools import partial

import harness
import numpy as np
from solver_models import MODELS

GAMMA, TOLERANCE = 0.99, 1e-6
QUANTECON_K = {"random": 10, "inventory": 50, "queue": 100}
"""Sweeps a policy: the fastest of 5, 10, 20, 50, 100 and 300. On the grids it is 50."""
MDPSOLVER_UPDATES = ("standard", "gs")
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


def model_worker(solver, name):
    arrays = MODELS[name]()
    if solver in MDPSOLVER_UPDATES:
        solve, repeats = partial(mdpsolver, nested_lists(*arrays), solver), 1
    else:
        run = {
            "ours": ours,
            "shared": partial(ours, copy=False),
            "quantecon": partial(quantecon, k=QUANTECON_K.get(name, 50)),
        }[solver]
        # A smaller model of the same kind loads the compiled code.
        run(*MODELS["grid 300x300" if "1000" in name else name]())
        solve, repeats = partial(run, *arrays), 1 if "1000" in name else 3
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
    world, bounds = trap_map(int(side), float(traps)), []
    seconds = harness.best_seconds(
        lambda: bounds.append(ql.solve(world, gamma=float(gamma)).error_bound), 1
    )
    return {"seconds": seconds, "bound": bounds[0]}


def peers(*names):
    python = harness.peer_python("solvers", "quantecon", "mdpsolver")
    rows = []
    for name in names or MODELS:
        own = harness.measure(__file__, "model_worker", "ours", name)
        shared = harness.measure(__file__, "model_worker", "shared", name)
        theirs = harness.measure(__file__, "model_worker", "quantecon", name, python=python)
        assert np.allclose(own["values"], theirs["values"], rtol=0, atol=2 * TOLERANCE), name
        others = [
            harness.measure(__file__, "model_worker", update, name, python=python)["seconds"]
            for update in MDPSOLVER_UPDATES * ("1000" not in name)
        ]
        rows.append(
            [
                name,
                f"{own['seconds']:.3f} ({shared['seconds']:.3f})",
                f"{theirs['seconds']:.3f}",
                f"{theirs['seconds'] / own['seconds']:.1f}",
                f"{min(others):.2f}" if others else "not run",
                f"{own['peak_bytes'] / 1e6:.0f} ({shared['peak_bytes'] / 1e6:.0f})",
                f"{theirs['peak_bytes'] / 1e6:.0f}",
            ]
        )
    header = ["Model", "Ours (copy=False), s", "QuantEcon, s", "Ratio", "mdpsolver, s"]
    harness.print_table([*header, "Ours (copy=False), MB", "QuantEcon, MB"], rows)


def cores():
    rows = []
    for name in ("grid 1000x1000", "random", "inventory"):
        one, every = (
            harness.measure(__file__, "model_worker", "ours", name, one_core=one_core)
            for one_core in (True, False)
        )
        assert one["values"] == every["values"]
        times = one["seconds"], every["seconds"]
        rows.append([name, *(f"{time:.3f}" for time in times), f"{times[0] / times[1]:.2f}"])
    harness.print_table(["Model", "One core, s", f"{os.cpu_count()} cores, s", "Gain"], rows)


def maps():
    rows = []
    for side, traps, gamma in (
        (50, 0.05, 1),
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
    harness.print_table(["Map", "Traps", "Gamma", "Seconds", "Error bound", "MB"], rows)


def cold():
    rows = []
    for side in (50, 300):
        with tempfile.TemporaryDirectory() as cache:
            command = [sys.executable, __file__, "map_worker", side, 0.05, 1]
            runs = (harness.run(command, env={"NUMBA_CACHE_DIR": cache}) for _ in range(2))
            rows.append([f"{side}x{side}", *(f"{seconds:.1f}" for seconds, _, _ in runs)])
    harness.print_table(["Map", "First process, s", "Later ones, s"], rows)


if __name__ == "__main__":
    jobs = {job.__name__: job for job in (peers, cores, maps, cold, model_worker, map_worker)}
    for job, *arguments in [sys.argv[1:]] if sys.argv[1:] else [["peers"], ["cores"], ["maps"]]:
        if result := jobs[job](*arguments):
            print(json.dumps(result))
