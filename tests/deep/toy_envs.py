"""Environments whose answers are known by hand. Most share their spaces, and so one compilation."""

import gymnasium
import numpy as np
from gymnasium import spaces

TINY = {"hidden": (16,), "batch_size": 32, "block": 8, "updates_per_step": 1}
TINY |= {"learning_rate": 3e-3, "warmup_steps": 100, "target_period": 40, "eval_period": 0}
TINY |= {"replay_size": 5000, "eval_episodes": 4}


class Scripted(gymnasium.Env):
    """Three states and two actions. ``rule(state, action, rng)`` gives a step's outcome."""

    observation_space = spaces.Discrete(3)
    action_space = spaces.Discrete(2, start=-1)

    def __init__(self, rule, masks=None):
        self.rule, self.masks = rule, masks

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.state = 0
        return 0, self.info()

    def step(self, action):
        assert self.masks is None or self.masks[self.state][action + 1], "a barred action"
        self.state, reward, ended = self.rule(self.state, action + 1, self.np_random)
        return self.state, reward, ended, False, self.info()

    def info(self):
        return {} if self.masks is None else {"action_mask": np.int8(self.masks[self.state])}


def chain(state, action, rng):
    """0, 1, 2 (ends), paying 1 and then 2."""
    return state + 1, state + 1, state == 1


def gamble(state, action, rng):
    """One step leads to a choice: a sure 1, or 4 with probability 0.75 and else -4."""
    if state == 0:
        return 1, 0, False
    return 2, (1 if action == 0 else 4 if rng.random() < 0.75 else -4), True


class Noise(gymnasium.Env):
    """Random observations from any space, in episodes of five steps."""

    def __init__(self, space, action_space=None):
        self.observation_space, self.action_space = space, action_space or spaces.Discrete(3)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.observation_space.seed(int(self.np_random.integers(2**31)))
        self.left = 5
        return self.observation_space.sample(), {}

    def step(self, action):
        self.left -= 1
        return self.observation_space.sample(), self.np_random.normal(), not self.left, False, {}
