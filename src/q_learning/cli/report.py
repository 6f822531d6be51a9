"""``qlearn report``."""

from typing import Annotated

from cyclopts import Parameter

import q_learning as ql
from q_learning.cli.options import OUTPUT, Figures, Json
from q_learning.cli.output import say, wrote
from q_learning.cli.saved import RunFolder


def report(
    run: RunFolder,
    /,
    *,
    out: Annotated[
        str | None,
        Parameter(help="The .html file. Default: report.html in the run's folder.", group=OUTPUT),
    ] = None,
    figures: Figures = None,
    json: Json = False,
) -> None:
    saved = ql.load(run)
    path, more = ql.report(saved, out), {}
    if figures:
        more["figures"] = [str(figure) for figure in ql.save_figures(saved, figures)]
        say(f"Figures: {', '.join(more['figures'])}")
    wrote(path, json, run=run, **more)
