"""A log's states: labels or real numbers, in several columns or printed as a list in one cell."""

import re
from typing import Any

from q_learning.errors import InputError
from q_learning.problems.database import literal
from q_learning.problems.spellings import Spelled
from q_learning.problems.tables import MAX_COLUMNS, SAMPLE_ROWS, Column, Table
from q_learning.text import shown

# These patterns are read by Python and by DuckDB.
WRAPPING = r"dtype=[\w.]+|device='[\w:]+'|[A-Za-z_][\w.]*\("
"""What NumPy and PyTorch print round the numbers: ``array(``, ``np.int64(``, ``dtype=float32``."""
ITEM = r"[^\s,;()\[\]]+"
_LIST = re.compile(r"\s*([A-Za-z_][\w.]*\(|[\[(]).*[\])]\s*", re.S)

# States with fractions are labels all the same if they are this few, or repeat this much.
FEW_STATES, DISTINCT_SHARE = 20, 0.2


def listed_numbers(cell: Any) -> tuple[int | float, ...] | None:
    """The numbers of a printed list, tuple or array; None if the cell is anything else."""
    if not isinstance(cell, str) or not _LIST.fullmatch(cell):
        return None
    try:
        numbers = [float(item) for item in re.findall(ITEM, re.sub(WRAPPING, " ", cell))]
    except ValueError:
        return None
    exact = all(abs(number) < 2**53 for number in numbers)
    return tuple(int(x) if x % 1 == 0 else x for x in numbers) if numbers and exact else None


def with_tuples(labels: dict[str, list[Spelled]]) -> dict[str, list[Spelled]]:
    """``[3 0]``, ``(3, 0)`` and ``array([3., 0.])`` are all the label ``(3, 0)``."""

    def read(column: Spelled) -> Spelled:
        cells = column.spellings and [listed_numbers(cell) or cell for cell in column.spellings]
        return Spelled(column.codes, cells)

    return {role: list(map(read, columns)) for role, columns in labels.items()}


def look_real(table: Table, columns: list[Column]) -> bool:
    """Whether the first states are all numbers, have fractions, and seldom repeat."""
    texts = ", ".join(f"{column.sql}::VARCHAR" for column in columns)
    states = set(rows := table.query(f"SELECT {texts} FROM rows LIMIT {SAMPLE_ROWS}").fetchall())
    cells = [cell for state in list(states)[:200] for cell in state if cell]
    if shortened := next((c for c in cells if "..." in c and _LIST.fullmatch(c)), None):
        raise InputError(
            f"{table.name}: the state {shown(shortened)} was shortened when it was printed, so its "
            "numbers are lost. Save arrays with tolist()."
        )
    if len(states) <= max(FEW_STATES, DISTINCT_SHARE * len(rows)):
        return False
    numbers = [listed_numbers(c) or listed_numbers(f"[{c.replace(',', '.')}]") for c in cells]
    mostly_numbers = sum(map(bool, numbers)) > 0.9 * len(numbers)
    return mostly_numbers and any(x % 1 for cell in numbers if cell for x in cell)


def list_widths(table: Table, columns: list[Column]) -> list[int]:
    """How many numbers each column lists in a cell; 0 if it holds a single number."""
    cells = table.cells_at(0, columns)
    widths = [len(listed_numbers(cell) or ()) for cell in cells]
    if sum(widths) > MAX_COLUMNS:
        raise InputError(f"{table.name}: a state may have at most {MAX_COLUMNS:,} numbers.")
    return widths


def list_sql(table: Table, column: Column) -> str:
    """SQL for a column of lists as ``DOUBLE[]``, with NULL for an item that is no number."""
    if column.kind in ("list", "array") and str(table.cells_at(0, [column])[0]).count("[") == 1:
        return f"try_cast({column.sql} AS DOUBLE[])"
    bare = f"regexp_replace({column.sql}::VARCHAR, {literal(WRAPPING)}, ' ', 'g')"
    return f"try_cast(regexp_extract_all({bare}, {literal(ITEM)}) AS DOUBLE[])"
