"""``report``: a result as one HTML file that needs nothing else."""

import itertools
import os
from pathlib import Path
from typing import Any

from q_learning.errors import InputError
from q_learning.views.charts import charts_of
from q_learning.views.drawing import rendered
from q_learning.views.figures import chart_figure, map_figure, opened
from q_learning.views.frames import map_data
from q_learning.views.listings import findings_of, policy_listing
from q_learning.views.pages import data_uri, page
from q_learning.views.repeating import repeating
from q_learning.views.tables import Table, table_of
from q_learning.views.words import first_step, settings_of, shortened
from q_learning.views.writing import file_named, write_file

MOST_STATES, POLICY_CHARACTERS, LONGEST_CELL = 20_000, 2_000_000, 200
CHART_INCHES = 5.4  # narrow enough that its text can be read on a phone
TITLES = {
    "training": "A table, trained",
    "network": "A network, trained",
    "solution": "An exact solution",
    "check": "A table, checked",
    "fit": "A table, fitted to a log",
    "fit-network": "A network, fitted to a log",
    "comparison": "A comparison over seeds",
}


def report(run: Any, path: str | os.PathLike[str] | None = None) -> Path:
    """Write a run, a run's folder or a checked table as a page; by default into that folder."""
    result = opened(run)
    if path is None:
        if getattr(result, "folder", None) is None:
            raise InputError("This result has no folder, so name the report's file.")
        path = result.folder / "report.html"
    file = file_named(path, "A report", ".html", ".htm")
    return write_file(file, report_html(result).encode())


def report_html(result: Any) -> str:
    table, world = table_of(result), result.problem.world
    charts = [
        (chart.caption, data_uri(rendered(chart_figure(chart, CHART_INCHES), dpi=190)))
        for chart in charts_of(result, table)
    ]
    grid = map_data(result, world, table) if table and world else None
    whole_map = None
    if table and world and grid and grid["stride"] > 1:
        whole_map = data_uri(rendered(map_figure(world, table, result.verdict), dpi=90))
    return page(
        "report.html",
        name=result.problem.name,
        title=TITLES.get(result.kind, result.kind),
        verdict=result.verdict,
        findings=list(findings_of(result)),
        charts=charts,
        grid=grid,
        when=first_step(table) if table else "",
        whole_map=whole_map,
        policy=_policy_data(table) if table and not world else None,
        settings=settings_of(result),
        command=repeating(result),
    )


def _policy_data(table: Table) -> dict[str, Any]:
    """As many states as fit the page, for ``templates/policy.js``."""
    listing = policy_listing(table, MOST_STATES)
    rows = [[shortened(cell, LONGEST_CELL) for cell in row] for row in listing.rows]
    sizes = itertools.accumulate(len(ascii(row)) for row in rows)
    if (fitting := sum(size <= POLICY_CHARACTERS for size in sizes)) < len(rows):
        listing = policy_listing(table, fitting)
        rows = [[shortened(cell, LONGEST_CELL) for cell in row] for row in listing.rows]
    return listing._asdict() | {"rows": rows, "whole": len(rows) == int(table.acts.sum())}
