"""Writing CSV files in which a label stays text, whatever opens them.

A spreadsheet runs a cell that starts with ``=``, ``+``, ``-`` or ``@``, and table readers trim
blanks. Such a label gets an apostrophe in front, which ``unescaped`` takes off again. A number is
never escaped.
"""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from q_learning.problems.files import FilePath
from q_learning.problems.labels import Labels, plain

LARGE = 100_000
"""From this many rows, DuckDB's speed at printing numbers repays the time to import it."""

_NUMBER = re.compile(r"[-+]?((\d+(\.\d*)?|\.\d+)([eE][-+]?\d+)?|inf)", re.ASCII)
_NEEDS_QUOTES = re.compile(r'[",;\t\r\n]')
_GUARDED_FIRST = frozenset("=+-@'")


def write_csv(path: FilePath, columns: Mapping[str, Any]) -> None:
    """Write equally long columns under their names, as UTF-8.

    A column is an array, a sequence, ``Labels``, or a pair ``(labels, indices)``, which is the
    quickest for text. The rows of an ``(n, k)`` array are written as tuples. None and NaN are
    left blank, and floats keep every digit.
    """
    arrays = [_prepared(column) for column in columns.values()]
    lengths = {len(array) for array in arrays}
    if len(lengths) != 1:
        raise ValueError(f"Columns must be equally long, got lengths {sorted(lengths)}.")
    header = ",".join(map(_field, columns))
    large = lengths.pop() >= LARGE
    with Path(path).open("w", encoding="utf-8", newline="") as file:
        if not large:
            rows = map(",".join, zip(*map(_fields, arrays), strict=True))
            file.write("\n".join([header, *rows, ""]))
    if large:
        _write_large(Path(path), header, arrays)


def escaped(text: str) -> str:
    """``text``, with an apostrophe in front if it would not otherwise be read as itself."""
    return f"'{text}" if _is_guarded(text) else text


def unescaped(cell: str) -> str:
    """The label in a cell: the inverse of ``escaped``, and otherwise the cell without blanks."""
    return cell[1:] if cell[:1] == "'" and _is_guarded(cell[1:]) else cell.strip()


def _is_guarded(text: str) -> bool:
    if not text or text != text.strip():
        return True
    return text[0] in _GUARDED_FIRST and not _NUMBER.fullmatch(text)


def _field(value: Any) -> str:
    if type(value) is not str:
        value = plain(value)
        if value is None or value != value:
            return ""
    text = escaped(str(value))
    return '"{}"'.format(text.replace('"', '""')) if _NEEDS_QUOTES.search(text) else text


def _prepared(column: Any) -> np.ndarray:
    """A column as ``(n,)`` numbers, ``(n, k)`` integers, or ``(n,)`` finished fields."""
    if isinstance(column, tuple) and len(column) == 2 and isinstance(column[0], Labels):
        return _prepared(column[0])[column[1]]
    if isinstance(column, Labels):
        column = column.values
    if isinstance(column, range):
        return np.arange(column.start, column.stop, column.step)
    if isinstance(column, np.ndarray):
        if column.dtype.kind in "iu" and (column.ndim == 1 or column.shape[1] > 1):
            return column
        if column.dtype.kind == "f" and column.ndim == 1:
            return column.astype(float, copy=False)
        column = column.tolist()
    if set(map(type, column)) == {str}:
        fields = {text: _field(text) for text in set(column)}
        return np.fromiter(map(fields.get, column), object, len(column))
    return np.fromiter(map(_field, column), object, len(column))


def _fields(array: np.ndarray) -> list[str]:
    """A prepared column's fields. Numbers need no escaping, so they skip ``_field``."""
    if array.dtype == object:
        return array.tolist()
    if array.ndim == 2:
        form = f'"({", ".join(["{}"] * array.shape[1])})"'
        return list(map(form.format, *array.T.tolist()))
    return [str(number) if number == number else "" for number in array.tolist()]


def _write_large(path: Path, header: str, arrays: list[np.ndarray]) -> None:
    import duckdb

    from q_learning.problems.database import connect, literal, run

    data, fields = {}, []
    for index, array in enumerate(arrays):
        parts = {f"c{index}_{k}": part for k, part in enumerate(array.reshape(len(array), -1).T)}
        data.update(parts)
        joined = ", ', ', ".join(parts)
        fields.append(joined if array.ndim == 1 else f"""concat('"(', {joined}, ')"')""")
    with connect() as connection:
        connection.register("data", data)
        try:
            run(
                connection,
                f"COPY (SELECT {', '.join(fields)} FROM data) TO {literal(str(path.absolute()))} "
                "(FORMAT csv, HEADER false, QUOTE '', ESCAPE '', COMPRESSION none, PREFIX $1, "
                "SUFFIX $2, USE_TMP_FILE false)",
                header + "\n",
                "\n",
            )
        except duckdb.IOException as error:
            raise OSError(str(error)) from None
