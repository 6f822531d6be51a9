"""The options that say how to read a log. ``fit`` and ``inspect`` share them."""

from dataclasses import dataclass
from typing import Literal

from q_learning.errors import InputError
from q_learning.problems.options import TableOptions
from q_learning.settings import MAX_COUNT, option, setting


@dataclass(frozen=True, kw_only=True)
class LogOptions(TableOptions):
    episode_column: str | None = setting(None, "In a log: the episode's id.")
    step_column: str | None = setting(None, "In a log: the step or time, which orders an episode.")
    truncated_column: str | None = setting(None, "In a log: the flag of a cut by a time limit.")
    time_limit: int | None = setting(
        None, "In a log: episodes were cut after this many steps.", low=1, high=MAX_COUNT
    )
    ends: Literal["terminal", "cut"] | None = setting(
        None, "In a log that does not say: episodes all really end, or were all cut short."
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.time_limit is not None and self.ends is not None:
            raise InputError(f"Name {option('time_limit')} or {option('ends')}, not both.")
