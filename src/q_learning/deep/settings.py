"""The deep agent's settings, and the method names that are presets of them.

A value comes from the first of: the user, the method's preset, the defaults for the kind of
observation, the defaults for all.
"""

from dataclasses import dataclass
from typing import Any, Literal, Self

from q_learning.errors import InputError
from q_learning.settings import MAX_COUNT, RunSettings, option, setting
from q_learning.text import suggestion

Kind = Literal["vector", "grid", "image"]

DEFAULT_METHOD = "fast-dqn"
PRESETS: dict[str, dict[str, Any]] = {
    "fast-dqn": {"n_step": 6, "dueling": True, "layer_norm": True},
    "dqn": {},
    "double-dqn": {"double": True},
    "c51": {"head": "categorical"},
    "qr-dqn": {"head": "quantile"},
    "iqn": {"head": "implicit"},
    "rainbow": {
        "head": "categorical",
        "double": True,
        "dueling": True,
        "noisy": True,
        "prioritized": True,
        "n_step": 3,
    },
}
METHODS = tuple(PRESETS)

DEFAULTS: dict[str, Any] = {
    "head": "scalar",
    "double": False,
    "dueling": False,
    "noisy": False,
    "prioritized": False,
    "munchausen": False,
    "layer_norm": False,
    "clip_rewards": False,
    "n_step": 1,
    "envs": 1,
    "eval_episodes": 100,
}
KIND_DEFAULTS: dict[Kind, dict[str, Any]] = {
    "vector": {
        "hidden": (128, 128),
        "learning_rate": 1e-3,
        "batch_size": 64,
        "updates_per_step": 0.25,
        "block": 32,
        "replay_size": 100_000,
        "warmup_steps": 1_000,
        "target_period": 250,
        "exploration_steps": 10_000,
        "max_repeat": 100,
        "eval_period": 5_000,
        "budget": 300_000,
    },
    "grid": {
        "hidden": (128,),
        "learning_rate": 1e-3,
        "batch_size": 64,
        "updates_per_step": 0.0625,
        "block": 8,
        "replay_size": 100_000,
        "warmup_steps": 5_000,
        "target_period": 1_000,
        "exploration_steps": 50_000,
        "max_repeat": 1,
        "eval_period": 50_000,
        "budget": 2_000_000,
    },
    "image": {
        "hidden": (512,),
        "learning_rate": 1e-4,
        "batch_size": 32,
        "updates_per_step": 0.25,
        "block": 1,
        "replay_size": 1_000_000,
        "warmup_steps": 20_000,
        "target_period": 8_000,
        "exploration_steps": 250_000,
        "max_repeat": 1,
        "eval_period": 250_000,
        "eval_episodes": 10,
        "budget": 10_000_000,
    },
}
EPSILON_START, EPSILON_END = 1.0, 0.01
ATOMS = {"scalar": 1, "categorical": 51, "quantile": 32, "implicit": 16}
RISK_LEVELS = {"cvar": 0.25, "wang": -0.75, "cpw": 0.71, "pow": -2.0}


