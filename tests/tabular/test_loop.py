import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces
from numpy.testing import assert_allclose, assert_array_equal
from simulators import Hidden, Scripted

import q_learning as ql
from q_learning.tabular import learner as learner_module
from q_learning.tabular import session as session_module
from q_learning.tabular.settings import METHODS

PLAIN = {"alpha": 0.4, "epsilon": 0.1}


def same_run(first, second):
    assert_array_equal(first.returns, second.returns)
    assert_array_equal(first.q, second.q)


def test_gymnasiums_cliff_and_ours_give_one_run():
    env = gym.make("CliffWalking-v1")
    optimum = ql.value_iteration(ql.model_from_gymnasium(env), gamma=1.0)
    call = {"episodes": 500, "alpha": 0.4, "gamma": 1.0, "epsilon": 0.1, "seed": 0}
    real, ours = (
        ql.train(ql.GymnasiumEnvironment(env, seed=0), **call),
        ql.train(ql.cliff_walk(), **call),
    )
    assert optimum.q[36].max() == -13
    assert_array_equal(real.returns, ours.returns)
    assert_array_equal(real.q[:37], ours.q[:37])
    assert (real.verdict.kind, ours.verdict.kind) == ("measured", "exact")


class Recorded(Hidden):
    def __init__(self, problem):
        super().__init__(problem)
        self.steps, step = [], self.step

        def recording(state, action, rng):
            self.steps.append((state, action, *step(state, action, rng)))
            return self.steps[-1][2:]

        self.step = recording


@pytest.mark.parametrize("method", ["q-learning", "q-lambda", "sarsa-lambda"])
def test_the_loop_equals_the_textbook_on_the_same_transitions(method):
    env, traced = Recorded(ql.maze(slip=0.2)), method != "q-learning"
    named = {"alpha_power": 0.6, "epsilon": 0.5, "initial_value": 1, "gamma": 0.95, "episodes": 40}
    run = ql.train(env, method=method, trace_decay=0.9 if traced else None, **named)
    q, visits, trace = np.ones((14, 4)), np.zeros((14, 4)), np.zeros((14, 4))
    for index, (s, a, after, reward, terminal) in enumerate(env.steps[: run.steps]):
        visits[s, a] += 1
        trace *= 0.95 * 0.9 * traced * (method == "sarsa-lambda" or q[s, a] == q[s].max())
        trace[s, a] = visits[s, a] ** -0.6
        ahead = q[after, env.steps[index + 1][1]] if method == "sarsa-lambda" else q[after].max()
        q += trace * (reward + 0.95 * ahead * (not terminal) - q[s, a])
        trace *= not terminal
    # The loop drops a trace once it has faded to 1e-4.
    assert_allclose(run.q, q, atol=5e-3 if traced else 1e-12)


@pytest.mark.parametrize("power", [0.3, 0.6, 1])
def test_step_sizes_stay_exact_over_many_updates(power):
    model = ql.TabularModel.from_transitions([0], [0], [1], [1.0], [1.0], actions=range(4))
    run = ql.train(
        model, alpha=1e-4, alpha_power=power, alpha_offset=3, initial_value=0, steps=10**5
    )
    sizes = 1e-4 * (4 / (3 + np.arange(1, 10**5 + 1))) ** power
    assert run.q[0, 0] == pytest.approx(-np.expm1(np.log1p(-sizes).sum()), rel=1e-11)


@pytest.mark.parametrize("method", METHODS)
def test_every_method_finds_the_optimum_under_slip(method):
    for problem in (ql.shortcut(), ql.maze(slip=0.2)):
        assert ql.train(problem, method=method).verdict.outcome in ("optimal", "near-optimal")


@pytest.mark.parametrize("method", ["sarsa", "expected-sarsa"])
def test_on_policy_methods_reach_their_own_fixed_point(method):
    world = ql.maze(slip=0.2)
    run = ql.train(world, method=method, epsilon=0.5, alpha_offset=20, initial_value=0, steps=10**7)
    expected = ql.value_iteration(world, 0.95, epsilon=0.5).q
    assert np.average(abs(run.q - expected), weights=run.visits) < 0.06
    assert run.verdict.mean_error > 1


@pytest.mark.parametrize("method", ["dyna-q", "prioritized-sweeping"])
def test_planning_is_right_where_moves_slip(method):
    run = ql.train(ql.maze(slip=0.2), method=method, epsilon=1, steps=300_000)
    assert run.verdict.max_error < 0.3


