"""What ``fit`` can be asked for."""

from dataclasses import dataclass
from typing import Any, Literal

from q_learning.errors import InputError
from q_learning.settings import DEFAULT_GAMMA, MAX_COUNT, Settings, option, setting

TABLE_HOLDOUT, NETWORK_HOLDOUT = 0.5, 0.2
# With fewer held-out rows or episodes than these, a network is not evaluated at all.
FEWEST_HELD_ROWS, FEWEST_HELD_EPISODES = 500, 5

NETWORK_NAMES = (
    *("head", "atoms", "value_min", "value_max", "risk", "risk_level"),
    *("double", "dueling", "layer_norm", "hidden", "learning_rate", "batch_size"),
)
"""The deep agent's settings that mean the same on a log."""


@dataclass(frozen=True, kw_only=True)
class FitSettings(Settings):
    method: Literal["q-learning", "cql"] | None = setting(
        None, "A table or a network. Default: a network if the states are real-valued."
    )
    gamma: float = setting(DEFAULT_GAMMA, "Discount.", low=0, high=1)
    seed: int = setting(0, "Seed of the split of the log, and of a network.", low=0, high=2**63 - 1)
    holdout: float | None = setting(
        None,
        "Share of the log that judges the policy and has no say in choosing it. Default: "
        f"{TABLE_HOLDOUT} for a table, {NETWORK_HOLDOUT} for a network.",
        low=0,
        high=0.9,
    )
    start: Any = setting(None, "Judge a table from this state. Default: where episodes began.")
    reweight: bool = setting(
        False, "Give less weight to unlabeled rows whose value is low beside the labelled rows'."
    )
    reward_range: tuple[float, ...] | None = setting(
        None, "The lowest and highest reward (or cost) possible. Default: those in the log."
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if (ends := self.reward_range) is not None and not (len(ends) == 2 and ends[0] <= ends[1]):
            raise InputError(f"{option('reward_range')} must be LOW,HIGH, got {ends}.")


@dataclass(frozen=True, kw_only=True)
class TableFitSettings(Settings):
    min_rows: int = setting(
        10,
        "Rows that an action needs in a state, unless it is about as usual there as any.",
        low=1,
        high=MAX_COUNT,
    )
    caution: float = setting(
        2.0,
        "Standard errors by which a rarer action must beat a state's usual one.",
        low=0,
        high=100,
    )


@dataclass(frozen=True, kw_only=True)
class NetworkFitSettings(Settings):
    updates: int = setting(20_000, "Gradient updates.", low=1, high=MAX_COUNT)
    conservative: float = setting(
        1.0, "Weight of the CQL term, which keeps to the logged actions.", low=0, high=1e6
    )
    target_updates: int = setting(
        100, "Updates between copies to the target network.", low=1, high=MAX_COUNT
    )
