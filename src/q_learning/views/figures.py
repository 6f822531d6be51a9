"""A result's figures, as PNG files."""

import os
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from q_learning.errors import InputError
from q_learning.problems.grid import GridWorld
from q_learning.runs.run import load
from q_learning.text import number
from q_learning.verdict.reading import policy_path
from q_learning.verdict.verdict import Verdict
from q_learning.views.charts import charts_of
from q_learning.views.drawing import Chart, literal, new_figure, rendered
from q_learning.views.map_drawing import ARROWS_SIDE, draw_map
from q_learning.views.scenery import GREY, value_range
from q_learning.views.tables import Table, table_of
from q_learning.views.words import first_step
from q_learning.views.writing import write_file


def save_figures(result: Any, folder: str | os.PathLike[str]) -> list[Path]:
    """Draw a run, a run's folder or a checked table into ``folder``, and return the files."""
    result = opened(result)
    table, world = table_of(result), result.problem.world
    figures = {"maps": map_figure(world, table, result.verdict)} if table and world else {}
    figures |= {chart.name: chart_figure(chart) for chart in charts_of(result, table)}
    return [
        write_file(Path(folder, f"{name}.png"), rendered(figure))
        for name, figure in figures.items()
    ]


def opened(result: Any) -> Any:
    """A result, given as itself or as the folder that it was saved in."""
    if isinstance(result, str | os.PathLike):
        return load(result)
    if not isinstance(getattr(result, "verdict", None), Verdict):
        raise InputError(f"Expected a run or a run's folder, got a {type(result).__name__}.")
    return result


def chart_figure(chart: Chart, width: float = 7.2) -> Figure:
    figure = new_figure(width, chart.height * (width / 7.2) ** 0.5)
    chart.draw(figure.subplots())
    return figure


def map_figure(world: GridWorld, table: Table, verdict: Verdict) -> Figure:
    """A table's map beside the optimal one, on one colour scale. Wide maps go one above another."""
    tables = [table, table.exact] if table.exact else [table]
    values = [np.where(each.acts, each.values(), np.nan) for each in tables]
    limits, detailed = value_range(*values), max(world.shape) <= ARROWS_SIDE
    figure, panels = map_panels(world, len(tables))
    for axes, each, shades in zip(panels, tables, values, strict=True):
        title = f"{each.name} policy{first_step(each)}"
        worth = verdict.figures.get("optimal_value" if each.solution else "policy_value")
        if worth is not None and verdict.figures.get("criterion") != "average":
            title += f": worth {number(worth)}" if np.isfinite(worth) else ": it can loop for ever"
        if detailed:
            marks = {"arrows": each.ties() & each.acts[:, None], "wrong": each.wrong()}
        else:
            marks = {"route": np.array(policy_path(world, each.policy()).states)}
        scale = draw_map(axes, world, shades, limits=limits, title=title, **marks)
    beyond = "min" if any((shades < limits[0]).any() for shades in values) else "neither"
    breadth = 0.025 * min(max(world.shape[0] / world.shape[1], 1), 20)  # of the map's width
    beside = panels[-1].inset_axes((1 + breadth, 0, breadth, 1))
    bar = figure.colorbar(scale, cax=beside, extend=beyond)
    bar.outline.set_visible(False)
    bar.ax.tick_params(colors=GREY, labelsize=10.5, length=0)
    bar.set_label(table.noun, color=GREY, fontsize=11)
    figure.supxlabel(literal(_key(world, table, detailed), 150), color=GREY, fontsize=11)
    return figure


def map_panels(world: GridWorld, n: int) -> tuple[Figure, list[Any]]:
    rows, columns = world.shape
    stacked = columns > 2.5 * rows
    ratio = min(max(rows / columns, 0.05), 20)
    width = min(9.0 if stacked else 6.0, 6.5 / ratio, max(1.1 * columns, 4.4))
    across, down = (1, n) if stacked else (n, 1)
    size = max(across * max(width, 3.6) + 1.1, 7), down * (width * ratio + 0.45) + 0.45
    figure = new_figure(*size)
    return figure, list(figure.subplots(down, across, squeeze=False).flat)


def _key(world: GridWorld, table: Table, detailed: bool) -> str:
    if not detailed:
        return "Disc: start    Star: goal    Line: the greedy route if no move slips"
    parts = ["S: start", *(f"{letter} pays {pay:g}" for letter, pay in world.exits.items())]
    if table.wrong().any():
        parts.append("Framed: the action is not optimal")
    return "    ".join(parts)
