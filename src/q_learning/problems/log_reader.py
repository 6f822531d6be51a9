"""Read one or several logs, of either shape, into one ``Log`` with one set of labels."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any

import numpy as np

from q_learning.errors import InputError
from q_learning.problems.files import as_list
from q_learning.problems.labels import Labels
from q_learning.problems.log import Log, Steps
from q_learning.problems.log_censoring import completed
from q_learning.problems.log_columns import Found, find_log_columns, log_header_names
from q_learning.problems.log_ends import flagged_ends, settled_ends
from q_learning.problems.log_episodes import Rows, arranged
from q_learning.problems.log_files import in_order_of, refuse_repeats, refuse_split_episodes
from q_learning.problems.log_minari import is_minari, minari_columns
from q_learning.problems.log_options import LogOptions
from q_learning.problems.log_sheets import (
    STATE_ROLES,
    CountedSheet,
    Sheet,
    count_sheet,
    paid_role,
    read_sheet,
    refuse_features,
    settle_dates,
)
from q_learning.problems.log_states import look_real
from q_learning.problems.shared_labels import shared_labels
from q_learning.problems.spellings import BLANK
from q_learning.problems.table_sources import open_table
from q_learning.problems.tables import Table
from q_learning.settings import option
from q_learning.text import listed, shown

COUNTED_ROWS = 2_000_000
"""A log of labelled states with more rows than this is counted as it is read, if it can be."""
MAX_FILES = 1000
LARGEST_REWARD = 1e30

Codes = dict[Sheet, dict[str, np.ndarray]]


@dataclass(frozen=True, eq=False)
class _Part:
    """What one file holds."""

    steps: Steps
    censored: np.ndarray  # the episode went on, and the next state is not logged
    starts: np.ndarray | None
    notes: list[str]


def read_log(
    sources: Any,
    options: LogOptions | None = None,
    unlabeled: Any = None,
    real: bool | None = None,
    need_rewards: bool = True,
) -> Log:
    """Read a file, a data frame, a Minari dataset, or a list of them.

    ``real`` says whether states are features rather than labels. By default the first log shows it.
    """
    options, labelled = options or LogOptions(), as_list(sources)
    everything = [*labelled, *as_list(unlabeled)]
    if not labelled or len(everything) > MAX_FILES:
        raise InputError(f"Name from 1 to {MAX_FILES:,} logs, the first with rewards.")
    refuse_repeats(everything)
    with ExitStack() as stack:
        tables = [_opened(stack, everything[0], options, None)]
        tables += [_opened(stack, source, options, tables[0]) for source in everything[1:]]
        found = [
            find_log_columns(table, options, k < len(labelled), need_rewards)
            for k, table in enumerate(tables)
        ]
        found = [in_order_of(found[0], each) for each in found]
        if len(paid := {paid_role(each) for each in found[: len(labelled)]}) > 1:
            raise InputError("Some of the logs have rewards and others have costs.")
        real = look_real(tables[0], found[0]["state"]) if real is None else real
        files = [_sheets(*file, real, options) for file in zip(tables, found, strict=True)]
        states, actions, codes = _coded([sheet for file in files for sheet in file], real, options)
        refuse_split_episodes([(file[0], codes[file[0]]) for file in files])
        parts = [_part(file, codes, len(states or ()), options) for file in files]
    own, extra = parts[: len(labelled)], parts[len(labelled) :]
    starts = [part.starts for part in own if part.starts is not None]
    name = tables[0].name + (f" and {len(labelled) - 1:,} more" if labelled[1:] else "")
    steps, notes = _joined(own, name)
    unpaid, more = _joined(extra, "The unlabeled rows") if extra else (None, [])
    return Log(
        name,
        states,
        actions,
        steps,
        unpaid,
        np.sum(starts, axis=0) if starts else None,
        costs="cost" in paid,
        columns=tuple((role, listed([c.name for c in cs])) for role, cs in found[0].items()),
        notes=tuple(dict.fromkeys(notes + more)),
        state_columns=tuple(column.name for column in found[0]["state"]),
    )


def _opened(stack: ExitStack, source: Any, options: LogOptions, beside: Table | None) -> Table:
    name, source = minari_columns(source) if is_minari(source) else (None, source)
    table = stack.enter_context(
        open_table(source, log_header_names(options), options.decimal, beside)
    )
    table.name = name or table.name
    return table


def _sheets(table: Table, found: Found, real: bool, options: LogOptions) -> list[Sheet]:
    """A file's rows; or its first rows, and counts of all."""
    flagged = "end" in found or not (
        options.ends == "terminal" or found.keys() & {"episode", "step"}
    )
    countable = not real and "next_state" in found and flagged and options.time_limit is None
    if countable and table.size > COUNTED_ROWS:
        head = read_sheet(table, found, real, head=True)
        return [head, count_sheet(head)]
    return [read_sheet(table, found, real)]


