"""Open a simulator: a Gymnasium id or environment, or an ``Environment``."""

import functools
from typing import Any

import gymnasium
from gymnasium.vector import VectorEnv

from q_learning.errors import InputError
from q_learning.problems import arcade
from q_learning.problems.built_in import BUILT_IN
from q_learning.problems.environment import Environment, GymnasiumEnvironment, ProtocolEnv
from q_learning.problems.options import ProblemOptions
from q_learning.problems.problem import Problem
from q_learning.problems.toy_text import has_table, time_limit, trusted_model
from q_learning.text import suggestion


def open_simulator(source: Any, options: ProblemOptions) -> Problem:
    if isinstance(source, str):
        make = functools.partial(make_by_id, source, options.env_args or {})
        return _gymnasium_problem(make(), name=source, make_env=make)
    options.allow_only("an environment that is already made")
    if isinstance(source, GymnasiumEnvironment):
        env = source.env
        return Problem(
            _name(env), make_env=lambda: env, env_seed=source.seed, time_limit=time_limit(env)
        )
    if isinstance(source, VectorEnv):
        limit = source.spec.max_episode_steps if source.spec else None
        return Problem(_name(source), make_env=lambda: source, time_limit=limit)  # type: ignore[arg-type,return-value]
    if isinstance(source, gymnasium.Env):
        return _gymnasium_problem(source, name=_name(source), make_env=lambda: source)
    if isinstance(source, Environment):
        return Problem(type(source).__name__, make_env=lambda: ProtocolEnv(source))
    raise InputError(
        f"A {type(source).__name__} is not a problem. Pass a name, a path, a model, a Gymnasium "
        "environment, or an object with n_states, n_actions, reset and step."
    )


def make_by_id(name: str, arguments: dict[str, Any]) -> gymnasium.Env:
    """``gymnasium.make``, with an unknown id or keyword reported as bad input."""
    try:
        if arcade.is_arcade(name):
            return arcade.make_arcade(name, **arguments)
        # The loops check every observation and reward themselves, and name the step.
        return gymnasium.make(name, **{"disable_env_checker": True, **arguments})
    except gymnasium.error.Error as error:
        if isinstance(error, gymnasium.error.DependencyNotInstalled):
            raise InputError(f"{name} cannot be made: {error}") from error
        raise InputError(
            f"{name!r} is not a built-in problem ({', '.join(BUILT_IN)}), a file or a Gymnasium "
            f"id.{suggestion(name, BUILT_IN) or f' {error}'}"
        ) from error
    except ModuleNotFoundError as error:
        raise InputError(f"{name} cannot be made: {error.__cause__ or error}.") from error
    except (TypeError, ValueError, KeyError) as error:
        own_fault = ":" in name and "keyword argument" not in str(error)
        if not arguments or own_fault or isinstance(error, InputError):
            raise
        reason = str(error).partition(" was raised from")[0]
        raise InputError(f"{name} does not take {arguments} (--env-arg): {reason}") from error


def _gymnasium_problem(env: gymnasium.Env, **fields: Any) -> Problem:
    model, note = trusted_model(env) if has_table(env) else (None, None)
    space = env.observation_space
    if isinstance(space, gymnasium.spaces.Dict) and "action_mask" in space.spaces:
        note = 'Only info["action_mask"] bars actions. One in the observation is part of the state.'
    return Problem(model=model, time_limit=time_limit(env), notes=(note,) if note else (), **fields)


def _name(env: gymnasium.Env | VectorEnv) -> str:
    spec = env.unwrapped.spec
    return spec.id if spec else type(env.unwrapped).__name__
