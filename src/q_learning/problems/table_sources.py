"""Open a CSV file, a Parquet file or a data frame as a ``Table``.

Opening reads no more than a file's first lines or its footer.

    with open_table("log.parquet") as table:
        (reward,) = table.find("reward")
        table.query(f"SELECT avg({table.number(reward)}) FROM rows").fetchone()
"""

import re
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import duckdb
import numpy as np

from q_learning.errors import InputError
from q_learning.problems import cells
from q_learning.problems.database import connect, file_literal
from q_learning.problems.files import PARQUET_SUFFIXES, existing_file, is_frame
from q_learning.problems.headers import SPELLINGS, find_layout, simplified, usual_names
from q_learning.problems.tables import MAX_COLUMNS, Column, Table
from q_learning.text import shown

LONGEST_LINE = 2_000_000  # in bytes: DuckDB's limit


@contextmanager
def open_table(
    source: Any,
    names: Collection[str] = (),
    decimal: cells.Mark | None = None,
    beside: Table | None = None,
) -> Iterator[Table]:
    """Open a local file, a data frame or a dict of columns.

    ``names`` are header names to look for beside the usual ones. Within the block, whatever DuckDB
    cannot read raises ``InputError``. A table opened ``beside`` another shares its database.
    """
    path = None if is_frame(source) else existing_file(source).absolute()
    name = path.name if path else "The data frame"
    with connect(beside.connection if beside else None) as connection:
        table = Table(name, connection, [], 0, path, mark=decimal)
        try:
            if path is None:
                _open_frame(table, source)
            elif path.suffix.lower() in PARQUET_SUFFIXES:
                _open_parquet(table, path)
            else:
                _open_csv(table, path, names)
            yield table
        except duckdb.Error as error:
            raise InputError(f"{name} cannot be read{_reason(str(error))}") from None


def _open_csv(table: Table, path: Path, names: Collection[str]) -> None:
    known = usual_names(*SPELLINGS.values()) | {simplified(name) for name in names} - {""}
    table.layout = layout = find_layout(path, known)
    _require_few(table, len(layout.names))
    with path.open("rb") as file:  # DuckDB would drop a very long last line in silence
        skipped = file.seek(max(path.stat().st_size - LONGEST_LINE, 0))
        if skipped and not re.search(rb"[\r\n]", file.read()):
            raise InputError(f"{table.name} cannot be read: its last line is over 2 MB long.")
    table.columns = [Column(name, f"c{k}", "varchar") for k, name in enumerate(layout.names)]
    table.size = layout.rows
    table.view_csv()


def _open_parquet(table: Table, path: Path) -> None:
    source = f"read_parquet({file_literal(path)}, hive_partitioning = false)"
    selection = _select_columns(table, source)
    table.view(f"SELECT {selection} FROM {source}", "true")
    table.size = table.query("SELECT count(*) FROM rows").fetchall()[0][0]


def _open_frame(table: Table, frame: Any) -> None:
    if not hasattr(frame, "columns") and hasattr(frame, "to_frame"):
        frame = frame.to_frame()
    if isinstance(frame, Mapping):
        frame = {str(name): _array(column) for name, column in frame.items()}
        if len({len(column) for column in frame.values()}) != 1:
            raise InputError("A dict of columns needs columns that are equally long.")
    elif hasattr(frame, "reset_index") and any(name is not None for name in frame.index.names):
        frame = frame.reset_index(drop=all(name in frame.columns for name in frame.index.names))
    table.connection.register("frame", frame)
    selection = _select_columns(table, "frame")
    blank = " AND ".join(map(table.blank, table.columns))
    table.view(f"SELECT {selection} FROM frame", f"NOT ({blank})")
    table.size = table.query("SELECT count(*) FROM frame").fetchall()[0][0]


def _array(column: Any) -> np.ndarray:
    """A column as a flat array, in which a tuple is one cell and mixed types stay themselves."""
    if isinstance(column, np.ndarray) and column.ndim == 1 and column.dtype.kind in "biuf":
        return column
    if isinstance(column, str) or not isinstance(column, Collection):
        raise InputError(f"Each column of a dict must be a sequence, got {shown(column)}.")
    values = column.tolist() if isinstance(column, np.ndarray) else column
    return np.fromiter(values, object, len(column))


def _select_columns(table: Table, source: str) -> str:
    """Fill ``table.columns``. Return the SELECT list that renames them by position."""
    relation = table.connection.sql(f"FROM {source}")
    _require_few(table, len(relation.columns))
    selection = []
    for index, (name, kind) in enumerate(zip(relation.columns, relation.types, strict=True)):
        as_text = kind.id == "enum"
        table.columns.append(Column(name, f"c{index}", "varchar" if as_text else kind.id))
        selection.append(f"#{index + 1}{'::VARCHAR' if as_text else ''} AS c{index}")
    return ", ".join(selection)


def _require_few(table: Table, columns: int) -> None:
    if columns > MAX_COLUMNS:
        raise InputError(f"{table.name} has more than {MAX_COLUMNS:,} columns.")


def _reason(message: str) -> str:
    """DuckDB's message, without its advice on settings that the user cannot reach."""
    line = re.search(r"CSV Error on Line: (\d+)", message)
    causes = {
        "unterminated quote": "a quote is opened and not closed",
        "Expected Number of Columns": "the row has more cells than the header",
        "Invalid unicode": "it is not UTF-8 text. Save it as CSV UTF-8",
        "Maximum line size": "the line is over 2 MB long",
        "Parallel CSV Reader": "a line is over 2 MB long",
        "Out of Memory": "it needs more memory than is available",
    }
    cause = next((causes[symptom] for symptom in causes if symptom in message), None)
    first = "".join(filter(str.isprintable, message.partition("\n")[0]))[:300].rstrip(".")
    return f"{f', line {line[1]}' if line else ''}: {cause or first}."
