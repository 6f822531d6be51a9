"""The learners that ``tabular.py`` is timed against.

Usage: tabular_peers.py WORKER [ENVIRONMENT]
"""

import json
import sys

import numpy as np
from harness import best_seconds

ALPHA, EPSILON, GAMMA = 0.1, 0.1, 0.99


def numpy_loop(name, steps=50_000):
    """The loop that textbooks print, over ``env.step``."""
    import gymnasium as gym

    def learn():
        env, rng = gym.make(name), np.random.default_rng(0)
        q = np.zeros((env.observation_space.n, env.action_space.n))
        state, _ = env.reset(seed=0)
        for _ in range(steps):
            action = rng.integers(q.shape[1]) if rng.random() < EPSILON else q[state].argmax()
            after, reward, ended, cut, _ = env.step(action)
            target = reward + GAMMA * q[after].max() * (not ended)
            q[state, action] += ALPHA * (target - q[state, action])
            state = env.reset()[0] if ended or cut else after

    return {"rate": steps / best_seconds(learn)}


def jax_scan(name, chunks=100, chunk=50_000):
    """``lax.scan`` over the table of transitions, with its random numbers drawn in bulk.

    It carries the current row, so that XLA updates the table in place. Compiling is not timed.
    """
    import gymnasium as gym
    import jax
    import jax.numpy as jnp

    env = gym.make(name)
    table, limit = env.unwrapped.P, env.spec.max_episode_steps or 1000
    n_states, n_actions = int(env.observation_space.n), int(env.action_space.n)
    width = max(len(outcomes) for row in table.values() for outcomes in row.values())
    # Every outcome of these environments is equally likely, so a draw needs no search.
    padded = [[(row[a] * width)[:width] for a in range(n_actions)] for row in table.values()]
    model = jnp.array(np.array(padded, np.float32)[..., 1:])
    starts = jnp.array(np.flatnonzero(env.unwrapped.initial_state_distrib), jnp.int32)

    def step(carry, draws):
        q, state, row, length = carry
        noise, forced, outcome, start = draws
        greedy = jnp.argmax(jnp.where(row == row.max(), noise, -1.0))
        action = jnp.where(forced >= 0, forced, greedy)
        after, reward, ended = model[state, action, outcome]
        after = after.astype(jnp.int32)
        target = reward + GAMMA * q[after].max() * (1 - ended)
        q = q.at[state, action].set(row[action] + ALPHA * (target - row[action]))
        over = (ended > 0) | (length + 1 >= limit)
        state = jnp.where(over, start, after)
        return (q, state, q[state], jnp.where(over, 0, length + 1)), None

    def block(carry, key):
        draws = jax.random.uniform(key, (chunk, n_actions + 3))
        explore, outcome, start = draws[:, -3], draws[:, -2], draws[:, -1]
        forced = jnp.where(explore < EPSILON, (explore / EPSILON * n_actions).astype(int), -1)
        start = starts[(start * len(starts)).astype(int)]
        inputs = (draws[:, :-3], forced, (outcome * width).astype(int), start)
        return jax.lax.scan(step, carry, inputs)

    @jax.jit
    def learn(key):
        carry = (jnp.zeros((n_states, n_actions)), starts[0], jnp.zeros(n_actions), 0)
        return jax.lax.scan(block, carry, jax.random.split(key, chunks))[0][0]

    keys = [jax.random.key(0, impl=impl) for impl in ("threefry2x32", "rbg")]
    assert all(learn(key).block_until_ready().any() for key in keys)
    seconds = min(best_seconds(lambda key=key: learn(key).block_until_ready(), 1) for key in keys)
    return {"rate": chunks * chunk / seconds}


def textbook_script():
    """What ``qlearn train --preset textbook`` does, as a plain NumPy script, with no verdict."""
    rows = ["...........", ".#########.", ".#.......#.", "S..TTTTT..G"]
    rows += rows[2::-1]
    moves, exits = [(-1, 0), (0, 1), (1, 0), (0, -1)], {"G": 50, "T": -50}
    q, visits, rng = np.zeros((7, 11, 4)), np.zeros((7, 11, 4)), np.random.default_rng(0)
    for episode in range(10_000):
        epsilon, state = max(0.05, 0.9995**episode), (3, 0)
        for _ in range(1000):
            if rng.random() < epsilon:
                action = int(rng.random() * 4)
            else:
                ties = np.flatnonzero(q[state] == q[state].max())
                action = int(ties[int(rng.random() * len(ties))])
            slip = rng.random()
            down, right = moves[(action + (slip < 0.05) - (slip > 0.95)) % 4]
            row, column = state[0] + down, state[1] + right
            inside = 0 <= row < 7 and 0 <= column < 11 and rows[row][column] != "#"
            after = (row, column) if inside else state
            letter = rows[after[0]][after[1]]
            target = exits[letter] if letter in exits else -1 + 0.95 * q[after].max()
            visits[state][action] += 1
            q[state][action] += (target - q[state][action]) / visits[state][action] ** 0.6
            if letter in exits:
                break
            state = after
    return {"steps": visits.sum()}


if __name__ == "__main__":
    print(json.dumps(globals()[sys.argv[1]](*sys.argv[2:])))
