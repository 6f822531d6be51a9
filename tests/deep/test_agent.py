"""The agent's targets and update, on weights set by hand."""

import math
import os
import subprocess
import sys

import jax
import numpy as np
import pytest
from gymnasium import spaces

from q_learning.deep.agent import Agent, make_agent
from q_learning.deep.calibration import ReturnRange, with_range
from q_learning.deep.inputs import Inputs
from q_learning.deep.layers import Convolution, affine
from q_learning.deep.noise import draw_noise, initial_sigmas, noise_size, perturbed
from q_learning.deep.replay import Batch
from q_learning.deep.settings import DeepSettings
from q_learning.deep.state import on_device, on_host
from q_learning.errors import InputError

STATES = spaces.Discrete(2)
STEP = Batch(*(np.float32(x) for x in ([[0]], [0], [1], [0.5], [[1]])))._replace(
    actions=np.int32([0])
)


def settings(method="dqn", **named):
    return DeepSettings(method=method, **{"hidden": (), **named}).resolved("vector")


def table(agent, rows):
    """The weights of a network with no hidden layer, which is a table."""
    rows = np.float32(rows)
    fixed = on_host(agent.start(np.random.default_rng(0)).fixed)
    return fixed | {"output.weight": rows, "output.bias": np.zeros(rows.shape[1], np.float32)}


@pytest.mark.parametrize(
    ("switches", "expected"),
    [
        ({}, 1 + 0.5 * 6),
        ({"double": True}, 1 + 0.5 * 2),
        # The action taken is 0.3 below the best, and the next policy is as good as certain.
        ({"munchausen": True}, 1 - 0.9 * 0.3 + 0.5 * 6),
    ],
)
def test_targets(switches, expected):
    agent = make_agent(STATES, 2, settings(**switches))
    online, target = table(agent, [[0, 0], [9, 3]]), table(agent, [[0, 0.3], [2, 6]])
    found = jax.jit(agent.targets)(online, target, STEP, agent.levels)
    assert found[0, 0] == pytest.approx(expected, abs=1e-4)


def test_dueling_adds_centred_advantages_to_the_value():
    agent = make_agent(STATES, 2, settings(dueling=True))
    values = agent.valuer(table(agent, [[1, 3, 10], [0, 0, 0]]))(np.float32([[0]]))
    assert values.tolist() == [[9, 11]]


def test_the_loss_takes_weights_and_a_penalty():
    agent = Agent(STATES, 2, settings(), penalty=lambda values, batch: values.sum(-1))
    batch = STEP._replace(weights=np.float32([0.5]))
    loss, _ = jax.jit(agent.loss)(table(agent, [[1, 2], [0, 0]]), batch, np.float32([[4]]), None)
    assert loss == pytest.approx(0.5 * (4.5 + 3))


@pytest.mark.parametrize("rate", [0, 0.25, 1])
def test_an_update_moves_the_entry_and_then_the_target(rate):
    agent, rng = make_agent(STATES, 2, settings(learning_rate=0.1)), np.random.default_rng(0)
    state = agent.start(rng)
    zeros = jax.tree.map(np.zeros_like, state.online)
    state = state._replace(online=on_device(zeros), target=on_device(zeros))
    state, report = agent.update(state, jax.tree.map(lambda a: a[None], STEP), rng, rate)
    # Adam's first step is the learning rate, in the direction of the target.
    moved = np.float32([[0.1, 0], [0, 0]])
    assert np.allclose(state.online["output.weight"], moved, atol=1e-5)
    assert np.allclose(state.target["output.weight"], rate * moved, atol=1e-5)
    assert report.errors.tolist() == [[1]]


def test_noise_is_factorised():
    weights = {"output.weight": np.ones((4, 1), np.float32), "output.bias": np.zeros(1, np.float32)}
    weights |= initial_sigmas(weights)
    assert noise_size(weights) == 5
    noisy = jax.jit(perturbed)(weights, np.float32([1, 2, 0, -1, 2]))
    assert noisy["output.weight"].ravel().tolist() == [1.5, 2, 1, 0.5]
    assert noisy["output.bias"].tolist() == [0.5]
    squares = draw_noise(np.random.default_rng(0), 100_000) ** 2
    assert squares.mean() == pytest.approx(math.sqrt(2 / math.pi), rel=0.02)


@pytest.mark.parametrize(("size", "stride"), [(3, 1), (4, 2)])
def test_a_convolution_is_one(size, stride):
    rng = np.random.default_rng(0)
    layer, x = Convolution(2, 3, size, stride, rng), rng.random((2, 9, 11, 2), np.float32)
    reach = size // stride
    kernel = layer.weight.reshape(reach, reach, stride, stride, 2, 3).transpose(0, 2, 1, 3, 4, 5)
    windows = np.lib.stride_tricks.sliding_window_view(x, (size, size), (1, 2))
    expected = np.einsum("bhwcij,ijco->bhwo", windows, kernel.reshape(size, size, 2, 3))
    found = jax.jit(lambda x: layer(x))(x)
    assert np.allclose(found, expected[:, ::stride, ::stride] + layer.bias, atol=1e-5)


