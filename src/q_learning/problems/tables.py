"""A CSV file, a Parquet file or a data frame, as a table that DuckDB can query.

Opening reads a file's first lines or its footer. The methods give SQL for clean, typed columns,
so a reader makes its one pass with one query over ``rows``. The place of a bad cell is looked up
only once one has been seen.

    with open_table("log.parquet") as table:
        (reward,) = table.find("reward")
        table.query(f"SELECT avg({table.number(reward)}) FROM rows").fetchone()
"""

import glob
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import duckdb
import numpy as np

from q_learning.errors import InputError, suggestion
from q_learning.problems import cells
from q_learning.problems.database import connect, literal, run
from q_learning.problems.files import PARQUET_SUFFIXES, existing_file, is_frame, shown
from q_learning.problems.headers import (
    SPELLINGS,
    Layout,
    find_layout,
    line_of,
    simplified,
    usual_names,
)
from q_learning.settings import option

MAX_COLUMNS = 10_000
SAMPLE_ROWS = 2048


@dataclass(frozen=True)
class Column:
    name: str  # the user's, for messages only
    sql: str  # its name in the view ``rows``
    kind: str  # DuckDB's type, in lower case; "varchar" for every column of a CSV file


@dataclass(eq=False)
class Table:
    """The view ``rows`` holds every row that is not blank, in the file's order."""

    name: str
    connection: duckdb.DuckDBPyConnection
    columns: list[Column]
    size: int  # the number of rows; an estimate for a CSV file
    path: Path | None = None
    layout: Layout | None = None  # of a CSV file
    mark: cells.Mark | None = None  # the decimal mark, once named or seen
    csv_options: dict[str, bool] = field(default_factory=dict)

    def query(self, sql: str) -> duckdb.DuckDBPyConnection:
        """Run SQL to its end. Text from the user goes in only through ``database.literal``."""
        try:
            run(self.connection, f"CREATE OR REPLACE TEMP TABLE result AS {sql}")
        except duckdb.Error as error:
            # Both settings cost speed or checks, so only a file that needs one gets it.
            for symptom, setting in (("parallel=false", "parallel"), ("RFC 4180", "strict_mode")):
                if self.layout and symptom in str(error) and setting not in self.csv_options:
                    self.csv_options[setting] = False
                    _view_csv(self)
                    return self.query(sql)
            raise
        return self.connection.execute("FROM result")

    def keep(self, name: str, sql: str) -> None:
        """Store a query's rows as a table, whose ``rowid`` counts them in order."""
        self.query(sql)
        self.connection.execute(f"ALTER TABLE result RENAME TO {name}")

    def find(self, role: str, named: str | None = None, spellings: str = "") -> list[Column]:
        """The columns that the option ``{role}_column`` names, else the one with a usual name."""
        if named is not None:
            whole = any(column.name == named for column in self.columns)
            return [self._named(role, name) for name in ([named] if whole else named.split(","))]
        for names in (spellings or SPELLINGS[role]).split("|"):
            found = [each for each in self.columns if simplified(each.name) in names.split()]
            if len(found) > 1:
                raise InputError(
                    f"{self.name}: both {shown(found[0].name)} and {shown(found[1].name)} could be "
                    f"the {role.replace('_', ' ')}. Name one with {option(f'{role}_column')}."
                )
            if found:
                return found
        return []

    def missing(self, role: str) -> InputError:
        return InputError(
            f"{self.name} has no {role.replace('_', ' ')} column. {self.described()} "
            f"Name it with {option(f'{role}_column')}."
        )

    def described(self) -> str:
        if self.layout and not self.layout.has_header:
            return f"It has no header, so its columns are called 1 to {len(self.columns)}."
        names = ", ".join(shown(column.name) for column in self.columns[:20])
        return f"Its columns are {names}{', ...' if len(self.columns) > 20 else '.'}"

    def settle_mark(self, columns: Sequence[Column]) -> None:
        """Take the decimal mark from the first cell of these numeric columns that shows it.

        Call this before ``number``. A file with semicolons has no default mark.
        """
        texts = [column.sql for column in columns if column.kind == "varchar"]
        if self.mark or not texts:
            return
        semicolons = self.layout is not None and self.layout.separator == ";"
        sample = f"SELECT unnest([{', '.join(texts)}]) AS cell FROM rows"
        if not semicolons:
            sample += f" LIMIT {SAMPLE_ROWS * len(texts)}"
        found = self.query(
            f"SELECT {cells.shown_mark('cell')} AS mark FROM (FROM ({sample}) "
            "WHERE contains(cell, ',') OR contains(cell, '.')) WHERE mark IS NOT NULL LIMIT 1"
        ).fetchone()
        self.mark = found[0] if found else None

    def number(self, column: Column) -> str:
        """SQL for the column as a DOUBLE; NULL where it is blank or unreadable."""
        if column.kind != "varchar":
            return f"try_cast({column.sql} AS DOUBLE)"
        if self.mark or (self.layout and self.layout.separator == ";"):
            return cells.number(column.sql, self.mark)
        plain = f"try_cast({column.sql} AS DOUBLE)"
        return cells.or_else(plain, cells.number(column.sql, None), column.sql)

    def flag(self, column: Column) -> str:
        """SQL for the column as a BOOLEAN; NULL where it is blank or unreadable."""
        if column.kind == "boolean":
            return column.sql
        if column.kind == "varchar":
            return cells.flag(column.sql)
        return f"CASE {self.number(column)} WHEN 1 THEN true WHEN 0 THEN false END"

    def blank(self, column: Column) -> str:
        """SQL for whether the cell is empty."""
        if column.kind == "varchar":
            return f"coalesce({cells.trimmed(column.sql)} = '', true)"
        return f"({column.sql} IS NULL)"

    @property
    def overflow(self) -> str:
        """SQL for whether a row has more cells than the header. Check it in the one pass."""
        return f"NOT {self.blank(Column('', 'spare', 'varchar'))}" if self.layout else "false"

    def first_row(self, condition: str) -> int | None:
        """The number of the first row that meets an SQL condition. This reads the file again."""
        numbered = f"SELECT row_number() OVER () - 1 AS n, {condition} AS met FROM rows"
        found = self.query(f"SELECT n FROM ({numbered}) WHERE met LIMIT 1").fetchone()
        return found[0] if found else None

    def cells_at(self, row: int, columns: Sequence[Column]) -> tuple[Any, ...]:
        wanted = ", ".join(f"{column.sql}::VARCHAR" for column in columns)
        if found := self.query(f"SELECT {wanted} FROM rows LIMIT 1 OFFSET {row}").fetchone():
            return found
        raise InputError(f"{self.name} has no rows.")

    def filled_rows(self) -> np.ndarray:
        """Whether each row of the source is in ``rows``. This reads the file again."""
        return np.asarray(self.query("SELECT filled FROM all_rows").fetchnumpy()["filled"])

    def place(self, row: int) -> str:
        """Where row number ``row`` is, as the user would look for it."""
        if self.path and self.layout:
            return f"{self.name}, line {line_of(self.path, self.layout, row):,}"
        if self.path is None:
            row = int(np.flatnonzero(self.filled_rows())[row])
        return f"{self.name}, row {row:,} (counting from 0)"

    def unreadable(self, row: int, column: Column, expected: str = "a number") -> str:
        """Why a cell gave NULL, as the end of a message."""
        (cell,) = self.cells_at(row, [column])
        if cell is None or not cell.strip():
            return f"the cell under {shown(column.name)} is empty or NaN."
        reason = f"{shown(cell)} under {shown(column.name)} is not {expected}"
        if expected == "a number" and re.fullmatch(r"[-+]?[\d ]*[.,][\d., ]+", cell.strip()):
            if self.mark:
                return f"{reason} with a decimal {self.mark}, as the others are."
            return f"{reason} until the decimal mark is known. Name {option('decimal')}."
        return f"{reason}."

    def overflow_error(self, row: int) -> InputError:
        return InputError(
            f"{self.place(row)} has more than the table's {len(self.columns)} cells. "
            "A cell with the separator in it needs quotes."
        )

    def _named(self, role: str, name: str) -> Column:
        names = [column.name for column in self.columns]
        found = [each for each in self.columns if each.name == name.strip()] or [
            each for each in self.columns if simplified(each.name) == simplified(name) != ""
        ]
        if len(found) != 1:
            raise InputError(
                f"{option(f'{role}_column')}: {self.name} has {len(found) or 'no'} columns called "
                f"{shown(name)}. {self.described()}{'' if found else suggestion(name, names)}"
            )
        return found[0]


