"""``qlearn train``, ``solve`` and ``check``."""

from typing import Annotated, Any

from cyclopts import Parameter

import q_learning as ql
from q_learning.cli.options import OUTPUT, Figures, Json, Out, parsed, with_settings
from q_learning.cli.output import present, working
from q_learning.deep.settings import DeepSettings
from q_learning.planning.settings import SolveSettings
from q_learning.problems.options import ProblemOptions
from q_learning.runs.settings import ANY_METHOD, SavingSettings
from q_learning.settings import RunSettings
from q_learning.tabular.settings import TabularSettings
from q_learning.verdict.settings import CheckSettings

PROBLEM = "A built-in name (shortcut, maze, cliff), a file, or a Gymnasium id (module:Id too)."
ProblemName = Annotated[str, Parameter(help=PROBLEM)]

TRAINING = {
    "Any method": RunSettings,
    "Reading the problem": ProblemOptions,
    "Tables": TabularSettings,
    "Networks": DeepSettings,
}


@with_settings(TRAINING | {"Checkpoints": SavingSettings})
def train(
    problem: Annotated[str | None, Parameter(help=f"{PROBLEM} Default: shortcut.")] = None,
    /,
    *,
    method: Annotated[str | None, Parameter(help=ANY_METHOD)] = None,
    resume: Annotated[
        str | None, Parameter(help="Go on with this saved run.", group=OUTPUT)
    ] = None,
    out: Out = None,
    figures: Figures = None,
    json: Json = False,
    **named: Any,
) -> None:
    settings = parsed(named, *TRAINING.values(), SavingSettings)
    with working() as callback:
        folder = out or resume is None
        run = ql.train(
            problem, method=method, out=folder, resume=resume, callback=callback, **settings
        )
    present(run, json, figures)


@with_settings({"Criterion": SolveSettings, "Reading the problem": ProblemOptions})
def solve(
    problem: ProblemName,
    /,
    *,
    out: Out = None,
    figures: Figures = None,
    json: Json = False,
    **named: Any,
) -> None:
    settings = parsed(named, SolveSettings, ProblemOptions)
    with working() as callback:
        run = ql.solve(problem, out=out or True, callback=callback, **settings)
    present(run, json, figures)


@with_settings({"Grading": CheckSettings, "Reading the problem": ProblemOptions})
def check(
    problem: ProblemName,
    table: Annotated[str, Parameter(help="A Q-table, as .npy or CSV.")],
    /,
    *,
    figures: Figures = None,
    json: Json = False,
    **named: Any,
) -> int:
    with working():
        checked = ql.check(problem, table, **parsed(named, CheckSettings, ProblemOptions))
    present(checked, json, figures)
    return 0 if checked.converged else 1
