"""The columns of a model's table or of its rewards file, read into arrays in one pass."""

from dataclasses import dataclass

import numpy as np

from q_learning.errors import InputError
from q_learning.problems.options import ProblemOptions
from q_learning.problems.spellings import Spelled, spelled
from q_learning.problems.tables import Column, Table
from q_learning.settings import option
from q_learning.text import listed, shown

LABEL_ROLES = ("state", "action", "next_state")
NUMBER_ROLES = ("probability", "reward", "cost")
ROLES = (*LABEL_ROLES, *NUMBER_ROLES, "end")


@dataclass(frozen=True, eq=False)
class Columns:
    """Each dict has an entry for each role that the table has."""

    table: Table
    found: dict[str, list[Column]]
    labels: dict[str, list[Spelled]]  # several columns may make up one label
    numbers: dict[str, np.ndarray]  # NaN where a cell cannot be read; an end is 0 or 1

    def error(self, row: int, reason: str) -> InputError:
        """Bad input in a row, with its place, state and action."""
        names = [
            f"{role} {', '.join(shown(cell or '') for cell in self.table.cells_at(row, columns))}"
            for role in ("state", "action")
            if (columns := self.found.get(role))
        ]
        where = f" ({', '.join(names)})" if names else ""
        return InputError(f"{self.table.place(row)}{where}: {reason}")

    def refuse(self, bad: np.ndarray, role: str, expected: str) -> None:
        """Raise for the first row in which the role's cell is ``bad``."""
        if bad.any():
            row, columns = int(bad.argmax()), self.found[role]
            cells = self.table.cells_at(row, columns)
            blanks = [at for at, cell in enumerate(cells) if not (cell or "").strip()]
            column = columns[blanks[0] if blanks else 0]
            raise self.error(row, self.table.unreadable(row, column, expected))

    def notes(self) -> list[str]:
        used = {column for columns in self.found.values() for column in columns}
        unused = [each.name for each in self.table.columns if each.name and each not in used]
        return [f"{self.table.name}: these columns are not used: {listed(unused)}."] * bool(unused)


def header_names(options: ProblemOptions) -> list[str]:
    """The column names that the options give, by which a header can be known."""
    named = [getattr(options, f"{role}_column") or "" for role in ROLES]
    return [name for text in named for name in [text, *text.split(",")] if not name.isdecimal()]


def find_columns(table: Table, named: dict[str, str | None]) -> dict[str, list[Column]]:
    """The columns of the roles in ``named``. A column that an option names has no other role."""
    given = {role: table.find(role, name) for role, name in named.items() if name is not None}
    taken = [column for columns in given.values() for column in columns]
    if len(set(taken)) < len(taken):
        raise InputError(f"{table.name}: the options name one column twice.")
    paid = {"reward", "cost"}
    found = {
        role: given.get(role) or [each for each in table.find(role) if each not in taken]
        for role in named
        if role in given or not (role in paid and paid & given.keys())
    }
    for role, columns in found.items():
        if role not in LABEL_ROLES and len(columns) > 1:
            raise InputError(f"{option(f'{role}_column')} takes one column.")
    if found.get("reward") and found.get("cost"):
        raise InputError(
            f"{table.name} has both rewards and costs. Choose with either "
            f"{option('reward_column')} or {option('cost_column')}."
        )
    return {role: columns for role, columns in found.items() if columns}


def read_columns(table: Table, found: dict[str, list[Column]]) -> Columns:
    table.settle_mark([found[role][0] for role in NUMBER_ROLES if role in found])
    numbers = {role: table.number(found[role][0]) for role in NUMBER_ROLES if role in found}
    for end in found.get("end", []):
        numbers["end"] = table.flag(end)
    labelled = {role: found[role] for role in LABEL_ROLES if role in found}
    labels, values = read_arrays(table, labelled, list(numbers.values()))
    return Columns(table, found, labels, dict(zip(numbers, values, strict=True)))


def read_arrays(
    table: Table, labelled: dict[str, list[Column]], numbers: list[str], source: str = "rows"
) -> tuple[dict[str, list[Spelled]], list[np.ndarray]]:
    """Label columns as they are spelled, and SQL numbers as floats with NaN for NULL."""
    names = [f"n{index}" for index in range(len(numbers))]
    selection = [
        *(column.sql for columns in labelled.values() for column in columns),
        *(f"coalesce({sql}, 'NaN') AS {name}" for sql, name in zip(numbers, names, strict=True)),
        f"{table.overflow} AS overflow",
    ]
    table.keep("kept", f"SELECT {', '.join(selection)} FROM {source}")
    database = table.connection
    size, overflow = database.sql(
        "SELECT count(*), min(rowid) FILTER (overflow) FROM kept"
    ).fetchall()[0]
    if not size:
        raise InputError(f"{table.name} has no rows.")
    if overflow is not None:
        raise table.overflow_error(overflow)
    labels = {
        role: [spelled(database, "kept", column.sql, column.kind) for column in columns]
        for role, columns in labelled.items()
    }
    values = database.sql(f"SELECT {', '.join(names)} FROM kept").fetchnumpy() if names else {}
    database.execute("DROP TABLE kept")
    return labels, [np.asarray(values[name]) for name in names]
