"""The one deep agent: its values and its update, compiled. It knows nothing of environments.

The update takes any ``Batch``, from replay or from a fixed data set.
"""

import functools
import json
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from gymnasium import Space
from jax import Array

from q_learning.deep import losses
from q_learning.deep.heads import HEADS, Backup, draw_levels
from q_learning.deep.inputs import Inputs
from q_learning.deep.layers import Layer, perceptron
from q_learning.deep.network import Architecture, QNetwork, Weights
from q_learning.deep.noise import draw_noise, initial_sigmas, noise_size, perturbed
from q_learning.deep.replay import Batch
from q_learning.deep.risk import distorted, midpoints
from q_learning.deep.settings import DeepSettings
from q_learning.deep.state import State, on_device
from q_learning.errors import require_memory
from q_learning.problems.spaces import space_from_record, space_record
from q_learning.settings import option

# Every call's result is needed at once, so handing it to another thread only adds a wait.
jax.config.update("jax_cpu_enable_async_dispatch", False)

ACTING_LEVELS = 32
SMALL_NETWORK = 2**17  # weights
BEFORE_THE_LAYERS = ("shift", "scale", "encoder", "convolutions")
# The settings that compiled code depends on.
COMPILED = (
    *("head", "atoms", "hidden", "layer_norm", "dueling", "noisy"),
    *("double", "munchausen", "risk", "risk_level", "learning_rate"),
)

Penalty = Callable[[Array, Batch], Array]
"""A further loss, ``(B,)``, from a batch's ``(B, A)`` values in the network's own units."""


class Draws(NamedTuple):
    """The random numbers of one update. Row 0 is for the online network, row 1 for the target."""

    noise: Any  # (2, noise size), or None
    levels: Any  # (2, N), or None


class Report(NamedTuple):
    errors: np.ndarray  # (K, B), in units: what prioritized replay goes by
    lowest: float  # of the block's values for the actions taken, in the problem's terms
    highest: float


