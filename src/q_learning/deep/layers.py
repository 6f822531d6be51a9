"""The layers of the built-in networks. All take a batch, and draw their first weights with NumPy.

Equinox's own layers take one example and draw with ``jax.random``, whose compilation would add
seconds to every start.
"""

import math

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

NORM_EPSILON = 1e-5


def uniform(rng: np.random.Generator, fan_in: int, *shape: int) -> np.ndarray:
    return (rng.uniform(-1, 1, shape) / math.sqrt(fan_in)).astype(np.float32)


@jax.custom_vjp
def affine(x: Array, weight: Array, bias: Array) -> Array:
    """``x @ weight + bias``, with a gradient made of plain matrix products.

    Those are XLA's quickest kernels on a CPU. It splits any other long sum between threads, and
    the last bits of a run would then depend on the number of cores.
    """
    return x @ weight + bias


def _affine_gradient(inputs: tuple[Array, Array], slope: Array) -> tuple[Array, Array, Array]:
    x, weight = inputs
    # The barrier keeps XLA from folding the transpose into the product, and the ones into a sum.
    turned, ones = jax.lax.optimization_barrier((x.T, jnp.ones((2, len(x)), x.dtype)))
    return slope @ weight.T, turned @ slope, (ones @ slope)[0]


affine.defvjp(lambda x, weight, bias: (x @ weight + bias, (x, weight)), _affine_gradient)


class Dense(eqx.Module):
    """``(B, inputs)`` to ``(B, outputs)``."""

    weight: Array | np.ndarray
    bias: Array | np.ndarray

    def __init__(self, inputs: int, outputs: int, rng: np.random.Generator) -> None:
        self.weight = uniform(rng, inputs, inputs, outputs)
        self.bias = uniform(rng, inputs, outputs)

    def __call__(self, x: Array) -> Array:
        return affine(x, self.weight, self.bias)


class Convolution(eqx.Module):
    """``(B, H, W, inputs)`` to ``(B, H', W', outputs)``, without padding.

    It is patches times a matrix, which a CPU differentiates several times faster than ``lax.conv``.
    """

    weight: Array | np.ndarray  # (size * size * inputs, outputs)
    bias: Array | np.ndarray
    size: int = eqx.field(static=True)
    stride: int = eqx.field(static=True)

    def __init__(
        self, inputs: int, outputs: int, size: int, stride: int, rng: np.random.Generator
    ) -> None:
        dense = Dense(size * size * inputs, outputs, rng)
        self.weight, self.bias, self.size, self.stride = dense.weight, dense.bias, size, stride

    def __call__(self, x: Array) -> Array:
        # Folding each stride x stride tile into the channels leaves a convolution of stride 1.
        stride, reach = self.stride, self.size // self.stride
        batch, rows, columns = x.shape[0], x.shape[1] // stride, x.shape[2] // stride
        if stride > 1:
            x = _span(_span(x, 1, 0, rows * stride), 2, 0, columns * stride)
            x = x.reshape(batch, rows, stride, columns, -1).transpose(0, 1, 3, 2, 4)
            x = x.reshape(batch, rows, columns, -1)
        rows, columns = rows - reach + 1, columns - reach + 1
        x = jnp.concatenate([_span(x, 2, j, columns) for j in range(reach)], -1)
        x = jnp.concatenate([_span(x, 1, i, rows) for i in range(reach)], -1)
        x = affine(x.reshape(-1, x.shape[-1]), self.weight, self.bias)
        return x.reshape(batch, rows, columns, -1)


def _span(x: Array, axis: int, start: int, length: int) -> Array:
    # Under the symbolic batch size of an export, plain indexing would become a gather.
    return jax.lax.slice_in_dim(x, start, start + length, axis=axis)


def normalised(x: Array) -> Array:
    """Layer normalisation, with no gain or offset of its own: the next layer supplies those."""
    centred = x - x.mean(-1, keepdims=True)
    return centred * jax.lax.rsqrt(jnp.square(centred).mean(-1, keepdims=True) + NORM_EPSILON)
