"""The textbook functions, against published figures and the theorems that they rest on."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from planning.exact_answers import model_of, tiny_models
from pytest import approx  # noqa: PT013

import q_learning as ql
from q_learning.planning.solver import solve_model

MAZE_Q = {
    (0, 0): [7.4360, 8.8800, 6.0642, 7.4360],
    (0, 1): [8.8800, 10.4000, 8.8800, 7.4360],
    (0, 2): [10.4000, 12.0000, 8.8800, 8.8800],
    (1, 0): [7.4360, 6.0642, 4.7610, 6.0642],
    (1, 2): [10.4000, 10.4000, 8.8800, 8.8800],
    (1, 3): [12.0000, 10.4000, 8.8800, 8.8800],
    (2, 0): [6.0642, 3.5229, 3.5229, 4.7610],
    (2, 1): [3.5229, 3.5229, 2.3468, 4.7610],
    (2, 3): [10.4000, 8.8800, 7.4360, 8.8800],
    (3, 0): [4.7610, 2.3468, 3.5229, 3.5229],
    (3, 1): [3.5229, 3.0000, 2.3468, 3.5229],
    (3, 3): [8.8800, 7.4360, 7.4360, 3.0000],
}
METHODS = [ql.value_iteration, ql.policy_iteration, lambda world, g: solve_model(world, gamma=g)]


@pytest.mark.parametrize("method", METHODS)
class TestPublishedOptima:
    def test_maze(self, method):
        world = ql.maze()
        q = method(world, 0.95).q
        for cell, row in MAZE_Q.items():
            assert q[world.state_at(*cell)] == approx(row, abs=5e-5)
        assert not q[world.model.terminal].any()
        assert method(world, 0.8).q[world.start_state] == approx(
            [0.5706, 1.4, 0.12, 0.12], abs=5e-5
        )
        assert method(ql.maze(slip=0.2), 0.95).values[world.start_state] == approx(2.5292, abs=5e-5)

    def test_cliff(self, method):
        world = ql.cliff_walk()
        found = method(world, 1)
        assert found.values[world.start_state] == approx(-13)
        assert found.q[world.state_at(2, 6)] == approx([-8, -6, -113, -8])

    def test_shortcut(self, method):
        start = ql.shortcut().start_state
        assert (~ql.shortcut().model.terminal).sum() == 49
        assert method(ql.shortcut(), 0.95).values[start] == approx(9.4227, abs=5e-5)
        up, right = method(ql.shortcut(slip=0), 0.95).q[start, :2]
        assert right == approx(19.8160, abs=5e-5)
        assert right > up


def test_each_sweep_of_the_maze():
    found = ql.value_iteration(ql.maze(), 0.95, keep_tables=True)
    changes = [12, 11.4, 10.83, 10.2885, 9.7741, 5.0414, 2.7654, 0.4968, 0]
    assert found.changes == approx(changes, abs=5e-5)
    assert abs(np.diff(found.tables, axis=0)).max(axis=(1, 2)) == approx(changes[1:], abs=5e-5)


def test_sweeps_of_the_slippery_maze():
    world = ql.maze(slip=0.2)
    assert ql.value_iteration(world, 0.95).sweeps == 44
    counts = [
        ql.value_iteration(world, g, tolerance=1e-10).sweeps for g in (0.5, 0.8, 0.9, 0.95, 0.99)
    ]
    assert counts == [21, 31, 35, 39, 46]


def test_route_values():
    assert ql.route_value(6, 12, 0.95) == approx(4.7610, abs=5e-5)
    assert ql.route_value(2, 3, 0.95) == approx(1.85)
    assert ql.route_value(12, 50, 0.95) == approx(19.8160, abs=5e-5)
    assert ql.route_value(16, 50, 0.95) == approx(12.4304, abs=5e-5)
    assert ql.route_value(13, -1, 1) == -13
    assert [ql.route_value(6, 12, g) > ql.route_value(2, 3, g) for g in (0.846, 0.848)] == [0, 1]


def test_exploring_on_the_cliff():
    world = ql.cliff_walk()
    best, cautious = (ql.value_iteration(world, 1, epsilon).q for epsilon in (0, 0.1))
    assert -1 + ql.state_values(world, best, 0.1)[world.state_at(2, 6)] == approx(-9.775)
    for q, earned in (best, -50.8000), (cautious, -20.7077):
        ties = np.isclose(q, q.max(axis=1, keepdims=True))
        policy = 0.1 / 4 + 0.9 * ties / ties.sum(axis=1, keepdims=True)
        assert ql.evaluate_policy(world, policy, 1)[world.start_state] == approx(earned, abs=5e-5)
    assert ql.episode_lengths(world, cautious.argmax(axis=1))[world.start_state] == approx(15)


@given(tiny_models(), st.floats(0, 0.99), st.floats(0, 1), st.integers(0, 99))
def test_the_backup_contracts_and_the_residual_bounds_the_error(tiny, gamma, epsilon, seed):
    model = tiny.model()
    tables = np.random.default_rng(seed).normal(0, 5, (2, *model.available.shape))
    first, second = ql.bellman_backup(model, tables, gamma, epsilon)[:, model.available]
    assert (
        abs(first - second).max() <= gamma * np.ptp(tables, axis=0)[model.available].max() + 1e-12
    )
    errors = abs(tables - solve_model(model, gamma=gamma).q)[:, model.graded].max(axis=1)
    assert (errors <= ql.bellman_residual(model, tables, gamma) / (1 - gamma) + 1e-9).all()


@given(tiny_models())
def test_entries_that_do_not_count_are_ignored(tiny):
    model = tiny.model()
    q = ql.value_iteration(model, 0.5).q
    junk = np.where(model.available, q, np.nan)
    assert ql.bellman_residual(model, junk, 0.5) < 1e-11
    assert (ql.bellman_backup(model, junk, 0.5, 0.2) == ql.bellman_backup(model, q, 0.5, 0.2)).all()


@given(tiny_models(rewards=(0, 0, -1, -2)))
def test_policy_iteration_finds_the_optimum_at_gamma_1(tiny):
    found = ql.policy_iteration(tiny.model(), 1)
    assert found.values == approx(np.array(tiny.best(tiny.totals), float))


def test_sweeps_that_never_settle_say_so():
    model = model_of([(0, 0, 0, 1.0, 1.0)])
    with pytest.raises(ql.InputError, match=r"has not settled.*state 0, action 0"):
        ql.value_iteration(model, 1)
    cut = ql.value_iteration(model, 1, sweeps=5)
    assert (cut.values[0], cut.converged) == (5, False)
    with pytest.raises(ql.InputError, match="state 0 is unbounded"):
        ql.policy_iteration(model, 1)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda world: ql.value_iteration(world, 1.5), "gamma"),
        (lambda world: ql.value_iteration(world, 0.9, epsilon=np.nan), "epsilon"),
        (lambda world: ql.bellman_backup(world, np.zeros((4, 14)), 0.9), r"shape \(14, 4\)"),
        (lambda world: ql.evaluate_policy(world, np.full(14, 4), 0.9), "action number 4"),
        (lambda world: ql.evaluate_policy(world, np.ones((14, 4)), 0.9), "add up to 4"),
        (lambda world: ql.evaluate_policy(world, np.zeros(14), 0.9), "whole numbers"),
        (lambda world: ql.limited_value(world, np.zeros(14, int), -1), "steps"),
        (lambda world: ql.value_iteration("maze", 0.9), "Expected a TabularModel"),
    ],
)
def test_bad_arguments(call, message):
    with pytest.raises(ql.InputError, match=message):
        call(ql.maze())
