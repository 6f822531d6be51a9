"""A model from a long table: one transition a row, and perhaps the rewards in their own file."""

from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any

import numpy as np

from q_learning.errors import InputError
from q_learning.problems.ends import with_ends
from q_learning.problems.headers import simplified
from q_learning.problems.model import ROW_SUM_TOLERANCE, TabularModel, require_model_memory
from q_learning.problems.options import ProblemOptions, TableOptions
from q_learning.problems.shared_labels import Shared, shared_labels
from q_learning.problems.spellings import BLANK
from q_learning.problems.table_columns import (
    LABEL_ROLES,
    ROLES,
    Columns,
    find_columns,
    header_names,
    read_columns,
)
from q_learning.problems.table_sources import open_table
from q_learning.problems.tables import Table
from q_learning.settings import option
from q_learning.text import listed, shown

BYTES_A_ROW = 200
"""The most memory that loading takes, for each row of the table."""
OPTIONS = (
    *TableOptions.names(),
    "probability_column",
    "rewards",
    "missing_reward",
    "start",
    "goal",
)


@dataclass(frozen=True, eq=False)
class Keys:
    """The labels of the transitions and the rewards file together, and each row's numbers."""

    states: Shared
    actions: Shared
    transitions: dict[str, np.ndarray]  # by role
    rewards: dict[str, np.ndarray]

    @classmethod
    def of(cls, rows: Columns, paid: Columns | None, fold_case: bool) -> "Keys":
        files = [rows, paid] if paid else [rows]
        states = shared_labels(files, ("state", "next_state"), fold_case)
        actions = shared_labels(files, ("action",), fold_case)
        codes = [one | other for one, other in zip(states.codes, actions.codes, strict=True)]
        return cls(states, actions, codes[0], codes[1] if paid else {})


def model_from_table(source: Any, **options: Any) -> TabularModel:
    """Read a model from a CSV or Parquet file, a data frame or a dict of columns.

    A row holds a state, an action, a next state, a probability, a reward or a cost, and perhaps an
    end flag. A state that has no row of its own is terminal. The keywords are ``state_column`` and
    its like, ``rewards`` (a second table, by state, pair or transition), ``missing_reward``,
    ``decimal``, ``letter_case``, ``start`` and ``goal``.
    """
    return read_model(source, ProblemOptions.of(options))[0]


def read_model(source: Any, options: ProblemOptions) -> tuple[TabularModel, list[str]]:
    """The model, and notes on how its table was read."""
    options.allow_only("a table", *OPTIONS)
    if options.missing_reward is not None and options.rewards is None:
        raise InputError(f"{option('missing_reward')} needs {option('rewards')}.")
    with ExitStack() as stack:
        tables = [
            stack.enter_context(open_table(each, header_names(options), options.decimal))
            for each in ([source] if options.rewards is None else [source, options.rewards])
        ]
        for table in tables:
            table.require_room(BYTES_A_ROW)
        rows = _transition_columns(tables[0], options)
        paid = _reward_columns(tables[1], options) if tables[1:] else None
        model, notes = _in_either_case(rows, paid, options)
        notes += rows.notes() + (paid.notes() if paid else [])
    return with_ends(model, options.start, options.goal), notes


def _transition_columns(table: Table, options: ProblemOptions) -> Columns:
    named = {role: getattr(options, f"{role}_column") for role in ROLES}
    if separate := options.rewards is not None:
        named |= {"reward": None, "cost": None}
    found = find_columns(table, named)
    for role in LABEL_ROLES:
        if role not in found:
            raise table.missing(role)
    if len(found["state"]) != len(found["next_state"]):
        raise InputError(
            f"{option('state_column')} and {option('next_state_column')} must name equally many "
            "columns."
        )
    paid = found.get("reward") or found.get("cost")
    if paid and separate:
        raise InputError(
            f"{table.name} has a column {shown(paid[0].name)}, and {option('rewards')} names "
            "other rewards. Keep one of the two."
        )
    if not paid and not separate:
        raise InputError(
            f"{table.name} has no reward or cost column. {table.described()} Name "
            f"{option('reward_column')}, {option('cost_column')} or a file of {option('rewards')}."
        )
    return read_columns(table, found)


