"""The end of a run: pick the weights to keep, and give the verdict on them."""

from typing import Any

import numpy as np

from q_learning.deep.evaluation import VERDICT
from q_learning.deep.learner import Learner
from q_learning.deep.network import Weights
from q_learning.deep.preparing import Training
from q_learning.deep.scoring import Player
from q_learning.deep.tabulating import ExactScorer, model_rows, q_table
from q_learning.problems.problem import Problem
from q_learning.problems.stored import Arrays
from q_learning.progress import Callback
from q_learning.settings import option
from q_learning.text import count, listed, number
from q_learning.verdict.intervals import mean_interval
from q_learning.verdict.rollouts import measured_verdict
from q_learning.verdict.verdict import Section, Verdict

REASONS = {
    None: "stopped on request",
    "length": "as asked",
    "budget": "the budget ended",
    "unbeatable": "the greedy policy earned all that there is to earn",
    "stalled": "greedy evaluation stopped improving",
}

RECENT_EPISODES = 100
# float32 leaves a feature this far from 0, in deviations, only a few digits of its changes.
BLURRED = 1e5


def conclusion(
    training: Training, problem: Problem, callback: Callback | None = None
) -> tuple[Weights, Verdict, Arrays]:
    learner, judge = training.learner, training.judge
    _, step, weights = learner.evaluations.best(learner.actors.steps, learner.weights())
    if isinstance(judge, ExactScorer):
        verdict, findings, start = _exact(judge, learner, weights)
    else:
        verdict, findings, start = _measured(judge, learner, weights, callback)
        verdict = verdict.extended({}, notes=problem.notes)
    if learner.settings.head != "scalar":
        returns, chances = learner.agent.distribution(weights, start[None])
        findings |= {"start_returns": returns[0], "start_chances": chances[0]}
    verdict = verdict.extended(*_overestimation(findings, verdict, problem.sign))
    return weights, verdict.extended(*_training(learner, step), _cautions(learner)), findings


def _exact(judge: ExactScorer, learner: Learner, weights: Weights) -> tuple[Verdict, Arrays, Any]:
    grader, score = judge.grader, judge.score(weights, 0, VERDICT)
    q = q_table(grader.problem, judge.agent, weights)
    verdict = grader.verdict(q, max_steps=learner.settings.max_steps)
    findings = {"predicted": np.array([score.predicted]), "realised": np.array([score.realised])}
    start = model_rows(grader.problem, judge.agent, np.array([grader.model.start.argmax()]))[0]
    return verdict, findings, start


def _measured(
    judge: Player, learner: Learner, weights: Weights, callback: Callback | None
) -> tuple[Verdict, Arrays, Any]:
    trial = judge.trial(weights, learner.settings.eval_episodes, VERDICT, callback=callback)
    recent = learner.actors.returns[-RECENT_EPISODES:]
    possible = (min(recent), max(recent)) if recent else ()
    gaps = [trial.predicted.mean() - v for v in trial.played.rescaled(possible, trial.realised)]
    interval = mean_interval(trial.predicted - trial.realised, gaps)
    verdict = measured_verdict(trial.played, possible).extended(
        {"overestimation_interval": interval}
    )
    return verdict, {"predicted": trial.predicted, "realised": trial.realised}, trial.start


def _overestimation(findings: Arrays, verdict: Verdict, sign: int) -> Section:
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
    if verdict.kind == "measured":
        low, high = verdict.overestimation_interval
        text += f" (95% interval of the difference {number(low)} to {number(high)})"
    return figures, [("Predicted value", text)]


def _training(learner: Learner, kept: int) -> Section:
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
    if len(blurred := _blurred_features(learner)):
        notes.append(
            f"A network sees 32-bit numbers, which keep few or no digits of the changes in these "
            f"coordinates of the observation: {listed(blurred.tolist())}. Subtract an offset from "
            "each."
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


def _blurred_features(learner: Learner) -> np.ndarray:
    """The coordinates that are huge beside their changes, such as a timestamp."""
    if learner.agent.inputs.kind != "vector" or not learner.updates:
        return np.empty(0, int)
    shift, scale = (np.asarray(learner.state.fixed[name]) for name in ("shift", "scale"))
    return np.flatnonzero(abs(shift) * scale > BLURRED)
