"""Each loss and target against values worked out by hand."""

import math

import numpy as np
import pytest
from jax import jit

from q_learning.deep import losses
from q_learning.deep.heads import HEADS, Backup, draw_levels
from q_learning.deep.risk import distorted, midpoints

ATOMS = np.array([0.0, 1.0, 2.0], np.float32)


def floats(*rows):
    return np.array(rows, np.float32)


@jit
def scalar_target(next_q, mask, reward, discount):
    policy = losses.greedy_policy(next_q, mask)
    return HEADS["scalar"].target(Backup(reward, discount, policy, next_q[..., None]), ATOMS)[0, 0]


@pytest.mark.parametrize(
    ("mask", "reward", "discount", "expected"),
    [([1, 1], 0, 0.9, 90), ([0, 1], 0, 0.9, 0.9), ([0, 0], 3, 0, 3)],
    ids=["all allowed", "the best is barred", "an empty mask at an end"],
)
def test_the_target_takes_the_best_allowed_action(mask, reward, discount, expected):
    given = (floats([100, 1]), np.array([mask], bool), floats(reward), floats(discount))
    assert scalar_target(*given) == pytest.approx(expected)


def test_the_scalar_loss_is_half_the_squared_error():
    loss, error = jit(HEADS["scalar"].loss)(floats([1], [0]), floats([4], [-0.5]), None)
    assert (loss.tolist(), error.tolist()) == ([4.5, 0.125], [3, 0.5])


@jit
def categorical_target(reward, discount):
    logits = np.log(floats([[0.2, 0.3, 0.5], [0.9, 0.05, 0.05]]))
    return HEADS["categorical"].target(Backup(reward, discount, floats([1, 0]), logits), ATOMS)[0]


@pytest.mark.parametrize(
    ("reward", "discount", "expected"),
    [
        (0, 1, [0.2, 0.3, 0.5]),
        (0, 0.5, [0.35, 0.65, 0]),
        (5, 1, [0, 0, 1]),
        (-5, 1, [1, 0, 0]),
        (1, 0, [0, 1, 0]),
    ],
)
def test_the_projection_loses_no_mass(reward, discount, expected):
    assert np.allclose(categorical_target(floats(reward), floats(discount)), expected, atol=1e-6)


def test_the_categorical_loss_is_the_divergence():
    loss = jit(losses.categorical_loss)(np.log(floats(0.25, 0.25, 0.5)), floats(0.5, 0.5, 0))
    assert loss == pytest.approx(math.log(2))


def test_the_quantile_loss():
    # The errors are 0.5 and 3 at level 0.25, then -1.5 and 1 at level 0.75.
    expected = (0.25 * 0.125 + 0.25 * 2.5 + 0.25 * 1.0 + 0.75 * 0.5) / 4
    loss = jit(losses.quantile_loss)(floats(0, 2), floats(0.25, 0.75), floats(0.5, 3), 1.0)
    assert loss == pytest.approx(expected)


def test_munchausen_terms():
    # At temperature 0.03 the first two values give the policy (3/4, 1/4); the third is barred.
    q, mask = floats(0.03 * math.log(3), 0, 50), np.array([True, True, False])
    policy, entropy = jit(losses.soft_policy)(q, mask)
    assert np.allclose(policy, [0.75, 0.25, 0])
    assert entropy == pytest.approx(-0.03 * (0.75 * math.log(0.75) + 0.25 * math.log(0.25)))
    bonus = jit(losses.munchausen_bonus)
    assert bonus(q, mask, 1) == pytest.approx(0.9 * 0.03 * math.log(0.25))
    assert bonus(q, np.ones(3, bool), 1) == pytest.approx(-0.9)
    assert np.isfinite(jit(losses.soft_policy)(q, np.zeros(3, bool))[1])


@pytest.mark.parametrize(
    ("risk", "eta", "level", "expected"),
    [
        (None, 0, 0.3, 0.3),
        ("cvar", 0.25, 0.8, 0.2),
        ("wang", -1, 0.5, 0.158655),
        ("cpw", 0.5, 0.2, 5**0.5 / 9),
        ("pow", 1, 0.25, 0.5),
        ("pow", -1, 0.75, 0.5),
    ],
)
def test_risk_attitudes(risk, eta, level, expected):
    assert distorted(np.array([level]), risk, eta)[0] == pytest.approx(expected, abs=1e-6)


def test_each_drawn_level_lies_in_its_own_part():
    levels = draw_levels(np.random.default_rng(0), 500, 4)
    assert (abs(levels - midpoints(4)) <= 0.125 + 1e-7).all()
    assert levels.std(0) == pytest.approx([0.25 / 12**0.5] * 4, rel=0.1)
