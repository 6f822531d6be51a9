"""From a problem and the user's settings to a learner that is ready to go."""

import math
from dataclasses import dataclass, replace
from typing import Any

import gymnasium
from gymnasium import Space, wrappers
from gymnasium.vector import SyncVectorEnv, VectorEnv

from q_learning.deep.actors import Actors, SerialActors, VectorActors
from q_learning.deep.agent import make_agent
from q_learning.deep.evaluation import PATIENCE, QUICK_EPISODES, Evaluations
from q_learning.deep.inputs import Inputs
from q_learning.deep.lanes import SerialLanes, VectorLanes
from q_learning.deep.learner import Learner
from q_learning.deep.replay import PrioritizedReplay, Replay
from q_learning.deep.scoring import Player
from q_learning.deep.settings import DeepSettings
from q_learning.deep.tabulating import ExactScorer
from q_learning.errors import InputError
from q_learning.problems.arcade import ATARI_STEPS, is_atari
from q_learning.problems.problem import Problem
from q_learning.problems.spaces import Actions
from q_learning.problems.toy_text import time_limit
from q_learning.settings import option

# A default replay of large frames is shortened to the size of a million Atari frames.
REPLAY_BYTES = 7.1e9
# Environments that are known to be cheap and safe to make many of. Evaluation plays them together.
COPIED = ("gymnasium.envs.", "minatar.")


@dataclass(frozen=True)
class Training:
    """A learner with what judges it: a model's exact scorer, or else a player of episodes."""

    learner: Learner
    judge: ExactScorer | Player


def prepare(problem: Problem, named: DeepSettings) -> Training:
    env: Any = problem.simulator()
    space, action_space = spaces_of(env)
    inputs, actions = Inputs(space), Actions(action_space)
    settings: Any = _fitted(named, problem, env, inputs).resolved(inputs.kind)
    if named.replay_size is None:
        fits = int(REPLAY_BYTES * settings.frame_stack / (inputs.size * inputs.dtype.itemsize))
        settings = replace(settings, replay_size=min(settings.replay_size, fits))
    agent = make_agent(space, actions.n, settings)
    agent.require_room(settings.block, settings.batch_size)
    actors = _actors(problem, env, inputs, actions, settings)
    player = Player(_lanes(problem, env), agent, actions, settings, actors.replay)
    judge: ExactScorer | Player = player
    if problem.model is not None:
        from q_learning.verdict.exact import Grader

        judge = ExactScorer(Grader.of(problem, settings.gamma), agent)
    first = settings.eval_period * (settings.warmup_steps // (settings.eval_period or 1) + 1)
    patience = PATIENCE * settings.budget
    scorer = player if settings.risk else judge  # an exact value is only a mean
    evaluations = Evaluations(scorer.score, settings.eval_period, patience, due=first or math.inf)
    return Training(Learner(agent, actors, evaluations, settings), judge)


def spaces_of(env: Any) -> tuple[Space, Space]:
    """One environment's observation and action spaces."""
    if isinstance(env, VectorEnv):
        return env.single_observation_space, env.single_action_space
    return env.observation_space, env.action_space


def _fitted(named: DeepSettings, problem: Problem, env: Any, inputs: Inputs) -> DeepSettings:
    """The settings, with those defaults that come from the problem."""
    base, vector = env.unwrapped, isinstance(env, VectorEnv)
    if vector and named.envs not in (None, env.num_envs):
        raise InputError(f"{option('envs')} is {named.envs}, but there are {env.num_envs}.")
    one = base.envs[0] if isinstance(base, SyncVectorEnv) else env
    limit = problem.time_limit or time_limit(one)
    if limit is None and vector and hasattr(base, "get_attr"):
        limit = getattr(base.get_attr("spec")[0], "max_episode_steps", None)
    if limit is None and is_atari(problem.name):  # the emulator keeps its limit to itself
        limit = ATARI_STEPS
    n_states = int(getattr(inputs.space, "n", 0)) if inputs.shape == (1,) else 0
    defaults: dict[str, Any] = {
        "gamma": problem.default_gamma,
        "max_steps": limit or problem.step_limit(n_states),
        "clip_rewards": is_atari(problem.name),
        "frame_stack": _stack_size(one, inputs),
        "envs": env.num_envs if vector else None,
    }
    settings = replace(named, **{k: v for k, v in defaults.items() if getattr(named, k) is None})
    if settings.frame_stack not in (1, inputs.shape[0] if len(inputs.shape) > 1 else 1):
        raise InputError(
            f"{option('frame_stack')} is {settings.frame_stack}, but an observation's shape is "
            f"{inputs.shape}."
        )
    return settings


def _stack_size(env: Any, inputs: Inputs) -> int:
    """How many frames an observation stacks, if nothing changes it after the stacking."""
    if type(env).__name__ == "AtariVectorEnv":
        return inputs.shape[0]
    while isinstance(env, gymnasium.Wrapper) and not isinstance(env, gymnasium.ObservationWrapper):
        if isinstance(env, wrappers.FrameStackObservation):
            whole = env.observation_space == inputs.space and len(inputs.shape) > 1
            return env.stack_size if whole else 1
        env = env.env
    return 1


def _lanes(problem: Problem, env: Any) -> SerialLanes | VectorLanes:
    if isinstance(env, VectorEnv):
        return VectorLanes(env)
    copied = problem.source.get("name") and type(env.unwrapped).__module__.startswith(COPIED)
    copies = QUICK_EPISODES - 1 if copied and not problem.model and not env.render_mode else 0
    return SerialLanes([env, *(problem.simulator() for _ in range(copies))])


def _actors(problem: Problem, env: Any, inputs: Inputs, actions: Actions, settings: Any) -> Actors:
    replay = (PrioritizedReplay if settings.prioritized else Replay)(
        settings.replay_size,
        inputs.shape,
        inputs.dtype,
        lanes=settings.envs,
        stack=settings.frame_stack,
    )
    seed = settings.seed if problem.env_seed is None else problem.env_seed
    if isinstance(env, VectorEnv):
        return VectorActors(env, inputs, actions, replay, settings, seed)
    if settings.envs > 1 and problem.make_env is not None and not problem.source.get("name"):
        raise InputError(
            f"{option('envs')} makes copies of an environment that is named by its id. For one of "
            "your own, pass a Gymnasium vector environment."
        )
    envs = [env, *(problem.simulator() for _ in range(settings.envs - 1))]
    return SerialActors(envs, inputs, actions, replay, settings, seed)
