import json
import shlex
from pathlib import Path

import numpy as np
import pytest

import q_learning as ql
from q_learning.cli.app import run as qlearn
from q_learning.views.repeating import repeating


def test_the_command_writes_into_the_runs_folder_by_default(capsys):
    ql.solve("maze", out="run")
    assert qlearn(["report", "run", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["file"] == str(Path("run/report.html"))
    assert "qlearn solve maze" in Path("run/report.html").read_text()


@pytest.mark.parametrize(
    ("line", "message"),
    [("report nowhere", "not a saved run"), ("report run --out run/run.json", ".html file")],
)
def test_bad_input_gets_a_message_and_harms_nothing(capsys, line, message):
    ql.solve("maze", out="run")
    assert qlearn(line.split()) == 2
    assert message in capsys.readouterr().err
    assert ql.load("run").converged


def test_a_result_with_no_folder_needs_a_path(spoiled):
    with pytest.raises(ql.InputError, match="name the report's file"):
        ql.report(spoiled)
    assert "Worst entries" in ql.report(spoiled, "new/check.html").read_text()


@pytest.mark.parametrize(
    "make",
    [
        lambda: ql.train("my map's.txt", steps=900, initial_value=-2.5, start=(0, 1), slip=0.2),
        lambda: ql.train("maze", episodes=20, seed=3, method="sarsa", track=True),
        lambda: ql.solve("FrozenLake-v1", env_args={"is_slippery": False, "map_name": "8x8"}),
    ],
)
def test_the_command_shown_repeats_the_run(make):
    Path("my map's.txt").write_text("S..\n..G\n\nG 5")
    first = make()
    program, *words = shlex.split(repeating(first))
    assert program == "qlearn"
    assert str(Path.cwd()) not in repeating(first)
    assert qlearn([*words, "--out", "again"]) == 0
    np.testing.assert_array_equal(ql.load("again").q, first.q)


def test_a_python_object_gets_a_python_call(labelled):
    assert repeating(ql.solve(labelled, gamma=0.5)) == "ql.solve(problem, gamma=0.5)"


def test_a_large_policy_with_long_labels_is_cut_to_size():
    n = 30_000
    states = [f"{state} {'é' * 100}" for state in range(n)]
    model = ql.TabularModel.from_transitions(range(n), 0, range(n), 1.0, 1.0, states=states)
    page = ql.report(ql.solve(model, gamma=0.5), "large.html")
    assert page.stat().st_size < 4e6
    assert "only part of the policy" in page.read_text()


def test_a_notebook_shows_the_verdict_and_the_map(trained, spoiled):
    for result in (trained, spoiled):
        html = result._repr_html_()
        assert html.index(result.verdict.summary) < html.index("data:image/png")
    assert trained.verdict.summary in trained.verdict._repr_html_()
    assert ql.maze()._repr_png_().startswith(b"\x89PNG")


def test_a_notebook_keeps_labels_as_text(labelled):
    html = ql.solve(labelled)._repr_html_()
    assert "&lt;script&gt;" in html
    assert "<script" not in html
    assert "<img" not in html