@contextmanager
def open_table(
    source: Any, names: Collection[str] = (), decimal: cells.Mark | None = None
) -> Iterator[Table]:
    """Open a local file, a data frame or a dict of columns.

    ``names`` are header names to look for beside the usual ones. Within the block, whatever DuckDB
    cannot read raises ``InputError``.
    """
    path = None if is_frame(source) else existing_file(source).absolute()
    name = path.name if path else "The data frame"
    with connect() as connection:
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
    if len(layout.names) > MAX_COLUMNS:
        raise InputError(f"{table.name} has more than {MAX_COLUMNS:,} columns.")
    table.columns = [Column(name, f"c{k}", "varchar") for k, name in enumerate(layout.names)]
    table.size = int(path.stat().st_size / layout.row_length)
    _view_csv(table)


def _view_csv(table: Table) -> None:
    assert table.path is not None
    assert table.layout is not None
    # The spare column catches the cells of a row that is too long.
    columns = [*table.columns, Column("", "spare", "varchar")]
    types = ", ".join(f"{column.sql}: 'VARCHAR'" for column in columns)
    blank = " AND ".join(map(table.blank, columns))
    compression = "gzip" if table.path.suffix.lower() == ".gz" else "none"
    extra = "".join(f", {name} = {value}" for name, value in table.csv_options.items())
    _create_views(
        table,
        f"""FROM read_csv({_exactly(table.path)},
            auto_detect = false, header = false, skip = {table.layout.skip}, columns = {{{types}}},
            delim = '{table.layout.separator}', quote = '"', escape = '"', null_padding = true,
            compression = '{compression}', hive_partitioning = false{extra})""",
        # A visible first character spares most rows the trimming of every cell.
        f"CASE WHEN c0 >= '!' AND c0 < '~' THEN true ELSE NOT ({blank}) END",
    )


