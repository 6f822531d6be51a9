"""What ``solve`` can be asked for."""

from dataclasses import dataclass

from q_learning.errors import InputError
from q_learning.settings import Discount, option, setting

DEFAULT_TOLERANCE = 1e-6


@dataclass(frozen=True, kw_only=True)
class SolveSettings(Discount):
    """The criterion, and how exact the answer must be."""

    horizon: int | None = setting(
        None,
        "Plan for this many steps, with a policy for each. Undiscounted unless gamma is named.",
        low=1,
        high=10**9,
    )
    average: bool = setting(False, "Optimise the long-run average reward a step.")
    tolerance: float = setting(
        DEFAULT_TOLERANCE, "The largest error allowed in any value.", above=0
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        for other in ("gamma", "horizon"):
            if self.average and getattr(self, other) is not None:
                raise InputError(f"Name {option('average')} or {option(other)}, not both.")
