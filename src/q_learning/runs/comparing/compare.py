"""``compare``: the front door for many configurations over many seeds."""

import contextlib
import os
import sys
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from q_learning.errors import InputError, require_memory
from q_learning.problems.opening import open_problem
from q_learning.problems.options import ProblemOptions
from q_learning.problems.problem import Problem
from q_learning.problems.stored import named_again, same_problem
from q_learning.progress import Callback
from q_learning.runs.comparing.comparison import Comparison
from q_learning.runs.comparing.crews import ClusterCrew, LocalCrew, local_cores
from q_learning.runs.comparing.dispatch import Dispatcher
from q_learning.runs.comparing.job import Job
from q_learning.runs.comparing.judging import judged, under_way
from q_learning.runs.comparing.outcomes import Ledger
from q_learning.runs.comparing.packing import can_be_copied, is_own_object, packed
from q_learning.runs.comparing.plan import Named, Plan, make_plan, refuse_list
from q_learning.runs.comparing.settings import LEARNERS, CompareSettings
from q_learning.runs.folder import Out, folder_for, recorded
from q_learning.runs.run import load
from q_learning.runs.supervise import Supervision, supervise
from q_learning.runs.training import DEFAULT_PROBLEM
from q_learning.settings import given, option

BYTES_A_RUN = 1500  # its outcome, and the copies that saving and the statistics make
NOT_COPIED = (
    "This environment cannot be copied, so its runs took turns on the one object, in one process."
)


def compare(
    problem: Any = None,
    *,
    configurations: Mapping[str, Mapping[str, Any]] | None = None,
    client: Any = None,
    out: Out = None,
    resume: str | os.PathLike[str] | None = None,
    callback: Callback | None = None,
    **settings: Any,
) -> Comparison:
    """Train every configuration with the same ``seeds`` and budget, and say which does best.

    ``problem`` and ``settings`` are those of ``train``. Any learner's setting may be a list, and
    the lists are crossed: ``method=["q-learning", "sarsa"], alpha=[0.1, 0.4]`` makes four
    configurations. ``configurations`` lists them by label instead, each with its own settings.

    Runs go to ``workers`` local processes, or to the Dask cluster behind ``client`` or at the
    address ``scheduler``. The results are the same on all of them.

    ``out``, ``callback`` and exceptions are as in ``train``. ``resume`` names a folder to finish;
    it tries failed runs again, and ``seeds`` may then be a larger total.
    """
    named = given(settings, *LEARNERS, ProblemOptions, CompareSettings)
    refuse_list("slip", named.get("slip"), "a comparison has one problem")
    options, chosen = ProblemOptions.take(named), CompareSettings.take(named)
    named |= {"seeds": chosen.seeds} if chosen.seeds else {}
    named |= {} if configurations is None else {"configurations": configurations}
    cluster = _cluster(chosen, client)
    earlier = None if resume is None else load(resume)
    if earlier is None:
        opened = open_problem(DEFAULT_PROBLEM if problem is None else problem, options)
        plan = make_plan(opened, named)
    else:
        opened, plan = _resumed(earlier, problem, options, named)
        named = earlier.named | named
    dispatcher = _dispatcher(opened, plan, _ledger(plan, earlier), chosen.workers, cluster)
    with contextlib.closing(dispatcher), folder_for(out, opened.name) as folder:
        folder = folder or (None if resume is None else Path(resume))
        run = _supervised(dispatcher, named, Supervision(callback, folder, checkpoint_seconds=0))
    if dispatcher.finished and not run.ledger.finished.any():
        message = "Every run failed. The first, {label} with seed {seed}: {error}"
        raise InputError(message.format(**run.failures[0]))
    return run


def _cluster(chosen: CompareSettings, client: Any) -> Any:
    places = {"client": client, option("scheduler"): chosen.scheduler}
    places[option("workers")] = chosen.workers
    if len(names := [name for name, place in places.items() if place is not None]) > 1:
        raise InputError(f"Name {names[0]} or {names[1]}, not both.")
    distributed = sys.modules.get("distributed")
    if client is not None and not (distributed and isinstance(client, distributed.Client)):
        raise InputError(f"client must be a Dask Client, got {client!r}. An address is scheduler=.")
    return chosen.scheduler if client is None else client