def _coded(
    sheets: list[Sheet], real: bool, options: LogOptions
) -> tuple[Labels | None, Labels, Codes]:
    """The labels of all the sheets together, and each sheet's columns as their numbers."""
    codes: Codes = {sheet: dict(sheet.features) for sheet in sheets}

    def shared(among: list[Sheet], roles: Sequence[str], fold_case: bool) -> Labels:
        result = shared_labels(among, roles, fold_case)
        if result.merged and options.letter_case is None:
            one, other = map(shown, result.merged[0])
            raise InputError(
                f"The {roles[0]}s {one} and {other} differ only in letter case. Name "
                f"{option('letter_case')} ignore if they are one, or keep if they are two."
            )
        for sheet, numbers in zip(among, result.codes, strict=True):
            codes[sheet] |= numbers
        return result.labels

    fold_case = options.letter_case != "keep"
    if real and len({sheet.features["state"].shape[1] for sheet in sheets}) > 1:
        raise InputError("The logs' states have different numbers of features.")
    states = None if real else shared(sheets, STATE_ROLES, fold_case)
    actions = shared(sheets, ["action"], fold_case)
    if with_ids := [sheet for sheet in sheets if "episode" in sheet.labels]:
        shared(with_ids, ["episode"], options.letter_case == "ignore")
    return states, actions, codes


def _checked_rows(sheet: Sheet, codes: dict[str, np.ndarray]) -> Rows:
    state, action = codes["state"], codes["action"]
    none = np.zeros(len(action), bool)
    flags = {role: sheet.numbers.get(role, none) for role in ("end", "truncated")}
    for role, values in flags.items():
        sheet.refuse(np.isnan(values), role, "true or false")
    flagged, cut = (values == 1 for values in flags.values())
    acting = ~none if "next_state" in codes else action != BLANK
    following, blind = codes.get("next_state", state), none
    if state.ndim == 1:
        sheet.refuse(state == BLANK, "state", "a label")
        sheet.refuse((blind := following == BLANK) & ~flagged & ~cut, "next_state", "a label")
    else:
        refuse_features(sheet, "state", ~none)
        if "next_state" in codes:
            blind = ~np.isfinite(following).all(axis=1)
            refuse_features(sheet, "next_state", ~flagged & ~cut)
    following = np.where(blind if state.ndim == 1 else blind[:, None], state, following)
    sheet.refuse(acting & (action == BLANK), "action", "a label")
    if "episode" in codes:
        sheet.refuse(codes["episode"] == BLANK, "episode", "a label")
    if "step" in sheet.numbers:
        settle_dates(sheet, codes.get("episode"))
        expected = "a number, or a date that reads one way only, such as 2025-12-31 23:59"
        sheet.refuse(acting & np.isnan(sheet.numbers["step"]), "step", expected)
    reward = np.full(len(action), np.nan)
    if paid := paid_role(sheet.found):
        reward = 0 - sheet.numbers[paid] if paid == "cost" else sheet.numbers[paid] + 0.0
        try:
            sheet.refuse(acting & np.isnan(reward), paid, "a number")
        except InputError as error:
            advice = f"Rows with no {paid} go in a file of their own, under {option('unlabeled')}."
            raise InputError(f"{error} {advice}" if "is empty" in str(error) else error) from None
        sheet.refuse(abs(reward) > LARGEST_REWARD, paid, f"within {LARGEST_REWARD:g} of 0")
    return Rows(state, action, reward, following, flagged, cut, none, blind)


def _part(file: list[Sheet], codes: Codes, n_states: int, options: LogOptions) -> _Part:
    sheet, name = file[0], file[0].table.name
    found = arranged(sheet, _checked_rows(sheet, codes[sheet]), codes[sheet].get("episode"))
    rows, (ends, notes) = found.rows, settled_ends(sheet, found, options)
    starts = None
    if n_states and found.ordered and (rows.first.sum() > 1 or ends.any()):
        starts = np.bincount(rows.state[rows.first], minlength=n_states)
    first = rows.first if found.ordered and not found.gaps else None
    counts = spread = None
    if isinstance(counted := file[-1], CountedSheet):
        rows, first = _checked_rows(counted, codes[counted]), None
        ends = flagged_ends(counted, rows) & (options.ends != "cut")
        counts, spread = counted.numbers["rows"].astype(np.int64), _spread(counted)
    if n_states and (counts is not None or not found.ordered):
        balance = _starts_by_balance(rows, counts, n_states)
        starts = starts if balance is None else balance
    if found.gaps:
        notes.append(f"{name}: rows seem to be missing in {found.gaps:,} places within episodes.")
    steps = Steps(
        rows.state, rows.action, rows.reward, rows.next_state, ends, first, counts, spread
    )
    return _Part(steps, rows.blind & ~ends, starts, [*notes, *found.notes, *sheet.notes()])


def _joined(parts: list[_Part], name: str) -> tuple[Steps, list[str]]:
    censored = np.concatenate([part.censored for part in parts])
    steps, notes = completed(Steps.joined([part.steps for part in parts]), censored, name)
    return steps, [*(note for part in parts for note in part.notes), *notes]


def _spread(sheet: CountedSheet) -> np.ndarray | None:
    if "scatter" not in sheet.numbers:
        return None
    scatter, low, high = (sheet.numbers[name] for name in ("scatter", "low", "high"))
    return np.column_stack([scatter, *((-high, -low) if "cost" in sheet.found else (low, high))])


def _starts_by_balance(rows: Rows, counts: np.ndarray | None, n_states: int) -> np.ndarray | None:
    """In whole episodes, in any order, a state is left once more than entered for each start."""
    weights = np.ones(len(rows.cut)) if counts is None else counts
    going = ~(rows.flagged | rows.cut)
    surplus = np.bincount(rows.state, weights, n_states)
    surplus -= np.bincount(rows.next_state, weights * going, n_states)
    # The last episode may be unfinished, and a few cuts may have no flag.
    whole = not going.all() and -surplus.clip(max=0).sum() <= 1 + 0.01 * surplus.sum()
    return surplus.clip(0).astype(np.int64) if whole else None
