"""MinAtar and Atari games by id. Their packages must be imported before Gymnasium knows them."""

import re
import warnings
from typing import Any

import gymnasium
from gymnasium import wrappers

from q_learning.errors import require_extra

# 108,000 frames, which is half an hour of play, at four frames a step.
ATARI_STEPS = 27_000
# MinAtar sets no limit, and a good agent can play some of its games for ever.
MINATAR_STEPS = 10_000


def is_atari(name: str) -> bool:
    return bool(re.fullmatch(r"ALE/.+|\w+NoFrameskip-v\d", name))


def is_arcade(name: str) -> bool:
    return is_atari(name) or name.startswith("MinAtar/")


def make_arcade(name: str, **arguments: Any) -> gymnasium.Env:
    with warnings.catch_warnings():
        # MinAtar's -v0 is not out of date: it is the game with all six actions, as published.
        warnings.filterwarnings("ignore", ".*is out of date")
        make = _atari if is_atari(name) else _minatar
        return make(name, {"disable_env_checker": True, **arguments})


def _atari(name: str, arguments: dict[str, Any]) -> gymnasium.Env:
    """Four frames a step, the brighter of the last two, 84 x 84 in grey, and a stack of four."""
    require_extra("atari", name, "ale_py", "cv2")
    import ale_py

    ale_py.ALEInterface.setLoggerMode(ale_py.LoggerMode.Error)
    limit = arguments.pop("max_episode_steps", ATARI_STEPS)
    if arguments.get("obs_type") == "ram":
        return gymnasium.make(name, max_episode_steps=limit, **arguments)
    skip = arguments.pop("frameskip", 4)
    # The wrapper reads the screen itself, so the game's own observation is the cheapest there is.
    env = gymnasium.make(name, frameskip=1, **{"obs_type": "grayscale", **arguments})
    env = wrappers.TimeLimit(wrappers.AtariPreprocessing(env, frame_skip=skip), limit)
    return wrappers.FrameStackObservation(env, 4)


def _minatar(name: str, arguments: dict[str, Any]) -> gymnasium.Env:
    require_extra("minatar", name, "minatar")
    from minatar.gym import register_envs

    if "MinAtar/Breakout-v0" not in gymnasium.registry:
        register_envs()
    return _FreshStart(gymnasium.make(name, **{"max_episode_steps": MINATAR_STEPS, **arguments}))


class _FreshStart(gymnasium.Wrapper):
    """MinAtar keeps its sticky action through a reset, so a seed alone would not fix an episode."""

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> Any:
        if seed is not None:
            self.unwrapped.game.last_action = 0  # type: ignore[attr-defined]
        return super().reset(seed=seed, options=options)
