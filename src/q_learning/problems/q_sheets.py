"""The forms in which people keep a Q-table, each read as a sheet of values with its labels."""

import os
import re
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from q_learning.errors import InputError, require_memory
from q_learning.problems.arrays import load_array
from q_learning.problems.csv_text import unescaped
from q_learning.problems.files import PARQUET_SUFFIXES, existing_file
from q_learning.problems.headers import HEAD_CHARACTERS, opened, simplified
from q_learning.problems.labels import Labels, plain
from q_learning.problems.problem import Problem
from q_learning.problems.q_labels import action_number, names_actions
from q_learning.text import shown

if TYPE_CHECKING:
    from q_learning.problems.tables import Column, Table

BYTES_A_ROW, BYTES_AN_ENTRY = 150, 24
VALUE_NAMES = ("q", "qvalue", "qvalues", "value", "values", "actionvalue")


@dataclass(frozen=True, eq=False)
class Sheet:
    values: np.ndarray  # floats, NaN where missing; (rows, columns) if the rows have labels
    rows: list[Any] | None = None
    columns: list[Any] | None = None


def read_sheet(source: Any, problem: Problem) -> Sheet:
    model = problem.require_model("Checking a table")
    actions = model.actions
    if isinstance(source, Mapping):
        return _of_dict(source, len(actions))
    if hasattr(source, "columns"):
        return _of_table(_with_index(source), problem)
    if not isinstance(source, str | os.PathLike):
        return Sheet(_floats(source))
    path = existing_file(source)
    if path.suffix.lower() in (".npy", ".npz"):
        return Sheet(_floats(load_array(path)))
    if path.suffix.lower() in PARQUET_SUFFIXES:
        return _of_table(path, problem)
    with opened(path) as file:
        head = file.read(HEAD_CHARACTERS).splitlines()
    if not all(re.fullmatch(r"#.*|[-+.\d einfa]*", line, re.IGNORECASE) for line in head):
        return _of_table(path, problem)
    most = max(problem.world.cells.size if problem.world else model.n_states, 10**6)
    with opened(path) as file, warnings.catch_warnings(action="ignore"):
        try:
            values = np.loadtxt(file, ndmin=2, max_rows=most + 1)
        except ValueError as error:
            raise InputError(f"{path.name}: {str(error).partition(';')[0]:.200}") from None
    if len(values) > most:
        raise InputError(f"{path.name} has more than {most:,} rows, for {model.n_states:,} states.")
    comments = [re.findall(r"[^\s,#]+", line) for line in head if line.startswith("#")]
    return Sheet(values, columns=next((c for c in comments if names_actions(c, actions)), None))


def _floats(source: Any) -> np.ndarray:
    require_memory(BYTES_AN_ENTRY * getattr(source, "size", 0), "A table of that size")
    try:
        return np.asarray(source).astype(float, casting="same_kind")
    except (TypeError, ValueError):
        raise InputError(f"A Q-table must be an array of numbers, got {shown(source)}.") from None


def _of_dict(entries: Mapping[Any, Any], n_actions: int) -> Sheet:
    """``{state: row}``, ``{state: {action: value}}`` or ``{(state, action): value}``."""
    if all(isinstance(entry, Mapping) for entry in entries.values()):
        triples = [(key, *item) for key, entry in entries.items() for item in entry.items()]
    elif (values := _floats(list(entries.values()))).shape == (len(entries), n_actions):
        return Sheet(values, rows=list(map(plain, entries)))
    elif values.ndim == 1 and all(isinstance(key, tuple) and len(key) == 2 for key in entries):
        triples = [(*key, value) for key, value in entries.items()]
    else:
        triples = []
    if not triples:
        raise InputError(f"A dict must give each state {n_actions} values, or each pair one.")
    states, actions, numbers = zip(*triples, strict=True)
    return _pivoted(plain(states), plain(actions), _floats(numbers))


def _pivoted(states: Sequence[Any], actions: Sequence[Any], values: np.ndarray) -> Sheet:
    """A sheet from one entry a row."""
    if values.ndim != 1:
        raise InputError("Each entry of a Q-table must be one number.")
    rows, columns = list(dict.fromkeys(states)), list(dict.fromkeys(actions))
    require_memory(32.0 * len(rows) * len(columns), "A table of so many states and actions")
    row, column = (
        np.fromiter(map({label: k for k, label in enumerate(distinct)}.get, labels), np.int64)
        for distinct, labels in ((rows, states), (columns, actions))
    )
    places = row * len(columns) + column
    for entry in np.flatnonzero(np.bincount(places)[places] > 1)[:1]:
        raise InputError(
            f"The table gives state {shown(states[entry])}, action {shown(actions[entry])} more "
            "than once."
        )
    sheet = np.full((len(rows), len(columns)), np.nan)
    sheet.flat[places] = values
    return Sheet(sheet, rows, columns)


def _with_index(frame: Any) -> Any:
    """A pandas frame with its index as columns, unless that only counts the rows."""
    index = getattr(frame, "index", None)
    if index is None or any(index.names) or list(index) == list(range(len(frame))):
        return frame
    return frame.reset_index()