def _resumed(
    earlier: Any, source: Any, options: ProblemOptions, named: Named
) -> tuple[Problem, Plan]:
    if not isinstance(earlier, Comparison):
        raise InputError(f"{earlier.folder} holds a {earlier.kind}, not a comparison.")
    problem = named_again(earlier.problem, source, options)
    if not same_problem(problem, earlier.problem):
        raise InputError(f"This is not the problem that was compared on, {earlier.problem.name}.")
    if problem.make_env:
        problem.simulator()  # a saved run says now if it must be given its environment again
    if named.get("seeds", len(earlier.seeds)) < len(earlier.seeds):
        raise InputError(f"{option('seeds')} is the new total, and it was {len(earlier.seeds):,}.")
    plan = make_plan(problem, earlier.settings | named)
    same = list(recorded(plan.configurations).items()) == list(earlier.configurations.items())
    if not same or plan.seeds.start != earlier.seeds.start:
        raise InputError(
            f"A resumed comparison keeps its settings; only {option('seeds')} can change. They "
            f"were: {earlier.settings}."
        )
    if any(isinstance(chosen.get("encoder"), str) for chosen in plan.configurations.values()):
        raise InputError("A saved comparison holds no code, so pass its encoder again.")
    return problem, plan


def _ledger(plan: Plan, earlier: Comparison | None) -> Ledger:
    shape = len(plan.configurations), len(plan.seeds)
    require_memory(BYTES_A_RUN * shape[0] * shape[1], "The results of so many runs")
    ledger = Ledger.empty(*shape, plan.budget)
    if earlier:
        ledger.figures[:, : len(earlier.seeds)] = earlier.ledger.figures
        ledger.curves[:, : len(earlier.seeds)] = earlier.ledger.curves
    return ledger


def _dispatcher(
    problem: Problem, plan: Plan, ledger: Ledger, workers: int | None, cluster: Any
) -> Dispatcher:
    copies = is_own_object(problem)
    if copies and not can_be_copied(problem):
        if cluster is not None or (workers or 1) > 1:
            raise InputError(f"{problem.name} cannot be copied, so it needs workers=1.")
        problem, copies, workers = replace(problem, notes=(*problem.notes, NOT_COPIED)), False, 1
    job = Job.of(problem, plan, copies)
    if cluster is not None:
        # JAX has threads of its own, and a compiled agent is not shared between Python threads.
        return Dispatcher(
            job, ledger, lambda: ClusterCrew(_sent(job, True), cluster, job.has_networks), False
        )
    cores = local_cores()
    workers = min(workers or cores, int((~ledger.finished).sum()))
    if workers <= 1:
        return Dispatcher(job, ledger, None, works_too=True)
    # This process joins in only where a run can neither crash it nor claim every core.
    works_too = bool(job.graders) and not job.has_networks
    processes, threads = workers - works_too, max(cores // workers, 1)
    return Dispatcher(
        job, ledger, lambda: LocalCrew(_sent(job, False), processes, threads), works_too
    )


def _sent(job: Job, with_source: bool) -> bytes:
    try:
        return packed(job, with_source)
    except Exception as error:  # whatever the user's objects hold decides what is raised
        raise InputError(
            f"{job.problem.name} cannot be sent to workers: {error}. With workers=1 it stays here."
        ) from error


def _supervised(dispatcher: Dispatcher, named: Named, supervision: Supervision) -> Comparison:
    job, ledger = dispatcher.job, dispatcher.ledger
    settings, configurations = recorded(job.plan.settings), recorded(job.plan.configurations)

    def checkpoint() -> Comparison:
        dispatcher.saved()
        return Comparison(
            problem=job.problem,
            settings=settings,
            named=recorded(named),
            verdict=under_way(int(ledger.finished.sum()), ledger.finished.size),
            configurations=configurations,
            ledger=ledger,
        )

    def conclude() -> Comparison:
        dispatcher.close()
        run = checkpoint()
        run.verdict = judged(run, job)
        return run

    return supervise(dispatcher, checkpoint, conclude, supervision)
