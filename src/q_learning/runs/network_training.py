"""Train a network on a problem, or go on training one."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from q_learning.deep.settings import DeepSettings
from q_learning.errors import InputError, require_deep
from q_learning.problems.problem import Problem
from q_learning.problems.spaces import space_record
from q_learning.runs.folder import recorded
from q_learning.runs.network import NetworkRun
from q_learning.runs.supervise import Supervision, supervise
from q_learning.verdict.verdict import unfinished

if TYPE_CHECKING:
    from q_learning.deep.preparing import Training


def train_network(problem: Problem, named: dict[str, Any], supervision: Supervision) -> NetworkRun:
    """``named`` holds the ``DeepSettings`` that the user named."""
    settings = DeepSettings.of(named)
    require_deep(settings.method or "A network")
    from q_learning.deep.preparing import prepare

    return _supervised(
        prepare(problem, settings), problem, recorded(settings.as_dict()), supervision
    )


def resume_network(
    run: NetworkRun, problem: Problem, total: dict[str, int], supervision: Supervision
) -> NetworkRun:
    """Go on from a run. ``total`` is empty, or names a new total of steps or of episodes."""
    if run.read_progress is None:
        raise InputError("This run holds a policy only, so it cannot be resumed.")
    settings = replace(run.deep_settings, encoder=run.agent.network.encoder)
    from q_learning.deep.preparing import prepare

    length: dict[str, Any] = {"steps": None, "episodes": None} | total if total else {}
    training = prepare(problem, replace(settings, **length))
    actors = training.learner.actors
    spaces = (actors.inputs.space, actors.actions.space)
    if list(map(space_record, spaces)) != list(
        map(space_record, (run.observation_space, run.action_space))
    ):
        raise InputError(
            f"The run was trained on {run.observation_space} with actions {run.action_space}; this "
            f"problem has {spaces[0]} with actions {spaces[1]}."
        )
    actors.replay.restore(run.read_progress("replay"))
    actors.returns, actors.lengths = (run.problem.sign * run.returns).tolist(), run.lengths.tolist()
    training.learner.restore(run.progress, run.read_progress("learner"), run.curve)
    named = {name: value for name, value in (run.named | length).items() if value is not None}
    return _supervised(training, problem, named, supervision)


def _supervised(
    training: "Training", problem: Problem, named: dict[str, Any], supervision: Supervision
) -> NetworkRun:
    from q_learning.deep.judging import conclusion
    from q_learning.runs.network_log import logging_to

    learner = training.learner
    actors, sign = learner.actors, problem.sign
    settings = recorded(learner.settings.as_dict())

    def checkpoint() -> NetworkRun:
        progress, arrays = learner.stored()
        finalists = learner.evaluations.finalists
        return NetworkRun(
            problem=problem,
            settings=settings,
            named=named,
            verdict=unfinished(actors.steps),
            observation_space=actors.inputs.space,
            action_space=actors.actions.space,
            weights=finalists[0].weights if finalists else learner.weights(),
            steps=actors.steps,
            returns=sign * np.array(actors.returns, float),
            lengths=np.array(actors.lengths, np.int64),
            curve=learner.evaluations.columns(),
            masked=actors.replay.barred is not None,
            encoder=learner.settings.encoder,
            progress=progress,
            read_progress={"learner": arrays, "replay": actors.replay.stored()}.__getitem__,
        )

    def conclude() -> NetworkRun:
        weights, verdict, findings = conclusion(training, problem, supervision.callback)
        return replace(checkpoint(), weights=weights, verdict=verdict, findings=findings)

    with logging_to(learner.settings.tensorboard, learner, supervision.callback) as callback:
        return supervise(learner, checkpoint, conclude, replace(supervision, callback=callback))
