"""Commands on a saved run: ``qlearn evaluate`` and ``export``."""

from typing import Annotated, Any

from cyclopts import Parameter

import q_learning as ql
from q_learning.cli.options import OUTPUT, Json, parsed, with_settings
from q_learning.cli.output import present, say, working, wrote
from q_learning.problems.options import ProblemOptions
from q_learning.verdict.settings import EvaluateSettings

RunFolder = Annotated[str, Parameter(help="A run's folder.")]


@with_settings({"Episodes": EvaluateSettings, "Reading the problem": ProblemOptions})
def evaluate(
    run: RunFolder,
    problem: Annotated[str | None, Parameter(help="Where to play. Default: the run's own.")] = None,
    /,
    *,
    gif: Annotated[str | None, Parameter(help="Record an episode here.", group=OUTPUT)] = None,
    json: Json = False,
    **named: Any,
) -> None:
    settings = parsed(named, EvaluateSettings, ProblemOptions)
    with working() as callback:
        saved = ql.load(run)
        if gif:
            one = {name: value for name, value in settings.items() if name != "episodes"}
            say(f"Recorded {ql.record_gif(saved, gif, problem, **one)}")
        verdict = ql.evaluate(saved, problem, callback=callback, **settings)
    present(verdict, json, run=run)


def export(
    run: RunFolder,
    file: Annotated[str, Parameter(help="A .csv for a table, or an .onnx for a network.")],
    /,
    *,
    json: Json = False,
) -> None:
    path = ql.load(run).export(file)
    wrote(path, json, run=run)
