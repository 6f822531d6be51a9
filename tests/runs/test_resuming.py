import errno
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy
from numpy.testing import assert_array_equal
from simulators import Hidden, corridor

import q_learning as ql
from q_learning.runs.folder import FORMAT

SAVED = Path(__file__).parent / "saved"


def assert_same(first, second):
    for name in ("q", "visits", "returns", "lengths"):
        assert_array_equal(getattr(first, name), getattr(second, name))
    assert first.verdict == second.verdict


@pytest.mark.parametrize(
    ("problem", "named"),
    [
        ("shortcut", {}),
        ("shortcut", {"method": "sarsa", "preset": "textbook", "track": True}),
        ("shortcut", {"method": "q-lambda"}),
        ("shortcut", {"method": "double-q"}),
        ("shortcut", {"method": "prioritized-sweeping"}),
        ("Blackjack-v1", {"eval_episodes": 10}),
        ("Taxi-v4", {"env_args": {"fickle_passenger": True}, "eval_episodes": 2}),
        ("CartPole-v1", {"bins": 6, "eval_episodes": 5}),
    ],
)
def test_a_resumed_run_is_the_unbroken_one(problem, named, tmp_path):
    first = ql.train(problem, steps=777, out=tmp_path / "run", **named)
    for steps in (778, 2000, 3333, 4999, 5000):
        resumed = ql.train(resume=tmp_path / "run", steps=steps)
    assert_same(resumed, ql.train(problem, steps=5000, **named))
    assert_same(resumed, ql.load(tmp_path / "run"))
    assert resumed.settings == first.settings | {"steps": 5000}


def test_a_callback_stops_a_run_that_can_go_on(tmp_path):
    named = {"steps": 3 * 10**7, "alpha": 0.1, "epsilon": 0.1}
    stopped = ql.train("cliff", out=tmp_path, callback=lambda s: s.task == "Training", **named)
    assert stopped.verdict.stopped == "callback"
    assert 0 < stopped.steps < 3 * 10**7
    assert_same(ql.train(resume=tmp_path), ql.train("cliff", **named))


def test_only_the_total_can_change(tmp_path):
    ql.train("maze", steps=100, alpha=0.5, out=tmp_path)
    for change, message in [
        ({"alpha": 0.2}, "alpha .* was 0.5"),
        ({"slip": 0.2}, "slip"),
        ({"steps": 50}, "new total"),
        ({"problem": "cliff"}, "not the problem"),
    ]:
        with pytest.raises(ql.InputError, match=message):
            ql.train(resume=tmp_path, **change)
    assert ql.train("maze", resume=tmp_path, alpha=0.5, steps=200).steps == 200


def test_another_simulator_is_refused(tmp_path):
    ql.train("CartPole-v1", bins=3, steps=10, eval_episodes=2, out=tmp_path)
    with pytest.raises(ql.InputError, match="trained on CartPole-v1, not on MountainCar"):
        ql.train("MountainCar-v0", resume=tmp_path, steps=20)


def test_an_error_in_the_environment_keeps_what_was_learned(tmp_path):
    env, calls = Hidden(ql.maze(0.2)), iter(range(1500))
    step, named = env.step, {"steps": 3000, "eval_episodes": 5}
    env.step = lambda *arguments: step(*arguments) if next(calls) < 1499 else 1 / 0
    with pytest.raises(ZeroDivisionError) as caught:
        ql.train(env, out=tmp_path, **named)
    assert caught.value.run.steps == ql.load(tmp_path).steps == 1499
    with pytest.raises(ql.InputError, match="Pass it again"):
        ql.train(resume=tmp_path)
    assert_same(
        ql.train(Hidden(ql.maze(0.2)), resume=tmp_path), ql.train(Hidden(ql.maze(0.2)), **named)
    )


