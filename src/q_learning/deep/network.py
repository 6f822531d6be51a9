"""The one Q-network: scaling, an encoder, hidden layers, and N outputs for each action.

Outside this module a network is a ``Weights`` dictionary. Its names, such as ``hidden.0.weight``,
are the field names below and are part of the run folder's format.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from q_learning.deep.inputs import Inputs
from q_learning.deep.layers import Convolution, Dense, Layer, affine, perceptron
from q_learning.errors import InputError, require_memory

Weights = dict[str, Any]

COSINES = 64
# Channels, size and stride of each convolution.
CONVOLUTIONS = {
    "vector": (),
    "grid": ((16, 3, 1),),
    "image": ((32, 8, 4), (64, 4, 2), (64, 3, 1)),
}


@dataclass(frozen=True)
class Architecture:
    n_actions: int
    hidden: tuple[int, ...]
    outputs: int  # for each action
    dueling: bool
    layer_norm: bool
    implicit: bool  # the outputs are asked for by quantile level


class QNetwork(eqx.Module):
    encoder: Callable[[Array], Array] | None  # the user's own, for one observation
    convolutions: tuple[Convolution, ...]
    hidden: tuple[Dense, ...]
    cosine: Dense | None
    output: Dense
    shape: Architecture = eqx.field(static=True)

    def __init__(
        self, inputs: Inputs, shape: Architecture, rng: np.random.Generator, encoder: Any = None
    ) -> None:
        self.encoder, self.shape = encoder, shape
        size, convolutions = inputs.feature_shape, []
        if encoder is not None:
            size = _encoded_shape(encoder, size)
        for channels, reach, stride in CONVOLUTIONS[inputs.kind] if encoder is None else ():
            convolutions.append(Convolution(size[-1], channels, reach, stride, rng))
            size = (*(side // stride - reach // stride + 1 for side in size[:2]), channels)
        self.convolutions = tuple(convolutions)
        last = (shape.n_actions + shape.dueling) * (1 if shape.implicit else shape.outputs)
        widths = [math.prod(size), *shape.hidden, last]
        # Online and target weights, Adam's two moments, the gradient, and the copies that are kept.
        count = sum(a * b for a, b in pairwise(widths))
        require_memory(88.0 * count, f"A network of {count:,} weights", "Lower hidden (--hidden).")
        *hidden, self.output = (Dense(a, b, rng) for a, b in pairwise(widths))
        self.hidden = tuple(hidden)
        self.cosine = Dense(COSINES, widths[-2], rng) if shape.implicit else None

    def encoded(self, x: Array) -> Array:
        """``(B, F)``: what the first hidden layer reads."""
        if self.encoder is not None:
            x = jax.vmap(self.encoder)(x)
        for convolution in self.convolutions:
            x = jax.nn.relu(convolution(x))
        return x.reshape(x.shape[0], -1)

    def readout(self, levels: Array | np.ndarray) -> tuple[Array, Array]:
        """The last layer as a ``(F, streams, N)`` weight and a ``(streams, N)`` bias.

        An implicit network multiplies the features by an embedding of each quantile level. That is
        linear in the features, so it is folded into the weight here, once for a whole batch.
        """
        weight, bias = jnp.asarray(self.output.weight), jnp.asarray(self.output.bias)
        if self.cosine is None:
            bias = bias.reshape(-1, self.shape.outputs)
            weight = weight.reshape(-1, *bias.shape)
        else:
            angles = levels[:, None] * (np.pi * np.arange(COSINES, dtype=np.float32))
            embedding = jax.nn.relu(affine(jnp.cos(angles), self.cosine.weight, self.cosine.bias))
            weight = weight[:, :, None] * embedding.T[:, None, :]
            bias = jnp.broadcast_to(bias[:, None], weight.shape[1:])
        return weight, bias

    def by_action(self, streams: Array) -> Array:
        """``(..., A, N)``. Dueling makes ``V + A - mean(A)`` of A advantages and then a value."""
        if not self.shape.dueling:
            return streams
        advantages = jax.lax.slice_in_dim(streams, 0, -1, axis=-2)
        value = jax.lax.slice_in_dim(streams, -1, None, axis=-2)
        return value + advantages - advantages.mean(-2, keepdims=True)

    def __call__(self, x: Array, levels: Array | np.ndarray) -> Array:
        """``(B, A, N)`` values, logits or quantiles."""
        weight, bias = self.readout(levels)
        outputs = perceptron(self.encoded(x), self.layers(weight, bias), self.shape.layer_norm)
        return self.by_action(outputs.reshape(-1, *bias.shape))

    def layers(self, weight: Array, bias: Array) -> list[Layer]:
        """The hidden layers, and then a last one such as ``readout`` gives."""
        hidden = [(layer.weight, layer.bias) for layer in self.hidden]
        return [*hidden, (weight.reshape(len(weight), -1), bias.ravel())]

    def weights(self) -> Weights:
        """Every trainable array, by name."""
        leaves = jax.tree.leaves_with_path(self)
        return {_name(path): leaf for path, leaf in leaves if eqx.is_inexact_array(leaf)}

    def holding(self, weights: Weights) -> "QNetwork":
        """The same network with other weights. Names that it does not have are ignored."""
        return jax.tree.map_with_path(lambda path, leaf: weights.get(_name(path), leaf), self)


def _name(path: Any) -> str:
    return jax.tree_util.keystr(path, simple=True, separator=".")


def _encoded_shape(encoder: Any, shape: tuple[int, ...]) -> tuple[int, ...]:
    wanted = (
        f"The encoder must be an Equinox module that maps one float32 array of shape {shape} to "
        "an array of features."
    )
    if not (isinstance(encoder, eqx.Module) and callable(encoder)):
        raise InputError(f"{wanted} It is a {type(encoder).__name__}.")
    try:
        return eqx.filter_eval_shape(encoder, jax.ShapeDtypeStruct(shape, jnp.float32)).shape
    except (TypeError, ValueError, RuntimeError, AttributeError) as error:
        raise InputError(f"{wanted} It failed: {error}") from error
