"""``qlearn fit`` and ``inspect``."""

from typing import Annotated, Any

from cyclopts import Parameter

import q_learning as ql
from q_learning.cli.options import Figures, Json, Out, parsed, with_settings
from q_learning.cli.output import present, working
from q_learning.deep.settings import DeepSettings
from q_learning.offline.settings import (
    NETWORK_NAMES,
    FitSettings,
    NetworkFitSettings,
    TableFitSettings,
)
from q_learning.problems.log_options import LogOptions
from q_learning.problems.options import ProblemOptions

FITTING = {
    "Any log": FitSettings,
    "Reading the log": LogOptions,
    "Tables": TableFitSettings,
    "Conservative Q-learning": NetworkFitSettings,
    "Networks": DeepSettings,
}
ONLINE_ONLY = set(DeepSettings.names()) - {*NETWORK_NAMES, *FitSettings.names()}


@with_settings(FITTING, skip=ONLINE_ONLY)
def fit(
    logs: Annotated[list[str], Parameter(help="CSV or Parquet files, or Minari folders.")],
    /,
    *,
    unlabeled: Annotated[
        list[str] | None,
        Parameter(help="Logs with no rewards.", negative="", consume_multiple=True),
    ] = None,
    out: Out = None,
    figures: Figures = None,
    json: Json = False,
    **named: Any,
) -> None:
    settings = parsed(named, *FITTING.values())
    with working() as callback:
        run = ql.fit(logs, unlabeled=unlabeled, out=out or True, callback=callback, **settings)
    present(run, json, figures)


@with_settings({"Reading a table": LogOptions, "Reading a map or a model": ProblemOptions})
def inspect(
    files: Annotated[list[str], Parameter(help="A map, a model, or one or more logs.")],
    /,
    *,
    json: Json = False,
    **named: Any,
) -> None:
    with working():
        found = ql.inspect(
            files if files[1:] else files[0], **parsed(named, LogOptions, ProblemOptions)
        )
    present(found, json)
