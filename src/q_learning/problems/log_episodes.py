"""From a log's rows to transitions in episodes: what follows what, and where episodes start."""

from dataclasses import dataclass, fields, replace

import numpy as np

from q_learning.problems.headers import simplified
from q_learning.problems.log_columns import LOG_SPELLINGS
from q_learning.problems.log_sheets import Sheet
from q_learning.problems.spellings import BLANK
from q_learning.settings import option
from q_learning.text import count, shown

CHAINED_SHARE = 0.8
"""Rows are in order if this share of them begin in the state that the row above led to."""
COPIED_SHARE = 0.2
"""Two visits can be alike and share a date, but not in this share of all rows."""


@dataclass(frozen=True, eq=False)
class Rows:
    """``(N,)`` arrays, or ``(N, F)`` for real-valued states."""

    state: np.ndarray
    action: np.ndarray
    reward: np.ndarray
    next_state: np.ndarray
    flagged: np.ndarray  # by the end column
    cut: np.ndarray  # by the truncated column
    last: np.ndarray  # of its episode, as far as ids, steps, flags and order show
    blind: np.ndarray  # the next state is not logged

    def __getitem__(self, which: np.ndarray) -> "Rows":
        return Rows(*(getattr(self, field.name)[which] for field in fields(self)))

    @property
    def first(self) -> np.ndarray:
        return np.append(True, self.last[:-1])

    @property
    def steps(self) -> np.ndarray:
        """Each row's place in its episode, from 1."""
        places = np.arange(len(self.last))
        return places + 1 - np.maximum.accumulate(np.where(self.first, places, 0))


@dataclass(frozen=True, eq=False)
class Arranged:
    rows: Rows
    ordered: bool  # whether `rows.last` can be believed
    marked: bool = False  # whether ids, steps or closing rows part the episodes
    gaps: int = 0  # places within episodes where rows are missing
    notes: tuple[str, ...] = ()


def arranged(sheet: Sheet, rows: Rows, episode: np.ndarray | None) -> Arranged:
    """The rows in order, each with its next state. They come with no ``last`` marked."""
    step = sheet.numbers.get("step")
    order = _order(sheet, episode, step)
    if episode is not None:
        parted = np.append(np.diff(episode[order]) != 0, True)
    else:
        parted = np.append(
            np.zeros(len(order) - 1, bool) if step is None else np.diff(step) < 0, True
        )
    rows = replace(rows[order], last=parted)
    step = None if step is None else step[order]
    notes = () if episode is None else _doubts(sheet, rows, order, step)
    if "next_state" in sheet.found:
        return replace(_of_transitions(rows, has_ids=episode is not None), notes=notes)
    return replace(_of_steps(sheet, rows, order, step, episode is not None), notes=notes)


def _doubts(
    sheet: Sheet, rows: Rows, order: np.ndarray, step: np.ndarray | None
) -> tuple[str, ...]:
    """Signs that the rows of an id are repeated or out of order."""
    name, followed, notes = sheet.table.name, ~rows.last[:-1], []
    if step is not None:
        copies = followed.copy()
        for column in (step, rows.state, rows.action, np.nan_to_num(rows.reward)):
            copies &= (column[1:] == column[:-1]).reshape(len(copies), column[0].size).all(axis=1)
        if copies.sum() > COPIED_SHARE * len(order):
            reason = f"this row repeats another, as {copies.sum():,} do. Remove the copies."
            raise sheet.error(int(order[copies.argmax() + 1]), reason)
        if copies.any():
            notes.append(f"{name}: rows that repeat another, step and all: {copies.sum():,}.")
    if revived := int((followed & rows.flagged[:-1] & (rows.action[1:] != BLANK)).sum()):
        notes.append(
            f"{name}: an episode's id goes on past its end in {count(revived, 'place')}, and each "
            "is read as a new episode. If rows are repeated or out of order, the result is void: "
            f"see {option('step_column')}."
        )
    return tuple(notes)


def _order(sheet: Sheet, episode: np.ndarray | None, step: np.ndarray | None) -> np.ndarray:
    """Episodes one after another, each in the file's order unless its steps say otherwise."""
    if episode is None:
        return np.arange(len(sheet.labels["action"][0].codes))
    order = np.argsort(episode, kind="stable")
    within = np.diff(episode[order]) == 0
    if step is None:
        return order
    step = np.nan_to_num(step, nan=np.finfo(float).max)  # a closing row may have no step
    if not (within & (step[order][1:] < step[order][:-1])).any():
        return order
    by_step = np.lexsort((step, episode))
    twice = within & (step[by_step][1:] == step[by_step][:-1])
    if twice.any() and "next_state" not in sheet.found:
        name = shown(sheet.found["step"][0].name)
        raise sheet.error(
            int(by_step[twice.argmax() + 1]),
            f"its episode has two rows with this {name}, so their order is not known.",
        )
    return order if twice.any() else by_step


def _of_transitions(rows: Rows, has_ids: bool) -> Arranged:
    marked, stops = bool(rows.last[:-1].any()), rows.last | rows.flagged | rows.cut
    differs = (rows.next_state[:-1] != rows.state[1:]).reshape(len(stops) - 1, rows.state[0].size)
    jumps = np.append(differs.any(axis=1), False) & ~stops
    if jumps.sum() > (1 - CHAINED_SHARE) * (~stops).sum():
        return Arranged(replace(rows, last=stops), False, marked)
    if has_ids and marked:
        return Arranged(replace(rows, last=stops), True, marked, int(jumps.sum()))
    return Arranged(replace(rows, last=stops | jumps), True, marked)


def _of_steps(
    sheet: Sheet, rows: Rows, order: np.ndarray, step: np.ndarray | None, has_ids: bool
) -> Arranged:
    """The next state is the next row's. A row with no action closes its episode."""

    def refuse(bad: np.ndarray, role: str, expected: str) -> None:
        in_file = np.zeros(len(order), bool)
        in_file[order] = bad
        sheet.refuse(in_file, role, expected)

    closing = rows.action == BLANK
    if not has_ids:  # the row above a closing row belongs with it, whatever its step
        rows = replace(rows, last=rows.last & ~np.append(closing[1:], False) | closing)
    refuse(closing & (~rows.last | rows.first), "action", "a label")
    for role in sheet.found.keys() & {"reward", "cost"}:
        expected = "blank or 0, though the row has no action. A reward belongs with its action"
        refuse(closing & (np.nan_to_num(rows.reward) != 0), role, expected)
    closed = np.append(closing[1:], False)
    flagged, cut = (flags | (closed & np.roll(flags, -1)) for flags in (rows.flagged, rows.cut))
    last, gaps = rows.last | flagged | cut | closed, np.zeros(len(order), bool)
    if step is not None:
        strides = np.append(np.diff(step), np.nan)
        # Times may be uneven by nature, so they must be far more regular to show a gap.
        timed = simplified(sheet.found["step"][0].name) not in LOG_SPELLINGS["step"].split()
        if (strides[~last] == 1).sum() >= (0.9 if timed else 0.25) * (~last).sum():
            gaps = ~last & (strides > 1)
    blind = (last & ~closed) | gaps
    following = rows.state[np.arange(len(order)) + ~(blind | closing)]
    whole = replace(rows, next_state=following, flagged=flagged, cut=cut, last=last, blind=blind)
    marked = bool(rows.last[:-1].any() or closing.any())
    return Arranged(whole[~closing], True, marked, int(gaps.sum()))
