"""From the cells of a table to labels: ``457``, ``457.0`` and `` 457`` are one state."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal
from itertools import chain
from typing import Any

import numpy as np

from q_learning.errors import InputError
from q_learning.problems.csv_text import unescaped
from q_learning.problems.labels import Labels
from q_learning.text import shown

BLANK = -1
"""The code of an empty cell."""

# A leading zero marks a code such as 007, which stays text.
_NUMBER = re.compile(r"[-+]?((0|[1-9]\d{0,30})(\.\d{0,30})?|\.\d{1,30})([eE][-+]?\d{1,2})?", re.A)
_WHOLE_WITH_COMMA = re.compile(r"(-?(?:0|[1-9]\d{0,17})),00?", re.A)
_THOUSANDS_WITH_POINT = re.compile(r"-?[1-9]\d{0,2}\.\d{3}", re.A)
_INTEGER_KINDS = {
    f"{sign}{size}" for sign in ("", "u") for size in ("tinyint", "smallint", "integer")
} | {"bigint"}


@dataclass(frozen=True, eq=False)
class Spelled:
    """A column of labels as the table has it: row ``i`` reads ``spellings[codes[i]]``.

    A column of whole numbers has no spellings, and its codes are the numbers themselves.
    """

    codes: np.ndarray
    spellings: list[Any] | None = None

    def distinct(self) -> tuple[np.ndarray, list[Any]]:
        """Each row's place in the list of distinct values, and that list."""
        if self.spellings is not None:
            return self.codes, self.spellings
        values, (codes,) = _ranked([self.codes])
        return codes, values.tolist()


@dataclass(frozen=True, eq=False)
class Coded:
    """Columns that share one set of labels, such as states and next states."""

    labels: Labels
    codes: list[np.ndarray]  # for each column, each row's label number, or BLANK
    merged: list[tuple[str, str]]  # spellings taken for one label although their case differs


def spelled(connection: Any, table: str, column: str, kind: str) -> Spelled:
    """Fetch a column of a stored DuckDB table, making a Python object only of distinct values."""
    whole = column if kind in _INTEGER_KINDS else f"try_cast({column} AS BIGINT)"
    exact = {"varchar": f"{whole}::VARCHAR = {column}", "double": f"{whole} = {column}"}
    if kind in _INTEGER_KINDS or kind in exact:
        checked = f"CASE WHEN {exact.get(kind, 'true')} THEN {whole} END"
        for limit in ("LIMIT 100", ""):
            numbers = connection.sql(f"SELECT {checked} AS n FROM {table} {limit}").fetchnumpy()[
                "n"
            ]
            if np.ma.is_masked(numbers):
                break
        else:
            return Spelled(np.asarray(numbers, np.int64))
    connection.execute(
        f"CREATE OR REPLACE TEMP TABLE seen AS SELECT {column} AS spelling FROM {table} "
        "GROUP BY ALL ORDER BY min(rowid)"
    )
    pairs = connection.sql(
        f"SELECT {table}.rowid AS place, seen.rowid::INTEGER AS code FROM {table} "
        f"JOIN seen ON {column} IS NOT DISTINCT FROM spelling"
    ).fetchnumpy()
    codes = np.empty(len(pairs["code"]), np.int32)
    codes[pairs["place"]] = pairs["code"]
    # Times and the like are kept as their text, which is how every output shows them.
    native = kind in {*_INTEGER_KINDS, "varchar", "double", "boolean", "list", "array"}
    spellings = connection.sql(f"SELECT spelling{'' if native else '::VARCHAR'} FROM seen")
    cells = [spelling for (spelling,) in spellings.fetchall()]
    return Spelled(codes, list(map(_hashable, cells)) if kind in ("list", "array") else cells)


def _hashable(cell: Any) -> Any:
    if isinstance(cell, list | tuple):
        return tuple(map(_hashable, cell))
    return str(cell) if isinstance(cell, dict) else cell


def coded(
    columns: Sequence[Spelled], *, fold_case: bool = False, decimal_comma: bool = False
) -> Coded:
    """Give columns one set of labels: in order if all are numbers, else as they first appear."""
    if all(column.spellings is None for column in columns):
        values, codes = _ranked([column.codes for column in columns])
        return Coded(_number_labels(values), codes, [])
    distinct = [column.distinct() for column in columns]
    cells = dict.fromkeys(chain.from_iterable(spellings for _, spellings in distinct))
    groups: dict[Any, list[Any]] = {}
    for cell in cells:
        if (key := _key(cell, fold_case, decimal_comma)) is not None:
            groups.setdefault(key, []).append(cell)
    for key in [key for key in groups if type(key) is str and "," in key]:
        if (match := _WHOLE_WITH_COMMA.fullmatch(key)) and int(match[1]) in groups:
            groups[int(match[1])] += groups.pop(key)
    _refuse_versions(groups)
    if all(type(key) in (int, Decimal) and abs(key) < 2**63 for key in groups) and (
        labels := _sorted_numbers(groups)
    ):
        groups = dict(sorted(groups.items()))
    else:
        counts = _row_counts(distinct) if len(groups) < len(cells) else Counter()
        labels = Labels([_label(group, counts) for group in groups.values()])
    numbers = {cell: number for number, group in enumerate(groups.values()) for cell in group}
    codes = [
        np.array([numbers.get(cell, BLANK) for cell in spellings], np.int32)[places]
        for places, spellings in distinct
    ]
    return Coded(labels, codes, _case_pairs(groups) if fold_case else [])