class Agent:
    """Compiled functions for one network and one set of switches. ``settings`` are resolved."""

    def __init__(
        self, space: Space, n_actions: int, settings: DeepSettings, penalty: Penalty | None = None
    ) -> None:
        chosen: Any = settings
        encoder = chosen.encoder
        self.inputs, self.settings, self.penalty = Inputs(space), chosen, penalty
        self.head = HEADS[chosen.head]
        implicit = chosen.head == "implicit"
        shape = Architecture(
            n_actions, chosen.hidden, chosen.atoms, chosen.dueling, chosen.layer_norm, implicit
        )
        self.network = QNetwork(self.inputs, shape, np.random.default_rng(0), encoder)
        self.optimizer = optax.adam(chosen.learning_rate)
        self.noise_size = noise_size(self.network.weights()) if chosen.noisy else 0
        levels = midpoints(ACTING_LEVELS if implicit else chosen.atoms)
        self.levels = levels.astype(np.float32)
        self.acting_levels = distorted(levels, chosen.risk, chosen.risk_level).astype(np.float32)
        self._plain = encoder is None and self.inputs.kind == "vector"
        size = sum(array.size for array in self.network.weights().values())
        self._small = self._plain and size <= SMALL_NETWORK
        self._compiled_block = jax.jit(self._block, donate_argnums=(0, 1, 2))
        self._compiled_acting = jax.jit(self._acting)
        self._compiled_values, self._compiled_outputs = (
            jax.jit(self._values),
            jax.jit(self._outputs),
        )

    def start(self, rng: np.random.Generator) -> State:
        """New weights, for unscaled inputs and values. ``calibration.calibrated`` fits those."""
        weights = QNetwork(self.inputs, self.network.shape, rng, self.network.encoder).weights()
        if self.settings.noisy:
            weights |= initial_sigmas(weights)
        shift, scale = self.inputs.scaling()
        support = np.linspace(0, 1, self.settings.atoms, dtype=np.float32)
        fixed = {
            "shift": shift,
            "scale": scale,
            "unit": np.ones((), np.float32),
            "support": support,
        }
        moments = jax.eval_shape(self.optimizer.init, weights)
        optimizer = jax.tree.map(lambda like: np.zeros(like.shape, like.dtype), moments)
        return on_device(State(weights, weights, optimizer, fixed))

    def require_room(self, block: int, batch_size: int) -> None:
        """Refuse updates that would not fit in memory."""
        shape = self.network.shape
        # A loss compares every atom with every other. An implicit head has a last layer a level.
        outputs = (shape.n_actions + 2 * shape.outputs) * shape.outputs
        each = block * self.inputs.size + len(self.inputs.columns) + sum(shape.hidden) + outputs
        last = shape.implicit * len(self.network.output.weight) * shape.n_actions * shape.outputs
        advice = f"Lower {option('batch_size')}" + f" or {option('atoms')}" * (shape.outputs > 1)
        require_memory(16.0 * (batch_size * each + last), "A block of updates", f"{advice}.")

    def values(self, weights: Weights, rows: Array) -> Array:
        """``(B, A)`` action values in the problem's terms, under any risk attitude."""
        return self._preferences(weights, rows) * weights["unit"]

    def valuer(self, weights: Weights, noise: Any = None) -> Callable[[np.ndarray], np.ndarray]:
        """A quick ``values`` for these weights, from and to NumPy arrays.

        Noisy layers are off unless ``noise`` is given.
        """
        acting = self._compiled_acting(weights, noise)
        if self._small:
            # The same code on NumPy arrays: a call into XLA costs more than it computes.
            return functools.partial(self._values, *jax.tree.map(np.asarray, acting))
        values = functools.partial(self._compiled_values, *acting)
        return lambda rows: np.asarray(values(rows))

    def distribution(self, weights: Weights, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """``(B, A, N)`` returns in rising order, and their probabilities."""
        outputs = np.asarray(self._compiled_outputs(weights, rows, self.levels))
        returns, chances = self.head.distribution(outputs, np.asarray(weights["support"]))
        return returns * float(weights["unit"]), chances

    def update(
        self, state: State, batch: Batch, rng: np.random.Generator, target_rate: float = 0.0
    ) -> tuple[State, Report]:
        """Make K updates from a batch of ``(K, B, ...)`` arrays. ``state`` is consumed.

        Afterwards the target network moves ``target_rate`` of the way to the online one.
        """
        count, implicit = len(batch.actions), self.network.shape.implicit
        draws = Draws(
            draw_noise(rng, count, 2, self.noise_size) if self.noise_size else None,
            self._drawn_levels(rng, count) if implicit else None,
        )
        online, target, optimizer, figures = self._compiled_block(
            *state, batch, draws, np.float32(target_rate)
        )
        errors, values = np.asarray(figures)
        report = Report(errors, values.min(), values.max())
        return State(online, target, optimizer, state.fixed), report

    def targets(
        self, online: Weights, target: Weights, batch: Batch, levels: Array | np.ndarray
    ) -> Array:
        """``(B, N)``: the Bellman targets, in units. The weights include the fixed ones."""
        reward = batch.rewards / target["unit"]
        outputs = self._outputs(target, batch.next_observations, levels)
        chooser = online if self.settings.double else target
        next_q = self._preferences(chooser, batch.next_observations)
        if self.settings.munchausen:
            policy, entropy = losses.soft_policy(next_q, batch.next_masks)
            q = self._preferences(target, batch.observations)
            reward += losses.munchausen_bonus(q, batch.masks, batch.actions)
            reward += batch.discounts * entropy
        else:
            policy = losses.greedy_policy(next_q, batch.next_masks)
        return self.head.target(Backup(reward, batch.discounts, policy, outputs), target["support"])

    def loss(
        self, online: Weights, batch: Batch, targets: Array, levels: Array | np.ndarray
    ) -> tuple[Array, tuple[Array, Array]]:
        """The mean loss of one batch; then each transition's error, and its value, in units."""
        outputs = self._outputs(online, batch.observations, levels)
        chosen = losses.under(jax.nn.one_hot(batch.actions, outputs.shape[1]), outputs)
        loss, errors = self.head.loss(chosen, targets, levels)
        if self.penalty is not None:
            loss += self.penalty(self.head.means(outputs, online["support"]), batch)
        if batch.weights is not None:
            loss *= batch.weights
        return loss.mean(), (errors, self.head.means(chosen, online["support"]))

    def _drawn_levels(self, rng: np.random.Generator, count: int) -> np.ndarray:
        """``(count, 2, N)``. Under a risk attitude, half of those trained are those acted on.

        The paper draws them all evenly. A far tail then gets so little of the gradient that its
        noise picks the actions, and the policy wanders.
        """
        chosen = self.settings
        levels, half = draw_levels(rng, count, 2, chosen.atoms), chosen.atoms // 2
        if chosen.risk and half:
            acted_on = draw_levels(rng, count, half)
            levels[:, 0, :half] = distorted(acted_on, chosen.risk, chosen.risk_level)
            levels[:, 0, half:] = draw_levels(rng, count, chosen.atoms - half)
        return levels

    def _block(
        self,
        online: Weights,
        target: Weights,
        optimizer: Any,
        fixed: Weights,
        batches: Batch,
        draws: Draws,
        target_rate: Array,
    ) -> tuple[Weights, Weights, Any, Array]:
        def loss(online: Weights, batch: Batch, draw: Draws, targets: Array | None) -> Any:
            sides = [online | fixed, target | fixed]
            if draw.noise is not None:
                sides = list(map(perturbed, sides, draw.noise))
            levels = (self.levels, self.levels) if draw.levels is None else draw.levels
            if targets is None:
                targets = self.targets(jax.lax.stop_gradient(sides[0]), sides[1], batch, levels[1])
            return self.loss(sides[0], batch, targets, levels[0])

        def step(carry: tuple[Weights, Any], one: Any) -> Any:
            online, optimizer = carry
            gradient, figures = jax.grad(loss, has_aux=True)(online, *one)
            change, optimizer = self.optimizer.update(gradient, optimizer)
            return (optax.apply_updates(online, change), optimizer), figures

        each = (batches, draws, self._early_targets(target | fixed, batches, draws))
        (online, optimizer), (errors, values) = jax.lax.scan(step, (online, optimizer), each)
        target = optax.incremental_update(online, target, target_rate)
        return online, target, optimizer, jnp.stack([errors, values * fixed["unit"]])

    def _early_targets(self, target: Weights, batches: Batch, draws: Draws) -> Array | None:
        """A block's targets in a few large passes, where no update can change them."""
        # A block of pictures is too large for the processor's cache, and gains nothing.
        if self.settings.double or jax.tree.leaves(draws) or self.inputs.kind != "vector":
            return None
        # Eight batches at a time fit in the cache.
        count, size = batches.actions.shape
        passes = count // math.gcd(count, 8)
        grouped = jax.tree.map(lambda array: array.reshape(passes, -1, *array.shape[2:]), batches)
        found = jax.lax.map(lambda batch: self.targets(target, target, batch, self.levels), grouped)
        return found.reshape(count, size, -1)

    def _acting(self, weights: Weights, noise: Any) -> tuple[Weights, list[Layer]]:
        """What stays the same from step to step: the layers, and the other weights.

        Dueling and the mean over quantiles are linear, so they are folded into the last layer.
        """
        weights = weights if noise is None else perturbed(weights, noise)
        network, unit = self.network.holding(weights), weights["unit"]
        last = [network.by_action(part) for part in network.readout(self.acting_levels)]
        others = {name: a for name, a in weights.items() if name.startswith(BEFORE_THE_LAYERS)}
        if self.settings.head == "categorical":
            return others | {"support": weights["support"] * unit}, network.layers(*last)
        return others, network.layers(*(part.mean(-1) * unit for part in last))

    def _values(self, weights: Weights, layers: list[Layer], rows: Any) -> Any:
        x = self.inputs.features(rows, weights["shift"], weights["scale"])
        x = x if self._plain else self.network.holding(weights).encoded(x)
        outputs = perceptron(x, layers, self.settings.layer_norm)
        if "support" not in weights:
            return outputs
        return self.head.means(outputs.reshape(len(x), -1, self.settings.atoms), weights["support"])

    def _outputs(self, weights: Weights, rows: Array, levels: Any) -> Array:
        features = self.inputs.features(rows, weights["shift"], weights["scale"])
        return self.network.holding(weights)(features, levels)

    def _preferences(self, weights: Weights, rows: Array) -> Array:
        outputs = self._outputs(weights, rows, self.acting_levels)
        return self.head.means(outputs, weights["support"])


def make_agent(space: Space, n_actions: int, settings: DeepSettings) -> Agent:
    """An agent. Runs that differ only in seed, length or schedule share one, compiled once."""
    if settings.encoder is not None:
        return Agent(space, n_actions, settings)
    Inputs(space)  # refuses a space that has no record
    compiled = DeepSettings(**{name: getattr(settings, name) for name in COMPILED})
    return _shared_agent(json.dumps(space_record(space)), n_actions, compiled)


@functools.lru_cache(maxsize=16)
def _shared_agent(space: str, n_actions: int, settings: DeepSettings) -> Agent:
    return Agent(space_from_record(json.loads(space)), n_actions, settings)
