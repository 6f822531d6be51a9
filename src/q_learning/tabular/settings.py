"""The settings of a tabular run, and how a preset fills in those that the user leaves out."""

from dataclasses import dataclass, replace
from typing import Any, Literal, get_args

from q_learning.errors import InputError
from q_learning.settings import MAX_COUNT, RunSettings, option, setting

Method = Literal[
    "q-learning",
    "sarsa",
    "expected-sarsa",
    "double-q",
    "q-lambda",
    "sarsa-lambda",
    "dyna-q",
    "prioritized-sweeping",
]
Schedule = Literal["constant", "exponential", "linear", "1/k"]

METHODS: tuple[str, ...] = get_args(Method)
SCHEDULES: tuple[str, ...] = get_args(Schedule)
ON_POLICY = ("sarsa", "expected-sarsa", "sarsa-lambda")
WITH_TRACES = ("q-lambda", "sarsa-lambda")
WITH_PLANNING = ("dyna-q", "prioritized-sweeping")

TEXTBOOK_GAMMA = 0.95
TEXTBOOK_EPISODES = 10_000
TEXTBOOK_ALPHA_POWER = 0.6
TEXTBOOK_EPSILON_END = 0.05
TEXTBOOK_EPSILON_DECAY = 0.9995
AUTO_EPSILON = 0.2
AUTO_ON_POLICY_EPISODES = 1000


