import numpy as np
import pytest

import q_learning as ql

BRIEF = {"method": "dqn", "hidden": (8,), "batch_size": 2, "block": 1, "warmup_steps": 20}
BRIEF |= {"replay_size": 100, "eval_episodes": 2, "max_steps": 15, "updates_per_step": 0.25}


@pytest.mark.parametrize(
    ("name", "shape", "frame", "first_layer"),
    [
        ("ALE/Pong-v5", (4, 84, 84), (84, 84), (256, 32)),
        ("MinAtar/Breakout-v0", (10, 10, 4), (10, 10, 4), (36, 16)),
    ],
)
def test_a_game_trains_saves_and_resumes_exactly(name, shape, frame, first_layer, tmp_path):
    ql.train(name, steps=26, out=tmp_path, **BRIEF)
    resumed, whole = ql.train(resume=tmp_path, steps=40), ql.train(name, steps=40, **BRIEF)
    assert whole.observation_space.shape == shape
    assert whole.settings["clip_rewards"] == name.startswith("ALE")
    assert whole.weights["convolutions.0.weight"].shape == first_layer
    frames = whole.read_progress("replay")["frames"]
    assert (frames.shape[1:], frames.itemsize) == (frame, 1)
    assert np.array_equal(resumed.read_progress("replay")["frames"], frames)
    assert whole.verdict.updates == 5
    for key, weight in whole.weights.items():
        assert np.array_equal(resumed.weights[key], weight)


def test_an_unknown_game_is_bad_input():
    with pytest.raises(ql.InputError, match="Breakout"):
        ql.train("MinAtar/Brekout-v0")
