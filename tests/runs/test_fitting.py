import json
import runpy
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import q_learning as ql
from q_learning.cli.app import run as qlearn


@pytest.fixture(autouse=True)
def _in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def printed(capsys):
    def printed(*words):
        assert qlearn([*words, "--json"]) == 0
        return json.loads(capsys.readouterr().out)

    return printed


def test_record_inspect_fit_and_evaluate_from_the_command_line(printed):
    recorded = printed("evaluate", "random", "maze", "--episodes", "300", "--record", "log.csv")
    assert recorded["mean_return"] == pytest.approx(-19.51, abs=4)
    found = printed("inspect", "log.csv")
    assert (found["rows"], found["episodes"], found["pairs"]) == (recorded["rows"], 300, 48)
    fitted = printed("fit", "log.csv", "--gamma", "0.95", "--out", "fitted")
    assert (fitted["verdict"], fitted["verdict_kind"]) == ("better", "estimated")
    assert fitted["logged_value"] == pytest.approx(recorded["policy_value"])
    assert fitted["policy_value"] == pytest.approx(4.7610, abs=1e-4)
    assert printed("evaluate", "fitted", "maze")["policy_value"] == pytest.approx(4.7610, abs=1e-4)
    policy, log = pd.read_csv("fitted/policy.csv", index_col="state"), pd.read_csv("log.csv")
    rows = len(log.query("state == '(3, 0)' and action == 'up'"))
    assert policy.loc["(3, 0)"].tolist() == ["up", pytest.approx(4.7610, abs=1e-4), rows]
    for name in ("second.csv", "third.csv"):
        log.to_csv(name, index=False)
    assert printed("inspect", "log.csv", "second.csv")["rows"] == 2 * len(log)
    twice = printed("fit", "log.csv", "second.csv", "--unlabeled", "third.csv")
    assert (twice["rows"], twice["unlabeled_rows"]) == (2 * len(log), len(log))


def test_a_saved_fit_acts_in_the_logs_labels():
    log = {"s": [*"AAAB"], "a": [0, 2, 3, 0], "r": [1, 3, 2, 0], "sp": [*"ZZZZ"], "done": [1] * 4}
    run = ql.load(ql.fit(log).save("saved"))
    assert (list(run.actions), run.act("A"), run.act("B")) == ([0, 2, 3], 2, 0)
    assert run.act("A", [1, 1, 0, 1]) == 3
    with pytest.raises(ql.InputError, match="must allow one"):
        run.act("A", [0, 1, 0, 0])
    with pytest.raises(ql.InputError, match="Name a problem"):
        ql.evaluate(run)


def test_a_log_in_numbers_can_be_tried_on_a_map():
    model = ql.maze().model
    pairs = np.argwhere(model.available)
    _, following, reward, ended = zip(*(model.outcomes(*pair)[0] for pair in pairs), strict=True)
    log = {"s": pairs[:, 0], "a": pairs[:, 1], "r": reward, "sp": following, "terminated": ended}
    played = ql.evaluate(ql.fit(log, gamma=0.95), "maze", episodes=2)
    assert played.policy_value == pytest.approx(4.7610, abs=1e-4)


def test_a_recording_mixes_in_random_actions_and_marks_cuts():
    best = ql.solve("maze")
    verdict = ql.evaluate(best, episodes=200, epsilon=0.4, max_steps=8, record="log.csv")
    assert "epsilon-greedy" in verdict.summary
    log = pd.read_csv("log.csv")
    assert (log.query("state == '(3, 0)'").action == "up").mean() == pytest.approx(0.7, abs=0.08)
    lasts = log.groupby("episode").last()
    assert (lasts.terminated + lasts.truncated == 1).all()
    assert lasts.truncated.mean() == pytest.approx(verdict.cut_share)
    with pytest.raises(ql.InputError, match="never overwrites"):
        ql.evaluate(best, record="log.csv")


def test_tuples_of_a_simulator_go_through_a_log_and_back():
    ql.evaluate("random", "Blackjack-v1", episodes=1500, record="log.csv")
    run = ql.fit("log.csv", gamma=1)
    assert run.act((20, 10, 0)) == 0
    assert ql.evaluate(run, "Blackjack-v1", episodes=500).mean_return > run.verdict.logged_value


def test_inspect_tells_maps_models_and_logs_apart():
    model = {"s": [*"AB"], "a": [*"xx"], "sp": [*"AA"], "r": [1, 0], "probability": [1, 1]}
    assert ql.inspect("maze").verdict.type == "map"
    assert ql.inspect(model | {"episode": [1, 2], "done": [1, 1]}).verdict.type == "log"
    assert "an unlabeled log" in str(ql.inspect({"s": [*"AB"], "a": [*"xx"]}))
    found = ql.inspect(model, start="A")
    assert (found.verdict.type, found.verdict.reachable_states) == ("model", 1)
    assert "No start reaches these states: 'B'." in str(found)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"hidden": 8}, "does not apply.*gets a table"),
        ({"gama": 1}, "Did you mean 'gamma'"),
        ({"reweight": True}, "needs unlabeled"),
        ({"start": "Q"}, "no state 'Q'"),
        ({"method": "cql"}, "'A' under 's' is not a number"),
    ],
)
def test_a_refused_fit_leaves_no_folder(tmp_path, settings, message):
    with pytest.raises(ql.InputError, match=message):
        ql.fit({"s": [*"AB"], "a": [*"xx"], "r": [1, 0], "sp": [*"BA"]}, out=True, **settings)
    assert not list(tmp_path.iterdir())


def test_a_table_is_fitted_without_jax():
    script = "import sys, q_learning as ql; ql.fit(dict(s=[0], a=[0], r=[1], sp=[0]));"
    subprocess.run([sys.executable, "-c", script + "assert 'jax' not in sys.modules"], check=True)


def test_the_example(capsys):
    runpy.run_path(str(Path(__file__).parents[2] / "examples" / "from_a_log.py"))
    assert "The new policy is better" in capsys.readouterr().out
