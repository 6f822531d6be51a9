"""The value heads: what a network's N outputs for an action mean, and how they are trained.

Values here are in the network's own units, which are the problem's divided by ``weights["unit"]``.
"""

from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array

from q_learning.deep import losses
from q_learning.deep.risk import midpoints

# Small beside a typical reward, which is 1 in these units: a larger one pulls quantiles together.
KAPPA = 0.1


class Backup(NamedTuple):
    """The right-hand side of the Bellman equation, for a batch of B transitions."""

    reward: Array  # (B,)
    discount: Array  # (B,)
    policy: Array  # (B, A) at the next state
    outputs: Array  # (B, A, N) of the target network at the next state


class Scalar:
    """One output, the mean return.

    In every head ``support`` is the categorical atoms and ``levels`` the quantile levels.
    """

    priority_exponent = 0.6

    def means(self, outputs: Array, support: Array) -> Array:
        """``(B, A)`` from ``(B, A, N)``."""
        return outputs.mean(-1)

    def target(self, backup: Backup, support: Array) -> Array:
        """``(B, N)``: what the outputs for the action taken should match."""
        next_values = losses.under(backup.policy, backup.outputs)
        return losses.bellman_target(backup.reward, backup.discount, next_values)

    def loss(self, outputs: Array, target: Array, levels: Any) -> tuple[Array, Array]:
        """``(B,)`` losses of ``(B, N)`` outputs, and ``(B,)`` errors for replay's priorities."""
        return losses.squared_loss(outputs, target)[:, 0], jnp.abs(target - outputs)[:, 0]

    def distribution(
        self, outputs: np.ndarray, support: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Returns in rising order and their probabilities, each shaped like ``outputs``."""
        return np.sort(outputs), np.full(outputs.shape, 1 / outputs.shape[-1])


class Quantile(Scalar):
    """The outputs are quantiles of the return: at fixed levels (QR-DQN) or at any (IQN)."""

    def loss(self, outputs: Array, target: Array, levels: Any) -> tuple[Array, Array]:
        loss = losses.quantile_loss(outputs, levels, target, KAPPA)
        return loss, loss


class Categorical(Scalar):
    """The outputs are logits over evenly spaced atoms (C51)."""

    priority_exponent = 0.5

    def means(self, outputs: Array, support: Array) -> Array:
        return (_softmax(outputs) * support).sum(-1)

    def target(self, backup: Backup, support: Array) -> Array:
        probabilities = losses.under(backup.policy, _softmax(backup.outputs))
        locations = losses.bellman_target(backup.reward, backup.discount, support)
        return losses.project(probabilities, locations, support)

    def loss(self, outputs: Array, target: Array, levels: Any) -> tuple[Array, Array]:
        loss = losses.categorical_loss(outputs, target)
        return loss, jnp.abs(loss)

    def distribution(
        self, outputs: np.ndarray, support: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        return np.broadcast_to(support, outputs.shape), _softmax(outputs.astype(float))


def _softmax(logits: Any) -> Any:
    """Of JAX or NumPy arrays."""
    weights = logits.__array_namespace__().exp(logits - logits.max(-1, keepdims=True))
    return weights / weights.sum(-1, keepdims=True)


HEADS = {
    "scalar": Scalar(),
    "categorical": Categorical(),
    "quantile": Quantile(),
    "implicit": Quantile(),
}


def draw_levels(rng: np.random.Generator, *shape: int) -> np.ndarray:
    """Levels, one from each of ``shape[-1]`` equal parts of [0, 1], for a whole batch."""
    return (midpoints(shape[-1]) + (rng.random(shape) - 0.5) / shape[-1]).astype(np.float32)
