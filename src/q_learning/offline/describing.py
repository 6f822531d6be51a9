"""What a log holds, in rows of words, and what looks wrong with it."""

import numpy as np

from q_learning.problems.log import Log
from q_learning.settings import option
from q_learning.text import count, listed, number

THIN_ROWS = 10
FEW_ROWS_A_STATE = 3


def log_figures(log: Log) -> dict[str, int | None]:
    steps = log.steps
    episodes = len(steps.lengths) or (None if log.starts is None else int(log.starts.sum()))
    return {
        "rows": steps.size,
        "unlabeled_rows": 0 if log.unlabeled is None else log.unlabeled.size,
        "episodes": episodes if steps.rows is None else None,
        "ends": int(steps.counts[steps.terminated].sum()),
        "states": None if log.states is None else len(log.states),
        "features": steps.state.shape[1] if log.states is None else None,
        "actions": len(log.actions),
    }


def log_size(log: Log) -> str:
    """Such as ``8,000 rows in 147 episodes; 25 states, 4 actions``."""
    n = {name: value or 0 for name, value in log_figures(log).items()}
    text = count(n["rows"], "row") + f" in {count(n['episodes'], 'episode')}" * bool(n["episodes"])
    text += f", and {n['unlabeled_rows']:,} unlabeled" * bool(n["unlabeled_rows"])
    states = count(n["features"], "feature") if log.states is None else count(n["states"], "state")
    return f"{text}; {states}, {count(n['actions'], 'action')}"


def log_rows(log: Log) -> list[tuple[str, str]]:
    steps = log.steps
    rows = [(f"{role.replace('_', ' ').capitalize()} from", names) for role, names in log.columns]
    if "next_state" not in dict(log.columns):
        rows.append(("Next state from", "the episode's next row"))
    rows.append(("Episodes", _episodes(log)))
    if log.states is None:
        low, high = steps.state.min(), steps.state.max()
        features = count(steps.state.shape[1], "real-valued feature")
        rows.append(("States", f"{features}, from {number(low)} to {number(high)}"))
    else:
        rows.append(("States", listed(log.states[:10], len(log.states))))
    shares = np.bincount(steps.action, steps.counts, len(log.actions)) / steps.size
    usual = [f"{listed([log.actions[a]])} {shares[a]:.1%}" for a in np.argsort(-shares)[:10]]
    rows.append(("Actions", ", ".join(usual) + ", ..." * (len(shares) > 10)))
    if log.states is not None:
        rows.append(("Coverage", _coverage(log)))
    if not np.isnan(steps.reward).any():
        low, high = log.own_range((steps.spreads[:, 1].min(), steps.spreads[:, 2].max()))
        mean = log.own(np.average(steps.reward, weights=steps.counts))
        text = f"{number(low)} to {number(high)}, mean {number(mean)}"
        rows.append(("Costs" if log.costs else "Rewards", text))
    return rows


def pair_rows(log: Log) -> tuple[np.ndarray, np.ndarray]:
    """The pairs ``s * A + a`` that were seen, and the rows of each."""
    steps = log.all_steps
    pairs, places = np.unique(
        steps.state.astype(np.int64) * len(log.actions) + steps.action, return_inverse=True
    )
    return pairs, np.bincount(places, steps.rows)


def suspicions(log: Log) -> list[str]:
    steps, notes = log.all_steps, []
    going = ~steps.terminated
    if log.frozen or (going.any() and (steps.state == steps.next_state).all()):
        notes.append(
            "The state never changes from one step to the next. If it should, the program may have "
            "logged one object that it then changed in place: log a copy."
        )
    if not log.steps.reward.any():
        notes.append("Every reward is 0, so the log cannot tell one policy from another.")
    if len(log.actions) == 1:
        notes.append("Only one action was logged, so there is nothing to choose.")
    elif len(log.actions) > max(20, steps.size / 5):
        notes.append("Most actions appear only a few times. If they are amounts, round them.")
    if log.states is None:
        constant = np.flatnonzero((steps.state == steps.state[0]).all(axis=0)).tolist()
        if constant and len(steps) > 1:
            notes.append(
                f"These features of the state, counted from 0, never varied in their first seven "
                f"digits, which is all that a network sees: {listed(constant)}."
            )
        return notes
    acted = np.bincount(steps.state, minlength=len(log.states)) > 0
    stranded = np.unique(steps.next_state[going & ~acted[steps.next_state]])
    if len(stranded):
        names = listed([log.states[state] for state in stranded[:10]], len(stranded))
        advice = (
            f" If episodes end there, name {option('ends')} terminal, or {option('time_limit')} "
            "if some were cut short."
        ) * bool(going.all())
        notes.append(f"No row leaves these states, so they count as the worst: {names}.{advice}")
    if acted.sum() > max(100, steps.size / FEW_ROWS_A_STATE):
        notes.append(
            "Few states are seen twice, and a table learns nothing of one from another. If they "
            f"are numbers, {option('method')} cql fits a network to them."
        )
    return notes


def _episodes(log: Log) -> str:
    steps, figures = log.steps, log_figures(log)
    ends, lengths = figures["ends"] or 0, steps.lengths
    if len(lengths) < 2:
        return f"{ends:,} end" if ends else "none ends: a continuing task"
    return (
        f"{ends:,} end and {len(lengths) - ends:,} are cut short; {lengths.min():,} to "
        f"{lengths.max():,} steps, median {np.median(lengths):,.0f}"
    )


def _coverage(log: Log) -> str:
    pairs, rows = pair_rows(log)
    states = len(np.unique(pairs // len(log.actions)))
    return (
        f"{len(pairs):,} of {states * len(log.actions):,} pairs in the {count(states, 'state')} "
        f"acted in; {(rows < THIN_ROWS).sum():,} have under {THIN_ROWS} rows"
    )
