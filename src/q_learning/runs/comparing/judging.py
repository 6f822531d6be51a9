"""The verdict on a comparison: who leads, and whether the seeds are enough to say so."""

from typing import Any

import numpy as np

from q_learning.runs.comparing import statistics
from q_learning.runs.comparing.comparison import Comparison
from q_learning.runs.comparing.job import Job
from q_learning.text import count, number
from q_learning.verdict.verdict import Verdict

SHOWN_FAILURES = 3


def under_way(done: int, total: int) -> Verdict:
    """What a checkpoint carries in place of a verdict."""
    summary = f"The comparison stopped after {done:,} of {total:,} runs. Resume it to finish."
    return Verdict("none", "unfinished", summary, {"runs": done})


def judged(run: Comparison, job: Job) -> Verdict:
    """It is a measured verdict even on a model: each value is exact, but seeds are a sample."""
    plan, done = job.plan, int(run.ledger.finished.sum())
    best, greedy = _contest(run, run.score, "Greedy policy")
    earner, learning = _contest(run, "learning_return", "While learning")
    budget = count(plan.budget, plan.unit.removesuffix("s"))
    size = f"{count(len(run.labels), 'configuration')} by {count(len(plan.seeds), 'seed')}"
    figures: dict[str, Any] = {"gamma": max(job.gammas), "seeds": len(plan.seeds)}
    figures |= {plan.unit: plan.budget, "runs": done, "failed": len(run.ledger.errors)}
    figures |= {"best": best, "best_while_learning": earner, "costs": run.costs}
    rows = [("Runs", f"{size}, {budget} each")]
    if job.graders:
        optimum = job.scorer.grader.solution.start_value * job.problem.sign
        figures["optimal_value"] = optimum
        rows.append(("Optimum", f"{number(optimum)}, exact, as is each greedy policy's value"))
    return Verdict(
        "measured",
        "compared",
        f"{greedy} {learning}",
        figures,
        tuple(rows),
        (*job.problem.notes, *_gaps(run), *_cautions(run, job)),
    )


def _contest(run: Comparison, figure: str, title: str) -> tuple[str | None, str]:
    """The configuration that clearly beats every other, if one does, and a sentence on it."""
    merits, labels = run.merits(figure), run.labels
    present = ~np.isnan(merits)
    entrants = [row for row in range(len(labels)) if present[row].sum() > 1]
    if len(entrants) == 1:
        result = run.results[entrants[0]]
        interval = " to ".join(map(number, result[f"{figure}_interval"]))
        mean = f"{number(result[figure])} (95% interval {interval})"
        return None, f"{title}: {result['label']} averages {mean}."
    chances = {}
    if entrants:
        placed = statistics.placements(merits, merits[present])
        leader = max(entrants, key=lambda row: placed[row, present[row]].mean())
        rivals = [row for row in entrants if (present[row] & present[leader]).sum() > 1]
        rivals.remove(leader)
        chances = {row: statistics.beating_chance(merits[leader], merits[row]) for row in rivals}
    if not chances:
        return None, f"{title}: too few runs have a figure to compare."
    closest = min(chances, key=lambda row: chances[row].interval[0])
    chance, (low, high) = chances[closest]
    rival = labels[closest] + (", its closest rival," if len(chances) > 1 else "")
    odds = f"beats {rival} with probability {chance:.3f} (95% interval {low:.3f} to {high:.3f})"
    if np.array_equal(merits[leader], merits[closest], equal_nan=True):
        return None, f"{title}: {labels[leader]} and {labels[closest]} tie in every run."
    if low > 0.5 and len(chances) == len(entrants) - 1:
        return labels[leader], f"{title}: {labels[leader]} is best, and {odds}."
    return None, f"{title}: no clear winner; {labels[leader]} {odds}."


def _gaps(run: Comparison) -> list[str]:
    """What is missing from the statistics."""
    finished, failures, notes = run.ledger.finished, run.failures, []
    if waiting := int((~finished).sum()) - len(failures):
        notes.append(f"It was stopped with {count(waiting, 'run')} still to do. Resume it.")
    if failures:
        notes.append(
            f"{count(len(failures), 'run')} failed. The statistics leave failures out, which may "
            "flatter their configurations."
        )
        notes += ["{label}, seed {seed}: {error}".format(**f) for f in failures[:SHOWN_FAILURES]]
    if endless := int((finished & np.isnan(run.columns["learning_return"])).sum()):
        notes.append(f"{count(endless, 'run')} ended no episode, so have no return while learning.")
    return notes


def _cautions(run: Comparison, job: Job) -> list[str]:
    notes = []
    if looping := int(np.isinf(run.columns["policy_value"]).sum()):
        notes.append(
            f"In {count(looping, 'run')} the greedy policy can loop for ever, so its "
            f"{'cost is inf' if run.costs else 'value is -inf'}. Means count its first "
            f"{job.problem.step_limit():,} steps."
        )
    if len(set(job.gammas)) > 1:
        notes.append(
            f"Discounts differ, so every policy is valued at the largest, {max(job.gammas):g}."
            if job.graders
            else "Discounts differ, so policy values do not compare. Greedy returns do."
        )
    if job.problem.env_seed is not None:
        notes.append(
            "GymnasiumEnvironment fixes the environment's seed, so intervals leave out its luck."
        )
    if job.has_networks:
        notes.append("A network's greedy policy is the one that evaluated best during its run.")
    return notes
