"""Train a table, or go on training one."""

from dataclasses import replace
from typing import Any

from q_learning.errors import InputError
from q_learning.problems.problem import Problem
from q_learning.problems.stored import same_problem
from q_learning.runs.supervise import Supervision, supervise
from q_learning.runs.training_run import TrainingRun
from q_learning.tabular.judges import ExactJudge
from q_learning.tabular.session import Session
from q_learning.tabular.settings import TabularSettings
from q_learning.verdict.verdict import Verdict, unfinished


def train_table(problem: Problem, named: dict[str, Any], supervision: Supervision) -> TrainingRun:
    settings = TabularSettings.of(named)
    session = Session(problem, settings, callback=supervision.callback)
    return _supervised(session, {name: getattr(settings, name) for name in named}, supervision)


def resume_table(
    run: TrainingRun, problem: Problem, total: dict[str, int], supervision: Supervision
) -> TrainingRun:
    """Go on to ``total``, which may name new ``steps`` or ``episodes``."""
    # What was filled in is kept too, so that neither a new total nor a new default changes the run.
    kept = run.settings | {"max_steps": run.named.get("max_steps")}
    settings = TabularSettings.of(kept)
    named = dict(run.named)
    if total:
        settings = replace(settings, steps=total.get("steps"), episodes=total.get("episodes"))
        named = {k: v for k, v in named.items() if k not in ("steps", "episodes")} | total
    stepper = None
    if run.problem.model is None:
        from q_learning.tabular.stepping import Stepper

        problem = replace(problem, model=None)
        index = run.table_policy.index
        stepper = Stepper.of(problem, settings, type(index).restored(*index.stored()))
        if stepper.actions.labels != run.actions:
            raise InputError(f"The run's actions are {run.actions}, and this environment's differ.")
    elif not same_problem(problem, run.problem):
        raise InputError(
            f"This is not the problem that the run was trained on, {run.problem.name}."
        )
    session = Session(problem, settings, stepper=stepper, resolved=True)
    session.restore(run.record, run.parts)
    return _supervised(session, named, supervision)


def _supervised(session: Session, named: dict[str, Any], supervision: Supervision) -> TrainingRun:
    return supervise(
        session,
        lambda: _run(session, named, unfinished(session.learner.steps)),
        lambda: _run(session, named, session.verdict(supervision.callback)),
        supervision,
    )


def _run(session: Session, named: dict[str, Any], verdict: Verdict) -> TrainingRun:
    record, parts = session.stored()
    learner, judge = session.learner, session.judge
    table = {"visits": learner.visits()}
    if isinstance(judge, ExactJudge):
        table["q"] = judge.table()
    else:
        from q_learning.problems.spaces import space_record

        policy = judge.policy()
        record["index"], table["cells"] = policy.index.stored()
        record["actions"] = space_record(policy.actions.space)
        table |= {"q": policy.q, "allowed": policy.allowed, "seen": policy.seen}
    parts["table"] = table
    record["parts"] = [name for name, arrays in parts.items() if arrays]
    run = TrainingRun(
        problem=session.problem,
        settings=session.settings.as_dict(),
        named=named,
        verdict=verdict,
        record=record,
        parts=parts,
    )
    if isinstance(judge, ExactJudge):
        run.optimum = judge.grader.solution
    return run
