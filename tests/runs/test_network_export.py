import equinox as eqx
import jax
import numpy as np
import onnxruntime
import pytest
from deep.toy_envs import TINY, Noise, Scripted, chain
from gymnasium import spaces

import q_learning as ql
from q_learning.problems.spaces import Coordinates


def exported(run, folder):
    return onnxruntime.InferenceSession(run.export(folder / "policy.onnx"))


def untrained(env, method, **named):
    return ql.train(env, method=method, **TINY | {"steps": 5, "eval_episodes": 2} | named)


def assert_agrees(run, folder, count=1000):
    space = run.observation_space
    space.seed(0)
    observations = [space.sample() for _ in range(count)]
    if isinstance(space, spaces.Dict):
        batch = np.float32([Coordinates(space).read(each) for each in observations])
    else:
        batch = np.array(observations)
    actions, values = exported(run, folder).run(None, {"observation": batch})
    assert np.array_equal(actions, [run.act(each) for each in observations])
    assert np.allclose(values, [run.values(each) for each in observations], atol=1e-4)
    return actions


def test_a_trained_policy_with_its_scaling(tmp_path):
    env = Noise(spaces.Box(100, 101, (3,), np.float64), spaces.Discrete(3, start=-1))
    run = ql.train(env, **TINY | {"steps": 150})
    assert set(assert_agrees(run, tmp_path)) == {-1, 0, 1}


MIXED = spaces.Dict({"a": spaces.MultiDiscrete([2, 3]), "b": spaces.Box(-1, 1, (2,))})


@pytest.mark.parametrize(
    ("space", "method", "named", "count"),
    [
        (spaces.Box(0, 1, (5, 5, 2), bool), "rainbow", {}, 1000),
        (spaces.Box(0, 255, (2, 38, 41), np.uint8), "qr-dqn", {}, 30),
        (MIXED, "iqn", {"risk": "cvar"}, 1000),
    ],
    ids=["grid", "image", "dict"],
)
def test_each_kind_of_network(space, method, named, count, tmp_path):
    env = Noise(space, spaces.MultiDiscrete([2, 2]))
    assert_agrees(untrained(env, method, **named), tmp_path, count)


class Encoder(eqx.Module):
    convolution: eqx.nn.Conv2d
    norm: eqx.nn.LayerNorm
    linear: eqx.nn.Linear

    def __call__(self, x):
        x = jax.nn.gelu(self.convolution(x.transpose(2, 0, 1)))
        return jax.nn.silu(self.linear(self.norm(x.ravel())))


class Sorter(eqx.Module):
    def __call__(self, x):
        return jax.numpy.sort(x)


def test_a_users_encoder(tmp_path):
    key = jax.random.key(0)
    layers = (
        eqx.nn.Conv2d(2, 3, 3, 2, 1, key=key),
        eqx.nn.LayerNorm(27),
        eqx.nn.Linear(27, 4, key=key),
    )
    run = untrained(Noise(spaces.Box(0, 1, (5, 5, 2))), "dqn", encoder=Encoder(*layers))
    assert_agrees(run, tmp_path, 100)
    with pytest.raises(ql.InputError, match="'sort'"):
        untrained(Scripted(chain), "dqn", encoder=Sorter()).export(tmp_path / "other.onnx")
    assert [path.name for path in tmp_path.iterdir()] == ["policy.onnx"]


def test_an_environments_masks_are_an_input(tmp_path):
    session = exported(untrained(Scripted(chain, [[1, 1]] * 3), "dqn"), tmp_path)
    given = {"observation": np.array([0, 0]), "action_mask": np.eye(2, dtype=bool)}
    assert session.run(["action"], given)[0].tolist() == [-1, 0]


def test_a_models_action_sets_are_built_in(tmp_path):
    model = ql.TabularModel.from_transitions([0, 1], [1, 0], [1, 2], 1, 0, actions=["a", "b"])
    run = untrained(model, "dqn")
    assert exported(run, tmp_path).run(["action"], {"observation": np.arange(2)})[0].tolist() == [
        1,
        0,
    ]
    lines = run.export(tmp_path / "policy.csv").read_text().splitlines()
    assert [line.rpartition(",")[0] for line in lines] == ["state,action", "0,b", "1,a"]
    with pytest.raises(ql.InputError, match=r"not as '\.txt'"):
        run.export(tmp_path / "policy.txt")
