"""Which of a log's episodes really end, and which were only cut short.

A cut keeps its bootstrap and an end does not, so a guess would change every value.
"""

from typing import Literal

import numpy as np

from q_learning.errors import InputError
from q_learning.problems.log_columns import really_ends
from q_learning.problems.log_episodes import Arranged, Rows
from q_learning.problems.log_options import LogOptions
from q_learning.problems.log_sheets import Sheet
from q_learning.settings import option
from q_learning.text import shown

SHORTEST_LIMIT = 5
"""Among real-valued states, episodes shorter than this are not suspected of a time limit."""


class UnsettledEndsError(InputError):
    """The log cannot say. ``as_written`` is the ``ends`` option that takes it at its word."""

    def __init__(self, message: str, as_written: Literal["terminal", "cut"] = "terminal") -> None:
        super().__init__(message)
        self.as_written = as_written


def settled_ends(
    sheet: Sheet, found: Arranged, options: LogOptions
) -> tuple[np.ndarray, list[str]]:
    """``(N,)``: whether each row ends its episode for good. And notes on how that is known."""
    rows, name = found.rows, sheet.table.name
    if options.ends == "cut":
        return np.zeros(len(rows.last), bool), []
    ends = flagged_ends(sheet, rows) if "end" in sheet.found else _stops(sheet, found, options)
    if options.time_limit is not None:
        return ends & ~_at_limit(name, found, ends, options.time_limit), []
    if options.ends or really_ends(sheet.found) or "end" not in sheet.found:
        return ends, []
    flag = shown(sheet.found["end"][0].name)
    if found.ordered:
        _refuse_pile(name, flag, rows)
    elif rows.state.ndim == 2 or (ends & _carried_on(rows, ends)).any():
        cure = f"name {option('time_limit')}" if rows.state.ndim == 1 else "add a truncated column"
        return ends, [
            f"{name}: {flag} is read as a real end. The rows are not in order, so that cannot be "
            f"checked. If it also marks time limits, {cure}."
        ]
    return ends, []


def flagged_ends(sheet: Sheet, rows: Rows) -> np.ndarray:
    """``terminated`` holds even at a time limit, but ``done`` is raised by one."""
    if "end" in sheet.found and really_ends({"end": sheet.found["end"]}):
        return rows.flagged
    return rows.flagged & ~rows.cut


def _stops(sheet: Sheet, found: Arranged, options: LogOptions) -> np.ndarray:
    """The ends of a log with no end flag."""
    rows, name = found.rows, sheet.table.name
    stops = rows.last & ~rows.cut
    if options.ends is None and options.time_limit is None:
        if found.marked and (stops[:-1].any() or not rows.cut.any()):
            lengths = rows.steps[rows.last]
            raise UnsettledEndsError(
                f"{name} has no end flag, so it does not say whether its episodes really end or "
                f"were cut short. Of {len(lengths):,} episodes the longest "
                f"{(lengths == lengths.max()).sum():,} took {lengths.max():,} steps. If that is a "
                f"limit and the others end, name {option('time_limit')} {lengths.max()}. Otherwise "
                f"name {option('ends')} terminal or cut, or {option('end_column')}.",
                "cut",
            )
        return np.zeros(len(stops), bool)
    if not found.ordered:
        if rows.state.ndim == 2:
            raise InputError(f"{name} has no end flag and is not in order, so no end can be found.")
        return ~np.isin(rows.next_state, rows.state) & ~rows.cut
    if not found.marked:  # the file may stop anywhere
        at_end = rows.state.ndim == 1 and rows.next_state[-1] not in rows.state
        stops[-1] &= at_end
    return stops


def _at_limit(name: str, found: Arranged, ends: np.ndarray, limit: int) -> np.ndarray:
    rows = found.rows
    if not found.ordered:
        if rows.state.ndim == 2:
            raise InputError(f"{name} is not in order, so {option('time_limit')} cannot be used.")
        return _carried_on(rows, ends)
    if (longest := int((steps := rows.steps).max())) > limit:
        raise InputError(
            f"{option('time_limit')} is {limit}, but {name} has an episode of {longest}."
        )
    cut = steps == limit
    if rows.state.ndim == 1:  # the last step allowed may still reach a state that is known to end
        endings = np.setdiff1d(rows.next_state[ends & ~cut & ~rows.blind], rows.state)
        cut &= ~np.isin(rows.next_state, endings)
    return cut


def _carried_on(rows: Rows, ends: np.ndarray) -> np.ndarray:
    """Whether, elsewhere in a log of labels, play goes on after what each row did."""
    pairs = rows.state.astype(np.int64) * (int(rows.action.max()) + 1) + rows.action
    # Some programs repeat the state where an episode ends, or log none.
    unknown = rows.blind | (rows.next_state == rows.state)
    return np.where(unknown, np.isin(pairs, pairs[~ends]), np.isin(rows.next_state, rows.state))


def _refuse_pile(name: str, flag: str, rows: Rows) -> None:
    """Refuse a flag that is raised at the greatest length in a way that chance would not do."""
    steps, ends = rows.steps, rows.flagged
    longest = int(steps.max())
    at_limit = ends & (steps == longest)
    piled = at_limit.sum() > max(1, (ends & ~at_limit & (steps >= longest - 3)).sum())
    if rows.state.ndim == 2:
        suspect = piled and longest >= SHORTEST_LIMIT
    else:
        odd = ends & _carried_on(rows, ends)
        only_there = (ends & ~at_limit).any() and not (odd & ~at_limit).any()
        suspect = longest > 1 and (odd & at_limit).any() and (piled or only_there)
    if suspect:
        raise UnsettledEndsError(
            f"{name}: {flag} may mark a time limit as well as real ends. No episode is longer than "
            f"{longest:,} steps, and it is raised at just that step in {at_limit.sum():,} of "
            f"{rows.last.sum():,}. If those were cut short, name {option('time_limit')} {longest}. "
            f"If they really end, name {option('ends')} terminal."
        )
