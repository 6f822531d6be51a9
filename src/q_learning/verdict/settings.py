"""What ``check`` and ``evaluate`` can be asked for."""

from dataclasses import dataclass

from q_learning.settings import MAX_COUNT, Discount, Settings, setting

RANDOM = "random"
"""In place of a run, ``evaluate`` takes this name for the uniformly random policy."""

TABLE_TOLERANCE = 5e-5
"""A table has converged when no entry is further than this from Q*: right to four decimals."""


@dataclass(frozen=True, kw_only=True)
class CheckSettings(Discount):
    tolerance: float = setting(TABLE_TOLERANCE, "The largest error that passes.", low=0)
    actions: str | None = setting(
        None, "The order of the table's columns, such as left,down,right,up or LDRU."
    )


@dataclass(frozen=True, kw_only=True)
class EvaluateSettings(Settings):
    episodes: int = setting(100, "Greedy episodes to play.", low=2, high=10**8)
    seed: int = setting(0, "Seed of the episodes.", low=0, high=2**63 - 1)
    max_steps: int | None = setting(
        None, "Cut an episode after this many steps. Default: the run's own.", low=1, high=MAX_COUNT
    )


@dataclass(frozen=True, kw_only=True)
class RecordSettings(Settings):
    record: str | None = setting(None, "Write the episodes to this .csv, as a log for fit.")
    epsilon: float = setting(0.0, "Chance of a random action at each step.", low=0, high=1)
