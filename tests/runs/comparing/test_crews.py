"""Real worker processes: local ones, and a Dask cluster on loopback."""

import contextlib
import importlib
import json
import os
import socket
import subprocess
import sys
import time

import numpy as np
import psutil
import pytest
from distributed import Client

import q_learning as ql
from q_learning.runs.comparing import crews

CLIFF = {"method": ["q-learning", "sarsa"], "alpha": 0.4, "epsilon": 0.1, "episodes": 200}
COIN = """
import os
import gymnasium

class Coin(gymnasium.Env):
    observation_space, action_space = gymnasium.spaces.Discrete(1), gymnasium.spaces.Discrete(2)

    def __init__(self, fatal=None):
        self.fatal = fatal

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        if seed is not None and seed == self.fatal:
            os._exit(1)
        return 0, {}

    def step(self, action):
        return 0, action + self.np_random.random(), True, False, {}

gymnasium.register("CompareCoin-v0", Coin)
"""
SCRIPT = """
import json
import q_learning as ql

settings = {"episodes": 20, "eval_episodes": 5, "seeds": 12}
here = ql.compare("CompareCoin-v0", workers=1, **settings)

class Spy(Coin):
    def reset(self, *, seed=None, options=None):
        self.fatal = self.fatal or seed
        return super().reset()

spy = Spy()
ql.train(spy, episodes=1, eval_episodes=2, seed=5)
away = ql.compare("CompareCoin-v0", env_args={"fatal": spy.fatal}, workers=2, **settings)
values = [run.columns["greedy_return"][0].tolist() for run in (here, away)]
print(json.dumps([*values, away.failures]))
"""


def assert_same(first, second):
    np.testing.assert_array_equal(first.ledger.figures, second.ledger.figures)
    np.testing.assert_array_equal(first.ledger.curves, second.ledger.curves)
    np.testing.assert_equal(first.results, second.results)


def test_a_second_process_changes_no_result_and_is_gone_afterwards(monkeypatch):
    helpers, batches, submit = set(), [], crews.LocalCrew.submit

    def noted(crew, slot, configuration, indices):
        batches.append(indices)
        return submit(crew, slot, configuration, indices)

    def hold_back(status):
        """Keep this process from doing all the runs before its helper has started."""
        helpers.update(p for p in psutil.Process().children() if "LokyProcess" in str(p.cmdline()))
        time.sleep(0 if any(batches) else 3)

    monkeypatch.setattr(crews.LocalCrew, "submit", noted)
    shared = ql.compare("cliff", seeds=800, workers=2, callback=hold_back, **CLIFF)
    assert_same(shared, ql.compare("cliff", seeds=800, workers=1, **CLIFF))
    assert any(batches)
    assert len(helpers) == 1
    assert not helpers.pop().is_running()


def test_a_script_with_no_main_guard_survives_a_run_that_kills_its_worker(tmp_path):
    (tmp_path / "script.py").write_text(COIN + SCRIPT)
    done = subprocess.run(
        [sys.executable, tmp_path / "script.py"], capture_output=True, text=True, timeout=600
    )
    assert done.returncode == 0, done.stderr
    here, away, failures = json.loads(done.stdout)
    assert [(failure["seed"], "died" in failure["error"]) for failure in failures] == [(5, True)]
    assert here[:5] + here[6:] == away[:5] + away[6:]


@pytest.fixture
def cluster(tmp_path_factory):
    """A scheduler's address and two worker processes, in a folder that holds nothing of ours."""
    folder = tmp_path_factory.mktemp("cluster")
    private = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    private += ["--scheduler-file", "scheduler.json"]
    worker = ["worker", "--no-nanny", "--nthreads", "1", "--local-directory", "."]
    processes = [
        subprocess.Popen([sys.executable, "-m", "dask", *role, *private], cwd=folder)
        for role in (["scheduler", "--port", "0"], worker, worker)
    ]
    try:
        with Client(scheduler_file=str(folder / "scheduler.json"), timeout=120) as client:
            client.wait_for_workers(2, timeout=120)
            yield client, {process.pid: process for process in processes[1:]}
    finally:
        for process in processes:
            process.kill()
            process.wait()


def test_a_cluster_gives_the_local_results_though_a_worker_is_killed(
    cluster, tmp_path, monkeypatch
):
    client, workers = cluster
    (tmp_path / "own_coin.py").write_text(COIN)
    monkeypatch.syspath_prepend(tmp_path)
    settings = {"episodes": 20, "eval_episodes": 5, "seeds": 8}
    here = ql.compare("own_coin:CompareCoin-v0", workers=1, **settings)
    assert_same(ql.compare("own_coin:CompareCoin-v0", client=client, **settings), here)
    coin = importlib.import_module("own_coin").Coin()
    assert_same(ql.compare(coin, client=client, **settings), here)

    pids, killed_at = client.run(os.getpid), []

    def kill_a_busy_worker(status):
        busy = [address for address, tasks in client.processing().items() if tasks]
        if status.done > status.total / 10 and busy and not killed_at:
            workers[pids[busy[0]]].kill()
            killed_at.append(status.done)

    monkeypatch.setattr(crews, "SMALL_JOB", 0)  # the job is now kept on the cluster
    address = client.scheduler.address
    away = ql.compare("cliff", seeds=400, scheduler=address, callback=kill_a_busy_worker, **CLIFF)
    assert 0 < killed_at[0] < 800
    assert len(client.nthreads()) == 1
    assert_same(away, ql.compare("cliff", seeds=400, workers=1, **CLIFF))


def test_a_local_worker_that_grows_is_kept_and_has_its_share_of_threads(monkeypatch):
    def grow(*_):
        sys.ballast = b"x" * (400_000_000 * hasattr(sys, "ballast"))
        time.sleep(1.1 * bool(sys.ballast))  # loky looks at memory once a second
        return os.getpid(), os.environ["PJRT_NPROC"]

    monkeypatch.delenv("PJRT_NPROC", raising=False)
    monkeypatch.setattr(crews, "_work", grow)
    with contextlib.closing(crews.LocalCrew(b"", processes=1, threads=3)) as crew:
        answers = {crew.submit(0, 0, []).result() for _ in range(3)}
    assert [threads for _, threads in answers] == ["3"]


def test_a_scheduler_that_is_not_there_is_one_error_and_leaves_no_folder(tmp_path, monkeypatch):
    monkeypatch.setattr(crews, "CONNECT_SECONDS", 0.2)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{deaf.getsockname()[1]}"
        with pytest.raises(ql.InputError, match=f"Cannot reach a Dask scheduler at {address}"):
            ql.compare("maze", scheduler=address, out=tmp_path / "out")
    assert not (tmp_path / "out").exists()
