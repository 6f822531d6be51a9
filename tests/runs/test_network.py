"""A network's run: saving, resuming, failing and logging."""

from pathlib import Path

import equinox as eqx
import gymnasium
import jax
import numpy as np
import pytest
from deep.toy_envs import TINY, Scripted, chain, gamble

import q_learning as ql
from q_learning.errors import DivergenceError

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


def test_intervals_allow_for_a_rare_loss_that_only_training_met():
    env = Scripted(lambda state, action, rng: (1, -100 if rng.random() < 0.05 else 1, True))
    run = ql.train(env, steps=400, **TINY)
    verdicts = [ql.evaluate(run, episodes=10, seed=seed) for seed in range(20)]
    assert any(verdict.mean_return == 1 for verdict in verdicts)
    assert all(v.mean_return_interval[0] < -4.05 for v in verdicts)
    low, high = run.verdict.overestimation_interval
    assert low < run.verdict.predicted_value + 4.05 < high


def test_an_interval_of_no_width_says_what_it_may_have_missed():
    verdict = ql.evaluate(ql.solve("maze"), episodes=100)
    assert verdict.mean_return_interval == (7, 7)
    assert "up to 2.95% of episodes" in verdict.notes[0]


def test_a_setting_of_tables_says_that_it_chose_one():
    run = ql.train("CartPole-v1", epsilon_decay=0.9, steps=100, eval_episodes=2)
    assert "only that has epsilon_decay" in str(run.verdict)
    with pytest.raises(ql.InputError, match=r"to a network, and epsilon_decay .* to a table"):
        ql.train("CartPole-v1", epsilon_decay=0.9, batch_size=8)
    with pytest.raises(ql.InputError, match="A network has learning_rate"):
        ql.train("CartPole-v1", method="dqn", alpha=0.1)
    with pytest.raises(ql.InputError, match="Did you mean 'replay_size'"):
        ql.train("CartPole-v1", buffer_size=10)


def test_a_masked_network_wants_its_mask():
    run = ql.train(Scripted(chain, [[1, 0], [0, 1], [1, 1]]), steps=110, **TINY)
    with pytest.warns(UserWarning, match="Pass the mask"):
        run.act(0)
    with pytest.raises(ql.InputError, match="a 1 or a 0 for each action"):
        run.act(0, [1, 2])


def test_a_feature_lost_to_rounding_is_named():
    space = gymnasium.spaces.Box(-np.inf, np.inf, (2,), np.float64)
    env = gymnasium.wrappers.TransformObservation(Scripted(chain), lambda s: [s, 1.7e9 + s], space)
    assert "of the observation: 1." in str(ql.train(env, steps=110, **TINY).verdict)


def test_a_comparison_refuses_to_rank_untrained_networks():
    with pytest.raises(ql.InputError, match="before the network's first update"):
        ql.compare(Scripted(chain), method="dqn", steps=50, seeds=2, workers=1, **TINY)


def test_arrays_are_as_readable_as_any_other_file(tmp_path):
    folder = ql.solve("maze").save(tmp_path / "run")
    assert len({path.stat().st_mode for path in folder.iterdir()}) == 1
