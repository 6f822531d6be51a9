"""The whole agent on problems whose answers are known. Longer runs are in benchmarks/."""

import numpy as np
import pytest
from deep.toy_envs import TINY, Scripted, chain, gamble
from gymnasium.vector import SyncVectorEnv
from gymnasium.wrappers import TimeLimit

import q_learning as ql


def train(env, method="dqn", **named):
    return ql.train(env, method=method, **TINY | {"steps": 2500, "epsilon": 1} | named)


def test_a_time_limit_is_not_an_end():
    run = train(TimeLimit(Scripted(lambda *_: (0, 1, False)), 5), gamma=0.9, steps=4000)
    assert run.values(0) == pytest.approx([10, 10], abs=0.1)
    assert run.verdict.realised_value == pytest.approx(10, abs=0.1)


@pytest.mark.parametrize("size", [1e-4, 1e5])
def test_the_size_of_rewards_does_not_matter(size):
    run = train(
        Scripted(lambda s, a, _: (s + 1, size * a, s == 1)),
        gamma=0.5,
        target_period=None,
        target_rate=0.05,
    )
    assert run.values(0) / size == pytest.approx([0.5, 1.5], abs=0.05)


def test_a_barred_action_is_never_taken_or_bootstrapped():
    """The second action pays 10 where it is allowed, so a network may guess it always does."""
    env = Scripted(lambda s, a, _: (s + 1, 10 * a, s == 1), masks=[[1, 1], [1, 0], [0, 0]])
    run = train(env, gamma=0.9, epsilon=0.5)
    assert run.values(0) == pytest.approx([0, 10], abs=0.2)
    assert (run.act(0, mask=[1, 1]), run.act(0, mask=[1, 0])) == (0, -1)


def test_a_vector_environment_learns_and_is_evaluated():
    run = train(SyncVectorEnv([lambda: Scripted(chain)] * 4), gamma=0.5, eval_period=500)
    assert run.values(0) == pytest.approx([2, 2], abs=0.05)
    assert set(run.curve["score"]) == {3}


@pytest.mark.parametrize("method", ["c51", "qr-dqn", "iqn", "rainbow"])
def test_a_return_distribution_is_recovered(method):
    """Rainbow takes one step at a time here: longer returns would be those of the random policy."""
    run = train(Scripted(gamble), method, gamma=0.5, steps=5000, n_step=1, learning_rate=2e-3)
    returns, chances = run.distribution(0)
    # From the start the better policy gambles: -2 one time in four, else 2.
    for action in range(2):
        assert chances[action] @ (abs(returns[action] - 2) < 0.5) == pytest.approx(0.75, abs=0.15)
        assert chances[action] @ (abs(returns[action] + 2) < 0.5) == pytest.approx(0.25, abs=0.15)
    assert run.act(1) == 0
    assert np.array_equal(run.findings["start_chances"], chances)


def test_a_risk_averse_agent_takes_the_sure_reward():
    run = train(Scripted(gamble), "iqn", gamma=0.5, risk="cvar", eval_period=200)
    assert run.act(1) == -1
    assert run.verdict.mean_return == 1
    assert run.values(0) == pytest.approx([0.5, 0.5], abs=0.2)


def test_the_categorical_range_widens_as_values_grow():
    env = TimeLimit(Scripted(lambda *_: (0, 1, False)), 2)
    run = train(env, "c51", gamma=0.9, steps=5000, learning_rate=2e-3)
    assert run.verdict.value_range == pytest.approx((0, 10))
    assert run.values(0) == pytest.approx([10, 10], abs=0.5)


def test_a_named_range_that_clips_is_reported():
    named = {"value_min": 0, "value_max": 1, "steps": 200, "learning_rate": 2e-3}
    assert "clipped to the range" in str(train(Scripted(gamble), "c51", **named).verdict)


def test_a_model_gets_the_exact_verdict_and_an_open_ended_run_stops_at_the_optimum():
    named = {"hidden": (32,), "eval_period": 500, "steps": None, "budget": 50_000}
    run = train("maze", **named)
    verdict = run.verdict
    assert (verdict.kind, verdict.outcome, verdict.stopped) == ("exact", "optimal", "unbeatable")
    assert verdict.policy_value == pytest.approx(4.7610, abs=1e-4)
    assert verdict.overestimation == pytest.approx(run.values((3, 0)).max() - 4.7610, abs=1e-3)
    assert run.act((3, 0)) == "up"


def test_costs_stay_costs():
    model = ql.TabularModel.from_transitions(
        [0, 0, 1], [0, 1, 0], [1, 1, 2], 1, [-3, -1, -2], start=0, costs=True
    )
    run = train(model, gamma=1)
    assert run.q[:2] == pytest.approx(np.array([[5, 3], [2, np.inf]]), abs=0.1)
    assert (run.act(0), set(run.returns)) == (1, {3, 5})
    assert run.verdict.predicted_value == pytest.approx(3, abs=0.1)


def test_a_risk_averse_agent_takes_the_long_way_round_and_arrives():
    ledge = ql.parse_map(".....\n.###.\nS...G\n##T##\n\nG 20\nT -20\nslip 0.2\ngamma 0.95")
    averse = {"method": "iqn", "risk": "cvar", "risk_level": 0.1, "hidden": (64,)}
    run = ql.train(ledge, steps=20_000, eval_period=4000, **averse)
    assert ql.solve(ledge).act((2, 0)) == "right"
    assert run.act((2, 0)) == "up"
    assert run.verdict.policy_value > 4
