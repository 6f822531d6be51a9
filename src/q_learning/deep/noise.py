"""Noisy layers, as a change of weights: ``w = mean + sigma * f(e_in) f(e_out)``.

``e`` is standard normal and ``f(e) = sign(e) sqrt(|e|)``. Every fully connected layer of the
built-in network is noisy. The noise is drawn on the host, so the update is a pure function.
"""

import math

import jax.numpy as jnp
import numpy as np
from jax import Array

from q_learning.deep.network import Weights

INITIAL_SIGMA = 0.5


def initial_sigmas(weights: Weights) -> Weights:
    """The learned noise scales, named ``<layer>.weight.sigma`` and ``<layer>.bias.sigma``."""
    sigmas = {}
    for layer in _layers(weights):
        sigma = INITIAL_SIGMA / math.sqrt(len(weights[f"{layer}.weight"]))
        for name in (f"{layer}.weight", f"{layer}.bias"):
            sigmas[f"{name}.sigma"] = np.full(weights[name].shape, sigma, np.float32)
    return sigmas


def noise_size(weights: Weights) -> int:
    """How many numbers one perturbation takes."""
    return sum(sum(weights[f"{layer}.weight"].shape) for layer in _layers(weights))


def draw_noise(rng: np.random.Generator, *shape: int) -> np.ndarray:
    normal = rng.standard_normal(shape, np.float32)
    return np.copysign(np.sqrt(np.abs(normal)), normal)


def perturbed(weights: Weights, noise: Array) -> Weights:
    """The weights under one draw of ``noise_size(weights)`` numbers."""
    changed = dict(weights)
    for layer in _layers(weights):
        weight, bias = f"{layer}.weight", f"{layer}.bias"
        inputs, outputs = weights[weight].shape
        into, out, noise = jnp.split(noise, [inputs, inputs + outputs])
        changed[weight] += weights[f"{weight}.sigma"] * _outer(into, out)
        changed[bias] += weights[f"{bias}.sigma"] * out
    return changed


def _outer(a: Array, b: Array) -> Array:
    """The outer product, as a matrix product so that XLA makes it once.

    It would remake a plain one inside every loop that uses it, and not vectorise those loops.
    """
    return jnp.stack([a, 0 * a], 1) @ jnp.stack([b, 0 * b])


def _layers(weights: Weights) -> list[str]:
    layers = {name.removesuffix(".weight") for name in weights if name.endswith(".weight")}
    return sorted(layer for layer in layers if layer.startswith(("hidden.", "output")))
