"""The settings of ``compare`` itself, and which of a learner's settings it may vary."""

from dataclasses import dataclass

from q_learning.deep.settings import DeepSettings
from q_learning.settings import Settings, setting
from q_learning.tabular.settings import TabularSettings

MAX_CONFIGURATIONS, MAX_RUNS = 1_000, 1_000_000

LEARNERS = (TabularSettings, DeepSettings)
SHARED = ("seed", "steps", "episodes")  # one value, for every configuration
FOR_ONE_RUN = ("track", "tensorboard", "budget")
LISTS_ALREADY = ("hidden", "bins")


@dataclass(frozen=True, kw_only=True)
class CompareSettings(Settings):
    seeds: int | None = setting(
        None,
        "Runs of each configuration. Default: 100 for tables on a model, else 10.",
        low=2,
        high=MAX_RUNS,
    )
    workers: int | None = setting(
        None, "Local processes. Default: one for each core.", low=1, high=1024
    )
    scheduler: str | None = setting(None, "Run on the Dask cluster with this scheduler address.")
