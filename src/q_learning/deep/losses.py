"""Targets and losses, as pure functions. Leading axes are batch axes.

``discount`` is gamma^n after n steps, and 0 where the episode terminated.
A is the number of actions; N and M count atoms or quantiles.
"""

import jax
import jax.numpy as jnp
from jax import Array

MUNCHAUSEN_SCALE, MUNCHAUSEN_TEMPERATURE, MUNCHAUSEN_FLOOR = 0.9, 0.03, -1.0


def masked(q: Array, mask: Array | None) -> Array:
    """``q`` with barred actions far below the rest; finite, so an empty mask gives no NaN."""
    return q if mask is None else jnp.where(mask, q, -1e30)


def greedy_policy(q: Array, mask: Array | None) -> Array:
    """``(..., A)``: probability 1 on the best allowed action."""
    return jax.nn.one_hot(masked(q, mask).argmax(-1), q.shape[-1])


def soft_policy(q: Array, mask: Array | None) -> tuple[Array, Array]:
    """``softmax(q / temperature)`` over allowed actions, and its entropy times the temperature."""
    log_policy = jax.nn.log_softmax(masked(q / MUNCHAUSEN_TEMPERATURE, mask))
    policy = jnp.exp(log_policy)
    return policy, -MUNCHAUSEN_TEMPERATURE * (policy * log_policy).sum(-1)


def munchausen_bonus(q: Array, mask: Array | None, action: Array) -> Array:
    """``scale * max(temperature * log policy(a), floor)`` for the action taken."""
    log_policy = jax.nn.log_softmax(masked(q / MUNCHAUSEN_TEMPERATURE, mask))
    clipped = jnp.maximum(MUNCHAUSEN_TEMPERATURE * log_policy, MUNCHAUSEN_FLOOR)
    return MUNCHAUSEN_SCALE * (jax.nn.one_hot(action, q.shape[-1]) * clipped).sum(-1)


def under(policy: Array, per_action: Array) -> Array:
    """``(..., N)``: the mean of ``(..., A, N)`` under a ``(..., A)`` policy."""
    return (policy[..., None] * per_action).sum(-2)


def bellman_target(reward: Array, discount: Array, next_values: Array) -> Array:
    """``(..., N)``: ``r + discount * z`` for each next value, atom or quantile."""
    return reward[..., None] + discount[..., None] * next_values


def squared_loss(q: Array, target: Array) -> Array:
    """``(target - q)^2 / 2``. Huber's loss would not find the mean of a skewed return."""
    return 0.5 * jnp.square(target - q)


def project(probabilities: Array, locations: Array, atoms: Array) -> Array:
    """``(..., N)``: mass at ``(..., M)`` locations, shared between the two nearest even atoms.

    Atom i gets ``sum_j p_j max(0, 1 - |clip(location_j) - atom_i| / spacing)``. The two shares
    always add up to 1, where a floor and a ceiling would lose mass that lands exactly on an atom.
    """
    last = len(atoms) - 1
    position = jnp.clip((locations - atoms[0]) * (last / (atoms[-1] - atoms[0])), 0, last)
    below = jnp.minimum(position.astype(int), last - 1)
    rising = probabilities * (position - below)
    rows = tuple(axis[..., None] for axis in jnp.indices(below.shape[:-1], sparse=True))
    mass = jnp.zeros((*below.shape[:-1], last + 1)).at[*rows, below].add(probabilities - rising)
    return mass.at[*rows, below + 1].add(rising)


def categorical_loss(logits: Array, target: Array) -> Array:
    """The Kullback-Leibler divergence ``sum_i target_i (log target_i - log softmax(logits)_i)``."""
    log_target = jnp.log(jnp.maximum(target, 1e-30))
    return (target * (log_target - jax.nn.log_softmax(logits))).sum(-1)


def quantile_loss(quantiles: Array, levels: Array, samples: Array, kappa: float) -> Array:
    """The quantile Huber loss of ``(..., N)`` quantiles at ``levels`` on ``(..., M)`` samples.

    It is ``mean_ij |level_i - [u_ij < 0]| huber(u_ij) / kappa``, with ``u_ij = sample_j - q_i``.
    """
    errors = samples[..., None] - quantiles[..., None, :]
    inner = jnp.minimum(jnp.abs(errors), kappa)
    huber = inner * (jnp.abs(errors) - 0.5 * inner) / kappa
    return (jnp.where(errors < 0, 1 - levels, levels) * huber).mean((-2, -1))