def combined(parts: Sequence[Coded]) -> Coded:
    """Labels that are tuples, from one ``Coded`` for each place in the tuple."""
    if len(parts) == 1:
        return parts[0]
    codes = [np.zeros(len(column), np.int64) for column in parts[0].codes]
    members = np.empty((1, 0), np.int64)  # each tuple so far, as the label numbers of its parts
    for part in parts:
        size = len(part.labels) + 1
        keys = [
            known.astype(np.int64) * size + new + 1
            for known, new in zip(codes, part.codes, strict=True)
        ]
        values, codes = _ranked(keys)
        members = np.column_stack([members[values // size], values % size - 1])
    full = (members != BLANK).all(axis=1)
    numbers = np.where(full, np.cumsum(full) - 1, BLANK)
    choices = [list(part.labels) for part in parts]
    columns = [[labels[k] for k in members[full, at].tolist()] for at, labels in enumerate(choices)]
    whole = all(type(label) is int for labels in choices for label in labels)
    return Coded(
        Labels(np.array(columns).T if whole else zip(*columns, strict=True)),
        [numbers[column] for column in codes],
        [pair for part in parts for pair in part.merged],
    )


def _ranked(columns: list[np.ndarray]) -> tuple[np.ndarray, list[np.ndarray]]:
    """The sorted distinct integers of several arrays, and each entry's place among them."""
    low, high = min(int(c.min()) for c in columns), max(int(c.max()) for c in columns)
    if high - low > 4 * sum(map(len, columns)):
        values, places = np.unique(np.concatenate(columns), return_inverse=True)
        return values, np.split(places, np.cumsum([len(column) for column in columns[:-1]]))
    shifted = [column - low if low else column for column in columns]
    present = np.zeros(high - low + 1, bool)
    for column in shifted:
        present[column] = True
    if not present.all():
        ranks = np.cumsum(present) - 1
        shifted = [ranks[column] for column in shifted]
    return np.flatnonzero(present) + low, shifted


def _number_labels(values: np.ndarray) -> Labels:
    """Sorted distinct integers, as a range if they have no gap."""
    first, last = int(values[0]), int(values[-1])
    return Labels(range(first, last + 1) if last - first + 1 == len(values) else values)


def _sorted_numbers(keys: Any) -> Labels | None:
    """None if there are none, or if float64 could not tell them apart."""
    if keys and all(type(key) is int for key in keys):
        return _number_labels(np.array(sorted(keys)))
    values = np.unique(np.array(list(keys), float))
    return Labels(values) if 0 < len(values) == len(keys) else None


def _key(cell: Any, fold_case: bool, decimal_comma: bool) -> Any:
    """What all spellings of one label share: an int, a Decimal or text. None for a blank."""
    if type(cell) is str and cell.isascii() and cell[:1].isalpha():  # the usual case, quickly
        return cell.rstrip().lower() if fold_case else cell.rstrip()
    if cell is None or cell != cell:
        return None
    if isinstance(cell, tuple):
        return tuple(_key(part, fold_case, decimal_comma) for part in cell)
    if not (text := str(cell).strip()):
        return None
    if _NUMBER.fullmatch(text) and not (decimal_comma and _THOUSANDS_WITH_POINT.fullmatch(text)):
        number = Decimal(text)
        return int(number) if number == int(number) else number
    text = unicodedata.normalize("NFC", unescaped(str(cell)))
    if text[:1] in ("(", "["):
        text = re.sub(r",\s+", ",", text)
    return text.casefold() if fold_case else text


def _row_counts(distinct: list[tuple[np.ndarray, list[Any]]]) -> Counter[Any]:
    counts: Counter[Any] = Counter()
    for places, spellings in distinct:
        counts.update(dict(zip(spellings, np.bincount(places).tolist(), strict=True)))
    return counts


def _label(group: list[Any], counts: Counter[Any]) -> Any:
    """The shortest spelling, and of those the commonest."""
    cell = group[0]
    if len(group) > 1:
        cell = min(group, key=lambda cell: (len(str(cell).strip()), -counts[cell]))
    return unescaped(cell) if isinstance(cell, str) else cell


def _refuse_versions(groups: dict[Any, list[Any]]) -> None:
    for key, group in groups.items():
        if type(key) is Decimal and len(group) > 1:
            texts = sorted(
                {text for cell in group if "e" not in (text := str(cell).strip().lower())}
            )
            if len(texts) > 1 and texts[1].startswith(texts[0]):
                raise InputError(
                    f"The labels {shown(texts[0])} and {shown(texts[1])} could be one number or "
                    "two names. Spell them alike, or put a letter in front."
                )


def _case_pairs(groups: dict[Any, list[Any]]) -> list[tuple[str, str]]:
    pairs = []
    for group in groups.values():
        if len(group) > 1:
            exact = {_key(cell, False, False): str(cell).strip() for cell in group}
            first, *others = exact.values()
            pairs += [(first, other) for other in others if first.lower() != first.upper()]
    return pairs