@dataclass(frozen=True, kw_only=True)
class TabularSettings(RunSettings):
    """None means "as the preset says". The step size is alpha * ((c + 1) / (c + n)) ** power."""

    method: Method = setting("q-learning", "The learner.")
    preset: Literal["auto", "textbook"] = setting(
        "auto", "auto tunes itself and stops when it is done; textbook is the classroom setup."
    )
    alpha: float | None = setting(
        None, "Step size; constant unless a power or an offset is named too.", above=0, high=1
    )
    alpha_power: float | None = setting(
        None, "Decay a pair's step size as alpha / n^power on its nth update.", low=0, high=1
    )
    alpha_offset: float | None = setting(
        None, "The c of the step size (c + 1) / (c + n). auto uses the horizon it sees.", low=0
    )
    epsilon_schedule: Schedule | None = setting(None, "How epsilon falls, episode by episode.")
    epsilon_decay: float | None = setting(
        None, "The exponential schedule's factor an episode.", above=0, high=1
    )
    epsilon_episodes: int | None = setting(
        None,
        "Episodes that a linear schedule takes, or that 1/k takes to halve.",
        low=1,
        high=MAX_COUNT,
    )
    initial_value: float | None = setting(
        None,
        "Every entry's first value. auto is optimistic from the rewards it sees.",
        low=-1e100,
        high=1e100,
    )
    exploration: Literal["epsilon-greedy", "softmax"] | None = setting(
        None, "How to choose actions while learning."
    )
    temperature: float | None = setting(None, "Explore by softmax at this temperature.", above=0)
    bonus: float | None = setting(
        None, "Prefer rarely tried actions: choose by Q + bonus / sqrt(n + 1).", low=0
    )
    trace_decay: float | None = setting(
        None, "Lambda, for q-lambda and sarsa-lambda. Default 0.8.", low=0, high=1
    )
    planning_steps: int | None = setting(
        None, "Planning updates a step, for dyna-q and sweeping. Default 10.", low=0, high=10**6
    )
    bins: tuple[int, ...] | None = setting(
        None,
        "Bin real-valued observations: auto, one number, or one a coordinate.",
        low=1,
        high=10**4,
    )
    track: bool = setting(False, "Grade the table after every episode. Needs a model.")

    def __post_init__(self) -> None:
        asked: Any = self.bins
        if asked is True or (isinstance(asked, str) and asked == "auto"):
            object.__setattr__(self, "bins", ())
        super().__post_init__()

    def resolved(self, gamma: float, max_steps: int) -> "TabularSettings":
        """Every setting that applies, filled in. What ``auto`` adapts as it goes stays None."""
        filled: dict[str, Any] = {"gamma": gamma, "max_steps": max_steps, "epsilon": None}
        if self.preset == "textbook" and self.steps is None and self.episodes is None:
            filled["episodes"] = TEXTBOOK_EPISODES
        plain = self.alpha is not None and self.epsilon is not None
        if self.initial_value is None and (self.preset == "textbook" or plain):
            filled["initial_value"] = 0.0
        filled |= self._step_size() | self._exploration(filled.get("episodes", self.episodes))
        for name, methods, default in (
            ("trace_decay", WITH_TRACES, 0.8),
            ("planning_steps", WITH_PLANNING, 10),
        ):
            if self.method in methods:
                filled[name] = _first(getattr(self, name), default)
            elif getattr(self, name) is not None:
                raise InputError(f"{option(name)} applies only to {' and '.join(methods)}.")
        return replace(self, **filled)

    def _step_size(self) -> dict[str, Any]:
        alpha, power, offset = _first(self.alpha, 1.0), self.alpha_power, self.alpha_offset
        if power is not None or offset is not None:
            power, offset = _first(power, 1.0), _first(offset, 0.0)
        elif self.alpha is not None or self.method == "prioritized-sweeping":
            power, offset = 0.0, 0.0  # sweeping's targets are means, so it has no noise to average
        elif self.preset == "textbook":
            power, offset = TEXTBOOK_ALPHA_POWER, 0.0
        else:
            power = 1.0
        return {"alpha": alpha, "alpha_power": power, "alpha_offset": offset}

    def _exploration(self, episodes: int | None) -> dict[str, Any]:
        softmax = self.exploration == "softmax" or self.temperature is not None
        if softmax and self.exploration == "epsilon-greedy":
            raise InputError(f"{option('temperature')} applies only to softmax exploration.")
        if self.epsilon is not None and self.epsilon_start not in (None, self.epsilon):
            raise InputError(f"Name {option('epsilon')} or {option('epsilon_start')}, not both.")
        filled = {
            "exploration": "softmax" if softmax else "epsilon-greedy",
            "temperature": _first(self.temperature, 1.0) if softmax else None,
        }
        start = _first(self.epsilon_start, self.epsilon)
        shapes = (self.epsilon_start, self.epsilon_end, self.epsilon_decay, self.epsilon_episodes)
        decays = self.epsilon_schedule is not None or any(part is not None for part in shapes)
        if decays or (self.preset == "textbook" and start is None and not softmax):
            return filled | self._decay(_first(start, 1.0), episodes)
        if start is None and not softmax and self.method in ON_POLICY:
            # These learn the value of exploring, so they reach the optimum only as exploring fades.
            fading = {"epsilon_start": AUTO_EPSILON, "epsilon_episodes": AUTO_ON_POLICY_EPISODES}
            return filled | fading | {"epsilon_schedule": "1/k", "epsilon_end": 0.0}
        epsilon = _first(start, 0.0 if softmax else AUTO_EPSILON)
        return filled | {"epsilon_schedule": "constant", "epsilon": epsilon}

    def _decay(self, start: float, episodes: int | None) -> dict[str, Any]:
        schedule = self.epsilon_schedule or ("linear" if self.epsilon_episodes else "exponential")
        for name, schedules in (
            ("epsilon_decay", ["exponential"]),
            ("epsilon_episodes", ["linear", "1/k"]),
            ("epsilon_end", ["exponential", "linear", "1/k"]),
        ):
            if getattr(self, name) is not None and schedule not in schedules:
                raise InputError(f"{option(name)} does not apply to the {schedule} schedule.")
        if schedule == "constant":
            epsilon = _first(self.epsilon_start, self.epsilon, AUTO_EPSILON)
            return {"epsilon": epsilon, "epsilon_start": None}
        end = _first(
            self.epsilon_end, 0.0 if schedule == "1/k" else min(TEXTBOOK_EPSILON_END, start)
        )
        if end > start:
            raise InputError(f"{option('epsilon_end')} is {end}, above its start of {start}.")
        filled = {"epsilon_schedule": schedule, "epsilon_start": start, "epsilon_end": end}
        if schedule == "exponential":
            return filled | {"epsilon_decay": _first(self.epsilon_decay, TEXTBOOK_EPSILON_DECAY)}
        length = 1 if schedule == "1/k" else _first(episodes, TEXTBOOK_EPISODES)
        return filled | {"epsilon_episodes": _first(self.epsilon_episodes, length)}


def _first(*values: Any) -> Any:
    return next((value for value in values if value is not None), None)