def _reward_columns(table: Table, options: ProblemOptions) -> Columns:
    """The options that name the transitions' columns hold here too, where those columns exist."""
    present = {simplified(column.name) for column in table.columns}
    named = {"reward": options.reward_column, "cost": options.cost_column}
    for role in LABEL_ROLES:
        name = getattr(options, f"{role}_column")
        shared = name and {simplified(part) for part in name.split(",")} <= present
        named[role] = name if shared and name not in named.values() else None
    found = find_columns(table, named)
    if not found.keys() & {"reward", "cost"}:
        raise table.missing("reward")
    if not found.keys() & set(LABEL_ROLES):
        raise table.missing("state")
    return read_columns(table, found)


def _in_either_case(
    rows: Columns, paid: Columns | None, options: ProblemOptions
) -> tuple[TabularModel, list[str]]:
    """Take ``Low`` and ``low`` for one label, unless the rows show that they are two."""
    keys = Keys.of(rows, paid, fold_case=options.letter_case != "keep")
    merged = keys.states.merged + keys.actions.merged
    if not merged or options.letter_case:
        return _built(rows, paid, keys, options)
    exact = Keys.of(rows, paid, fold_case=False)
    if keys.states.merged and _stand_alone(exact, keys.states.merged):
        return _built(rows, paid, exact, options)
    try:
        model, notes = _built(rows, paid, keys, options)
    except InputError:
        return _built(rows, paid, exact, options)
    return model, [
        f"Labels that differ only in letter case, such as {shown(merged[0][0])} and "
        f"{shown(merged[0][1])}, are read as one, unless {option('letter_case')} is keep.",
        *notes,
    ]


def _stand_alone(exact: Keys, pairs: list[tuple[str, str]]) -> bool:
    """Whether two such states both have rows of their own and are both led to."""
    whole = set(np.intersect1d(exact.transitions["state"], exact.transitions["next_state"]))
    return all(exact.states.labels.find(text) in whole for pair in pairs for text in pair)


def _built(
    rows: Columns, paid: Columns | None, keys: Keys, options: ProblemOptions
) -> tuple[TabularModel, list[str]]:
    state, action, next_state = (keys.transitions[role] for role in LABEL_ROLES)
    ends = rows.numbers.get("end", np.zeros(1))
    rows.refuse(state == BLANK, "state", "a label")
    rows.refuse(action == BLANK, "action", "a label")
    rows.refuse(np.isnan(ends), "end", "true or false")
    if (nowhere := next_state == BLANK).any():
        rows.refuse(nowhere & (ends == 0), "next_state", "a label")
        next_state = np.where(nowhere, state, next_state)
    probability = rows.numbers.get("probability", np.ones(1))
    rows.refuse(np.isnan(probability), "probability", "a number")
    rows.refuse((probability < 0) | (probability > 1 + ROW_SUM_TOLERANCE), "probability", "0 to 1")

    states, actions = keys.states.labels, keys.actions.labels
    require_model_memory(len(states), len(actions), len(state))
    if paid is None:
        reward = _rewards(rows, probability > 0)
    else:
        reward = _joined_rewards(rows, paid, keys, probability > 0, options.missing_reward)
    notes = _check_sums(rows, state.astype(np.int64) * len(actions) + action, probability, reward)
    model = TabularModel.from_transitions(
        *(state, action, next_state, probability, reward, ends == 1),
        states=states,
        actions=actions,
        costs="cost" in (paid or rows).numbers,
    )
    if (terminal := np.flatnonzero(model.terminal)).size:
        names = listed([states[number] for number in terminal[:10]], len(terminal))
        notes.append(f"These states have no action of their own, so they are terminal: {names}.")
    return model, notes


