"""What the agent learns and keeps between updates, on the device and as stored arrays."""

from typing import Any, NamedTuple

import jax
import numpy as np
import optax

from q_learning.deep.network import Weights


class State(NamedTuple):
    online: Weights
    target: Weights
    optimizer: Any
    # Not learned: "shift" and "scale" of the inputs, the "unit" of value, the "support" in units.
    fixed: Weights

    @property
    def weights(self) -> Weights:
        """All that acting needs. The next update consumes them: ``on_host`` makes a copy."""
        return self.online | self.fixed


def on_host(tree: Any) -> Any:
    """A copy in NumPy arrays, which outlives the next update."""
    return jax.tree.map(np.array, tree)


def on_device(tree: Any) -> Any:
    """A copy that an update may consume. On a CPU, JAX may alias the array that it is given."""
    return jax.device_put(on_host(tree))


def state_arrays(state: State) -> dict[str, np.ndarray]:
    """A state as arrays under names that do not depend on how JAX or Optax nest things."""
    adam = {name: optax.tree_utils.tree_get(state.optimizer, name) for name in ("mu", "nu")}
    groups = {"online": state.online, "target": state.target, "fixed": state.fixed, **adam}
    arrays = {f"{g}/{name}": array for g, group in groups.items() for name, array in group.items()}
    return on_host(arrays | {"count": optax.tree_utils.tree_get(state.optimizer, "count")})


def state_from_arrays(like: State, arrays: dict[str, np.ndarray]) -> State:
    def group(prefix: str, names: Weights) -> Weights:
        return {name: arrays[f"{prefix}/{name}"] for name in names}

    online, target, mu, nu = (group(g, like.online) for g in ("online", "target", "mu", "nu"))
    optimizer = optax.tree_utils.tree_set(like.optimizer, count=arrays["count"], mu=mu, nu=nu)
    return on_device(State(online, target, optimizer, group("fixed", like.fixed)))
