"""The charts of a comparison: curves with bands, and every seed's greedy policy."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from q_learning.views.drawing import (
    Chart,
    crop_outliers,
    draw_band,
    finish,
    name_ticks,
)
from q_learning.views.scenery import GREY, INK, LINE_COLOURS
from q_learning.views.words import score_name

DASHES = ("-", "--", "-.", ":")
MOST_ROWS, MOST_DOTS = 30, 400


def comparison_charts(comparison: Any) -> Iterator[Chart]:
    lines, rows = (_best(comparison, n) for n in (len(LINE_COLOURS), MOST_ROWS))
    if np.isfinite(comparison.curves.mean).any():
        caption = "The mean over seeds while learning, exploration included, with a 95% band."
        yield Chart(
            "curves", caption + _cut(comparison, lines), partial(_curves, comparison, lines)
        )
    caption = (
        f"A dot for each seed's greedy policy, up to {MOST_DOTS} a row. The diamond is the mean, "
        f"on its 95% interval.{_cut(comparison, rows)}"
    )
    yield Chart("scores", caption, partial(_scores, comparison, rows), max(4.2, 0.33 * len(rows)))


def _best(comparison: Any, n: int) -> list[int]:
    """The ``n`` configurations whose greedy policies did best, in the user's order."""
    scores = np.array([row[f"{comparison.score}_iqm"] for row in comparison.results], float)
    return sorted(np.argsort(scores if comparison.costs else -scores, kind="stable")[:n].tolist())


def _cut(comparison: Any, shown: list[int]) -> str:
    total = len(comparison.labels)
    return f" The best {len(shown)} of {total:,} are drawn." if len(shown) < total else ""


def _curves(comparison: Any, shown: list[int], axes: Axes) -> None:
    curves, noun = comparison.curves, "cost" if comparison.costs else "return"
    for place, n in enumerate(shown):
        band, style = (curves.low[n], curves.high[n]), {"ls": DASHES[place % 4], "marker": ""}
        label = f"{n + 1} {comparison.labels[n]}"
        draw_band(axes, curves.x, curves.mean[n], band, label, LINE_COLOURS[place], **style)
    cropped = " (axis cropped)" if crop_outliers(axes) else ""
    title = f"{noun.capitalize()} while learning"
    title += f": the best {len(shown)}" if _cut(comparison, shown) else ""
    finish(axes, title, curves.unit.removesuffix("s"), noun + cropped)


def _scores(comparison: Any, shown: list[int], axes: Axes) -> None:
    names, jitter = [], np.random.default_rng(0).uniform(-0.25, 0.25, MOST_DOTS)
    for place, n in enumerate(shown):
        scores, result = comparison.columns[comparison.score][n], comparison.results[n]
        cut = comparison.columns["limited_value"][n] if comparison.problem.model else scores
        dots = cut[np.isfinite(cut)][:MOST_DOTS]
        colour = LINE_COLOURS[place if len(comparison.labels) <= len(LINE_COLOURS) else 0]
        axes.plot(dots, place + jitter[: len(dots)], "o", color=colour, ms=4, alpha=0.45, mew=0)
        if np.isfinite(mean := result[comparison.score]):
            axes.plot(result[f"{comparison.score}_interval"], [place] * 2, color=INK, linewidth=2)
            axes.plot(mean, place, "D", color="white", mec=INK, mew=1.5, ms=7)
        if endless := np.count_nonzero(np.isinf(scores)):
            note = f"{endless:,} can loop for ever, and are cut at the step limit"
            axes.text(0.01, place - 0.3, note, transform=axes.get_yaxis_transform(), color=GREY)
        names.append(f"{n + 1} {comparison.labels[n]}")
    if np.isfinite(best := comparison.verdict.figures.get("optimal_value", np.nan)):
        axes.axvline(best, color=INK, linestyle=(0, (4, 3)), linewidth=1.3, zorder=1)
    axes.set_ylim(len(shown) - 0.5, -0.6)
    name_ticks(axes.yaxis, names.__getitem__, len(names), MOST_ROWS + 1, length=30)
    optimum = " (dashed: the optimum)" if np.isfinite(best) else ""
    finish(axes, "Each seed's greedy policy", score_name(comparison) + optimum)
