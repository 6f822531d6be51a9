"""The charts of a policy that was fitted to a log."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from q_learning.text import number
from q_learning.views.drawing import Chart, draw_curve, finish, name_ticks
from q_learning.views.scenery import BLUE, GREY, INK, ORANGE
from q_learning.views.tables import Table

SUPPORT_EDGES = (0, 1, 10, 100, 1000, 10_000, np.inf)
SUPPORT_NAMES = ("0", "1-9", "10-99", "100-999", "1k-10k", "10k+")


def fit_charts(run: Any, table: Table | None) -> Iterator[Chart]:
    if estimates := _known_estimates(run.verdict.figures):
        caption = "Estimates from the log, each on its 95% interval where it has one."
        noun = "cost" if run.verdict.figures.get("costs") else "value"
        yield Chart("estimates", caption, partial(_estimates, estimates, noun))
    if table and table.visits is not None:
        caption = "How many rows of the log show the fitted action in its state."
        yield Chart("support", caption, partial(_support, table, table.visits))
    if run.kind == "fit-network" and len(run.curve.get("updates", ())):
        for name, title in (("value", "The network's own value"), ("error", "Training error")):
            caption = f"{title} as it learned. It is no estimate of the policy's worth."
            yield Chart(name, caption, partial(_progress, run, name, title))


def _known_estimates(figures: Any) -> dict[str, tuple[float, Any]]:
    keys = {"logged policy": "logged_value", "fitted policy": "policy_value"}
    return {
        name: (figures[key], figures.get(f"{key}_interval"))
        for name, key in keys.items()
        if figures.get(key) is not None and np.isfinite(figures[key])
    }


def _estimates(estimates: dict[str, tuple[float, Any]], noun: str, axes: Axes) -> None:
    for place, (name, (value, interval)) in enumerate(estimates.items()):
        colour, text = BLUE if name == "fitted policy" else ORANGE, number(value)
        if interval is not None:
            ends = [end if np.isfinite(end) else value for end in interval]
            axes.plot([place] * 2, ends, color=colour, linewidth=3, solid_capstyle="butt")
            if not np.isfinite(interval).all():  # the dots run off the chart, as the interval does
                axes.axvline(place, color=colour, linestyle=":")
            text += f"\n{number(interval[0])} to {number(interval[1])}"
        axes.plot(place, value, "o", color=colour, ms=11, mec="white")
        axes.annotate(
            text, (place, value), (12, 0), textcoords="offset points", color=INK, va="center"
        )
    axes.set_xlim(-0.4, len(estimates) - 0.2)
    axes.margins(y=0.15)
    name_ticks(axes.xaxis, list(estimates).__getitem__, len(estimates))
    finish(axes, f"Estimated {noun} from the start", y=noun)


def _support(table: Table, visits: np.ndarray, axes: Axes) -> None:
    rows = np.flatnonzero(table.acts)
    counts = np.histogram(visits[rows, table.policy(rows)], SUPPORT_EDGES)[0]
    bars = axes.bar(range(len(counts)), counts, color=BLUE)
    axes.bar_label(bars, [f"{count:,}" for count in counts], color=GREY, padding=2)
    axes.margins(y=0.1)
    axes.locator_params("y", integer=True)
    name_ticks(axes.xaxis, SUPPORT_NAMES.__getitem__, len(counts))
    finish(axes, "The evidence behind each choice", "rows", "states")


def _progress(run: Any, name: str, title: str, axes: Axes) -> None:
    draw_curve(axes, run.curve["updates"], run.curve[name] * (run.sign if name == "value" else 1))
    finish(axes, title, "update", name)
