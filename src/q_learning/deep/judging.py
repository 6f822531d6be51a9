"""The end of a run: pick the weights to keep, and give the verdict on them."""

from typing import Any

import numpy as np

from q_learning.deep.evaluation import VERDICT
from q_learning.deep.learner import Learner
from q_learning.deep.network import Weights
from q_learning.deep.preparing import Training
from q_learning.deep.scoring import ExactScorer, Player, model_rows, q_table
from q_learning.problems.problem import Problem
from q_learning.progress import Callback
from q_learning.settings import option
from q_learning.text import count, number
from q_learning.verdict.intervals import mean_interval
from q_learning.verdict.rollouts import measured_verdict
from q_learning.verdict.verdict import Verdict

REASONS = {
    None: "stopped on request",
    "length": "as asked",
    "budget": "the budget ended",
    "unbeatable": "the greedy policy earned all that there is to earn",
    "stalled": "greedy evaluation stopped improving",
}

Findings = dict[str, np.ndarray]


def conclusion(
    training: Training, problem: Problem, callback: Callback | None = None
) -> tuple[Weights, Verdict, Findings]:
    learner, judge = training.learner, training.judge
    step, weights = learner.actors.steps, learner.weights()
    if learner.keeps_best:
        _, step, weights = learner.evaluations.best(step, weights)
    if isinstance(judge, ExactScorer):
        verdict, findings, start = _exact(judge, learner, weights)
    else:
        verdict, findings, start = _measured(judge, learner, weights, callback)
        verdict = verdict.extended({}, notes=problem.notes)
    if learner.settings.head != "scalar":
        returns, chances = learner.agent.distribution(weights, start[None])
        findings |= {"start_returns": returns[0], "start_chances": chances[0]}
    verdict = verdict.extended(
        *_overestimation(findings, exact=verdict.kind == "exact", problem=problem)
    )
    return weights, verdict.extended(*_training(learner, step), _cautions(learner)), findings


def _exact(judge: ExactScorer, learner: Learner, weights: Weights) -> tuple[Verdict, Findings, Any]:
    grader, score = judge.grader, judge.score(weights, 0, VERDICT)
    q = q_table(grader.problem, judge.agent, weights)
    verdict = grader.verdict(q, max_steps=learner.settings.max_steps)
    findings = {"predicted": np.array([score.predicted]), "realised": np.array([score.realised])}
    start = model_rows(grader.problem, judge.agent, np.array([grader.model.start.argmax()]))[0]
    return verdict, findings, start


def _measured(
    judge: Player, learner: Learner, weights: Weights, callback: Callback | None
) -> tuple[Verdict, Findings, Any]:
    trial = judge.trial(weights, learner.settings.eval_episodes, VERDICT, callback=callback)
    verdict = measured_verdict(trial.played, learner.actors.returns[-100:])
    return verdict, {"predicted": trial.predicted, "realised": trial.realised}, trial.start


def _overestimation(
    findings: Findings, exact: bool, problem: Problem
) -> tuple[dict[str, Any], list[tuple[str, str]]]:
    sign = problem.sign
    predicted, realised = (sign * findings[name] for name in ("predicted", "realised"))
    gap = float((predicted - realised).mean())
    figures: dict[str, Any] = {
        "predicted_value": float(predicted.mean()),
        "realised_value": float(realised.mean()),
        "overestimation": gap,
    }
    text = (
        f"{number(predicted.mean())} from the start, against {number(realised.mean())} realised: "
        f"{number(abs(gap))} too {'high' if gap > 0 else 'low'}"
    )
    if not exact:
        low, high = figures["overestimation_interval"] = mean_interval(predicted - realised)
        text += f" (95% interval of the difference {number(low)} to {number(high)})"
    return figures, [("Predicted value", text)]


def _training(learner: Learner, kept: int) -> tuple[dict[str, Any], list[tuple[str, str]]]:
    steps, episodes = learner.actors.steps, len(learner.actors.returns)
    figures: dict[str, Any] = {"steps": steps, "episodes": episodes, "updates": learner.updates}
    figures |= {"kept_step": kept, "stopped": learner.reason or "callback"}
    done = (
        f"{count(steps, 'step')}, {count(episodes, 'episode')}, {count(learner.updates, 'update')}"
    )
    rows = [
        ("Training", f"{done}; {REASONS[learner.reason]}"),
        (
            "Weights kept",
            "the last" if kept == steps else f"those of step {kept:,}, which did best",
        ),
    ]
    if learner.settings.head == "categorical" and learner.updates:
        low, high = figures["value_range"] = learner.support
        rows.append(("Categorical range", f"{number(low)} to {number(high)}"))
    return figures, rows


def _cautions(learner: Learner) -> list[str]:
    chosen, (low, high), notes = learner.settings, learner.range.seen, []
    if not learner.updates:
        notes.append(
            f"The network is untrained: the run ended before the first update, which follows "
            f"{chosen.warmup_steps:,} {option('warmup_steps')}."
        )
    if chosen.value_min is not None and (low < chosen.value_min or high > chosen.value_max):
        notes.append(
            f"Returns from {number(low)} to {number(high)} were seen, and clipped to the range "
            f"that was named. Leave out {option('value_min')} and {option('value_max')} to let it "
            "follow them."
        )
    if chosen.clip_rewards:
        notes.append(
            "The network learned from rewards clipped to [-1, 1], and its predicted and realised "
            "values count those. Returns count the real rewards."
        )
    if chosen.munchausen:
        notes.append("Munchausen targets lower the values of the actions that are not chosen.")
    if chosen.risk:
        notes.append(
            f"The policy follows the {chosen.risk} risk attitude, so it does not aim at the mean "
            "return that this verdict reports, and its predicted value is weighted by risk."
        )
    return notes