def test_sweeping_solves_a_deterministic_world_exactly():
    run = ql.train("maze", method="prioritized-sweeping", epsilon=1, initial_value=0, steps=5000)
    assert run.verdict.max_error < 1e-9


def bandit(rewards):
    return ql.TabularModel.from_transitions(0, np.arange(len(rewards)), 1, 1.0, rewards)


def test_softmax_and_the_bonus_choose_as_stated():
    rewards = np.array([0.0, 1, 2, -np.inf])
    named = {"alpha": 1, "initial_value": 0, "steps": 10**5}
    run = ql.train(bandit(rewards), temperature=2, **named)
    assert_allclose(
        run.visits[0] / 10**5, np.exp(rewards / 2) / np.exp(rewards / 2).sum(), atol=0.007
    )
    # A worse action is tried until its bonus no longer makes up the difference.
    visits = ql.train(bandit(rewards), bonus=20, epsilon=0, **named).visits[0]
    assert_allclose((rewards + 20 / np.sqrt(visits + 1))[:3], 2 + 20 / np.sqrt(10**5), atol=0.02)
    assert visits[3] == 0


def test_the_sampler_pays_each_transitions_own_reward():
    chances = np.random.default_rng(0).dirichlet(np.ones(50))
    # One wide row among very many narrow ones takes the sampler's other layout.
    for narrow in (0, 3000):
        state = np.r_[np.zeros(50, int), 1 + np.arange(narrow)]
        chance, reward = np.r_[chances, np.ones(narrow)], np.r_[np.arange(50), np.zeros(narrow)]
        model = ql.TabularModel.from_transitions(
            state, 0, 0, chance, reward, True, actions=range(4), start=0
        )
        returns = ql.train(model, steps=400_000, **PLAIN).returns
        assert_allclose(
            np.bincount(returns.astype(int), minlength=50) / 400_000, chances, atol=0.002
        )


def test_ties_are_broken_at_random():
    run = ql.train("FrozenLake8x8-v1", alpha=0.1, epsilon=0.1, steps=3 * 10**6)
    assert run.verdict.policy_value > 0.3


def test_a_time_limit_is_not_an_end():
    forever = Scripted(lambda *_: (0, 1.0, False), spaces.Discrete(1), spaces.Discrete(1))
    run = ql.train(gym.wrappers.TimeLimit(forever, 5), gamma=0.9, steps=2000, **PLAIN)
    assert run.q[0, 0] == pytest.approx(10)
    assert set(run.lengths) == {5}


def test_random_behaviour_sees_the_same_transitions_at_any_step_size():
    first, second = (ql.train(ql.maze(0.2), alpha=a, epsilon=1, episodes=200) for a in (0.1, 0.9))
    assert_array_equal(first.visits, second.visits)


@pytest.mark.parametrize("problem", ["shortcut", Hidden("shortcut")])
def test_pauses_do_not_change_a_run(problem, monkeypatch):
    whole = ql.train(problem, steps=20_000, seed=3)
    monkeypatch.setattr(session_module, "SLICE_SECONDS", 1e-4)
    same_run(whole, ql.train(problem, steps=20_000, seed=3, callback=lambda status: None))
    assert not np.array_equal(whole.q, ql.train(problem, steps=20_000, seed=4).q)


def test_a_long_history_is_merged_not_grown(monkeypatch):
    whole = ql.train("maze", episodes=1000, **PLAIN)
    monkeypatch.setattr(learner_module, "MAX_HISTORY", 64)
    merged = ql.train("maze", episodes=1000, **PLAIN)
    assert merged.episodes_per_entry == 16
    assert_array_equal(merged.returns, whole.returns[:992].reshape(-1, 16).mean(axis=1))


def test_tracking_grades_every_episode_and_changes_nothing():
    named = {"alpha": 1, "epsilon": 1, "episodes": 1500}
    run = ql.train("maze", track=True, **named)
    same_run(run, ql.train("maze", **named))
    track, early = run.track, ql.train("maze", **named | {"episodes": 7}).verdict
    assert len(track.max_error) == 1500
    assert (track.max_error[6], track.residual[6]) == (early.max_error, early.bellman_residual)
    assert (track.max_error <= track.residual / 0.05 + 1e-9).all()
    assert ql.settled_from(track.optimal) <= ql.first_below(track.max_error, 5e-5)
    assert track.max_change[0] > 0 == track.max_change[-1]


def test_a_map_with_no_way_out_ends():
    walled = "S.#G\n\nG 1\n"
    with pytest.raises(ql.InputError):
        ql.train(ql.parse_map(walled))
    assert not ql.train(ql.parse_map(walled), preset="textbook", episodes=20).verdict.route_ends