def _of_table(source: Any, problem: Problem) -> Sheet:
    from q_learning.problems.table_sources import open_table

    with open_table(source, VALUE_NAMES) as table:
        table.require_room(BYTES_A_ROW + BYTES_AN_ENTRY * len(table.columns))
        action = table.find("action", spellings="action actions | a")
        value = [each for each in table.columns if simplified(each.name) in VALUE_NAMES]
        actions = problem.require_model("Checking a table").actions
        if not action or len(value) != 1 or _action_columns(table, actions):
            return _of_wide_table(table, problem)
        others = [each for each in table.columns if each.name and each not in (*action, *value)]
        if not (state := table.find("state") or others):
            raise InputError(f"{table.name} has no state column. {table.described()}")
        labels, values = _read(table, {"state": state, "action": action}, value)
        return _pivoted(labels["state"], labels["action"], values[:, 0])


def _action_columns(table: "Table", actions: Labels) -> "list[Column]":
    """The columns whose headers name the actions, if each action has one."""
    if table.layout and not table.layout.has_header:
        return []
    found = [each for each in table.columns if action_number(each.name, actions) is not None]
    return found if names_actions([each.name for each in found], actions) else []


def _of_wide_table(table: "Table", problem: Problem) -> Sheet:
    """A column an action: those so headed, else the last A. Columns before them name the state."""
    model = problem.require_model("Checking a table")
    actions = model.actions
    headed = not table.layout or table.layout.has_header
    top = dict(zip(table.columns, table.cells_at(0, table.columns), strict=True))
    columns = list(table.columns)
    while len(columns) > len(actions) and not (top[columns[-1]] or (headed and columns[-1].name)):
        columns.pop()
    if len(columns) < len(actions):
        raise InputError(
            f"{table.name} has {len(columns)} columns, for {len(actions)} actions. Give a column "
            "an action, or the columns state, action and value."
        )
    value = _action_columns(table, actions) or columns[-len(actions) :]
    state = [each for each in columns if simplified(each.name) == "state"]
    state = state or columns[: columns.index(value[0])]
    labels, values = _read(table, {"state": state} if state else {}, value)
    rows, first = labels.get("state"), [(top[each] or "").strip() for each in value]
    # A first line of numbers, such as pandas' 0,1,2,3, may be the header.
    maybe_header = not headed and _could_be_header(first, actions)
    if rows is None:
        values, is_header = _positioned(values, table.filled_rows(), maybe_header, problem)
    else:
        corner = rows[0]
        named = re.search(r"\d", str(corner)) or model.states.find(corner) is not None
        is_header = maybe_header and not named and len(rows) > 1
        values, rows = values[is_header:], rows[is_header:]
    if headed:
        return Sheet(values, rows, [unescaped(each.name) for each in value])
    return Sheet(values, rows, first if is_header else None)


def _could_be_header(first: list[str], actions: Labels) -> bool:
    texts = sorted(first)
    return texts == sorted(actions.texts()) or first == [str(k) for k in range(len(first))]


def _positioned(
    values: np.ndarray, filled: np.ndarray, maybe_header: bool, problem: Problem
) -> tuple[np.ndarray, bool]:
    """Rows with no labels, without their header if they have one; and whether they do.

    A row of NaN is saved as an empty row, so empty rows keep their places if the count then fits.
    """
    n_states = problem.require_model("Checking a table").n_states
    fits = {n_states, problem.world.cells.size if problem.world else n_states}
    spaced = np.full((len(filled), values.shape[1]), np.nan)
    spaced[filled] = values
    for rows in (spaced, values):
        if maybe_header and len(rows) - 1 in fits:
            return np.delete(rows, np.argmax(filled) if rows is spaced else 0, axis=0), True
        if len(rows) in fits:
            return rows, False
    return values[maybe_header:], maybe_header


def _read(
    table: "Table", labelled: "dict[str, list[Column]]", value: "list[Column]"
) -> tuple[dict[str, list[Any]], np.ndarray]:
    """Each row's labels by role, and the ``(rows, len(value))`` values."""
    from q_learning.problems.table_columns import read_arrays

    table.settle_mark(value)
    expressions = [table.number(column) for column in value]
    spelled, numbers = read_arrays(table, labelled, expressions)
    for column, sql, array in zip(value, expressions, numbers, strict=True):
        unreadable = f"{sql} IS NULL AND NOT {table.blank(column)}"
        if np.isnan(array).any() and (row := table.first_row(unreadable)) is not None:
            raise InputError(f"{table.place(row)}: {table.unreadable(row, column)}")
    labels = {}
    for role, columns in spelled.items():
        parts = []
        for codes, cells in (column.distinct() for column in columns):
            cells = [unescaped(cell) if isinstance(cell, str) else cell for cell in cells]
            parts.append([cells[code] for code in codes.tolist()])
        joined = (",".join(map(str, row)) for row in zip(*parts, strict=True))
        labels[role] = parts[0] if len(parts) == 1 else list(joined)
    return labels, np.column_stack(numbers)