def _rewards(file: Columns, needed: np.ndarray) -> np.ndarray:
    """A file's rewards, or its costs negated. -inf marks an action as unavailable."""
    role = "cost" if "cost" in file.numbers else "reward"
    values = 0 - file.numbers[role] if role == "cost" else file.numbers[role]
    file.refuse(np.isnan(values) & needed, role, "a number")
    file.refuse((values == np.inf) & needed, role, "finite")
    return values


def _joined_rewards(
    rows: Columns, paid: Columns, keys: Keys, needed: np.ndarray, missing: float | None
) -> np.ndarray:
    """Each transition's reward, looked up by whichever labels the rewards file has."""
    _refuse_strangers(rows, paid, keys)
    values = _rewards(paid, np.ones(1, bool))
    wanted, offered = np.zeros(1, np.int64), np.zeros(1, np.int64)
    for role, numbers in keys.rewards.items():
        size = len((keys.actions if role == "action" else keys.states).labels) + 1
        wanted, offered = wanted * size + keys.transitions[role] + 1, offered * size + numbers + 1
    distinct, firsts, places = np.unique(offered, return_index=True, return_inverse=True)
    for row in np.flatnonzero(values != values[firsts][places])[:1]:
        earlier = paid.table.place(firsts[places[row]])
        raise paid.error(row, f"this contradicts {earlier}.")
    found = np.minimum(np.searchsorted(distinct, wanted), len(distinct) - 1)
    absent = distinct[found] != wanted
    if missing is None and (lacking := absent & needed).any():
        raise rows.error(
            int(lacking.argmax()),
            f"{paid.table.name} has no row for this. Add one, or name {option('missing_reward')}.",
        )
    if list(keys.rewards) == ["state"]:
        lost = ~np.isin(keys.rewards["state"], keys.transitions["state"]) & (values != 0)
        for row in np.flatnonzero(lost)[:1]:
            raise paid.error(
                row,
                "a state's reward is paid on leaving it, and nothing leaves this one. To pay "
                "rewards on arrival, call the column next_state.",
            )
    sign = -1 if "cost" in paid.numbers else 1
    return np.where(absent, sign * (missing or 0.0), values[firsts][found])


def _refuse_strangers(rows: Columns, paid: Columns, keys: Keys) -> None:
    """Refuse a label that only the rewards file has."""
    for role, numbers in keys.rewards.items():
        roles = ["action"] if role == "action" else ["state", "next_state"]
        known = np.zeros(len((keys.actions if role == "action" else keys.states).labels) + 1, bool)
        for each in roles:
            known[keys.transitions[each]] = True
        known[BLANK] = False
        paid.refuse(~known[numbers], role, f"among the {roles[0]}s of {rows.table.name}")


def _check_sums(
    rows: Columns, pairs: np.ndarray, probability: np.ndarray, reward: np.ndarray
) -> list[str]:
    """Refuse a pair whose probabilities are far from 1 in all; note one that is merely rounded."""
    sums = np.bincount(pairs, np.broadcast_to(probability, pairs.shape))
    sums[pairs[(reward == -np.inf) & (probability > 0)]] = 0
    gaps = np.where(sums > 0, abs(sums - 1), 0)
    if not (off := gaps > ROW_SUM_TOLERANCE).any():
        if gaps.max() <= 1e-6:
            return []
        reason = (
            f"this pair's probabilities add up to {sums[gaps.argmax()]:.6g}, the furthest from 1. "
            "Every pair's are rescaled, so check that no row is missing."
        )
        return [str(rows.error(int((pairs == gaps.argmax()).argmax()), reason))]
    row = int(off[pairs].argmax())
    if "probability" in rows.found:
        raise rows.error(row, f"this pair's probabilities add up to {sums[pairs[row]]:.6g}, not 1.")
    raise rows.error(
        row,
        f"this pair has {sums[pairs[row]]:,.0f} rows, and there is no probability column. Name "
        f"{option('probability_column')}; or if this is a log of decisions, use fit.",
    )
