"""The estimated verdict on a fit, in the user's own terms."""

from typing import TYPE_CHECKING, Any

import numpy as np

from q_learning.offline.describing import log_figures, log_size, suspicions
from q_learning.offline.limits import Limits, Range
from q_learning.offline.settings import FEWEST_HELD_EPISODES, FEWEST_HELD_ROWS
from q_learning.offline.table import BETTER, NOT_SHOWN, TOO_LITTLE, UNSEEN_CHANCE, TableFit
from q_learning.problems.log import Log
from q_learning.settings import option
from q_learning.text import count, number
from q_learning.verdict.verdict import Verdict

if TYPE_CHECKING:
    from q_learning.offline.network import NetworkFit

ASSUMED = (
    "This assumes that the logged state holds everything that drove the decisions and their "
    "outcomes. If whoever decided knew more, an action can look good only because of when it was "
    "taken, and no amount of data shows it. It also assumes that the world stays as it was logged."
)


def table_verdict(log: Log, fit: TableFit, gamma: float) -> Verdict:
    new, old, noun = fit.estimate, fit.logged, "cost" if log.costs else "value"
    value, logged = log.own(new.value), log.own(old.value)
    interval, logged_interval = log.own_range(new.interval), log.own_range(old.interval)
    opening = {
        BETTER: "The new policy is better than the logged one.",
        NOT_SHOWN: "The new policy is not shown to be better than the logged one.",
        TOO_LITTLE: "There is too little data to judge the new policy.",
    }[fit.outcome]
    acted = np.flatnonzero(fit.policy >= 0)
    behind = fit.visits[acted, fit.policy[acted]]
    changed = int((behind < fit.visits[acted].max(axis=1)).sum())
    figures: dict[str, Any] = {
        "gamma": gamma,
        "policy_value": value,
        "policy_value_interval": interval,
        "logged_value": logged,
        "logged_value_interval": logged_interval,
        "unseen_chance": new.unseen_chance,
        "untried_pairs": int((fit.visits[acted] == 0).sum()),
        "changed_states": changed,
    }
    rows = [
        ("New policy", f"{number(value)}, {_interval(interval)} ({noun}, gamma {gamma:g})"),
        ("Logged policy", f"{number(logged)}, {_interval(logged_interval)}"),
        ("From", _start(log, fit)),
        ("Changes", f"it leaves the usual action in {changed:,} of {count(len(acted), 'state')}"),
        ("Unseen", f"{new.unseen_chance:.1%} chance of a step that no held-out row shows"),
    ]
    summary = (
        f"{opening} Its estimated {noun} is {number(value)} ({_interval(interval)}), against "
        f"{number(logged)} for the logged policy."
    )
    if fit.outcome == TOO_LITTLE:
        summary += (
            " It often goes where no held-out row does."
            if new.unseen_chance > UNSEEN_CHANCE
            else " With so few rows a step, a rare outcome could change most of that value."
        )
    method = (
        "One part of the rows chose this policy and the rest judged it, so the interval allows for "
        f"the choice. {_range(log, fit.limits)}"
    )
    return _verdict(log, fit.outcome, summary, figures, rows, method, fit.limits)


def network_verdict(log: Log, fit: "NetworkFit", gamma: float) -> Verdict:
    noun, estimates = "cost" if log.costs else "value", [log.own(v) for v in fit.estimates]
    figures: dict[str, Any] = {
        "gamma": gamma,
        "policy_value": float(np.mean(estimates)) if estimates else None,
        "policy_value_interval": None,
        "policy_value_fits": tuple(estimates),
        "logged_value": fit.logged and log.own(fit.logged[0]),
        "logged_value_interval": fit.logged and log.own_range(fit.logged[1]),
        "agreement": fit.agreement,
    }
    rows, against = [], ""
    if fit.logged:
        logged = number(figures["logged_value"])
        rows.append(("Logged policy", f"{logged}, {_interval(figures['logged_value_interval'])}"))
        against = f", against {logged} for the logged policy"
    summary = (
        f"There is too little data to judge the new policy. That takes {FEWEST_HELD_ROWS} held-out "
        f"rows from {FEWEST_HELD_EPISODES} episodes; there are {fit.held_rows:,} from "
        f"{fit.held_episodes:,}."
    )
    if estimates:
        value, fits = number(figures["policy_value"]), ", ".join(map(number, sorted(estimates)))
        rows.insert(0, ("New policy", f"{value} ({noun}, gamma {gamma:g}), the mean of {fits}"))
        summary = (
            f"The new policy is not shown to be better than the logged one. Fitted Q evaluation "
            f"puts its {noun} at {value}{against}, but that estimate has no interval to trust."
        )
    rows.append(("From", "the episodes' first states" if fit.logged else "any logged state"))
    if fit.agreement is not None:
        rows.append(("Agreement", f"it does as was logged in {fit.agreement:.1%} of held-out rows"))
    method = (
        "A network guesses at actions that the log lacks, and nothing bounds that error, so its "
        "verdict is never 'better'. Each estimate is a fit to resampled held-out rows. Before you "
        "rely on the policy, try it in a simulator (qlearn evaluate RUN PROBLEM) or a small trial."
    )
    outcome = NOT_SHOWN if estimates else TOO_LITTLE
    return _verdict(log, outcome, summary, figures, rows, method, fit.limits)


def _verdict(
    log: Log,
    outcome: str,
    summary: str,
    figures: dict[str, Any],
    rows: list[tuple[str, str]],
    method: str,
    limits: Limits,
) -> Verdict:
    notes = [*suspicions(log), *log.notes, ASSUMED, method]
    if log.unlabeled is not None:
        worst = f"{'highest cost' if log.costs else 'lowest reward'}"
        where = ", where no labelled row shows the same step" * (log.states is not None)
        notes.append(
            f"Unlabeled rows joined at the {worst}, {number(log.own(limits.rewards[0]))}{where}. "
            f"If a step can be worse than that, name {option('reward_range')}."
        )
    if not log.all_steps.terminated.any():
        notes.append("No episode ends, so this is taken as a continuing task.")
    figures |= log_figures(log) | {"costs": log.costs, "state_columns": log.state_columns}
    return Verdict("estimated", outcome, summary, figures, (*rows, ("Log", log_size(log))), notes)


def _interval(ends: Range) -> str:
    return f"95% interval {number(ends[0])} to {number(ends[1])}"


def _range(log: Log, limits: Limits) -> str:
    low, high = map(number, log.own_range(limits.rewards))
    return (
        f"What was not seen is taken to {'cost' if log.costs else 'pay'} no less and no more than "
        f"what was, or than {option('reward_range')} says: {low} to {high}."
    )


def _start(log: Log, fit: TableFit) -> str:
    assert log.states is not None
    states = np.flatnonzero(fit.start.chances)
    if len(states) == 1:
        return f"state {log.states.text(states[0])}"
    if log.starts is not None:
        return f"the {len(states):,} states that episodes began in"
    return f"any of {len(states):,} states alike: the log shows no starts. See {option('start')}"
