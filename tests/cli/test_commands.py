import json
import os
import signal
import subprocess
import sys
import time

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import q_learning as ql
from q_learning.cli import output
from q_learning.cli.app import run

QLEARN = [sys.executable, "-m", "q_learning"]
OWN_ENVIRONMENT = """
import gymnasium as gym

class Talker(gym.Env):
    observation_space, action_space = gym.spaces.Discrete(1), gym.spaces.Discrete(2)

    def __init__(self, fragile=False):
        self.fragile = fragile

    def reset(self, *, seed=None, options=None):
        print("chatter")
        return 0, {}

    def step(self, action):
        if self.fragile:
            raise FileNotFoundError("my own fault")
        return 0, float(action), True, False, {}

gym.registry.pop("Talker-v0", None)
gym.register("Talker-v0", Talker)
"""


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def qlearn(capsys):
    def call(line, status=0):
        assert run(line.split()) == status
        out, err = capsys.readouterr()
        return json.loads(out) if "--json" in line and status < 2 else out + err

    return call


def test_train_solve_evaluate_and_export(qlearn, tmp_path):
    trained = qlearn("train --json")
    assert (trained["verdict"], trained["gamma"]) == ("optimal", 0.95)
    assert trained["policy_value"] == pytest.approx(9.4227, abs=5e-5)
    assert {"error_bound", "max_error", "bellman_residual", "untried_pairs", "steps"} <= set(
        trained
    )
    assert (tmp_path / trained["run"] / "policy.csv").read_text().startswith("state,action,value\n")
    assert qlearn("solve maze --out best --json")["optimal_value"] == pytest.approx(4.76099)
    assert qlearn("evaluate best --json")["mean_return"] == 7
    assert "Played on" in qlearn("evaluate best")
    qlearn("export best maze.csv")
    assert "--force" in qlearn("export best maze.csv", 2)
    assert '"(3, 0)",up,4.76' in (tmp_path / "maze.csv").read_text()
    assert "The greedy policy is optimal" in qlearn("train maze --initial-value -1 --epsilon 1")


def test_environment_arguments_reach_the_environment(qlearn):
    solved = qlearn("solve FrozenLake-v1 --env-arg is_slippery=false --env-arg map_name=8x8 --json")
    assert solved["optimal_value"] == pytest.approx(0.99**13)


def test_evaluate_keeps_the_options_that_the_run_had(qlearn):
    qlearn("solve maze --start 0,2 --slip 0.5 --out best")
    assert qlearn("evaluate best --slip 0 --json")["mean_return"] == 12


def test_ctrl_c_says_where_the_run_is(qlearn, monkeypatch):
    monkeypatch.setattr(
        output._Display,
        "__call__",
        lambda _, status: "steps" in status.figures and os.kill(os.getpid(), signal.SIGINT),
    )
    assert "--resume r" in qlearn("train --steps 1e12 --out r", 130)


def test_check_exits_by_the_tolerance(qlearn):
    q = ql.solve("maze").q
    np.save("right.npy", q)
    np.savetxt("wrong.csv", q + 1e-3, delimiter=",")
    assert qlearn("check maze right.npy --json")["verdict"] == "converged"
    assert qlearn("check maze wrong.csv --json", 1)["max_error"] == pytest.approx(1e-3)
    assert "'up', 'right', 'down', 'left'" in qlearn("check maze wrong.csv --tolerance 0.01")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("train mazee", "Did you mean 'maze'"),
        ("train Nowhere-v0", "Nowhere"),
        ("train nomodule:Thing-v0", "nomodule"),
        ("train --gamma 2", "--gamma"),
        ("train --slip nan", "--slip"),
        ("train --steps many", "--steps"),
        (f"train --figures {os.devnull}/figures", "not a folder"),
        ("train --colour red", "--colour"),
        ("train FrozenLake-v1 --env-arg slippery=1", "slippery"),
        ("train FrozenLake-v1 --env-arg slippery", "KEY=VALUE"),
        ("train Pendulum-v1", "continuous"),
        ("solve CartPole-v1", "needs a model"),
        ("evaluate nothing", "not a saved run"),
    ],
)
def test_bad_input_exits_2_with_one_message(qlearn, line, message, tmp_path):
    text = qlearn(line, 2)
    assert message in text
    assert len(text.splitlines()) == 1
    assert not list(tmp_path.iterdir())


def test_a_users_module_is_imported_only_when_named(qlearn, tmp_path, monkeypatch):
    (tmp_path / "talker.py").write_text(OWN_ENVIRONMENT)
    monkeypatch.syspath_prepend(tmp_path)
    assert (
        qlearn("train talker:Talker-v0 --steps 50 --eval-episodes 5 --out r --json")["mean_return"]
        == 1
    )
    with pytest.raises(FileNotFoundError, match="my own fault") as caught:
        run(["train", "talker:Talker-v0", "--env-arg", "fragile=True"])
    assert "qlearn train talker:Talker-v0 --resume runs/" in caught.value.__notes__[0]
    monkeypatch.delitem(sys.modules, "talker")
    assert ql.load("r").act(0) == 1
    assert "again" in qlearn("evaluate r", 2)
    assert "again" in qlearn("train --resume r --steps 60", 2)
    assert "talker" not in sys.modules
    assert qlearn("evaluate r talker:Talker-v0 --json")["mean_return"] == 1


def loaded_by(line):
    code = (
        f"import sys; from q_learning.cli.app import run; run({line.split()}); print(*sys.modules)"
    )
    return set(subprocess.check_output([sys.executable, "-c", code], text=True).split())


def test_heavy_imports_are_lazy():
    assert not {"numpy", "numba", "scipy", "matplotlib", "jax"} & loaded_by("train --help")
    assert not {"matplotlib", "jax", "duckdb"} & loaded_by("train maze")


def saved_steps(folder):
    try:
        return json.loads((folder / "run.json").read_text())["verdict"]["figures"]["steps"]
    except FileNotFoundError:
        return 0


def test_a_run_survives_signals(tmp_path):
    folder, line = tmp_path / "r", "train shortcut --steps 1e12 --out r"
    for number in (signal.SIGINT, signal.SIGKILL, signal.SIGTERM):
        before = saved_steps(folder)
        with subprocess.Popen([*QLEARN, *line.split(), "--checkpoint-seconds", "0"]) as process:
            try:
                while saved_steps(folder) <= before and process.poll() is None:
                    time.sleep(0.01)
                os.kill(process.pid, number)
                assert process.wait(60) == (-number if number == signal.SIGKILL else 128 + number)
            finally:
                process.kill()
        line = "train --resume r"
    total = saved_steps(folder) + 1000
    assert_array_equal(ql.train(resume=folder, steps=total).q, ql.train(steps=total).q)
