import numpy as np
import pytest

import q_learning as ql
from q_learning.runs.comparing.plan import make_plan


def planned(**named):
    return make_plan(ql.open_problem("cliff"), named)


def test_lists_are_crossed_and_labels_show_what_differs():
    plan = planned(method=["q-learning", "sarsa"], alpha=np.array([0.1, 0.4]), epsilon=0.1, seed=5)
    assert list(plan.configurations) == [
        "q-learning alpha=0.1",
        "q-learning alpha=0.4",
        "sarsa alpha=0.1",
        "sarsa alpha=0.4",
    ]
    last = {"method": "sarsa", "alpha": 0.4, "epsilon": 0.1, "steps": 10**6}
    assert plan.configurations["sarsa alpha=0.4"] == last
    assert plan.seeds == range(5, 105)


@pytest.mark.parametrize(
    ("named", "labels"),
    [
        (
            {"method": ["sarsa", "q-lambda"], "trace_decay": [0.5, 0.9]},
            ["sarsa", "q-lambda trace_decay=0.5", "q-lambda trace_decay=0.9"],
        ),
        (
            {"method": ["sarsa", "dqn"], "alpha": [0.1, None], "hidden": [(8, 8), (16,)]},
            ["sarsa alpha=0.1", "sarsa", "dqn hidden=8,8", "dqn hidden=16"],
        ),
        ({"method": ["dqn", "c51"], "atoms": [11, 21]}, ["dqn", "c51 atoms=11", "c51 atoms=21"]),
        ({"method": "dqn", "hidden": (8, 16)}, ["dqn"]),
        ({"double": [False, True]}, ["fast-dqn double=False", "fast-dqn double=True"]),
        ({"method": ["sarsa", "sarsa"], "alpha": [1, 1.0]}, ["sarsa alpha=1"]),
        (
            {"configurations": {"a": {"alpha": 0.5}, "b": {}}, "alpha": [0.1, 0.2]},
            ["a", "b alpha=0.1", "b alpha=0.2"],
        ),
    ],
)
def test_a_setting_goes_to_the_methods_that_it_applies_to(named, labels):
    assert list(planned(**named).configurations) == labels


def test_the_textbook_budget_holds_only_if_everyone_is_on_it():
    assert (planned(preset="textbook").unit, planned(preset="textbook").budget) == (
        "episodes",
        10_000,
    )
    assert planned(preset=["textbook", "auto"]).unit == "steps"


@pytest.mark.parametrize(
    ("named", "message"),
    [
        ({"method": ["sarsa", "qlearning"]}, "Did you mean 'q-learning'"),
        ({"alpha": [0.1, 2]}, "alpha .* at most 1, got 2"),
        ({"alpha": []}, "empty list"),
        ({"episodes": [10, 20]}, "takes one value"),
        ({"slip": [0, 0.1]}, "one problem"),
        ({"method": ["sarsa", "q-learning"], "trace_decay": 0.5}, "applies only to q-lambda"),
        ({"method": "sarsa", "hidden": [8]}, "applies to a network"),
        ({"bins": 4}, "real-valued"),
        ({"track": True}, "one run"),
        ({"seeds": 1}, "at least 2"),
        ({"seed": 2**63 - 1}, "seed"),
        ({"seeds": 10**6, "alpha": [0.1, 0.2]}, "at most 1,000,000"),
        ({"max_steps": range(1, 10**12)}, "at most 1,000"),
        ({"configurations": {"a": {"steps": 5}}}, "is shared"),
        ({"configurations": {"a": {"alfa": 1}}}, "Did you mean 'alpha'"),
        ({"configurations": [{"alpha": 1}]}, "maps each label"),
        ({"workers": 2, "scheduler": "tcp://127.0.0.1:1"}, "not both"),
        ({"client": "tcp://127.0.0.1:1"}, "must be a Dask Client"),
    ],
)
def test_bad_input_is_refused_before_anything_is_written(named, message, tmp_path):
    with pytest.raises(ql.InputError, match=message):
        ql.compare("cliff", out=tmp_path / "out", **named)
    assert not (tmp_path / "out").exists()
