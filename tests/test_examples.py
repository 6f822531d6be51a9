"""The examples and the notebook run, and show what they say that they show."""

import json
import runpy
import sys
from pathlib import Path

import matplotlib
import numpy as np
import pytest

import q_learning as ql

EXAMPLES = Path(__file__).parent.parent / "examples"


@pytest.fixture
def example(tmp_path, monkeypatch, capsys):
    """Run a script in an empty folder. Return its variables and what it printed."""
    monkeypatch.chdir(tmp_path)

    def run(name, *arguments):
        monkeypatch.setattr(sys, "argv", [name, *arguments])
        names = runpy.run_path(str(EXAMPLES / f"{name}.py"), run_name="__main__")
        printed = capsys.readouterr().out
        for word in printed.replace(",", " ").split():
            assert not word.endswith(".png") or Path(word).read_bytes().startswith(b"\x89PNG")
        return names, printed

    return run


def missing(printed, *phrases):
    return [phrase for phrase in phrases if phrase not in printed]


def test_value_iteration(example):
    names, printed = example("value_iteration")
    changes = [12, 11.4, 10.83, 10.2885, 9.7741, 5.0414, 2.7654, 0.4968, 0]
    assert names["sweeps"].changes == pytest.approx(changes, abs=1e-4)
    assert not missing(printed, "0.5706 to G", "1.8500 to E", "says 1.4000", "0.99: 46 sweeps")


def test_worked_updates(example):
    _, printed = example("worked_updates")
    assert not missing(
        printed, "-0.184", "1.92", "same table: True", "25 updates", "0.85", "exploits: right"
    )


def test_convergence(example):
    names, _ = example("convergence")
    small, right, true, proven = names["signs"].values()
    errors = names["track"].max_error
    assert max(small, right) < true <= proven
    assert min(errors[small - 1], errors[right - 1], names["early"].verdict.max_error) > 0.1
    assert (names["certificate"] >= errors - 1e-12).all()


def test_exploration_and_step_sizes(example):
    names, _ = example("exploration_and_step_sizes")
    assert names["for_e"] == pytest.approx([0, 0.02, 0.73, 1], abs=0.15)
    assert names["errors"][0.2] == pytest.approx([0.46, 0.22, 0.079, 0.62], rel=0.35)
    assert names["errors"][0][0] < 1e-9
    assert (np.diff(names["floors"]) > 0).all()


def test_cliff_walking(example):
    names, printed = example("cliff_walking")
    assert not missing(printed, "-49.8 (", "-9.775", "-50.8000", "15 moves", "-20.7077", "v1: True")
    assert names["earned"] == pytest.approx([-49.8, -25.3], abs=1)
    assert not names["looping"].verdict.route_ends


def test_common_mistakes(example):
    names, printed = example("common_mistakes")
    assert not missing(printed, "error 7.2, residual 7.2, heads for E", "31, not 12", "0.85")
    assert names["jolt"].old - names["jolt"].new == pytest.approx(2.3044, abs=1e-4)
    assert all(ql.check("maze", q).verdict.max_error > 1 for q in names["wrong_tables"].values())
    assert names["first_reward"]["argmax"] < 1e-4 * names["first_reward"]["random"]
    assert names["gamblers"].verdict.best == "double-q"


def test_own_environment(example):
    names, _ = example("own_environment")

    def outcomes(wear, action):
        if action == names["SERVICE"]:
            return [(1.0, 0, -12.0)]
        return [(0.7, wear, 10 - 2 * wear, False), (0.3, wear + 1, 10 - 2 * wear, wear == 4)]

    model = ql.model_from_function(outcomes, actions=lambda w: range(2 * (w < 5)), start=0)
    best = ql.solve(model, gamma=0.9)
    learned = np.array([*map(names["run"].act, range(5)), 0])
    assert ql.evaluate_policy(model, learned, 0.9)[0] == pytest.approx(best.values[0], rel=0.01)


def test_rainbow_components(example):
    arguments = "--without n-step --steps 1200 --seeds 2 --workers 1"
    names, printed = example("rainbow_components", *arguments.split())
    assert [result["runs"] for result in names["run"].results] == [2, 2]
    assert not missing(printed, "no n-step", "curves.png")
    first, second = names["run"].columns["greedy_return"]
    assert (first != second).any()


def test_the_notebook(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    matplotlib.use("Agg")
    names, results = {}, []
    for cell in json.loads((EXAMPLES / "tour.ipynb").read_text(encoding="utf-8"))["cells"]:
        if cell["cell_type"] == "code":
            *lines, last = cell["source"]
            shown = last.startswith("ql.")  # a notebook displays a cell's last expression
            exec("".join(lines if shown else cell["source"]), names)
            if shown:
                results.append(eval(last, names))
    names["plt"].close("all")
    assert all("verdict" in result._repr_html_().lower() for result in results)
    _, _, exploring, cliff, mistaken, own = results
    assert exploring.results[0]["optimal_share"] == 0
    assert (cliff.verdict.best, cliff.verdict.best_while_learning) == ("q-learning", "sarsa")
    assert not mistaken.converged
    assert own.verdict.outcome == "optimal"
