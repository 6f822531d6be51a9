import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces
from gymnasium.envs.toy_text import FrozenLakeEnv
from gymnasium.wrappers import TransformAction, TransformObservation, TransformReward

import q_learning as ql


@pytest.mark.parametrize(
    ("name", "slip"), [("CliffWalking-v1", 0), ("CliffWalkingSlippery-v1", 2 / 3)]
)
def test_gymnasiums_cliff_is_ours_entry_by_entry(name, slip):
    def merged(model, state, action):
        totals = {}
        for chance, after, *rest in model.outcomes(state, action):
            key = (min(after, 37), *rest)
            totals[key] = totals.get(key, 0) + chance
        return totals

    theirs, ours = ql.model_from_gymnasium(name), ql.cliff_walk(slip).model
    for state, action in np.ndindex(37, 4):
        assert merged(theirs, state, action) == pytest.approx(merged(ours, state, action))
    assert theirs.terminal[47]


def lake():
    return gym.make("FrozenLake-v1")


class Bonus(FrozenLakeEnv):
    def step(self, action):
        state, reward, *rest = super().step(action)
        return state, reward + (state == 14), *rest


@pytest.mark.parametrize(
    "env",
    [
        gym.make("Taxi-v4", fickle_passenger=True),
        TransformReward(lake(), lambda r: 10 * r),
        TransformAction(lake(), lambda a: 3 - a, None),
        TransformObservation(lake(), lambda s: 15 - s, None),
        Bonus(),
    ],
)
def test_a_table_that_is_not_the_environment_is_not_used(env):
    problem = ql.open_problem(env)
    assert problem.model is None
    assert "nothing here is exact" in problem.notes[0]
    with pytest.raises(ql.InputError, match="needs a model"):
        ql.solve(problem)


def test_scaled_rewards_are_learned_as_they_are_paid():
    env = TransformReward(gym.make("CliffWalking-v1"), lambda r: 10 * r)
    run = ql.train(env, alpha=1, epsilon=0.2, gamma=1, steps=10_000, eval_episodes=2)
    assert (run.verdict.kind, run.verdict.mean_return, run.q[36].max()) == ("measured", -130, -130)


class Coin(gym.Env):
    """Its table claims a fair coin."""

    observation_space, action_space = spaces.Discrete(2, start=3), spaces.Discrete(3, start=-1)

    def __init__(self, heads):
        self.heads, self.initial_state_distrib = heads, np.array([1.0, 0])
        self.P = {3: {a: [(0.5, 4, -a, True), (0.5, 4, 0, True)] for a in (-1, 0, 1)}}

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return 3, {}

    def step(self, action):
        return 4, -action * (self.np_random.random() < self.heads), True, False, {}


def test_a_users_own_table_is_put_on_trial():
    run = ql.train(Coin(0.5))
    assert (run.verdict.kind, run.verdict.optimal_value, run.act(3)) == ("exact", 0.5, -1)
    assert ql.open_problem(Coin(0.6)).model is None


def test_the_environment_protocol_over_gymnasium():
    env = ql.GymnasiumEnvironment(Coin(1.0))
    assert (env.n_states, env.n_actions, env.reset()) == (2, 3, 0)
    assert env.step(0, 0) == (1, 1.0, True)
