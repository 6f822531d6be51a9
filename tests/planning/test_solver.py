"""The solver on published problems, on the faults that other solvers have, and at size."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import gymnasium as gym
import numpy as np
import pytest
from planning.exact_answers import model_of, random_model, trap_map
from pytest import approx  # noqa: PT013
from scipy import sparse
from scipy.optimize import linprog

import q_learning as ql
from q_learning.planning import threads
from q_learning.planning.evaluation import start_value
from q_learning.planning.solver import solve_model


def toy_text(name, **options):
    return ql.model_from_gymnasium(gym.make(name, **options))


def corridor(length, **exits):
    cells = np.full((1, length), ".")
    cells[0, :2], cells[0, -1] = ("E" if "E" in exits else ".", "S"), "G"
    return ql.GridWorld(cells, exits, slip=0.1)


def assert_optimal(model, solution):
    """The policy earns the values, and no action improves on what it earns."""
    assert solution.converged
    earned = ql.evaluate_policy(model, solution.policy, solution.gamma)
    assert abs(earned - solution.values).max() <= solution.error_bound + solution.policy_loss_bound
    table = np.repeat(earned[:, None], model.n_actions, axis=1)
    backup = ql.bellman_backup(model, table, solution.gamma)
    assert (backup.max(axis=1) - earned).max() <= 2e-6


@pytest.mark.parametrize(
    ("name", "discounted", "total", "limited"),
    [
        ("CliffWalking-v1", -12.24789770, -13, (12, -12)),
        ("FrozenLake-v1", 0.54202593, 0.82352941, (100, 0.744190)),
        ("FrozenLake8x8-v1", 0.41464036, 1, (200, 0.91322015)),
        ("Taxi-v4", 6.32746431, 7.93, (200, 7.93)),
    ],
)
def test_gymnasium_models(name, discounted, total, limited):
    model = toy_text(name)
    for gamma, value in (0.99, discounted), (1, total):
        solution = solve_model(model, gamma=gamma)
        assert solution.start_value == approx(value, abs=1e-8)
        assert solution.error_bound < 1e-9
        assert start_value(model, ql.evaluate_policy(model, solution.policy, gamma)) == approx(
            value
        )
    assert solve_model(model, horizon=limited[0]).start_value == approx(limited[1], abs=1e-6)


def test_textbook_problems():
    world = ql.parse_map("...G\n.#.T\nS...\n\nG 1\nT -1\nstep -0.04\nslip 0.2")
    assert solve_model(world).start_value == approx(0.745308, abs=1e-6)
    matrix = sparse.csr_array([[0.5, 0.5], [0, 1], [0.8, 0.2], [0.1, 0.9]])
    model = ql.TabularModel.from_sparse(matrix, [[5, 10], [-1, 2]])
    assert solve_model(model).values == approx([392.299107, 386.160714], abs=1e-6)


def test_the_gambler_never_stakes_nothing():
    rows = [
        (cash, stake, after, chance, float(after == 100))
        for cash in range(1, 100)
        for stake in range(min(cash, 100 - cash) + 1)
        for after, chance in ((cash + stake, 0.4), (cash - stake, 0.6))
    ]
    solution = solve_model(model_of(rows), gamma=1)
    assert solution.values[[25, 50, 75]] == approx([0.16, 0.4, 0.64])
    assert np.flatnonzero(solution.optimal_actions[64]).tolist() == [0, 11, 14, 36]
    assert solution.policy[1:100].all()


def test_ties_that_loop_are_not_taken():
    model = toy_text("FrozenLake-v1", is_slippery=False)
    solution = solve_model(model, gamma=1)
    assert ql.evaluate_policy(model, solution.q.argmax(axis=1), 1)[0] == 0
    assert ql.evaluate_policy(model, solution.policy, 1)[0] == 1


@pytest.mark.usefixtures("strategy")
class TestLoops:
    @pytest.mark.parametrize("cost", [1, 1e-9, 1e-30])
    def test_staying_is_listed_before_the_exit(self, cost):
        solution = solve_model(model_of([(0, 0, 0, 1, -cost), (0, 1, 1, 1, -1)]), gamma=1)
        assert (solution.values[0], solution.policy[0], solution.converged) == (-1, 1, True)

    def test_a_loop_that_breaks_even(self):
        rows = [(0, 0, 1, 1, 0.1), (1, 0, 2, 1, 0.2), (2, 0, 0, 1, -0.3), (1, 1, 3, 1, 5)]
        solution = solve_model(model_of(rows), gamma=1)
        assert solution.values == approx([5.1, 5, 4.8, 0])
        assert (solution.policy[1], solution.converged) == (1, True)
        assert "break even" in solution.notes[0]

    @pytest.mark.parametrize(("reward", "value"), [(0, 0), (1, 10)])
    def test_equal_rewards(self, reward, value):
        model = model_of([(s, a, a, 1, reward) for s in range(2) for a in range(2)])
        solution = solve_model(model, gamma=0.9)
        assert solution.values == approx([value, value])
        assert solution.optimal_actions.all()


@pytest.mark.parametrize(
    ("rows", "named", "message"),
    [
        ([(0, 0, 1, 1, 0), (1, 0, 1, 1, 1e-9), (1, 1, 2, 1, 5)], {}, "unbounded.*state 1.*reward"),
        ([(0, 0, 1, 1, 3), (1, 0, 0, 1, -2)], {"costs": True}, "total cost.*negative cost"),
        ([(0, 0, 0, 0.5, -1), (0, 0, 1, 0.5, -1), (1, 0, 1, 1, -1)], {}, "no policy is sure"),
        ([(0, 0, 1, 1, 1), (1, 0, 0, 1, -1)], {}, "swings"),
        ([(0, 0, 1, 1, -1e200)], {}, "reward of -inf"),
    ],
)
def test_totals_that_have_no_value(rows, named, message):
    with pytest.raises(ql.InputError, match=message):
        solve_model(model_of(rows, **named), gamma=1)


def test_states_out_of_reach_do_not_block_the_rest():
    rows = [(0, 0, 4, 1, -1), (0, 1, 1, 1, 9), (1, 0, 1, 1, -1), (2, 0, 2, 1, 1), (3, 0, 2, 1, -5)]
    solution = solve_model(model_of(rows, start=0), gamma=1)
    assert solution.values.tolist() == [-1, -np.inf, np.inf, np.inf, 0]
    assert (solution.start_value, solution.converged, len(solution.notes)) == (-1, True, 2)


def test_gains_that_differ_between_starts():
    model = model_of(
        [(0, 0, 0, 1, -1), (1, 0, 1, 1, -2), (2, 0, 0, 1, 0), (2, 1, 1, 1, 9)], costs=True
    )
    with pytest.raises(ql.InputError, match=r"average cost differs.* 1 from state 0, but 2 from"):
        solve_model(model, average=True)
    solution = solve_model(model.with_start(2), average=True)
    assert (solution.gain, solution.policy[2]) == (approx(-1), 0)


def test_average_reward_against_a_linear_program():
    model = random_model(60)
    leaving = sparse.kron(sparse.eye(60), np.ones((3, 1)))
    balance = sparse.vstack([(leaving - model.continuation).T, np.ones((1, 180))])
    program = linprog(-model.expected_rewards.ravel(), A_eq=balance, b_eq=[0] * 60 + [1])
    solution = solve_model(model, average=True)
    assert solution.gain_bounds == approx((-program.fun, -program.fun), abs=1e-9)
    assert ql.bellman_backup(model, solution.q, 1) - solution.gain == approx(solution.q)


@pytest.mark.parametrize(
    ("make", "gamma", "strategy_used"),
    [
        (lambda: trap_map(50).model, 1, "policy iteration"),
        (lambda: trap_map(100).model, 1, "ordered sweeps"),
        (lambda: trap_map(80, exits=(0, -1e4), slip=0.4).model, 0.9999, "ordered sweeps"),
        (lambda: corridor(60_000, G=0).model, 1, "refinement"),
        (lambda: corridor(1000, G=1e5, E=5).model, 0.9999, "refinement"),
        (lambda: random_model(5000), 0.99, "modified policy iteration"),
        (lambda: random_model(5000, scale=1e4), 0.9999, "refinement"),
        (lambda: trap_map(12, 0.2, (1, 0), step_reward=0).model, 1, "plateaus merged"),
    ],
)
def test_hard_models(make, gamma, strategy_used):
    model = make()
    solution = solve_model(model, gamma=gamma)
    assert strategy_used in solution.strategy
    assert_optimal(model, solution)


def test_a_tolerance_out_of_reach_is_reported():
    solution = solve_model(random_model(30), gamma=0.99, tolerance=1e-18)
    assert not solution.converged
    assert solution.error_bound < 1e-11
    assert "float64" in solution.notes[0]


@pytest.mark.parametrize("criterion", [{"gamma": 0.99}, {"gamma": 1}, {"horizon": 30}])
@pytest.mark.parametrize("side", [20, 70])
def test_a_stopped_solve_keeps_a_bound_that_holds(side, criterion):
    world, reports = trap_map(side), []
    stopped = solve_model(
        world, callback=lambda status: reports.append(status) or True, **criterion
    )
    assert (len(reports), stopped.converged) == (1, False)
    assert "stopped" in stopped.notes[-1]
    assert abs(stopped.values - solve_model(world, **criterion).values).max() <= stopped.error_bound


def test_a_horizon_too_long_to_store_is_refused():
    with pytest.raises(ql.InputError, match="GB of memory"):
        solve_model(trap_map(100), horizon=10**9)
    with pytest.raises(ql.InputError, match="not both"):
        solve_model(ql.maze(), average=True, gamma=0.9)


def large_tables():
    return [solve_model(m, gamma=0.99).q.tobytes() for m in (trap_map(200), random_model(5000))]


def test_cores_and_threads_change_nothing(monkeypatch):
    monkeypatch.setattr(threads, "TRANSITIONS_A_THREAD", 5000)
    monkeypatch.setattr(threads, "cores", lambda: 1)
    alone = large_tables()
    monkeypatch.setattr(threads, "cores", lambda: 3)
    with ThreadPoolExecutor(2) as pool:
        assert all(tables == alone for tables in pool.map(lambda _: large_tables(), range(2)))


def test_a_process_may_fork_after_solving():
    # In a process of its own, since other tests leave JAX's threads running in this one.
    script = """
import multiprocessing, q_learning as ql
from q_learning.planning import threads
threads.TRANSITIONS_A_THREAD, threads.cores = 5000, lambda: 3
world = ql.parse_map(["S" + "." * 99, *["." * 100] * 98, "." * 99 + "G", "", "G 0", "slip 0.1"])
def table():
    return ql.solve(world, gamma=0.99).q.tobytes()
first = table()
with multiprocessing.get_context("fork").Pool(1) as pool:
    assert pool.apply_async(table).get(120) == first
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_a_small_model_needs_no_compiler():
    script = """
import sys, numpy as np, q_learning as ql
from q_learning.planning.solver import solve_model
for criterion in {"gamma": 0.9}, {"gamma": 1}, {"horizon": 9}, {"average": True}:
    policy = solve_model(ql.shortcut(), **criterion).policy
    ql.evaluate_policy(ql.shortcut(), policy, 1), ql.limited_value(ql.shortcut(), policy, 999)
cells = np.where(np.random.default_rng(0).random((50, 50)) < 0.05, "T", ".")
cells[0, 0], cells[-1, -1] = "S", "G"
solve_model(ql.GridWorld(cells, {"G": 0, "T": -200}, slip=0.1))
assert "numba" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", script], check=True)
