import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import q_learning as ql


def frozen_exits():
    """The maze's table with each exit entry updated once, and all the others in agreement."""
    model = ql.maze().model
    exits, q = model.end_chances > 0, np.zeros((14, 4))
    for _ in range(1000):
        q = np.where(exits, 0.4 * model.expected_rewards, ql.bellman_backup(model, q, 0.95))
    return q


def test_a_plausible_table_is_found_out():
    checked = ql.check("maze", frozen_exits())
    verdict = checked.verdict
    assert (verdict.bellman_residual, verdict.max_error) == pytest.approx((7.2, 7.2))
    assert verdict.exit_shares == {"G": 0, "E": 1}
    assert (verdict.outcome, verdict.policy_value) == ("not converged", pytest.approx(0.95 * 3 - 1))
    assert {(e.state, e.action) for e in checked.worst[:2]} == {((0, 2), "right"), ((1, 3), "up")}
    assert checked.worst[0][2:] == pytest.approx((4.8, 12, 12))


def test_a_right_policy_with_a_wrong_table():
    verdict = ql.check("maze", 2 * ql.solve("maze").q).verdict
    assert verdict.summary.startswith(
        "The greedy policy is optimal. But the table has not converged"
    )
    assert (verdict.optimal_states, verdict.visited_states, verdict.mean_length) == (12, 6, 6)
    assert verdict.mean_return == 7


def test_a_policy_that_loops():
    verdict = ql.check("cliff", np.zeros((38, 4))).verdict
    assert (verdict.policy_value, verdict.route_ends) == (-np.inf, False)
    assert not ql.greedy_path(ql.cliff_walk(), np.zeros((38, 4))).ends


@pytest.mark.parametrize(
    ("name", "best"), [("FrozenLake-v1", 0.744190), ("FrozenLake8x8-v1", 0.91322015)]
)
def test_returns_under_a_time_limit(name, best):
    solved = ql.solve(name, gamma=0.99)
    verdict = ql.check(name, solved.q, gamma=0.99).verdict
    assert verdict.best_limited_return == pytest.approx(best, abs=1e-6)
    played = ql.evaluate(solved, episodes=400)
    assert played.mean_return == pytest.approx(verdict.mean_return, abs=0.09)
    assert played.mean_length == pytest.approx(verdict.mean_length, rel=0.15)


@given(st.sampled_from([0.5, 0.95, 1.0]), st.floats(0, 10), st.integers(0, 2**16))
def test_the_bound_holds(gamma, noise, seed):
    world = ql.maze(slip=0.2)
    q = ql.value_iteration(world, gamma).q + noise * np.random.default_rng(seed).normal(
        size=(14, 4)
    )
    verdict = ql.check(world, q, gamma=gamma).verdict
    assert verdict.max_error <= verdict.error_bound + 1e-9


def test_the_discount_is_never_guessed():
    with pytest.raises(ql.InputError, match="--gamma"):
        ql.check("FrozenLake-v1", np.zeros((16, 4)))


def test_costs_stay_costs():
    model = ql.TabularModel.from_transitions(
        0,
        [0, 1],
        1,
        1.0,
        [-5.0, -2.0],
        states=["worn", "sold"],
        actions=["fix", "scrap"],
        costs=True,
    )
    solved, run = ql.solve(model), ql.train(model, alpha=1, steps=100)
    assert solved.q[0].tolist() == run.q[0].tolist() == [5, 2]
    assert (solved.act("worn"), run.act("worn"), run.verdict.policy_value) == ("scrap", "scrap", 2)
    assert set(run.returns) == {2, 5}
    assert ql.check(model, solved.q, gamma=0.99).converged
    assert ql.evaluate(run).mean_return == 2


def test_reading_a_run():
    assert ql.first_below([3, 1, 2, 0], 2) == 2
    assert ql.first_below([3], 2) is None
    assert ql.settled_from([True, False, True, True]) == 3
    assert ql.settled_from([True, False]) is None
    optimum = np.array([[1.0, 1, 0], [1, 0, -np.inf], [1, 0, 0]])
    assert ql.greedy_matches([[0, 5, 0], [1, 0, 9], [0, 0, 0]], optimum).tolist() == [
        True,
        True,
        False,
    ]


def test_a_table_that_prefers_an_unavailable_action_is_told_so():
    q = ql.solve("Taxi-v4").q
    for filler, warned in ((100, True), (-100, False)):
        notes = ql.check("Taxi-v4", np.where(np.isinf(q), filler, q), gamma=0.99).verdict.notes
        assert any("must mask them" in note for note in notes) == warned


def test_a_finite_horizon_acts_and_exports_by_step(tmp_path):
    # From "poor", investing pays 0 now and 10 a step later.
    model = ql.TabularModel.from_transitions(
        [0, 0, 0, 1],
        [0, 1, 2, 0],
        [0, 1, 0, 1],
        1.0,
        [2, 0, 1, 10],
        states=["poor", "rich"],
        actions=["work", "invest", "beg"],
    )
    solved = ql.solve(model, horizon=3)
    assert [solved.act("poor", [0, 1, 1], step=step) for step in (0, 2)] == ["invest", "beg"]
    assert solved.export(tmp_path / "p.csv").read_text().splitlines()[-1] == "2,poor,work"
