import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces
from simulators import Hidden, Scripted, blackjack_model, blackjack_value, corridor

import q_learning as ql

QUICK = {"method": "q-learning", "steps": 3000, "gamma": 0.9, "eval_episodes": 5}
BITS = np.arange(3)

SPACES = {
    "discrete from -7": (spaces.Discrete(5, start=-7), lambda s: s - 7),
    "numpy scalars": (spaces.Discrete(5), np.array),
    "multi-discrete": (
        spaces.MultiDiscrete([3, 2], start=[1, -1]),
        lambda s: np.array([1 + s // 2, s % 2 - 1]),
    ),
    "multi-binary": (spaces.MultiBinary(3), lambda s: (s >> BITS & 1).astype("i1")),
    "tuple": (spaces.Tuple([spaces.Discrete(3), spaces.Discrete(2)]), lambda s: divmod(s, 2)),
    "nested": (
        spaces.Dict(
            at=spaces.Tuple([spaces.Discrete(5), spaces.MultiBinary(1)]), far=spaces.Discrete(2)
        ),
        lambda s: {"far": int(s > 2), "at": (s, np.ones(1, "i1"))},
    ),
    "huge box": (spaces.Box(0, 10**9, (2, 2), np.int64), lambda s: np.full((2, 2), s * 10**8)),
    "real box": (spaces.Box(-np.inf, np.inf, (1,)), lambda s: np.float32([s])),
    "mixed": (
        spaces.Tuple([spaces.Box(0, 4, (1,)), spaces.Discrete(2)]),
        lambda s: (np.float32([s]), 1),
    ),
}


@pytest.mark.parametrize("name", SPACES)
def test_each_space_is_learned_saved_and_exported(name, tmp_path):
    space, show = SPACES[name]
    run = ql.train(corridor(space, show), out=tmp_path / "run", **QUICK)
    assert run.verdict.policy_value == pytest.approx(0.9**3)
    assert len(run.q) <= 20
    loaded = ql.load(tmp_path / "run")
    assert [loaded.act(show(state)) for state in range(1, 5)] == [-1] * 4
    lines = (tmp_path / "run/policy.csv").read_text().splitlines()
    assert [line.split(",")[-2] for line in lines] == ["action", *["-1"] * 4]


def test_a_table_grows_without_losing_anything():
    def rule(state, action, rng):
        return state + 1, float(state), False

    env = Scripted(rule, spaces.Discrete(10**9), spaces.Discrete(1))
    run = ql.train(
        env, alpha=1, epsilon=0, gamma=0, steps=30_000, max_steps=30_000, eval_episodes=2
    )
    assert run.q[:30_000, 0].tolist() == list(range(30_000))


def test_multi_discrete_actions_and_their_masks():
    class Dials(gym.Env):
        observation_space, action_space = (
            spaces.Discrete(1),
            spaces.MultiDiscrete([2, 3], start=[5, 0]),
        )

        def reset(self, *, seed=None, options=None):
            return 0, {"action_mask": (np.ones(2, "i1"), np.int8([1, 1, 0]))}

        def step(self, action):
            assert action[1] != 2
            return 0, float(sum(action)), True, False, {}

    assert ql.train(Dials(), **QUICK).act(0).tolist() == [6, 1]


def test_an_unseen_state_is_said_to_be():
    run = ql.train(corridor(spaces.Discrete(9)), **QUICK)
    assert run.seen(4)
    assert not run.seen(8)
    with pytest.warns(ql.UnseenStateWarning):
        assert run.act(8) == -1
    with pytest.raises(ql.InputError, match="outside its space"):
        run.act(9)


@pytest.mark.parametrize("method", ["q-learning", "double-q", "prioritized-sweeping"])
def test_masks_hold_everywhere(method, tmp_path):
    # The masked action keeps its initial 100, which would leak into the first state's target.
    def rule(state, action, rng):
        return state + 1, float(state), state == 1

    masks = {0: [1, 0], 1: [0, 1], 2: [0, 0]}
    env = Scripted(rule, spaces.Discrete(3), spaces.Discrete(2), mask=masks.get)
    run = ql.train(env, **QUICK | {"method": method, "alpha": 1, "initial_value": 100})
    assert run.q[:2].tolist() == [[0.9, -np.inf], [-np.inf, 1]]
    assert run.act(1) == 1
    assert run.export(tmp_path / "p.csv").read_text().splitlines()[1:] == ["0,0,0.9", "1,1,1.0"]


def test_a_mask_that_changes_between_visits():
    def rule(state, action, rng):
        return int(rng.integers(2)), float(action), False

    masks = {0: [1, 0], 1: [1, 1]}
    env = Scripted(rule, spaces.Discrete(1), spaces.Discrete(2), lambda s: 0, masks.get)
    run = ql.train(env, **QUICK | {"gamma": 0, "max_steps": 20})
    assert (run.act(0, [1, 1]), run.act(0, [1, 0])) == (1, 0)


def test_a_models_action_sets_hold():
    run = ql.train("Taxi-v4", steps=10**5)
    taxi = gym.make("Taxi-v4").unwrapped
    assert not run.visits[[taxi.action_mask(state) == 0 for state in range(500)]].any()


@pytest.mark.parametrize(
    ("outcome", "message"),
    [
        ((1, float("nan"), False), "step 3, in episode 1: The reward is nan"),
        ((1, None, False), "step 3, in episode 1: The reward is None"),
        ((7, 0.0, False), "step 3, in episode 1: The observation 7 is outside its space"),
        ((0.5, 0.0, False), "step 3, in episode 1: The observation 0.5 is outside its space"),
    ],
)
def test_a_bad_step_is_named(outcome, message):
    def rule(state, action, rng):
        return outcome if state == 2 else (state + 1, 0.0, False)

    with pytest.raises(ql.InputError, match=message) as caught:
        ql.train(Scripted(rule, spaces.Discrete(3), spaces.Discrete(1)), **QUICK)
    assert caught.value.run.steps == 2


def test_continuous_actions_are_refused():
    with pytest.raises(ql.InputError, match="DiscretizeAction"):
        ql.train("Pendulum-v1")


def test_a_deterministic_simulator_gets_a_bound_and_a_random_one_does_not():
    named = {"alpha": 0.5, "epsilon": 1, "gamma": 0.95, "steps": 6000, "eval_episodes": 20}
    run = ql.train(Hidden("maze"), **named)
    error = abs(run.q - ql.solve("maze").q).max()
    assert 0 < error <= run.verdict.error_bound < 100 * error
    assert any("assumes that the environment is deterministic" in n for n in run.verdict.notes)
    assert "error_bound" not in ql.train(Hidden(ql.maze(0.2)), **named).verdict.figures
    assert "error_bound" not in ql.train(Hidden("maze"), **named | {"steps": 40}).verdict.figures


def test_the_estimated_gain_sees_what_the_table_has_not_learned():
    named = {"alpha": 0.001, "epsilon": 1, "gamma": 0.95, "steps": 6000, "eval_episodes": 2}
    verdict = ql.train(Hidden("maze"), **named).verdict
    assert (verdict.policy_value, verdict.estimated_gain) == pytest.approx((1.85, 4.76099 - 1.85))


def test_auto_stops_by_itself_and_never_says_optimal():
    verdict = ql.train(Hidden("maze"), gamma=0.95).verdict
    assert (verdict.stopped, verdict.policy_value) == ("settled", pytest.approx(4.76099))
    assert "optimal" not in str(verdict)


def test_the_interval_holds_the_true_value():
    world, held = ql.maze(slip=0.4), 0
    for seed in range(200):
        run = ql.train(
            Hidden(world), gamma=0.95, steps=1000, eval_episodes=30, max_steps=150, seed=seed
        )
        policy = np.array([run.table_policy(state) for state in range(14)])
        low, high = run.verdict.policy_value_interval
        held += low <= ql.limited_value(world, policy, 150, 0.95)[world.start_state] <= high
    assert held >= 180


def test_blackjack():
    assert ql.solve(blackjack_model(), gamma=1).start_value == pytest.approx(-0.04311311, abs=1e-8)
    run = ql.train("Blackjack-v1", steps=60_000, eval_episodes=3000)
    low, high = run.verdict.mean_return_interval
    # The full run, to within 0.005, is in benchmarks/tabular_simulators.py.
    assert -0.07 < blackjack_value(run) < -0.0431
    assert low - 0.04 < blackjack_value(run) < high + 0.04


def test_the_loop_writes_only_to_memory_of_its_own():
    # NumPy hands a freed block to the next array of its size, which would then be overwritten.
    kept = []

    def rule(state, action, rng):
        kept.append([np.full(size, 7.0) for size in range(1, 9)])
        return 0, 1.0, False

    ql.train(
        Scripted(rule, spaces.Discrete(1), spaces.Discrete(2)),
        steps=50,
        max_steps=5,
        eval_episodes=2,
    )
    assert all((array == 7).all() for arrays in kept for array in arrays)


def test_a_binned_run_keeps_its_best_table():
    run = ql.train("CartPole-v1", bins="auto", steps=30_000, eval_episodes=20)
    scores = run.curve["greedy_return"]
    assert run.verdict.best_step in run.curve["steps"][scores >= scores.max()]
    assert run.verdict.mean_return > 30
    with pytest.raises(ql.InputError, match="each of the 4"):
        ql.train("CartPole-v1", bins=(3, 3))


def test_homemade_environments_work_or_are_told_what_is_wrong():
    env = corridor()
    env.P, rule = np.array([0.2, 0.8]), env.rule
    env.rule = lambda *given: (rule(*given)[0], np.array([-1.0]), rule(*given)[2])
    reset = env.reset

    def reset_the_old_way(seed=None):
        if seed is not None:
            env.np_random = np.random.RandomState(seed)
        return reset()

    env.reset = reset_the_old_way
    assert ql.train(env, **QUICK).verdict.mean_return == -4
    env.step = lambda action: (0, 0.0, True, {})
    with pytest.raises(ql.InputError, match=r"step must return .*truncated"):
        ql.train(env, **QUICK)
    env.reset = lambda seed=None: 4
    with pytest.raises(ql.InputError, match="reset must return"):
        ql.train(env, **QUICK)
