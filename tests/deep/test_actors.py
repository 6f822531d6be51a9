"""What reaches replay from each kind of environment. No update is made here."""

import gymnasium
import numpy as np
import pytest
from deep.toy_envs import TINY, Noise, Scripted, chain
from gymnasium import spaces
from gymnasium.vector import AutoresetMode, SyncVectorEnv
from gymnasium.wrappers import FrameStackObservation, TimeLimit, TransformObservation

from q_learning.deep.preparing import prepare
from q_learning.deep.settings import DeepSettings
from q_learning.errors import InputError
from q_learning.problems.opening import open_problem

MASKS = [[1, 0], [0, 1], [1, 0]]


def collected(env, steps=60, **named):
    settings = DeepSettings(method="dqn", **TINY | {"steps": steps, "warmup_steps": 10**6} | named)
    training = prepare(open_problem(env), settings)
    while not training.learner.finished:
        training.learner.advance()
    replay = training.learner.replay
    return training, replay.batch(replay.transitions, gamma=1.0)


def transitions(batch):
    columns = (
        batch.observations[:, 0],
        batch.rewards,
        batch.discounts,
        batch.next_observations[:, 0],
    )
    return set(zip(*(column.tolist() for column in columns), strict=True))


@pytest.mark.parametrize("mode", AutoresetMode)
@pytest.mark.parametrize("copy", [True, False])
def test_no_reset_is_stored_as_a_transition(mode, copy):
    makers = [lambda: Scripted(chain, MASKS), lambda: TimeLimit(Scripted(chain, MASKS), 1)]
    env = SyncVectorEnv(makers, copy=copy, autoreset_mode=mode)
    training, batch = collected(env, steps=61)
    assert transitions(batch) == {(0, 1, 1, 1), (1, 2, 0, 2)}
    assert len(batch.actions) == training.learner.actors.steps == 61
    assert np.array_equal(
        batch.next_masks, np.array(MASKS)[batch.next_observations[:, 0].astype(int)]
    )
    assert set(training.learner.actors.returns) == {3, 1}
    trial = training.judge.trial(training.learner.weights(), 5, purpose=0)
    assert trial.played.returns.tolist() == [3, 1, 3, 1, 3]


@pytest.mark.parametrize("vector", [False, True])
def test_max_steps_cuts_and_keeps_the_bootstrap(vector):
    env = SyncVectorEnv([lambda: Scripted(chain)] * 2) if vector else Scripted(chain)
    assert transitions(collected(env, max_steps=1)[1]) == {(0, 1, 1, 1)}


@pytest.mark.parametrize("padding", ["reset", "zero"])
def test_a_stack_is_stored_frame_by_frame_and_comes_back_whole(padding):
    seen = []

    class Spy(gymnasium.Wrapper):
        def step(self, action):
            seen.append((result := self.env.step(action))[0])
            return result

    env = Spy(FrameStackObservation(Noise(spaces.Box(0, 9, (2,))), 3, padding_type=padding))
    training, batch = collected(env)
    assert training.learner.replay.frames.shape[1:] == (2,)
    assert np.array_equal(batch.next_observations, seen)


def test_a_stack_that_is_changed_afterwards_is_stored_whole():
    stacked = FrameStackObservation(Noise(spaces.Box(0, 9, (2,))), 3)
    env = TransformObservation(stacked, lambda x: x[::-1], stacked.observation_space)
    assert collected(env)[0].learner.replay.stack == 1
    with pytest.raises(InputError, match=r"At step 1 .* frame_stack"):
        collected(env, frame_stack=3)


def test_an_environment_that_reuses_its_array_is_copied():
    shared = np.zeros(1, np.float32)

    def overwrite(state):
        shared[0] = state
        return shared

    env = TransformObservation(Scripted(chain), overwrite, spaces.Box(0, 2, (1,)))
    assert transitions(collected(env)[1]) == {(0, 1, 1, 1), (1, 2, 0, 2)}


def test_random_actions_are_held_for_heavy_tailed_times():
    def changes(**named):
        actions = collected(Scripted(lambda *_: (0, 0, False)), steps=4000, **named)[1].actions
        return (actions[1:] != actions[:-1]).mean()

    # A draw lasts 1 + 1/2 + 1/3 + 1/4 steps on average, and half of the draws change the action.
    assert changes(max_repeat=4) == pytest.approx(0.5 / (25 / 12), abs=0.03)
    assert changes(epsilon=1) == pytest.approx(0.5, abs=0.03)


BYTES = spaces.Box(0, 255, (2,), np.uint8)


class FourValues(gymnasium.Wrapper):
    def step(self, action):
        observation, reward, ended, _, info = self.env.step(action)
        return observation, reward, ended, info


@pytest.mark.parametrize(
    ("env", "message"),
    [
        (
            Scripted(lambda s, *_: (s + 1, np.nan if s else 0, False)),
            "At step 2: The reward is nan",
        ),
        (Scripted(lambda s, *_: (s + 1, 0, False)), "At step 3: The observation 3 is outside"),
        (Scripted(chain, [[1, 1], [0, 0]]), "At step 1: The action mask allows nothing"),
        (Scripted(lambda s, *_: (1, 1e35, False)), "At step 1: The reward is 1e.35, and its size"),
        (FourValues(Scripted(chain)), "step must return .observation, reward, terminated, trunc"),
        *(
            (TransformObservation(Scripted(chain), wrong, BYTES), "At step 1: .* that fit uint8")
            for wrong in (lambda s: np.full(2, s / 255), lambda s: np.full(2, 256 * s))
        ),
        (
            TransformObservation(Scripted(chain), lambda s: [np.nan], spaces.Box(0, 1, (1,))),
            r"At step 1: The observation \[nan\] is outside",
        ),
    ],
)
def test_a_faulty_environment_is_named_with_its_step(env, message):
    with pytest.raises(InputError, match=message):
        collected(env)


def test_copies_need_an_id():
    training, batch = collected("CartPole-v1", steps=10, envs=3)
    assert len({id(env) for env in training.learner.actors.envs}) == 3
    assert len(batch.actions) == 10
    with pytest.raises(InputError, match="vector environment"):
        collected(Scripted(chain), envs=2)
