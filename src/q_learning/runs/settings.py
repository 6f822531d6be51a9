"""The settings that belong to ``train`` itself, whatever learns."""

from dataclasses import dataclass

from q_learning.deep import settings as deep
from q_learning.settings import Settings, setting
from q_learning.tabular import settings as tabular

CHECKPOINT_SECONDS = 15.0
METHODS = (*tabular.METHODS, *deep.METHODS)
ANY_METHOD = f"One of: {', '.join(METHODS)}. Default: chosen from the observation space."


@dataclass(frozen=True, kw_only=True)
class SavingSettings(Settings):
    checkpoint_seconds: float = setting(
        CHECKPOINT_SECONDS, "Seconds between checkpoints; more if they are slow to write.", low=0
    )
