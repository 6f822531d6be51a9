"""The verdict without a model: fresh episodes, and what the run's own transitions suggest."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from q_learning.errors import InputError
from q_learning.planning.bellman import bellman_residual
from q_learning.planning.solver import table_error_bound
from q_learning.problems.problem import Problem
from q_learning.tabular.experience import OUTCOMES, SURPRISES, estimated_model
from q_learning.tabular.learner import Learner
from q_learning.tabular.policy import TablePolicy
from q_learning.text import count, number
from q_learning.verdict.exact import Grader
from q_learning.verdict.reading import greedy_policy
from q_learning.verdict.rollouts import Episodes, measured_verdict
from q_learning.verdict.verdict import Section, Verdict

RECENT_EPISODES = 1000
MASKS_VARY = (
    "One state came with different action masks. The count of pairs and policy.csv go by each "
    "state's last mask, so pass the mask to act."
)


@dataclass(frozen=True)
class Estimate:
    """The policy, graded on the model that the run's transitions add up to."""

    grader: Grader
    best: float  # that model's optimal value
    gain: float  # how far the policy is from it
    scale: float  # the size of a typical reward


def estimate(learner: Learner, policy: TablePolicy) -> Estimate | None:
    """None where the transitions make no model that can be solved, as can happen at gamma 1."""
    if learner.stepper and learner.stepper.masks_vary:
        return None
    model = estimated_model(learner.seen, policy.allowed, learner.table.starts[: len(policy.q)])
    try:
        grader = model and Grader.of(Problem("estimate", model), float(learner.rates["gamma"]))
    except InputError:
        return None
    if not grader:
        return None
    best, value = grader.solution.start_value, grader.policy_value(greedy_policy(policy.q, model))
    used = slice(1, learner.seen.tallies[OUTCOMES] + 1)
    scale = np.average(abs(learner.seen.mean_reward[used]), weights=learner.seen.times[used])
    return Estimate(grader, best, 0.0 if grader.is_optimal(value) else best - value, float(scale))


def possible_returns(learner: Learner) -> list[float]:
    """The extremes of late training, where chance is known to play a part in the outcome."""
    returns, _ = learner.episode_means(min(RECENT_EPISODES, -(-learner.episodes // 10)))
    chance = learner.seen.tallies[SURPRISES] or np.count_nonzero(learner.table.starts) > 1
    return [float(returns.min()), float(returns.max())] if chance and returns.size else []


def simulator_verdict(
    learner: Learner,
    policy: TablePolicy,
    played: Episodes,
    taken: set[tuple[int | None, int]],
    earlier: tuple[int, np.ndarray | None],
) -> Verdict:
    """``taken`` holds the episodes' (row, action) pairs; ``earlier``, a step and its table."""
    used = np.zeros(policy.q.shape, bool)
    for row, action in taken:
        if row is not None:
            used[row, action] = True
    verdict = measured_verdict(played, possible_returns(learner))
    untried = _reached(learner)[:, None] & policy.allowed & (learner.visits() == 0)
    verdict = verdict.extended(*_coverage(learner, used, untried))
    verdict = verdict.extended(*_movement(learner, *earlier))
    if any(row is None for row, _ in taken):
        verdict = verdict.extended(
            {}, notes=["Some greedy episodes met states that were never seen."]
        )
    if learner.stepper and learner.stepper.masks_vary and not policy.index.edges:
        verdict = verdict.extended({}, notes=[MASKS_VARY])
    if (found := estimate(learner, policy)) is None:
        return verdict
    blurred = "; bins blur that model" if policy.index.edges else ""
    verdict = verdict.extended(
        {"estimated_gain": found.gain},
        [
            (
                "Still to be had",
                f"{number(found.gain)} of {number(found.best)}, by the model that the run's "
                f"transitions add up to{blurred}",
            )
        ],
    )
    if learner.seen.tallies[SURPRISES] or untried.any() or policy.index.edges:
        return verdict
    return _with_bound(verdict, found.grader, policy.q)


def _reached(learner: Learner) -> np.ndarray:
    """``(S,)``: the states that an episode has been in."""
    rows = slice(learner.n_states)
    return (learner.seen.first_into_state[rows] > 0) | (learner.table.starts[rows] > 0)


def _coverage(learner: Learner, used: np.ndarray, untried: np.ndarray) -> Section:
    reached, visits = _reached(learner), learner.visits()[used]
    offered = int(learner.allowed()[reached].sum())
    figures: dict[str, Any] = {"states": int(reached.sum()), "untried_pairs": int(untried.sum())}
    text = f"{untried.sum():,} of {offered:,}, in the {count(figures['states'], 'state')} seen"
    rows = [("Pairs never tried", text)]
    if visits.size:
        figures |= {"fewest_visits": int(visits.min()), "median_visits": float(np.median(visits))}
        text = (
            f"fewest {visits.min():,}, median {np.median(visits):,.0f}, over the "
            f"{count(visits.size, 'pair')} that the greedy episodes used"
        )
        rows.append(("Visits that matter", text))
    return figures, rows


def _movement(learner: Learner, step: int, before: np.ndarray | None) -> Section:
    if before is None or not step:
        return {}, []
    visits = learner.visits()[: len(before)]
    change = np.where(visits > 0, abs(learner.entries()[: len(before)] - before), 0.0)
    largest, typical = float(change.max()), float(np.average(change, weights=visits))
    text = (
        f"largest {number(largest)}, {number(typical)} weighted by visits, over the last "
        f"{count(learner.steps - step, 'step')}"
    )
    figures = {"max_change": largest, "mean_change": typical, "window": learner.steps - step}
    return figures, [("Table moved", text)]


def _with_bound(verdict: Verdict, grader: Grader, q: np.ndarray) -> Verdict:
    """Where no pair ever did two different things, the transitions seen are the whole model."""
    model, gamma = grader.model, grader.solution.gamma
    residual = bellman_residual(model, q, gamma)
    bound = table_error_bound(model, q, gamma, grader.solution)
    text = f"{number(residual)}, so the table's error is at most {number(bound)}"
    note = (
        "The bound assumes that the environment is deterministic and has no start that was not "
        "seen. Every pair that could be reached was tried, and none ever gave a second outcome."
    )
    figures = {"bellman_residual": residual, "error_bound": bound}
    return verdict.extended(figures, [("Bellman residual", text)], [note])
