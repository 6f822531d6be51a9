import gymnasium as gym
import numpy as np
import pytest
from PIL import Image, ImageColor, ImageSequence

import q_learning as ql
from q_learning.views import gif
from q_learning.views.scenery import RED


class Counter(gym.Env):
    """Its picture is a grey whose level is the number of steps taken."""

    metadata = {"render_modes": ["rgb_array"], "render_fps": 10}  # noqa: RUF012
    observation_space = action_space = gym.spaces.Discrete(1)

    def __init__(self, length=4, render_mode=None, missing=None):
        self.length, self.render_mode, self.missing = length, render_mode, missing

    def reset(self, *, seed=None, options=None):
        self.steps = 0
        return 0, {}

    def step(self, action):
        self.steps += 1
        return 0, 1.0, self.steps == self.length, False, {}

    def render(self):
        assert self.render_mode == "rgb_array"
        if self.missing:
            raise gym.error.DependencyNotInstalled(f"{self.missing} is not installed")
        return np.full((4, 4, 3), self.steps, np.uint8)


def frames(path):
    with Image.open(path) as film:
        return [np.array(frame.convert("RGB")) for frame in ImageSequence.Iterator(film)]


def trained_on(problem, **options):
    return ql.train(problem, episodes=2, eval_episodes=2, **options)


def test_the_agent_walks_the_optimal_route_on_a_map():
    film = frames(ql.record_gif(ql.solve("maze"), "walk.gif"))
    cell = film[0].shape[1] / 4
    agents = [np.argwhere((frame == ImageColor.getrgb(RED)).all(axis=2)) for frame in film]
    cells = [tuple(pixels.mean(axis=0) // cell) for pixels in agents]
    assert cells == [(3, 0), (2, 0), (1, 0), (0, 0), (0, 1), (0, 2), (0, 3)]


def test_an_id_is_made_again_to_render_with_its_own_arguments(monkeypatch):
    monkeypatch.setitem(
        gym.registry, "Tally-v0", gym.envs.registration.EnvSpec("Tally-v0", Counter)
    )
    trained_on("Tally-v0", env_args={"length": 3}, out="run")
    assert [frame[0, 0, 0] for frame in frames(ql.record_gif("run", "a.gif"))] == [0, 1, 2, 3]


def test_a_long_episode_is_thinned_evenly_and_keeps_its_end(monkeypatch):
    monkeypatch.setattr(gif, "MOST_FRAMES", 8)
    film = frames(ql.record_gif(trained_on(Counter(50, "rgb_array")), "long.gif"))
    assert [frame[0, 0, 0] for frame in film] == [0, 8, 16, 24, 32, 40, 48, 50]


@pytest.mark.parametrize(
    ("env", "message"),
    [
        (Counter(), 'make it with render_mode="rgb_array"'),
        (Counter(4, "rgb_array", "pygame"), "needs another package: pygame is not installed"),
    ],
)
def test_an_environment_that_cannot_draw_says_why(env, message):
    with pytest.raises(ql.InputError, match=message):
        ql.record_gif(trained_on(env), "a.gif")


def test_a_bare_model_and_a_wrong_suffix_are_refused(labelled):
    with pytest.raises(ql.InputError, match="has no picture"):
        ql.record_gif(ql.solve(labelled), "a.gif")
    with pytest.raises(ql.InputError, match=r"\.gif file"):
        ql.record_gif(ql.solve("maze"), "a.mp4")
