"""``qlearn compare``."""

from typing import Annotated, Any

from cyclopts import Parameter

import q_learning as ql
from q_learning.cli.learn import PROBLEM, TRAINING
from q_learning.cli.options import OUTPUT, Figures, Json, Out, parsed, with_settings
from q_learning.cli.output import present, working
from q_learning.errors import InputError
from q_learning.runs.comparing.settings import (
    FOR_ONE_RUN,
    LEARNERS,
    LISTS_ALREADY,
    SHARED,
    CompareSettings,
)
from q_learning.runs.settings import METHODS
from q_learning.settings import option, refuse_unknown

METHOD = (
    f"One or several, as A,B, of: {', '.join(METHODS)}. Any learner's setting takes a list too, "
    "and the lists are crossed: --alpha 0.1,0.4,default --hidden 64,64/128."
)
TOGGLE = "Switches to try both off and on, such as double,dueling."
GROUPS = {"Comparing": CompareSettings} | TRAINING


@with_settings(GROUPS, skip=FOR_ONE_RUN)
def compare(
    problem: Annotated[str | None, Parameter(help=f"{PROBLEM} Default: shortcut.")] = None,
    /,
    *,
    method: Annotated[str | None, Parameter(help=METHOD)] = None,
    toggle: Annotated[str | None, Parameter(help=TOGGLE)] = None,
    resume: Annotated[
        str | None, Parameter(help="Finish this saved comparison, or add seeds.", group=OUTPUT)
    ] = None,
    out: Out = None,
    figures: Figures = None,
    json: Json = False,
    **named: Any,
) -> None:
    given = {name: text for name, text in ({"method": method} | named).items() if text is not None}
    settings = {name: _values(name, text) for name, text in given.items()}
    for name in toggle.replace("-", "_").split(",") if toggle else ():
        refuse_unknown([name], [field for group in LEARNERS for field in group.names()])
        if name in settings:
            raise InputError(f"Name {option(name)} or toggle it, not both.")
        settings[name] = [False, True]
    with working() as callback:
        folder = out or resume is None
        run = ql.compare(problem, out=folder, resume=resume, callback=callback, **settings)
    present(run, json, figures)


def _values(name: str, text: Any) -> Any:
    """An option's value, or the list of its values. Lists of lists are separated by slashes."""

    def value(part: Any) -> Any:
        return parsed({name: part}, *GROUPS.values())[name]

    varies = name not in SHARED and any(name in group.names() for group in LEARNERS)
    if not varies or not isinstance(text, str):
        return value(text)
    parts = [part.strip() for part in text.split("/" if name in LISTS_ALREADY else ",")]
    values = [None if part == "default" else value(part) for part in parts]
    return values if len(values) > 1 else values[0]