@dataclass(frozen=True, kw_only=True)
class DeepSettings(RunSettings):
    """Everything that shapes a network's training. None means the default; see ``resolved``."""

    method: str | None = setting(None, f"One of: {', '.join(METHODS)}. Default: {DEFAULT_METHOD}.")
    head: Literal["scalar", "categorical", "quantile", "implicit"] | None = setting(
        None, "What is learned of the return: its mean, or its distribution (C51, QR-DQN, IQN)."
    )
    double: bool | None = setting(None, "The online network picks the action that is bootstrapped.")
    dueling: bool | None = setting(None, "Split Q into a state's value and advantages.")
    noisy: bool | None = setting(None, "Explore by learned noise on the weights, not by epsilon.")
    prioritized: bool | None = setting(None, "Replay transitions in proportion to their error.")
    munchausen: bool | None = setting(None, "Add the scaled log-policy to the reward.")
    n_step: int | None = setting(None, "Rewards summed before the bootstrap.", low=1, high=1000)

    hidden: tuple[int, ...] | None = setting(
        None, "Widths of the fully connected layers.", low=1, high=2**16
    )
    encoder: Any = setting(None, "In Python: an Equinox module from one observation to features.")
    layer_norm: bool | None = setting(None, "Normalise each hidden layer.")
    atoms: int | None = setting(
        None, "Atoms or quantiles of a return distribution.", low=1, high=1000
    )
    value_min: float | None = setting(
        None, "Lowest categorical atom. Default: it follows the returns seen."
    )
    value_max: float | None = setting(
        None, "Highest categorical atom. Default: it follows the returns seen."
    )
    risk: Literal["cvar", "wang", "cpw", "pow"] | None = setting(
        None, "Risk attitude of the implicit head. Default: neutral."
    )
    risk_level: float | None = setting(
        None, "Its parameter. Default: cvar 0.25, wang -0.75, cpw 0.71, pow -2.", low=-100, high=100
    )

    learning_rate: float | None = setting(None, "Adam's step size.", above=0, high=1e6)
    batch_size: int | None = setting(None, "Transitions in an update.", low=1, high=2**20)
    updates_per_step: float | None = setting(
        None, "Updates for each environment step; 0.25 is one in four steps.", low=1e-4, high=1000
    )
    block: int | None = setting(
        None, "Updates made together, in one compiled call.", low=1, high=4096
    )
    target_period: int | None = setting(
        None, "Steps between copies to the target network.", low=1, high=MAX_COUNT
    )
    target_rate: float | None = setting(
        None, "Move the target network this share of the way each update instead.", above=0, high=1
    )
    clip_rewards: bool | None = setting(
        None, "Learn from rewards clipped to [-1, 1]. Default: on Atari only."
    )

    replay_size: int | None = setting(None, "Observations that replay holds.", low=1, high=10**12)
    frame_stack: int | None = setting(
        None,
        "Frames along an observation's first axis, which replay stores once each. Default: read "
        "from the environment's wrappers.",
        low=1,
        high=1000,
    )
    warmup_steps: int | None = setting(
        None, "Random steps before the first update.", low=0, high=MAX_COUNT
    )
    exploration_steps: int | None = setting(
        None, "Steps over which epsilon falls from its start to its end.", low=1, high=MAX_COUNT
    )
    max_repeat: int | None = setting(
        None, "A random action is held for up to this many steps.", low=1, high=10**6
    )
    envs: int | None = setting(
        None, "Copies of a named environment that are stepped in turn.", low=1, high=4096
    )
    eval_period: int | None = setting(
        None, "Steps between greedy evaluations; 0 for none.", low=0, high=MAX_COUNT
    )
    budget: int | None = setting(
        None, "Most steps of a run that names neither steps nor episodes.", low=1, high=MAX_COUNT
    )
    tensorboard: str | None = setting(None, "Write TensorBoard logs to this folder.")

    def resolved(self, kind: Kind) -> Self:
        """These settings with every default filled in, and checked against each other."""
        method = self.method or DEFAULT_METHOD
        if method not in PRESETS:
            raise InputError(
                f"{method!r} is not a deep method. They are: {', '.join(METHODS)}."
                f"{suggestion(method, METHODS)}"
            )
        named = self.as_dict()
        values = DEFAULTS | KIND_DEFAULTS[kind] | PRESETS[method] | named
        values["method"] = method
        values.setdefault("atoms", ATOMS[values["head"]])
        if self.epsilon is not None:
            values["max_repeat"] = self.max_repeat or 1
        if self.risk:
            values.setdefault("risk_level", RISK_LEVELS[self.risk])
        if self.target_rate is not None:
            if self.target_period is not None:
                raise InputError(
                    f"Name {option('target_period')} or {option('target_rate')}, not both."
                )
            del values["target_period"]
        _check_head(values)
        return type(self)(**values | self._epsilons(values["noisy"]))

    def _epsilons(self, noisy: bool) -> dict[str, Any]:
        start, end = self.epsilon_start, self.epsilon_end
        if start is None and end is None and self.exploration_steps is None:
            if self.epsilon is not None:
                start = end = self.epsilon
            elif noisy:
                start = end = 0.0
        if start is None:
            start = EPSILON_START if self.epsilon is None else self.epsilon
        if end is None:
            end = min(start, EPSILON_END)
        return {"epsilon": None, "epsilon_start": start, "epsilon_end": end}


def _check_head(values: dict[str, Any]) -> None:
    head, risk, level = values["head"], values.get("risk"), values.get("risk_level")
    for name, needed in (
        ("value_min", "categorical"),
        ("value_max", "categorical"),
        ("risk", "implicit"),
    ):
        if name in values and head != needed:
            raise InputError(f"{option(name)} needs the {needed} head, and this one is {head}.")
    if head == "scalar" and values["atoms"] != 1:
        raise InputError(f"{option('atoms')} needs a distributional head, and this one is scalar.")
    if head == "categorical" and values["atoms"] < 2:
        raise InputError(f"The categorical head needs {option('atoms')} of at least 2.")
    if ("value_min" in values) != ("value_max" in values):
        raise InputError(f"Name both {option('value_min')} and {option('value_max')}, or neither.")
    if "value_min" in values and values["value_min"] >= values["value_max"]:
        raise InputError(f"{option('value_min')} must be below {option('value_max')}.")
    if level is None:
        return
    if risk is None:
        raise InputError(f"{option('risk_level')} needs {option('risk')}.")
    # Below about 0.28 the CPW curve is not increasing.
    low, high = {"cvar": (0, 1), "cpw": (0.28, 100)}.get(risk, (-101, 100))
    if not low < level <= high:
        raise InputError(
            f"{option('risk_level')} of {risk} must be above {low} and at most {high}, got {level}."
        )
