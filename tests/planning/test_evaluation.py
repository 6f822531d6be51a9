"""Policy evaluation, against closed forms, rational arithmetic and plain stepping."""

import math
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from planning.exact_answers import ALMOST_ONE, HUGE, model_of, random_model, tiny_models, trap_map
from pytest import approx  # noqa: PT013

import q_learning as ql
from q_learning.planning import linear


def stepped(model, policy, steps, gamma=1.0):
    rows = np.arange(model.n_states) * model.n_actions + np.maximum(policy, 0)
    matrix, rewards = model.continuation[rows], model.expected_rewards.ravel()[rows]
    values = np.zeros(model.n_states)
    for _ in range(steps):
        values = rewards + gamma * (matrix @ values)
    return values


def test_the_random_walk_of_sutton_and_barto():
    world = ql.parse_map("G...\n....\n.S..\n...G\n\nG -1")
    assert ql.evaluate_policy(world, np.full((16, 4), 0.25), 1)[:4] == approx([0, -14, -20, -22])


@given(tiny_models(), st.integers(0, 99))
def test_any_policy_against_rational_arithmetic(tiny, choice):
    model, policies = tiny.model(), list(tiny.policies())
    policy = policies[choice % len(policies)]
    discounted = np.array(tiny.values(policy, Fraction(9, 10)), float)
    assert ql.evaluate_policy(model, policy, 0.9) == approx(discounted)
    chances = tiny.ending_chances(policy)
    assert ql.ending_chances(model, policy) == approx(np.array(chances, float))
    assert (ql.ending_chances(model, policy) == 1).tolist() == [c == 1 for c in chances]
    assert np.isfinite(ql.episode_lengths(model, policy)).tolist() == [c == 1 for c in chances]
    gains = tiny.gains(policy)
    unclear = tiny.leading_to(g > 0 for g in gains) & (np.array(gains) == 0)
    limits = tiny.values(policy, ALMOST_ONE)
    totals = np.array([float(v) if abs(v) < HUGE else math.copysign(math.inf, v) for v in limits])
    assert ql.evaluate_policy(model, policy, 1)[~unclear] == approx(totals[~unclear])
    assert ql.limited_value(model, policy, 37, 0.9) == approx(stepped(model, policy, 37, 0.9))


@pytest.mark.parametrize("length", [8, 30, 200])
def test_a_policy_that_takes_ages_to_end(length):
    """Each move goes on with chance 1/16 and otherwise back, so the time grows as 15 ** length."""
    rows = [
        (s, 0, to, p, -1)
        for s in range(length)
        for to, p in ((s + 1, 1 / 16), (max(s - 1, 0), 15 / 16))
    ]
    crossings = [16]
    for _ in range(length - 1):
        crossings.append(16 + 15 * crossings[-1])
    values = ql.evaluate_policy(model_of(rows), np.zeros(length + 1, int), 1)
    assert values[0] == approx(-float(sum(crossings)), rel=1e-12)


def test_a_fair_bet_for_ever_is_worth_nothing():
    model = model_of([(0, 0, 0, 0.1, 0.7), (0, 0, 0, 0.7, -0.1), (0, 0, 0, 0.2, 0.0)])
    assert ql.evaluate_policy(model, [0], 1) == 0


@pytest.mark.parametrize("gamma", [0.99, 1.0])
@pytest.mark.parametrize("method", ["as chosen", "sweeps", "elimination"])
def test_each_linear_method_solves_the_equations(monkeypatch, method, gamma):
    if method != "as chosen":
        monkeypatch.setattr(linear, "SUPERLU_STATES", 0)
    if method == "sweeps":
        monkeypatch.setattr(linear, "SWEPT_STATES", 0)
        monkeypatch.delattr(linear.System, "eliminated")
    model = trap_map(50).model
    policy = np.where(np.arange(2500) % 50 < 49, 1, 2)
    found = ql.evaluate_policy(model, policy, gamma)
    assert found == approx(stepped(model, policy, 1000, gamma), rel=1e-12)


def test_a_random_graph_is_not_factorised(monkeypatch):
    monkeypatch.delattr(linear.System, "_factors")
    monkeypatch.delattr(linear.System, "eliminated")
    model, policy = random_model(3000), np.zeros(3000, int)
    assert ql.evaluate_policy(model, policy, 0.9) == approx(stepped(model, policy, 400, 0.9), 1e-12)


@pytest.mark.parametrize(("slip", "steps"), [(0, 5001), (0.1, 100), (0.1, 20_001), (0.6, 9000)])
def test_a_step_limit_on_a_wandering_policy(slip, steps):
    model = trap_map(20, traps=0.01, slip=slip).model
    policy = np.random.default_rng(0).integers(4, size=400)
    assert ql.limited_value(model, policy, steps) == approx(stepped(model, policy, steps), rel=1e-8)


def test_a_limit_of_billions_is_the_whole_total():
    world = trap_map(20, traps=0.01, slip=0.3)
    policy = np.full((400, 4), 0.25)
    assert ql.limited_value(world, policy, 10**9) == approx(ql.evaluate_policy(world, policy, 1))
    assert ql.limited_value(ql.maze(), np.zeros(14, int), 10**9)[0] == -(10**9)
