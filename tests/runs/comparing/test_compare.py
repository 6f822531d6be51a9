import csv
import json
import threading

import numpy as np
import pandas as pd
import pytest

import q_learning as ql
from q_learning.cli.app import run as qlearn
from q_learning.problems.csv_text import unescaped

CLIFF = {"preset": "textbook", "alpha": 0.4, "epsilon": 0.1, "episodes": 500}
HOSTILE = ["<script>", "[red]", "=1+1", "@x", '-a,"b"', "-1"]


class Corridor:
    """Right pays 1 at the far end. Each use wears it, so a run on a used one would differ."""

    n_states, n_actions = 4, 2

    def __init__(self, breaks=0.0):
        self.breaks, self.resets = breaks, 0

    def reset(self, rng):
        if not self.resets and rng.random() < self.breaks:
            raise RuntimeError("out of order")
        self.resets += 1
        return 0

    def step(self, state, action, rng):
        state = max(state + 2 * action - 1, 0)
        return state, (state == 3) - 0.01 + 1 / self.resets * rng.random(), state == 3


def rows_of(path):
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def assert_same(first, second):
    np.testing.assert_array_equal(first.ledger.figures, second.ledger.figures)
    np.testing.assert_array_equal(first.ledger.curves, second.ledger.curves)


def test_the_cliff_gives_the_known_returns_and_routes():
    run = ql.compare("cliff", method=["q-learning", "sarsa"], seeds=200, workers=1, **CLIFF)
    late = run.curves.mean[:, run.curves.x > 200].mean(axis=1)
    assert late == pytest.approx([-49.8, -25.3], abs=1)  # 3.5 standard errors
    q_learning, sarsa = run.results
    assert (q_learning["policy_value"], q_learning["optimal_share"]) == (-13, 1)
    assert sarsa["optimal_share"] == 0
    assert (run.verdict.best, run.verdict.best_while_learning) == ("q-learning", "sarsa")
    assert run.beats.tolist() == [[0.5, 1], [0, 0.5]]
    # A loop is worth -inf. It costs the mean its thousand steps, and is not left out of it.
    looping = np.isinf(run.columns["policy_value"][1])
    assert 0 < sarsa["loop_share"] == looping.mean()
    values = np.where(looping, -1000, run.columns["policy_value"][1])
    assert sarsa["policy_value"] == pytest.approx(values.mean())


