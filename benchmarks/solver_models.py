"""The models that the solver benchmark times, as a SciPy (S * A, S) matrix and (S, A) rewards.

Only NumPy and SciPy are imported, so that each peer builds the same model in its own environment.
"""

import numpy as np
from scipy import sparse, stats

SLIP = 0.1


def rows_of(targets, chances, n_states):
    """A matrix from (S, A, k) next states and chances that broadcast to them."""
    width = targets.shape[-1]
    offsets = np.arange(0, targets.size + 1, width, dtype=np.int32)
    data = np.broadcast_to(chances, targets.shape).flatten()
    indices = targets.astype(np.int32, copy=False).ravel()
    return sparse.csr_matrix((data, indices, offsets), (targets.size // width, n_states))


def grid(side, shuffled=False):
    """An open slippery grid. Steps pay -1, and the goal, at top left, is an absorbing row.

    That corner suits the peers: their first policy, "up" everywhere, already leads to it.
    """
    n = side * side
    cells = np.arange(n, dtype=np.int32)
    if shuffled:
        np.random.default_rng(0).shuffle(cells)
    padded = np.pad(cells.reshape(side, side), 1, mode="edge")
    landings = np.empty((n, 4), np.int32)
    for move, ahead in enumerate(
        (padded[:-2, 1:-1], padded[1:-1, 2:], padded[2:, 1:-1], padded[1:-1, :-2])
    ):
        landings[cells, move] = ahead.ravel()
    goal = cells[0]
    landings[goal] = goal
    targets = landings.take((np.arange(4)[:, None] + [0, -1, 1]) % 4, axis=1)
    rewards = np.full((n, 4), -1.0)
    rewards[goal] = 0
    return rows_of(targets, [1 - SLIP, SLIP / 2, SLIP / 2], n), rewards


def noisy_grid(side=200):
    """The grid with a random reward on every pair, so that value has no one way to flow."""
    matrix, rewards = grid(side)
    return matrix, np.random.default_rng(0).random(rewards.shape)


def random(n=100_000, actions=10, successors=5, seed=0):
    rng = np.random.default_rng(seed)
    targets = rng.integers(n, size=(n, actions, successors), dtype=np.int32)
    chances = rng.random(targets.shape)
    chances /= chances.sum(axis=-1, keepdims=True)
    return rows_of(targets, chances, n), rng.random((n, actions))


def inventory(capacity=1500, largest_order=100, mean_demand=30, largest_demand=70):
    """Order at a fixed and a unit cost, then sell to Poisson demand; unmet demand is lost."""
    demand = np.arange(largest_demand + 1)
    chances = stats.poisson.pmf(demand, mean_demand)
    chances /= chances.sum()
    order = np.arange(largest_order + 1)
    stock = np.minimum(np.arange(capacity + 1)[:, None] + order, capacity)
    left = np.maximum(stock[..., None] - demand, 0)
    sold = stock - left @ chances
    matrix = rows_of(left, chances, capacity + 1)
    matrix.sum_duplicates()
    return matrix, 5 * sold - 2 * order - 20 * (order > 0) - 0.1 * stock


def queue(n=100_000):
    """Choose one of three service rates, each at its cost. Every waiting job costs too."""
    length = np.arange(n)
    arrival, service = 0.35, np.array([0.2, 0.4, 0.6])
    targets = np.clip(length[:, None] + [-1, 0, 1], 0, n - 1)[:, None].repeat(3, axis=1)
    chances = np.stack([service, 1 - arrival - service, np.full(3, arrival)], axis=1)
    return rows_of(targets, chances, n), -(0.1 * length[:, None] + [0.0, 2.0, 8.0])


MODELS = {
    "grid 300x300": lambda: grid(300),
    "grid 1000x1000": lambda: grid(1000),
    "shuffled grid 300x300": lambda: grid(300, shuffled=True),
    "random": random,
    "inventory": inventory,
    "queue": queue,
    "noisy grid 200x200": noisy_grid,
}
