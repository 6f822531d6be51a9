"""The options that say how to read a problem. ``train``, ``solve`` and ``check`` share them."""

from dataclasses import dataclass
from typing import Any

from q_learning.settings import Settings, setting


@dataclass(frozen=True, kw_only=True)
class ProblemOptions(Settings):
    slip: float | None = setting(
        None, "On a map: the chance that a move goes sideways.", low=0, high=1
    )
    start: Any = setting(None, "The start: a state's label, or ROW,COLUMN on a map.")
    goal: Any = setting(None, "A state that ends the episode: a label, or ROW,COLUMN on a map.")
    env_args: dict[str, Any] | None = setting(None, "Keywords for gymnasium.make.")
