"""The options that say how to read a problem. ``train``, ``solve`` and ``check`` share them."""

from dataclasses import dataclass
from typing import Any, Literal

from q_learning.errors import InputError
from q_learning.settings import Settings, option, setting


@dataclass(frozen=True, kw_only=True)
class TableOptions(Settings):
    """How to read a table, of a model or of a log. Columns are found by their usual names."""

    state_column: str | None = setting(None, "In a table: the state's column, or several: X,Y.")
    action_column: str | None = setting(None, "In a table: the action's column.")
    next_state_column: str | None = setting(None, "In a table: the next state's column or columns.")
    reward_column: str | None = setting(None, "In a table: the column of rewards.")
    cost_column: str | None = setting(None, "In a table: a column of costs, to minimise.")
    end_column: str | None = setting(None, "In a table: the flag that ends an episode.")
    decimal: Literal["point", "comma"] | None = setting(
        None, "In a table: the decimal mark, where a number such as 1,250 leaves it open."
    )
    letter_case: Literal["keep", "ignore"] | None = setting(
        None, "In a table: whether Low and low are two labels or one. Default: as its rows imply."
    )

    def __post_init__(self) -> None:
        for name, value in self.as_dict().items():
            if name.endswith("_column") and isinstance(value, list | tuple):
                object.__setattr__(self, name, ",".join(map(str, value)))
        super().__post_init__()


@dataclass(frozen=True, kw_only=True)
class ProblemOptions(TableOptions):
    slip: float | None = setting(
        None, "On a map: the chance that a move goes sideways.", low=0, high=1
    )
    start: Any = setting(None, "The start: a state's label, or ROW,COLUMN on a map.")
    goal: Any = setting(None, "A state that ends the episode: a label, or ROW,COLUMN on a map.")
    env_args: dict[str, Any] | None = setting(None, "Keywords for gymnasium.make.")
    rewards: Any = setting(None, "A table's own file of rewards, by state, pair or transition.")
    missing_reward: float | None = setting(None, "The reward where the rewards file has no row.")
    probability_column: str | None = setting(None, "In a table: the column of probabilities.")
    layout: Literal["ass", "sas"] | None = setting(
        None, "For arrays whose shape fits both: (A, S, S) or (S, A, S)."
    )

    def allow_only(self, what: str, *names: str) -> None:
        """Refuse any option but ``names``, since it would mean nothing for ``what``."""
        for name in self.as_dict():
            if name not in names:
                raise InputError(f"{option(name)} does not apply to {what}.")