@pytest.mark.parametrize(
    ("problem", "settings"),
    [
        ("shortcut", {"steps": 3000}),
        ("cliff", {"method": "sarsa", "episodes": 30, "slip": 0.1}),
        ("FrozenLake-v1", {"episodes": 300, "preset": "textbook"}),
    ],
)
def test_a_seed_is_the_run_that_train_gives(problem, settings):
    run = ql.compare(problem, seeds=4, seed=7, workers=1, **settings)
    for index, seed in enumerate(range(7, 11)):
        alone = ql.train(problem, seed=seed, **settings)
        mine = {name: column[0, index] for name, column in run.columns.items()}
        assert (mine["steps"], mine["episodes"]) == (alone.steps, alone.episodes)
        assert mine["overall_return"] == alone.returns.mean()
        assert mine["max_error"] == alone.verdict.max_error
        assert mine["policy_value"] == pytest.approx(alone.verdict.policy_value, rel=1e-10)
        assert mine["optimal"] == (alone.verdict.outcome == "optimal")
        assert mine["loops"] == (not alone.verdict.route_ends)
        if "episodes" in settings:
            half = alone.returns[alone.episodes // 2 :]
            assert mine["learning_return"] == pytest.approx(half.mean())


def test_a_network_and_a_table_meet_on_one_problem():
    network = {"hidden": (8,), "warmup_steps": 100, "eval_period": 0}
    run = ql.compare("maze", method=["q-learning", "dqn"], steps=400, seeds=2, workers=1, **network)
    alone = ql.train("maze", method="dqn", steps=400, seed=1, **network)
    assert run.columns["max_error"][1, 1] == alone.verdict.max_error
    assert run.columns["overall_return"][1, 1] == alone.returns.mean()
    assert run.columns["policy_value"][1, 1] == pytest.approx(alone.verdict.policy_value)


def test_each_run_gets_an_unused_copy_of_an_object():
    corridor, settings = Corridor(), {"episodes": 20, "eval_episodes": 5}
    run = ql.compare(corridor, seeds=3, workers=1, **settings)
    assert corridor.resets == 0
    alone = ql.train(Corridor(), seed=2, **settings)
    assert run.columns["greedy_return"][0, 2] == alone.verdict.mean_return
    assert run.score == "greedy_return"
    assert np.isnan(run.results[0]["optimal_share"])


def test_an_object_that_cannot_be_copied_runs_here():
    corridor = Corridor()
    corridor.lock = threading.Lock()
    run = ql.compare(corridor, seeds=2, episodes=5, eval_episodes=2)
    assert corridor.resets
    assert "cannot be copied" in run.verdict.notes[0]
    with pytest.raises(ql.InputError, match="workers=1"):
        ql.compare(corridor, workers=2)


def test_a_failing_run_is_reported_and_loses_no_other(tmp_path):
    settings = {"episodes": 5, "eval_episodes": 2, "seeds": 20, "workers": 1}
    run = ql.compare(Corridor(breaks=0.5), out=tmp_path, **settings)
    result, rows = run.results[0], rows_of(tmp_path / "runs.csv")
    assert 0 < result["failed"] == 20 - result["runs"] < 20
    assert run.failures[0]["error"].startswith("RuntimeError: out of order (test_compare.py, line")
    assert ql.load(tmp_path).failures == run.failures
    assert [bool(row["error"]) for row in rows] == [not row["greedy_return"] for row in rows]
    assert len(rows) == 20
    with pytest.raises(ql.InputError, match="Pass it again"):
        ql.compare(resume=tmp_path)
    assert ql.compare(Corridor(), resume=tmp_path, workers=1).results[0]["runs"] == 20
    with pytest.raises(ql.InputError, match=r"Every run failed.*out of order"):
        ql.compare(Corridor(breaks=1), **settings)


def test_an_interrupted_comparison_resumes_to_the_same_result(tmp_path):
    def interrupt(status):
        if status.done:
            raise KeyboardInterrupt

    settings = CLIFF | {"method": ["q-learning", "sarsa"], "workers": 1}
    with pytest.raises(KeyboardInterrupt) as caught:
        ql.compare("cliff", seeds=200, out=tmp_path, callback=interrupt, **settings)
    assert f"qlearn compare --resume {tmp_path}" in caught.value.__notes__[0]
    kept = ql.load(tmp_path).verdict.runs
    assert 0 < kept < 400
    for change in ({"alpha": 0.5}, {"seed": 1}, {"episodes": 9}, {"seeds": 9}, {"slip": 0.1}):
        with pytest.raises(ql.InputError, match=r"keeps its settings|new total|not the problem"):
            ql.compare(resume=tmp_path, **change)
    seen = []
    ql.compare("cliff", resume=tmp_path, seeds=210, workers=1, callback=seen.append)
    assert seen[0].done >= kept
    assert_same(ql.load(tmp_path), ql.compare("cliff", seeds=210, **settings))


def test_costs_stay_costs_and_the_lower_wins():
    # The last action costs 1 and the others 5. A greedy learner that expects 9 tries only one.
    model = ql.TabularModel.from_transitions(0, range(4), 1, 1.0, [-5, -5, -5, -1], costs=True)
    stuck = {"epsilon": 0, "alpha": 1, "initial_value": 9}
    run = ql.compare(model, configurations={"stuck": stuck, "auto": {}}, episodes=50, seeds=60)
    assert (run.results[1]["policy_value"], run.verdict.optimal_value) == (1, 1)
    assert set(run.columns["policy_value"][0]) == {1, 5}
    assert run.verdict.best == "auto"
    assert run.curves.mean.min() >= 1


def test_policies_learned_at_different_discounts_are_valued_at_one():
    run = ql.compare("maze", gamma=[0.8, 0.95], alpha=1, epsilon=1, episodes=2000, seeds=2)
    assert [result["policy_value"] for result in run.results] == pytest.approx([1.85, 4.761], 1e-4)
    assert run.columns["max_error"].max() < 1e-9  # each table, against its own optimum


def test_equal_configurations_have_no_winner():
    run = ql.compare("shortcut", configurations={"a": {}, "b": {}}, steps=2000, seeds=30)
    assert run.verdict.best is None
    assert run.beats[0, 1] == 0.5


def test_what_is_kept_does_not_grow_with_training():
    short, long = (ql.compare("maze", episodes=n, seeds=2, workers=1) for n in (100, 100_000))
    assert short.ledger.curves.shape == long.ledger.curves.shape


def test_labels_stay_text_in_every_csv_and_come_back_exactly(tmp_path):
    listed = {label: {"initial_value": -1} for label in HOSTILE}
    run = ql.compare("maze", configurations=listed, episodes=3, seeds=2, out=tmp_path / "c")
    assert ql.load(tmp_path / "c").labels == HOSTILE
    assert pd.DataFrame(run.run_columns())["configuration"].unique().tolist() == HOSTILE
    written = ["<script>", "[red]", "'=1+1", "'@x", '\'-a,"b"', "-1"]
    for name in ("runs.csv", "summary.csv", "curves.csv"):
        cells = list(dict.fromkeys(row["configuration"] for row in rows_of(tmp_path / "c" / name)))
        assert cells == written
        assert list(map(unescaped, cells)) == HOSTILE
    assert rows_of(tmp_path / "c/runs.csv")[0]["initial_value"] == "-1.0"

    steps = np.arange(len(HOSTILE))
    model = ql.TabularModel.from_transitions(
        steps, steps, steps + 1, 1.0, -1, states=[*HOSTILE, "end"], actions=HOSTILE
    )
    for name, result in (("s", ql.solve(model)), ("t", ql.train(model, steps=50))):
        policy = result.save(tmp_path / name) / "policy.csv"
        rows = [row for row in rows_of(policy) if row["state"] != "end"]
        assert [row["state"] for row in rows] == [row["action"] for row in rows] == written
        assert all(row["value"].startswith("-") for row in rows)
        frame = pd.read_csv(policy, dtype=str).dropna().assign(next_state=lambda f: f.state)
        frame.to_csv(tmp_path / "again.csv", index=False)
        again = ql.open_problem(tmp_path / "again.csv", ql.ProblemOptions(reward_column="value"))
        assert sorted(again.model.states) == sorted(HOSTILE)


def test_the_command_splits_lists_and_prints_one_object(tmp_path, capsys):
    words = "compare cliff --method q-learning,sarsa --alpha 0.4,default --episodes 20 --seeds 3"
    assert qlearn([*words.split(), "--json", "--out", str(tmp_path)]) == 0
    results = json.loads(capsys.readouterr().out)["results"]
    labels = ["q-learning alpha=0.4", "q-learning", "sarsa alpha=0.4", "sarsa"]
    assert [result["label"] for result in results] == labels
    assert all(result["policy_value"] <= -13 for result in results)
    assert qlearn(["compare", "--resume", str(tmp_path), "--seeds", "4", "--json"]) == 0
    assert len(rows_of(tmp_path / "runs.csv")) == 16
    assert qlearn(["compare", "cliff", "--episodes", "5,6"]) == 2
    assert "takes one value" in capsys.readouterr().err


def test_the_command_passes_lists_of_lists_and_toggles(monkeypatch):
    seen = {}

    def refuse(problem, **settings):
        seen.update(settings)
        raise ql.InputError("enough")

    monkeypatch.setattr(ql, "compare", refuse)
    qlearn(["compare", "--hidden", "8,8/16", "--bins", "4,5", "--toggle", "layer-norm", "--noisy"])
    assert seen["hidden"] == [(8, 8), (16,)]
    assert (seen["bins"], seen["layer_norm"], seen["noisy"]) == ((4, 5), [False, True], True)
