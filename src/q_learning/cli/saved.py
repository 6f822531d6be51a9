"""Commands on a saved run: ``qlearn evaluate`` and ``export``."""

from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

import q_learning as ql
from q_learning.cli.options import OUTPUT, Json, parsed, with_settings
from q_learning.cli.output import present, say, working, wrote
from q_learning.errors import InputError
from q_learning.problems.options import ProblemOptions
from q_learning.verdict.settings import RANDOM, EvaluateSettings, RecordSettings

RunFolder = Annotated[str, Parameter(help="A run's folder.")]


@with_settings(
    {"Episodes": EvaluateSettings, "A log": RecordSettings, "Reading the problem": ProblemOptions}
)
def evaluate(
    run: Annotated[str, Parameter(help=f"A run's folder, or {RANDOM} for the random policy.")],
    problem: Annotated[str | None, Parameter(help="Where to play. Default: the run's own.")] = None,
    /,
    *,
    gif: Annotated[str | None, Parameter(help="Record an episode here.", group=OUTPUT)] = None,
    json: Json = False,
    **named: Any,
) -> None:
    settings = parsed(named, EvaluateSettings, RecordSettings, ProblemOptions)
    with working() as callback:
        saved = run if run == RANDOM and not gif else ql.load(run)
        if gif:
            one = {n: v for n, v in settings.items() if n not in ("episodes", "record", "epsilon")}
            say(f"Recorded {ql.record_gif(saved, gif, problem, **one)}")
        verdict = ql.evaluate(saved, problem, callback=callback, **settings)
    present(verdict, json, run=run)


def export(
    run: RunFolder,
    file: Annotated[str, Parameter(help="A .csv for a table, or an .onnx for a network.")],
    /,
    *,
    force: Annotated[bool, Parameter(help="Replace the file if it exists.", negative="")] = False,
    json: Json = False,
) -> None:
    if Path(file).exists() and not force:
        raise InputError(f"{file} exists. Name another file, or pass --force to replace it.")
    path = ql.load(run).export(file)
    wrote(path, json, run=run)