@pytest.mark.parametrize("failing", ["arrays", "manifest"])
def test_a_full_disk_leaves_the_last_checkpoint_whole(failing, tmp_path, monkeypatch):
    before = ql.train("maze", steps=500, out=tmp_path)
    write_text = Path.write_text

    def half_written(path):
        path.write_bytes(b'{"form')
        raise OSError(errno.ENOSPC, "No space left on device")

    def fill_up(status):
        if status.task == "Training" and failing == "arrays":
            monkeypatch.setattr(safetensors.numpy, "save_file", lambda _, path: half_written(path))
        elif status.task == "Training":
            monkeypatch.setattr(Path, "write_text", lambda path, *_, **__: half_written(path))

    with pytest.raises(OSError, match="No space") as caught:
        ql.train(resume=tmp_path, steps=900, callback=fill_up)
    monkeypatch.setattr(Path, "write_text", write_text)
    assert caught.value.run.steps == 900
    assert_same(ql.load(tmp_path), before)
    assert not list(tmp_path.glob(".partial*"))


def test_nothing_is_overwritten_or_written_unasked(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run = ql.train("maze", steps=100)
    with pytest.raises(ql.InputError):
        ql.train("maze", alpha=2, out=True)
    assert not list(tmp_path.iterdir())
    assert run.save() != run.save()
    with pytest.raises(ql.InputError, match="never overwrites"):
        run.save(run.folder)


def test_damage_and_newer_formats_get_clear_errors(tmp_path):
    good = ql.train(corridor(), steps=100, eval_episodes=2).save(tmp_path / "good")
    for index, victim in enumerate(p.name for p in good.iterdir() if p.suffix != ".csv"):
        for damage in (
            lambda b: b[: len(b) // 2],
            lambda b: b[:-1] + bytes([b[-1] ^ 1]),
            lambda b: b"[]",
        ):
            copy = shutil.copytree(good, tmp_path / str(index), dirs_exist_ok=True)
            (copy / victim).write_bytes(damage((good / victim).read_bytes()))
            with pytest.raises(ql.InputError, match="damaged"):
                ql.load(copy)
    record = json.loads((good / "run.json").read_text())
    (good / "run.json").write_text(json.dumps(record | {"settings": {}}))
    with pytest.raises(ql.InputError, match="checksum"):
        ql.load(good)
    (good / "run.json").write_text(json.dumps(record | {"format": FORMAT + 1}))
    with pytest.raises(ql.InputError, match="Upgrade"):
        ql.load(good)
    with pytest.raises(ql.InputError, match="not a saved run"):
        ql.load(tmp_path)


@pytest.mark.parametrize("version", range(1, FORMAT + 1))
def test_runs_of_every_format_open_and_go_on(version, tmp_path):
    folder = shutil.copytree(SAVED / f"format-{version}", tmp_path / "saved")
    maze, cards, solved = (ql.load(folder / name) for name in ("maze", "blackjack", "solution"))
    assert (maze.act((3, 0)), solved.act((3, 0)), cards.act((20, 10, 0))) == ("up", "up", 0)
    assert np.allclose(maze.q, solved.q)
    for run in (maze, cards):
        resumed = ql.train(resume=run.folder, steps=run.steps + 100)
        assert resumed.visits.sum() == run.visits.sum() + 100
        assert_array_equal(resumed.returns[: run.episodes], run.returns)


@pytest.mark.parametrize("version", range(1, FORMAT + 1))
def test_fits_and_comparisons_of_every_format_open(version):
    fitted, compared = (ql.load(SAVED / f"format-{version}" / n) for n in ("fit", "comparison"))
    assert (fitted.act("A"), fitted.act("B")) == ("y", "x")
    assert [result["policy_value"] for result in compared.results] == pytest.approx([4.76099] * 2)


def test_a_policy_is_not_played_where_its_actions_mean_nothing():
    with pytest.raises(ql.InputError, match="actions of FrozenLake-v1 are Discrete"):
        ql.evaluate(SAVED / "format-1" / "fit", "FrozenLake-v1")


@pytest.mark.parametrize("version", range(1, FORMAT + 1))
def test_fitted_networks_of_every_format_open(version):
    # Its log paid x for action 1 and -x for action 0.
    fitted = ql.load(SAVED / f"format-{version}" / "fit-network")
    assert (fitted.act([-0.8]), fitted.act([0.8])) == (0, 1)
