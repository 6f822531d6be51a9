"""Which charts each kind of result gets. ``save_figures`` and the report both draw from here."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from q_learning.views.comparison_charts import comparison_charts
from q_learning.views.drawing import (
    Chart,
    crop_outliers,
    draw_band,
    draw_curve,
    draw_level,
    draw_returns,
    finish,
    name_ticks,
)
from q_learning.views.fit_charts import fit_charts
from q_learning.views.scenery import BLUE, INK, ORANGE, RED
from q_learning.views.tables import Table
from q_learning.views.words import first_step

MOST_DOTS = 4000
MOST_DISTRIBUTIONS = 6


def charts_of(result: Any, table: Table | None) -> list[Chart]:
    if result.kind == "comparison":
        return list(comparison_charts(result))
    if result.kind in ("fit", "fit-network"):
        return list(fit_charts(result, table))
    charts = []
    if result.kind == "training":
        charts += [*_return_charts(result), *_table_charts(result)]
    if result.kind == "network":
        charts += [*_return_charts(result), *_network_charts(result)]
    if table and table.exact and (result.kind == "check" or not result.problem.world):
        caption = "Each entry of the table against its exact value. Right entries lie on the line."
        charts.append(Chart("entries", caption, partial(_entries, table, table.exact)))
    if table and table.solution and not result.problem.world:
        charts += [
            Chart("values", f"Each state's optimal {table.noun}.", partial(_values, table)),
            Chart("actions", "Each state's optimal action.", partial(_actions, table)),
        ]
    return charts


def total_noun(result: Any) -> str:
    return "cost" if result.problem.sign < 0 else "return"


def _return_charts(run: Any) -> Iterator[Chart]:
    def draw(axes: Axes) -> None:
        each = run.episodes_per_entry if run.kind == "training" else 1
        draw_returns(axes, run.returns, "exploring", episodes_each=each)
        draw_level(axes, run.verdict.figures.get("mean_return", np.nan), "final greedy policy")
        cropped = " (axis cropped)" if crop_outliers(axes) else ""
        finish(axes, f"{noun.capitalize()} while learning", "episode", noun + cropped)

    noun = total_noun(run)
    if len(run.returns):
        caption = f"The {noun} of training episodes, exploration included."
        yield Chart("returns", f"{caption} A band spans two standard errors each way.", draw)


def _table_charts(run: Any) -> Iterator[Chart]:
    curve, track, final = run.curve, run.track, run.verdict.figures | {"steps": run.steps}
    if "max_error" in curve and "max_error" in final and curve["steps"][-1] < run.steps:
        # A run of a set length ends between two looks, and its verdict is the last one.
        curve = {name: np.append(curve[name], final[name]) for name in curve.keys() & final.keys()}

    def errors(axes: Axes) -> None:
        figures = vars(track) if track else curve
        x = np.arange(1, len(track.max_error) + 1) if track else curve["steps"]
        positive = bool((figures["mean_error"] > 0).all())  # a logarithm would hide zeros
        for name, label, colour in (("max_error", "largest", RED), ("mean_error", "mean", BLUE)):
            draw_curve(axes, x, figures[name], label, colour)
        axes.set(xscale="linear" if track else "log", yscale="log" if positive else "linear")
        finish(axes, "Distance from the exact table", "episode" if track else "step", "|Q - Q*|")

    def greedy(axes: Axes) -> None:
        draw_curve(axes, curve["steps"], curve[measure], "greedy policy")
        draw_level(axes, run.verdict.figures.get("optimal_value", np.nan), "optimum")
        axes.set_xscale("log")
        finish(axes, "The greedy policy", "step", noun)

    if track or "max_error" in curve:
        yield Chart("errors", "The table's largest and mean error as it learned.", errors)
    measure = "policy_value" if "policy_value" in curve else "greedy_return"
    noun = "exact value from the start" if measure == "policy_value" else "mean return"
    noun = noun.replace("value", "cost") if total_noun(run) == "cost" else noun
    if np.isfinite(curve.get(measure, [])).sum() > 1:
        yield Chart("greedy", f"The greedy policy's {noun}, with no exploration.", greedy)


def _network_charts(run: Any) -> Iterator[Chart]:
    curve, noun = run.curve, total_noun(run)

    def greedy(axes: Axes) -> None:
        score, margin = run.problem.sign * curve["score"], 1.96 * curve["error"]
        draw_band(axes, curve["steps"], score, (score - margin, score + margin), "greedy policy")
        draw_level(axes, run.verdict.figures.get("optimal_value", np.nan), "optimum")
        if (kept := run.verdict.figures.get("kept_step")) is not None:
            axes.axvline(kept, color=ORANGE, linewidth=1.5, label="weights kept")
        exact = run.problem.model is not None
        finish(axes, "Greedy evaluation", "step", f"discounted {noun}" if exact else f"mean {noun}")

    def predictions(axes: Axes) -> None:
        draw_curve(
            axes,
            curve["steps"],
            run.problem.sign * curve["predicted"],
            "predicted",
            ORANGE,
            ls="--",
        )
        draw_curve(axes, curve["steps"], run.problem.sign * curve["realised"], "realised", BLUE)
        finish(axes, "Predicted and realised", "step", f"discounted {noun} from the start")

    if len(curve.get("steps", ())):
        caption = f"The greedy policy's {noun} at each evaluation, with a 95% band."
        yield Chart("greedy", caption, greedy)
        caption = "What the network predicted at the start of an episode, and what it then got."
        yield Chart("predictions", caption, predictions)
    if "start_returns" in run.findings:
        caption = f"The learned distribution of the {noun} after each of the best actions."
        yield Chart("distribution", caption, partial(_distribution, run))


def _distribution(run: Any, axes: Axes) -> None:
    """One ridge an action, best on top. Histograms suit atoms and quantiles alike."""
    returns, chances = run.findings["start_returns"], run.findings["start_chances"]
    actions = np.argsort((returns * chances).sum(axis=1))[-MOST_DISTRIBUTIONS:]
    returns, chances = run.problem.sign * returns[actions], chances[actions]
    likely = np.unique(returns[chances >= 1e-3 * chances.max()])
    edges = np.histogram_bin_edges(likely, 40)
    if (returns == returns[0]).all() and np.ptp(returns):  # fixed atoms: one bar on each
        step = np.ptp(returns) / (returns.shape[1] - 1)
        edges = np.arange(likely[0] - step / 2, likely[-1] + step, step)
    heights = [np.histogram(r, edges, weights=c)[0] for r, c in zip(returns, chances, strict=True)]
    for row, height in enumerate(0.85 * np.array(heights) / np.max(heights)):
        axes.stairs(row + height, edges, baseline=row, fill=True, color=BLUE, alpha=0.8)
    means = (returns * chances).sum(axis=1)
    axes.plot(means, np.arange(len(actions)), "^", color=ORANGE, mec=INK, ms=9, label="mean")
    axes.set_ylim(-0.15, len(actions) + 0.2)
    model = run.problem.model
    names = (model.actions if model else run.actions.labels).texts(actions)
    name_ticks(axes.yaxis, lambda row: names[row], len(names))
    noun = total_noun(run)
    finish(axes, f"Distribution of the {noun} at a start", f"discounted {noun}", "action")


def _entries(table: Table, exact: Table, axes: Axes) -> None:
    rows = np.flatnonzero(table.acts)
    learned, optimal = table.q(rows).ravel(), exact.q(rows).ravel()
    pairs = np.flatnonzero(np.isfinite(learned) & np.isfinite(optimal))
    if len(pairs) > MOST_DOTS:  # an even sample, and the worst entries too
        worst = np.argpartition(-abs(learned[pairs] - optimal[pairs]), 100)[:100]
        pairs = np.union1d(pairs[worst], pairs[:: -(-len(pairs) // MOST_DOTS)])
    on_line = float(optimal[pairs[0]]) if len(pairs) else 0.0
    axes.axline((on_line, on_line), slope=1, color=INK, linewidth=1, zorder=1)
    axes.plot(optimal[pairs], learned[pairs], "o", color=BLUE, ms=5, alpha=0.55, mew=0)
    finish(axes, f"{table.name} table against the exact one", "exact entry", "the table's entry")


def _values(table: Table, axes: Axes) -> None:
    rows = np.flatnonzero(table.acts)
    draw_curve(axes, np.arange(len(rows)), table.values(rows), linestyle="", marker="o")
    name_ticks(axes.xaxis, lambda place: table.state_names(rows[[place]])[0], len(rows), 6)
    finish(axes, f"Optimal {table.noun}s{first_step(table)}", "state", table.noun)


def _actions(table: Table, axes: Axes) -> None:
    rows = np.flatnonzero(table.acts)
    places = np.arange(0, len(rows), -(-len(rows) // MOST_DOTS))
    axes.plot(places, table.policy(rows[places]), "o", color=BLUE, ms=5, mew=0)
    name_ticks(axes.xaxis, lambda place: table.state_names(rows[[place]])[0], len(rows), 6)
    name_ticks(axes.yaxis, table.action_names.__getitem__, len(table.action_names))
    finish(axes, f"Optimal policy{first_step(table)}", "state", "action")