def _create_views(table: Table, source: str, filled: str) -> None:
    table.connection.execute(
        f"CREATE OR REPLACE VIEW all_rows AS SELECT *, {filled} AS filled FROM ({source}); "
        "CREATE OR REPLACE VIEW rows AS SELECT * EXCLUDE filled FROM all_rows WHERE filled"
    )


def _open_parquet(table: Table, path: Path) -> None:
    source = f"read_parquet({_exactly(path)}, hive_partitioning = false)"
    selection = _select_columns(table, source)
    _create_views(table, f"SELECT {selection} FROM {source}", "true")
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
    _create_views(table, f"SELECT {selection} FROM frame", f"NOT ({blank})")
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
    selection = []
    for index, (name, kind) in enumerate(zip(relation.columns, relation.types, strict=True)):
        as_text = kind.id == "enum"
        table.columns.append(Column(name, f"c{index}", "varchar" if as_text else kind.id))
        selection.append(f"#{index + 1}{'::VARCHAR' if as_text else ''} AS c{index}")
    return ", ".join(selection)


def _exactly(path: Path) -> str:
    """DuckDB would take ``*`` and ``[`` in a file's name for a pattern."""
    return literal(glob.escape(str(path)))


def _reason(message: str) -> str:
    """DuckDB's message, without its advice on settings that the user cannot reach."""
    line = re.search(r"CSV Error on Line: (\d+)", message)
    causes = {
        "unterminated quote": "a quote is opened and not closed",
        "Expected Number of Columns": "the row has more cells than the header",
        "Invalid unicode": "it is not UTF-8 text. Save it as CSV UTF-8",
        "Maximum line size": "the line is over 2 MB long",
    }
    cause = next((causes[symptom] for symptom in causes if symptom in message), None)
    first = "".join(filter(str.isprintable, message.partition("\n")[0]))[:300].rstrip(".")
    return f"{f', line {line[1]}' if line else ''}: {cause or first}."
