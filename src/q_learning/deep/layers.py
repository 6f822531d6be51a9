"""The layers of the built-in networks. All take a batch, and draw their first weights with NumPy.

Equinox's own layers take one example and draw with ``jax.random``, whose compilation would add
seconds to every start.
"""

import functools
import math
from collections.abc import Sequence
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

NORM_EPSILON = 1e-5
_numpy_relu: Any = functools.partial(np.maximum, np.zeros((), np.float32))

Layer = tuple[Any, Any]
"""An ``(inputs, outputs)`` weight and its bias."""


def uniform(rng: np.random.Generator, fan_in: int, *shape: int) -> np.ndarray:
    return (rng.uniform(-1, 1, shape) / math.sqrt(fan_in)).astype(np.float32)


def perceptron(x: Any, layers: Sequence[Layer], layer_norm: bool) -> Any:
    """``(B, outputs)``: hidden layers and then a last one. It takes JAX or NumPy arrays alike."""
    apply, relu = (_affine, _numpy_relu) if isinstance(x, np.ndarray) else (affine, jax.nn.relu)
    for weight, bias in layers[:-1]:
        x = apply(x, weight, bias)
        x = relu(normalised(x) if layer_norm else x)
    return apply(x, *layers[-1])


def normalised(x: Any) -> Any:
    """Layer normalisation, with no gain or offset of its own: the next layer supplies those."""
    share = 1 / x.shape[-1]
    centred = x - x.sum(-1, keepdims=True) * share
    return centred * ((centred * centred).sum(-1, keepdims=True) * share + NORM_EPSILON) ** -0.5


def _affine(x: Any, weight: Any, bias: Any) -> Any:
    return x.dot(weight) + bias


def _affine_gradient(inputs: tuple[Array, Array], slope: Array) -> tuple[Array, Array, Array]:
    """The gradient as plain matrix products, which are XLA's quickest kernels on a CPU.

    It splits any other long sum between threads, and the last bits of a run would then depend on
    the number of cores.
    """
    x, weight = inputs
    # The barrier keeps XLA from folding the transpose into the product, and the ones into a sum.
    turned, ones = jax.lax.optimization_barrier((x.T, jnp.ones((2, len(x)), x.dtype)))
    return slope @ weight.T, turned @ slope, (ones @ slope)[0]


affine = jax.custom_vjp(_affine)
affine.defvjp(lambda x, weight, bias: (_affine(x, weight, bias), (x, weight)), _affine_gradient)


class Dense(eqx.Module):
    """The arrays of one fully connected layer."""

    weight: Array | np.ndarray
    bias: Array | np.ndarray

    def __init__(self, inputs: int, outputs: int, rng: np.random.Generator) -> None:
        self.weight = uniform(rng, inputs, inputs, outputs)
        self.bias = uniform(rng, inputs, outputs)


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
