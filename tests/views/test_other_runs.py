"""Views of comparisons, networks and fits."""

import shlex
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import q_learning as ql
from q_learning.cli.app import run as qlearn
from q_learning.problems.problem import Problem
from q_learning.views.charts import charts_of
from q_learning.views.figures import chart_figure
from q_learning.views.repeating import repeating
from q_learning.views.tables import table_of
from q_learning.views.terminal import as_text


def axes_of(result):
    charts = charts_of(result, table_of(result))
    return {chart.name: chart_figure(chart).axes[0] for chart in charts}


@pytest.fixture(scope="module")
def compared():
    rivals = {"<i>$greedy^{$</i>": {"epsilon": 0.01}, "_[red]": {"epsilon": 0.9}}
    return ql.compare("maze", configurations=rivals, episodes=60, seeds=5, workers=1)


def test_a_comparison_keeps_the_greedy_policy_apart_from_learning(compared):
    text = as_text(compared)
    greedy, learning, chances = (
        text.index(title) for title in ("\nThe greedy policy:", "\nWhile learning:", "\nThe chance")
    )
    for result in compared.results:
        for measure, part in (
            ("policy_value", text[greedy:learning]),
            ("learning_return", text[learning:chances]),
        ):
            (line,) = (line for line in part.splitlines() if f" {result['label']}  " in line)
            assert float(line.split()[2]) == pytest.approx(result[measure], abs=0.05)
    assert f"{compared.beats[0, 1]:.1%}" in text[chances:]


def test_a_comparison_draws_each_mean_in_a_band_and_each_seed(compared):
    axes = axes_of(compared)
    assert_allclose([line.get_ydata() for line in axes["curves"].lines], compared.curves.mean)
    assert len(axes["curves"].collections) == len(axes["curves"].get_legend().texts) == 2
    assert_allclose(axes["scores"].lines[0].get_xdata(), compared.columns["policy_value"][0])


def test_a_comparisons_report_keeps_its_labels(visit, compared):
    cells = visit(compared, 360).locator("#findings td:first-child").all_text_contents()
    assert cells == ["1 <i>$greedy^{$</i>", "2 _[red]"] * 3


def test_the_command_shown_repeats_a_comparison():
    first = ql.compare("maze", alpha=[0.5, None], episodes=10, seeds=2, workers=1)
    assert qlearn([*shlex.split(repeating(first))[1:], "--workers", "1", "--out", "again"]) == 0
    assert_array_equal(ql.load("again").curves.mean, first.curves.mean)


def test_a_network_shows_its_predictions_and_its_best_action_on_top():
    steps, predicted, realised = np.array([[100, 200], [5.0, 9.0], [4.0, 6.0]])
    run = ql.NetworkRun(
        problem=Problem("two actions"),
        settings={"gamma": 0.9},
        named={},
        verdict=ql.Verdict("measured", "measured", "Made by hand."),
        observation_space=gym.spaces.Discrete(1),
        action_space=gym.spaces.Discrete(2, start=7),
        weights={},
        steps=200,
        returns=np.arange(100.0),
        lengths=np.full(100, 2),
        curve={"steps": steps, "score": realised, "error": np.ones(2)}
        | {"predicted": predicted, "realised": realised},
        findings={
            "start_returns": np.array([[0.0, 5.0, 10.0]] * 2),
            "start_chances": np.array([[0.0, 0.2, 0.8], [0.5, 0.5, 0.0]]),
        },
    )
    axes = axes_of(run)
    assert list(axes) == ["returns", "greedy", "predictions", "distribution"]
    lines = {line.get_label(): line.get_ydata().tolist() for line in axes["predictions"].lines}
    assert lines == {"predicted": [5, 9], "realised": [4, 6]}
    assert_allclose(axes["distribution"].lines[0].get_xydata(), [[2.5, 0], [9, 1]])
    assert axes["distribution"].yaxis.get_major_formatter()(1) == "7"


def test_a_fit_shows_its_cautious_choice_and_the_rows_behind_it(visit):
    # The dear action is the usual one, and two rows are too few to leave it for the cheap one.
    rows = ["<b>,dear,5,end,1"] * 40 + ["<b>,cheap,1,end,1"] * 2
    Path("log.csv").write_text("\n".join(["state,action,cost,next_state,terminated", *rows]))
    fitted = ql.fit("log.csv", gamma=0.9)
    assert "<b> dear 5 40" in " ".join(as_text(fitted).split())
    assert [bar.get_height() for bar in axes_of(fitted)["support"].patches] == [0, 0, 1, 0, 0, 0]
    page = visit(fitted, 360)
    assert page.locator("#policy tbody td").all_text_contents() == ["<b>", "dear", "5", "40"]
    assert qlearn([*shlex.split(page.text_content("#command"))[1:], "--out", "again"]) == 0
    assert ql.load("again").verdict.summary == fitted.verdict.summary
