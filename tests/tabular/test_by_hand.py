import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import q_learning as ql

UP, RIGHT, DOWN, LEFT = range(4)


def test_the_eleven_updates():
    world, q = ql.maze(), np.zeros((14, 4))
    first = ["up", "right", "up", "down", "left", "right", "right"]
    updates = ql.replay_episode(world, q, first, alpha=0.4, gamma=0.95)
    updates += ql.replay_episode(world, q, [DOWN, LEFT, RIGHT, RIGHT], alpha=0.4, gamma=0.95)
    assert_allclose([u.new for u in updates], [-0.4] * 6 + [1.2, -0.4, -0.4, -0.184, 1.92])
    tenth = updates[9]
    assert_allclose([tenth.bootstrap, tenth.target, tenth.td_error], [1.2, 0.14, 0.54])
    rows = {
        (2, 0): [0, -0.4, 0, 0],
        (2, 1): [-0.4, 0, -0.4, 0],
        (3, 0): [-0.4, -0.184, -0.4, -0.4],
        (3, 1): [0, 1.92, 0, -0.4],
    }
    for cell, row in rows.items():
        assert_allclose(q[world.state_at(*cell)], row)


def test_scripted_choices():
    row = [-0.4, -0.184, -0.4, -0.4]
    assert_allclose(ql.epsilon_greedy_probabilities(row, 0.2), [0.05, 0.85, 0.05, 0.05])
    assert ql.epsilon_greedy(row, 0.2, draws=(0.37, 0.9)) == RIGHT
    assert ql.epsilon_greedy(row, 0.2, draws=(0.13, 0.9)) == LEFT


@given(st.lists(st.sampled_from([-np.inf, 0.0, 1.0]), max_size=3))
def test_choices_have_the_stated_probabilities(row):
    row = [*row, 0.0]
    picks = (np.arange(12) + 0.5) / 12
    chosen = [
        ql.epsilon_greedy(row, 0.25, draws=(d, p)) for d in (0.1, 0.3, 0.6, 0.9) for p in picks
    ]
    shares = np.bincount(chosen, minlength=len(row)) / len(chosen)
    assert_allclose(shares, ql.epsilon_greedy_probabilities(row, 0.25), atol=1e-12)


def test_a_fixed_target_takes_25_updates():
    q = np.zeros((2, 1))
    news = [
        ql.q_learning_update(q, 0, 0, 12, 1, alpha=0.4, gamma=0.95, terminal=True).new
        for _ in range(30)
    ]
    assert ql.first_below(12 - np.array(news), 5e-5) == 25


def test_an_end_stops_the_bootstrap_and_a_cut_must_not():
    assert ql.q_learning_target(12, [20] * 4, 0.95, terminal=True) == 12
    assert ql.q_learning_target(12, [20] * 4, 0.95) == pytest.approx(31)
    world = ql.maze()
    q, start, above = ql.value_iteration(world, 0.95).q, world.start_state, world.state_at(2, 0)
    wrong = ql.q_learning_update(q, start, UP, -1, above, alpha=0.4, gamma=0.95, terminal=True)
    assert wrong.old - wrong.new == pytest.approx(2.3044, abs=5e-5)


def test_masks_hold_in_the_target():
    assert ql.q_learning_target(0, [100, 1], 0.9, mask=[0, 1]) == pytest.approx(0.9)
    assert ql.q_learning_target(3, [100, 1], 0.9, terminal=True, mask=[0, 0]) == 3


def test_one_update_on_the_cliff():
    world = ql.cliff_walk()
    q, here, there = ql.value_iteration(world, 1.0).q, world.state_at(2, 5), world.state_at(2, 6)
    assert ql.q_learning_target(-1, q[there], 1.0) == -7
    assert -1 + ql.epsilon_greedy_policy(q, 0.1)[there] @ q[there] == pytest.approx(-9.775)
    update = ql.sarsa_update(q, here, RIGHT, -1, there, DOWN, alpha=0.4, gamma=1.0)
    assert (update.target, update.new) == (-114, pytest.approx(-49.8))


@given(st.sampled_from([0.5, 0.9, 0.99]), st.floats(0.01, 1), st.integers(0, 2**16))
def test_the_optimum_is_a_fixed_point_in_a_deterministic_world(gamma, alpha, seed):
    rng = np.random.default_rng(seed)
    state, action = np.divmod(np.arange(15), 3)
    ends = rng.random(15) < 0.2
    model = ql.TabularModel.from_transitions(
        state, action, rng.integers(5, size=15), 1.0, rng.normal(size=15), ends
    )
    q = ql.solve(model, gamma=gamma, tolerance=1e-10).q.copy()
    for s, a in zip(state, action, strict=True):
        after, reward, terminal = model.step(s, a, rng)
        update = ql.q_learning_update(
            q, s, a, reward, after, alpha=alpha, gamma=gamma, terminal=terminal
        )
        assert abs(update.td_error) < 1e-8


def test_schedules_and_step_sizes():
    assert ql.epsilon_schedule(100, decay=0.99, end=0.1) == pytest.approx(0.99**100)
    assert ql.epsilon_schedule(1000, decay=0.99, end=0.1) == 0.1
    assert ql.epsilon_schedule(25, "linear", end=0.2, episodes=100) == pytest.approx(0.8)
    assert [ql.epsilon_schedule(k, "1/k") for k in (0, 1, 3)] == [1, 0.5, 0.25]
    assert ql.epsilon_schedule(7, "constant", start=0.3) == 0.3
    assert ql.step_size(32, alpha=0.5, power=0.6) == pytest.approx(0.5 / 8)
    assert ql.step_size(52, power=1, offset=50) == 0.5


def test_mistaken_calls_are_refused():
    with pytest.raises(ql.InputError, match="floats"):
        ql.replay_episode(ql.maze(), np.zeros((14, 4), int), [UP], alpha=0.4, gamma=0.95)
    with pytest.raises(ql.InputError, match="ended after 2"):
        ql.replay_episode(ql.maze(), np.zeros((14, 4)), [RIGHT] * 3, alpha=0.4, gamma=0.95)
    with pytest.raises(ql.InputError, match="rng"):
        ql.replay_episode(ql.maze(0.2), np.zeros((14, 4)), [UP], alpha=0.4, gamma=0.95)
