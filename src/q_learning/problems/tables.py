"""A CSV file, a Parquet file or a data frame, as a table that DuckDB can query.

The methods give SQL for clean, typed columns, so a reader makes its one pass with one query over
``rows``. The place of a bad cell is looked up only once one has been seen.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import duckdb
import numpy as np

from q_learning.errors import InputError, require_memory
from q_learning.problems import cells
from q_learning.problems.database import file_literal, run
from q_learning.problems.headers import (
    SPELLINGS,
    Layout,
    is_gzipped,
    line_of,
    simplified,
)
from q_learning.settings import option
from q_learning.text import shown, suggestion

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

    def view_csv(self) -> None:
        assert self.path is not None
        assert self.layout is not None
        # The spare column catches the cells of a row that is too long.
        columns = [*self.columns, Column("", "spare", "varchar")]
        types = ", ".join(f"{column.sql}: 'VARCHAR'" for column in columns)
        blank = " AND ".join(map(self.blank, columns))
        compression = "gzip" if is_gzipped(self.path) else "none"
        extra = "".join(f", {name} = {value}" for name, value in self.csv_options.items())
        self.view(
            f"""FROM read_csv({file_literal(self.path)},
                auto_detect = false, header = false, skip = {self.layout.skip},
                columns = {{{types}}},
                delim = '{self.layout.separator}', quote = '"', escape = '"', null_padding = true,
                compression = '{compression}', hive_partitioning = false{extra})""",
            # A visible first character spares most rows the trimming of every cell.
            f"CASE WHEN c0 >= '!' AND c0 < '~' THEN true ELSE NOT ({blank}) END",
        )

    def view(self, source: str, filled: str) -> None:
        """Define ``rows``: the rows of the query ``source`` for which ``filled`` holds."""
        self.connection.execute(
            f"CREATE OR REPLACE TEMP VIEW all_rows AS SELECT *, {filled} AS filled FROM ({source});"
            "CREATE OR REPLACE TEMP VIEW rows AS SELECT * EXCLUDE filled FROM all_rows WHERE filled"
        )

    def query(self, sql: str) -> duckdb.DuckDBPyConnection:
        """Run SQL to its end. Text from the user goes in only through ``database.literal``."""
        try:
            run(self.connection, f"CREATE OR REPLACE TEMP TABLE result AS {sql}")
        except duckdb.Error as error:
            # Both settings cost speed or checks, so only a file that needs one gets it.
            for symptom, setting in (("parallel=false", "parallel"), ("RFC 4180", "strict_mode")):
                if self.layout and symptom in str(error) and setting not in self.csv_options:
                    self.csv_options[setting] = False
                    self.view_csv()
                    return self.query(sql)
            raise
        return self.connection.execute("FROM result")

    def require_room(self, bytes_a_row: int, advice: str = "") -> None:
        require_memory(
            bytes_a_row * self.size, f"{self.name}, of about {self.size:,} rows,", advice
        )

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
        """SQL for the column as the DOUBLE 1 or 0; 0 if it is blank, and NULL if unreadable."""
        flag = f"CASE {self.number(column)} WHEN 1 THEN true WHEN 0 THEN false END"
        flag = {"boolean": column.sql, "varchar": cells.flag(column.sql)}.get(column.kind, flag)
        return f"coalesce({flag}::DOUBLE, if({self.blank(column)}, 0, NULL))"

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