def test_a_layers_gradient():
    layer = np.float32([[1, 2], [5, 7]]), np.float32([[3], [4]]), np.float32([9])
    slopes = jax.jit(jax.grad(lambda *parts: affine(*parts).sum(), (0, 1, 2)))(*layer)
    assert [slope.tolist() for slope in slopes] == [[[3, 4], [3, 4]], [[6], [9]], [2]]


@pytest.mark.parametrize(
    ("space", "method", "named"),
    [
        (spaces.Box(0, 1, (3, 6, 5), bool), "rainbow", {"layer_norm": True}),
        (
            spaces.Tuple([spaces.Discrete(3, start=2), spaces.Box(-1, 1, (2,))]),
            "iqn",
            {"risk": "wang"},
        ),
    ],
)
def test_acting_with_the_last_layer_folded_gives_the_same_values(space, method, named):
    agent = make_agent(space, 3, settings(method, hidden=(13, 7), **named))
    rng = np.random.default_rng(0)
    space.seed(0)
    rows = np.stack([agent.inputs.row(space.sample()) for _ in range(50)])
    weights = on_host(agent.start(rng).weights) | {"unit": np.float32(3)}
    weights["shift"], weights["scale"] = agent.inputs.scaling(rows)
    expected = jax.jit(agent.values)(weights, rows)
    assert np.allclose(agent.valuer(weights)(rows), expected, atol=1e-5)


@pytest.mark.parametrize(
    ("shape", "dtype", "kind", "features"),
    [
        ((4,), np.float64, "vector", (4,)),
        ((6, 7), np.int8, "vector", (42,)),
        ((10, 10, 4), bool, "grid", (10, 10, 4)),
        ((10, 10, 10), bool, "grid", (10, 10, 10)),
        ((17, 8, 8), np.float32, "grid", (8, 8, 17)),
        ((84, 84), np.uint8, "image", (84, 84, 1)),
        ((4, 84, 84), np.uint8, "image", (84, 84, 4)),
        ((210, 160, 3), np.uint8, "image", (210, 160, 3)),
        ((4, 64, 64, 3), np.uint8, "image", (64, 64, 12)),
    ],
)
def test_the_network_follows_from_the_space(shape, dtype, kind, features):
    inputs = Inputs(spaces.Box(0, 1, shape, dtype))
    assert (inputs.kind, inputs.feature_shape) == (kind, features)
    assert inputs.dtype == (np.float32 if dtype is np.float64 else dtype)


def test_too_many_categories_are_refused():
    with pytest.raises(InputError, match="the limit is 262,144"):
        Inputs(spaces.Discrete(10**9))


def test_the_range_follows_returns_within_what_rewards_allow():
    seen = ReturnRange(gamma=0.9)
    seen.observe([1, 1, -3], terminated=True)
    assert seen.covering((0, 0)) == (-3, 0)
    seen.observe([1, 1], terminated=False)
    assert seen.covering((-3, 0)) == pytest.approx((-3, 1.5 * 1.9))
    assert seen.covering((-3, 2.85), values=(0, 2.0)) == (-3, 2.85)
    assert seen.covering((-3, 2.85), values=(0, 2.7)) == pytest.approx((-3, 4.5))
    assert seen.covering((-3, 9), values=(-50, 50)) == pytest.approx((-3, 10))


def test_widening_the_range_keeps_the_values():
    agent = make_agent(STATES, 2, settings("c51"))
    state = with_range(agent.start(np.random.default_rng(0)), 0, 10)
    peaks = -((np.linspace(0, 10, 51) - np.array([[3], [7]])) ** 2)
    weights = {"output.weight": np.float32([peaks.ravel()] * 2), "output.bias": np.zeros(102, "f")}
    state = with_range(state._replace(online=weights), -5, 15, keep_values=True)
    assert agent.valuer(state.weights)(np.float32([[0]]))[0] == pytest.approx([3, 7], abs=0.05)


UPDATE = """
import zlib, numpy as np
from gymnasium.spaces import Box
from q_learning.deep.agent import Agent
from q_learning.deep.replay import Batch
from q_learning.deep.settings import DeepSettings

agent = Agent(Box(0, 1, (10, 10, 4)), 3, DeepSettings(hidden=(8,)).resolved("grid"))
rng = np.random.default_rng(0)
rows, rewards = rng.random((2, 64, 10, 10, 4), "f"), rng.random((2, 64), "f")
batch = Batch(rows, np.int32(3 * rewards), rewards, rewards, rows)
state, _ = agent.update(agent.start(rng), batch, rng)
print([zlib.crc32(np.array(array)) for array in state.optimizer[0].mu.values()])
"""


def test_the_number_of_threads_changes_no_bit_of_an_update():
    one, four = (
        subprocess.check_output([sys.executable, "-c", UPDATE], env=os.environ | {"PJRT_NPROC": n})
        for n in "14"
    )
    assert one == four
