"""A network's run: saving, resuming, failing and logging."""

from pathlib import Path

import equinox as eqx
import gymnasium
import jax
import numpy as np
import pytest
from deep.toy_envs import TINY, Scripted, chain, gamble

import q_learning as ql
from q_learning.deep.learner import DivergenceError

EVERYTHING = {"method": "rainbow", "munchausen": True, "layer_norm": True, "epsilon_end": 0.2}
SHORT = TINY | {"eval_period": 150, "replay_size": 300}


def assert_same(one, other):
    (record, parts), (other_record, other_parts) = one.stored(), other.stored()
    assert {name: set(part) for name, part in parts.items()} == {
        name: set(part) for name, part in other_parts.items()
    }
    for name, part in parts.items():
        for key, array in part.items():
            assert np.array_equal(array, other_parts[name][key]), (name, key)
    assert record == other_record
    assert one.verdict.figures == other.verdict.figures


@pytest.mark.parametrize(
    "named",
    [EVERYTHING, {"method": "iqn", "target_period": None, "target_rate": 0.1}],
    ids=["every switch", "iqn"],
)
def test_a_resumed_run_equals_the_unbroken_one(named, tmp_path):
    whole = ql.train("CartPole-v1", steps=700, **SHORT | named)
    first = ql.train("CartPole-v1", steps=37, out=tmp_path, **SHORT | named)
    for total in (151, 333, 334, 512, 700):
        resumed = ql.train(resume=tmp_path, steps=total)
        assert ql.load(tmp_path).settings == first.settings | {"steps": total}
    assert_same(whole, resumed)
    other = ql.train("CartPole-v1", steps=700, seed=1, **SHORT | named)
    assert not np.array_equal(other.weights["output.bias"], whole.weights["output.bias"])


def test_a_run_that_a_callback_stops_goes_on_to_its_own_total(tmp_path, monkeypatch):
    whole = ql.train(Scripted(gamble), method="dqn", episodes=300, **SHORT)
    monkeypatch.setattr("q_learning.deep.learner.SLICE_SECONDS", 1e-4)
    seen = []

    def watch(status):
        seen.append(status)
        return status.task == "Training" and status.done > 100

    stopped = ql.train(
        Scripted(gamble), method="dqn", episodes=300, out=tmp_path, callback=watch, **SHORT
    )
    assert 100 < stopped.episodes < 300
    assert {"return", "steps/s", "greedy"} <= {name for s in seen for name in s.figures}
    assert_same(whole, ql.train(Scripted(gamble), resume=tmp_path))


def test_an_episode_that_cannot_be_played_again_is_cut(tmp_path):
    ql.train(Scripted(chain), method="dqn", steps=3, out=tmp_path, **SHORT)
    run = ql.train(Scripted(lambda s, *_: (2, 5, s == 2)), resume=tmp_path, steps=5)
    assert run.returns.tolist() == [3, 10]


def test_a_saved_run_acts_alike_and_can_be_copied(tmp_path):
    run = ql.train(Scripted(gamble), method="dqn", steps=300, **SHORT)
    loaded = ql.load(ql.load(run.save(tmp_path / "a")).save(tmp_path / "b"))
    assert np.array_equal(loaded.values(1), run.values(1))
    assert loaded.act(1) == run.act(1) in (-1, 0)
    assert str(loaded.verdict) == str(run.verdict)
    with pytest.raises(ql.InputError, match="outside its space"):
        loaded.act(7)
    with pytest.raises(ql.InputError, match="allows nothing"):
        loaded.act(1, mask=[0, 0])
    with pytest.raises(ql.InputError, match="no distribution"):
        loaded.distribution(1)
    with pytest.raises(ql.InputError, match="not on CartPole-v1"):
        ql.train(gymnasium.make("CartPole-v1"), resume=tmp_path / "b", steps=400)
    changed = Scripted(gamble)
    changed.observation_space = gymnasium.spaces.Box(0, 2, ())
    with pytest.raises(ql.InputError, match="this problem has Box"):
        ql.train(changed, resume=tmp_path / "b", steps=400)


def test_a_run_in_format_1_opens_and_resumes(tmp_path):
    folder = Path(__file__).parent / "saved" / "network-1"
    assert ql.load(folder).values([0, 0.1, 0.02, -0.1]) == pytest.approx([9.3366, 5.3908], abs=1e-3)
    resumed = ql.train(resume=folder, steps=160, out=tmp_path)
    assert (resumed.steps, resumed.verdict.updates) == (160, 12)


def test_divergence_stops_the_run_and_keeps_good_weights(tmp_path):
    with pytest.raises(DivergenceError, match=r"diverged at step .*--learning-rate"):
        ql.train(Scripted(chain), method="dqn", out=tmp_path, **SHORT | {"learning_rate": 1e4})
    assert abs(ql.load(tmp_path).values(0)).max() < 100


def test_an_error_in_the_environment_keeps_what_was_learned():
    calls = iter(range(250))

    def rule(*arguments):
        return chain(*arguments) if next(calls, None) is not None else 1 / 0

    with pytest.raises(ZeroDivisionError) as caught:
        ql.train(Scripted(rule), method="dqn", **TINY)
    assert caught.value.run.steps == 250


def test_a_run_that_ends_in_its_warm_up_says_so():
    assert "untrained" in str(ql.train(Scripted(chain), method="dqn", steps=10, **TINY).verdict)


def test_a_network_is_chosen_for_real_observations():
    run = ql.train("CartPole-v1", steps=20, eval_episodes=2)
    assert isinstance(run, ql.NetworkRun)
    assert "A network was chosen" in str(run.verdict)


def test_an_encoder_is_trained_and_must_be_given_again(tmp_path):
    encoder = eqx.nn.Linear(3, 5, key=jax.random.key(0))
    run = ql.train(Scripted(chain), method="dqn", steps=200, encoder=encoder, out=tmp_path, **TINY)
    assert not np.allclose(run.weights["encoder.weight"], encoder.weight)
    loaded = ql.load(tmp_path)
    with pytest.raises(ql.InputError, match="Linear encoder"):
        loaded.act(0)
    loaded.encoder = eqx.nn.Linear(3, 5, key=jax.random.key(1))
    assert np.array_equal(loaded.values(0), run.values(0))
    assert ql.train(Scripted(chain), resume=tmp_path, steps=204, encoder=encoder).steps == 204
    with pytest.raises(ql.InputError, match=r"shape \(4,\)"):
        ql.train("CartPole-v1", encoder=encoder)


def test_tensorboard_logs(tmp_path):
    from tensorboardX.proto.event_pb2 import Event

    ql.train(Scripted(chain), method="dqn", steps=200, tensorboard=tmp_path, **SHORT)
    (data,), logged = [path.read_bytes() for path in tmp_path.iterdir()], set()
    while data:  # each record is a length, a checksum, an event and a checksum
        end = 12 + int.from_bytes(data[:8], "little")
        event, data = Event.FromString(data[12:end]), data[end + 4 :]
        logged |= {(value.tag, event.step, value.simple_value) for value in event.summary.value}
    assert {("training/return", 200, 3), ("greedy/score", 150, 3)} <= logged


def test_without_the_extra_the_install_command_is_given(monkeypatch):
    monkeypatch.setattr("importlib.util.find_spec", lambda name: None)
    with pytest.raises(ql.InputError, match=r'pip install "\.\[deep\]"'):
        ql.train("maze", method="dqn")
