"""The transition table ``P`` that toy-text environments expose, and when to trust it."""

from collections import Counter
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces, wrappers
from gymnasium.envs.toy_text import CliffWalkingEnv, FrozenLakeEnv, TaxiEnv

from q_learning.errors import InputError
from q_learning.problems.environment import numbered
from q_learning.problems.model import TabularModel

# Their source does nothing but draw from `P` and `initial_state_distrib`.
KNOWN_ENVIRONMENTS = (CliffWalkingEnv, FrozenLakeEnv, TaxiEnv)
# These leave observations, actions and rewards alone.
TRANSPARENT_WRAPPERS = (
    wrappers.TimeLimit,
    wrappers.OrderEnforcing,
    wrappers.PassiveEnvChecker,
    wrappers.RecordEpisodeStatistics,
)
TRIAL_STEPS = 50_000


def has_table(env: gymnasium.Env) -> bool:
    return isinstance(getattr(env.unwrapped, "P", None), dict | list)


def model_from_gymnasium(env: gymnasium.Env | str, *, masks: bool = False) -> TabularModel:
    """The model in an environment's table, where ``P[s][a]`` lists (chance, next, reward, end).

    It is refused where a wrapper or an option makes the environment differ from its table. With
    ``masks``, actions that the environment's ``action_mask(state)`` rules out are unavailable.
    """
    if isinstance(env, str):
        env = gymnasium.make(env)
    if reason := _known_difference(env):
        raise InputError(reason)
    base: Any = env.unwrapped
    states, actions = numbered(env.observation_space), numbered(env.action_space)
    try:
        rows = [
            (s, a, next_state - states.start, chance, reward, ends)
            for s, state in enumerate(states)
            for a, action in enumerate(actions)
            for chance, next_state, reward, ends in _listed(base.P, state, action)
        ]
        state, action, next_state, chance, _, ends = columns = list(
            map(np.array, zip(*rows, strict=True))
        )
    except (TypeError, ValueError) as error:
        raise InputError(
            "Its table P[state][action] must list (probability, next state, reward, terminated)."
        ) from error
    # A state that is only ever entered as the episode ends is terminal, whatever its own rows say.
    start = getattr(base, "initial_state_distrib", None)
    ends = ends.astype(bool)
    terminal = np.isin(state, next_state[ends & (chance > 0)])
    build: dict[str, Any] = {"states": states, "actions": actions}
    if start is None:
        terminal &= ~np.isin(state, next_state[~ends & ~terminal & (chance > 0)])
    else:
        terminal &= ~TabularModel.from_transitions(*columns, start=start, **build).reachable[state]
    keep = ~terminal
    if masks and callable(getattr(base, "action_mask", None)):
        keep &= np.array([base.action_mask(value) for value in states], bool)[state, action]
    return TabularModel.from_transitions(*(c[keep] for c in columns), start=start, **build)


def trusted_model(env: gymnasium.Env) -> tuple[TabularModel | None, str | None]:
    """The environment's model if its table really is the environment, and a note on why."""
    try:
        model = model_from_gymnasium(env, masks=True)
        base = env.unwrapped
        if type(base) in KNOWN_ENVIRONMENTS and not {"step", "reset"} & vars(base).keys():
            return model, None
        if not hasattr(base, "initial_state_distrib"):
            raise InputError("It has no initial_state_distrib to say where episodes start.")
        _put_on_trial(env, model)
    except InputError as error:
        return None, f"The environment's table is not used, so nothing here is exact. {error}"
    return model, (
        f"The environment's table is taken as exact: it agreed with {TRIAL_STEPS:,} real steps, "
        "which tried every transition that can be reached."
    )


def _listed(table: Any, state: int, action: int) -> Any:
    try:
        return table[state][action]
    except LookupError:
        return ()


def _known_difference(env: gymnasium.Env) -> str | None:
    """Why the environment cannot be its table, as far as can be told without stepping it."""
    if not has_table(env):
        return "It exposes no transition table (unwrapped.P)."
    layer = env
    while isinstance(layer, gymnasium.Wrapper):
        if type(layer) not in TRANSPARENT_WRAPPERS:
            return (
                f"The wrapper {type(layer).__name__} may change rewards, actions or observations, "
                "and the table does not show that."
            )
        layer = layer.env
    if getattr(layer, "fickle_passenger", False):
        return "A fickle passenger changes the destination, and the table does not show that."
    if not all(isinstance(s, spaces.Discrete) for s in (env.observation_space, env.action_space)):
        return "A table needs Discrete observations and actions."
    return None


def _put_on_trial(env: gymnasium.Env, model: TabularModel) -> None:
    """Step an environment, least tried action first; raise if its table is not borne out."""
    tries = np.where(model.available, 0.0, np.inf)
    starts, seen = np.zeros(model.n_states), Counter[tuple[Any, ...]]()
    rng, state, length = np.random.default_rng(0), None, 0
    for step in range(TRIAL_STEPS):
        if state is None:
            observation, info = env.reset(seed=None if step else 0)
            state, length = model.states.number(observation, "state"), 0
            starts[state] += 1
        offered = model.available[state]
        if not np.array_equal(info.get("action_mask", offered), offered):
            raise InputError("Its action masks are not in the table.")
        action = int(np.argmin(tries[state] + 3 * rng.random(model.n_actions)))
        tries[state, action] += 1
        observation, reward, ended, cut, info = env.step(model.actions[action])
        next_state, length = model.states.number(observation, "state"), length + 1
        seen[state * model.n_actions + action, next_state, float(reward), bool(ended)] += 1
        if cut and length != time_limit(env):
            raise InputError("It cuts episodes short by a rule that is not in the table.")
        state = None if ended or cut or length > 20 * model.n_states else next_state

    expected: dict[tuple[Any, ...], float] = {}
    for row in np.flatnonzero(model.graded).tolist():
        for chance, *outcome in model.outcomes(*divmod(row, model.n_actions)):
            expected[row, *outcome] = expected.get((row, *outcome), 0) + chance * tries.flat[row]
    for key in seen.keys() - expected.keys():
        raise InputError(f"At {model.pair_name(key[0])} it did what the table does not list.")
    for key in expected.keys() - seen.keys():
        raise InputError(
            f"Real steps did not confirm the table at {model.pair_name(key[0])}. To vouch for it, "
            "pass model_from_gymnasium(env)."
        )
    counts = np.array([*(seen[key] for key in expected), *starts])
    means = np.array([*expected.values(), *(model.start * starts.sum())])
    if (abs(counts - means) > 5 * np.sqrt(means) + 3 * (means > 0)).any():
        raise InputError("Real steps came at other rates than the table's probabilities.")


def time_limit(env: Any) -> int | None:
    """The tightest ``TimeLimit`` round an environment, if there is one."""
    limits = []
    while isinstance(env, gymnasium.Wrapper):
        if isinstance(env, wrappers.TimeLimit):
            limits.append(env._max_episode_steps)  # its spec is None outside the registry
        env = env.env
    return min(limits, default=None)
