"""Several environments as lanes that step together, so that one call values all their states."""

import copy
from typing import Any, NamedTuple

import numpy as np
from gymnasium import Env
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import iterate

from q_learning.problems.outcomes import well_formed


class Start(NamedTuple):
    observation: Any
    mask: Any


class Outcome(NamedTuple):
    observation: Any  # the true next observation, also at an episode's end
    mask: Any
    reward: float
    terminated: bool
    truncated: bool


Moves = list[tuple[Outcome | None, Start | None]]
"""For each lane: the transition that it made, and then the episode that it began."""


class SerialLanes:
    """Ordinary environments. Each plays one episode, and then waits for the next ``reset``."""

    def __init__(self, envs: list[Env]) -> None:
        self.envs, self.size = envs, len(envs)
        self._playing: list[int] = []

    def reset(self, seed: int) -> list[Start]:
        self._playing = list(range(self.size))
        starts = (well_formed("reset", env.reset(seed=seed + i)) for i, env in enumerate(self.envs))
        return [Start(observation, info.get("action_mask")) for observation, info in starts]

    def step(self, actions: list[Any]) -> Moves:
        moves: Moves = [(None, None)] * self.size
        for lane in tuple(self._playing):
            seen, reward, ended, cut, info = self.envs[lane].step(actions[lane])
            moves[lane] = Outcome(seen, info.get("action_mask"), reward, ended, cut), None  # type: ignore[arg-type]
            if ended or cut:
                self._playing.remove(lane)
        return moves


class VectorLanes:
    """A Gymnasium vector environment, whichever way it resets its copies."""

    def __init__(self, env: VectorEnv) -> None:
        self.env, self.size = env, env.num_envs
        self.mode = AutoresetMode(env.metadata.get("autoreset_mode", AutoresetMode.NEXT_STEP))
        self._over = np.zeros(env.num_envs, bool)

    def reset(self, seed: int) -> list[Start]:
        self._over[:] = False
        return self._starts(*self.env.reset(seed=seed))

    def step(self, actions: list[Any]) -> Moves:
        observations, rewards, terminated, truncated, info = self.env.step(np.array(actions))
        now, over = self._starts(observations, info), np.logical_or(terminated, truncated)
        lasts, firsts, began = now, now, over
        moved = np.ones_like(over)
        if self.mode == AutoresetMode.NEXT_STEP:
            # The step after an end only resets: it is no transition.
            began, moved, self._over = self._over, ~self._over, over
        elif self.mode == AutoresetMode.SAME_STEP:
            final = info.get("final_info", {})
            lasts = [
                Start(info["final_obs"][i], _mask(final, i)) if over[i] else start
                for i, start in enumerate(now)
            ]
        elif over.any():
            # The reset may write into the arrays that the step returned.
            lasts = copy.deepcopy(now)
            firsts = self._starts(*self.env.reset(options={"reset_mask": over}))
        rest = zip(*(np.asarray(a).tolist() for a in (rewards, terminated, truncated)), strict=True)
        return [
            (Outcome(*lasts[i], *ending) if moved[i] else None, firsts[i] if began[i] else None)
            for i, ending in enumerate(rest)
        ]

    def _starts(self, observations: Any, info: dict[str, Any]) -> list[Start]:
        each = iterate(self.env.observation_space, observations)
        return [Start(observation, _mask(info, i)) for i, observation in enumerate(each)]


def _mask(info: dict[str, Any], lane: int) -> Any:
    given = "action_mask" in info and ("_action_mask" not in info or info["_action_mask"][lane])
    return info["action_mask"][lane] if given else None
