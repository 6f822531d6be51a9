"""A small network's forward pass on the host, for acting.

A call into XLA between two steps of an environment costs far more than a small network's
arithmetic, as each evicts the other's code from the processor's caches. This pass also skips
zeros, which are most of a grid's cells and half of any hidden layer.
"""

import math
from collections.abc import Callable
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array

from q_learning.compiled import kernel, rule
from q_learning.deep.inputs import Inputs
from q_learning.deep.layers import NORM_EPSILON
from q_learning.deep.network import QNetwork, Weights


def packed(
    network: QNetwork, readout: tuple[Array, Array], fixed: Weights, inputs: Inputs
) -> Array:
    """One vector of all that ``HostNetwork`` reads, in the order in which it reads it."""
    scaling = [jnp.broadcast_to(fixed[name], (inputs.size,)) for name in ("shift", "scale")]
    layers: list[Any] = [*network.convolutions, *network.hidden]
    learned = [array for layer in layers for array in (layer.weight, layer.bias)]
    arrays = [*scaling, *learned, *readout, fixed["support"] * fixed["unit"]]
    return jnp.concatenate([jnp.ravel(array) for array in arrays])


class HostNetwork:
    """``outputs`` is the number of atoms of a categorical head, and 1 for any other."""

    def __init__(self, network: QNetwork, inputs: Inputs, outputs: int) -> None:
        shape = network.shape
        self._n_actions, self._layer_norm = shape.n_actions, shape.layer_norm
        self._ready = inputs.dtype == np.float32 and len(inputs.shape) == 1
        self._plan = np.stack([inputs.columns, inputs.levels]).astype(float)
        first, grid = len(inputs.columns), [0, 0, 0, 0, 0]
        for convolution in network.convolutions:  # a grid has one, of stride 1
            grid = [*inputs.feature_shape, convolution.size, len(convolution.bias)]
            first = (grid[0] - grid[3] + 1) * (grid[1] - grid[3] + 1) * grid[4]
        self._sizes = np.array([*grid, first, *shape.hidden, shape.n_actions * outputs])
        self._widest = max(len(inputs.columns), *self._sizes)

    def valuer(self, numbers: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
        """A function from ``(B, ...)`` rows to ``(B, A)`` values, given the ``packed`` numbers."""
        common = (numbers, self._plan, self._sizes, self._widest, self._n_actions, self._layer_norm)
        if self._ready:
            return lambda rows: _values(rows, *common)
        return lambda rows: _values(rows.astype(np.float32).reshape(len(rows), -1), *common)


@kernel()
def _values(
    rows: np.ndarray,
    numbers: np.ndarray,
    plan: np.ndarray,
    sizes: np.ndarray,
    widest: int,
    n_actions: int,
    layer_norm: bool,
) -> np.ndarray:
    values = np.empty((len(rows), n_actions), np.float32)
    x, y = np.empty(widest, np.float32), np.empty(widest, np.float32)
    size, active = rows.shape[1], np.empty(widest, np.int64)
    for row in range(len(rows)):
        for i in range(plan.shape[1]):
            column, level = int(plan[0, i]), plan[1, i]
            if math.isnan(level):
                x[i] = (rows[row, column] - numbers[column]) * numbers[size + column]
            else:
                x[i] = rows[row, column] == level
        rest = numbers[2 * size :]
        if sizes[0]:
            rest = rest[_convolve(x, rest, sizes, y) :]
            _activate(y[: sizes[5]], False)
            x, y = y, x
        for layer in range(5, len(sizes) - 1):
            rest = rest[_dense(x[: sizes[layer]], rest, y[: sizes[layer + 1]], active) :]
            if layer < len(sizes) - 2:
                _activate(y[: sizes[layer + 1]], layer_norm)
            x, y = y, x
        atoms = sizes[-1] // n_actions
        for action in range(n_actions):
            outputs = x[action * atoms : (action + 1) * atoms]
            values[row, action] = outputs[0] if atoms == 1 else _expected(outputs, rest)
    return values


@rule
def _add_scaled(y: np.ndarray, factor: float, row: np.ndarray) -> None:
    for j in range(len(y)):
        y[j] += factor * row[j]


@kernel(allocates=False, fastmath={"contract"})
def _dense(x: np.ndarray, numbers: np.ndarray, y: np.ndarray, active: np.ndarray) -> int:
    """``y = x @ weight + bias``. It returns how many of the numbers those two take up."""
    width, bias, count = len(y), numbers[len(x) * len(y) :], 0
    for j in range(width):
        y[j] = bias[j]
    for i in range(len(x)):  # no branch: which inputs are zero cannot be predicted
        active[count] = i
        count += x[i] != 0
    for k in range(0, count - 3, 4):
        a, b, c, d = active[k], active[k + 1], active[k + 2], active[k + 3]
        xa, xb, xc, xd = x[a], x[b], x[c], x[d]
        wa, wb = numbers[a * width :], numbers[b * width :]
        wc, wd = numbers[c * width :], numbers[d * width :]
        for j in range(width):
            y[j] += xa * wa[j] + xb * wb[j] + xc * wc[j] + xd * wd[j]
    for i in active[count - count % 4 : count]:
        _add_scaled(y, x[i], numbers[i * width :])
    return (len(x) + 1) * width


@kernel(allocates=False)
def _convolve(x: np.ndarray, numbers: np.ndarray, sizes: np.ndarray, y: np.ndarray) -> int:
    """Like ``_dense``: each input that is not zero adds to the outputs whose patch holds it."""
    height, width, channels, reach, out = sizes[0], sizes[1], sizes[2], sizes[3], sizes[4]
    rows, columns = height - reach + 1, width - reach + 1
    bias = numbers[reach * reach * channels * out :]
    for cell in range(rows * columns):
        for j in range(out):
            y[cell * out + j] = bias[j]
    for at in range(height * width * channels):
        if x[at] != 0:
            row, column, channel = at // channels // width, at // channels % width, at % channels
            for i in range(max(0, row - rows + 1), min(reach, row + 1)):
                for j in range(max(0, column - columns + 1), min(reach, column + 1)):
                    first = ((row - i) * columns + column - j) * out
                    weights = numbers[((i * reach + j) * channels + channel) * out :]
                    _add_scaled(y[first : first + out], x[at], weights)
    return (reach * reach * channels + 1) * out


@kernel(allocates=False, fastmath={"reassoc", "contract"})
def _activate(y: np.ndarray, layer_norm: bool) -> None:
    mean, scale = np.float32(0), np.float32(1)
    if layer_norm:
        spread = np.float32(0)
        for j in range(len(y)):
            mean += y[j]
        mean /= np.float32(len(y))
        for j in range(len(y)):
            spread += (y[j] - mean) * (y[j] - mean)
        scale = np.float32(1 / math.sqrt(spread / len(y) + NORM_EPSILON))
    for j in range(len(y)):
        y[j] = max((y[j] - mean) * scale, np.float32(0))


@kernel(allocates=False)
def _expected(logits: np.ndarray, atoms: np.ndarray) -> float:
    top, mass, total = logits[0], 0.0, 0.0
    for j in range(len(logits)):
        top = max(top, logits[j])
    for j in range(len(logits)):
        weight = math.exp(logits[j] - top)
        mass, total = mass + weight, total + weight * atoms[j]
    return total / mass
