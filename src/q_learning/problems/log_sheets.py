"""One pass over a log's table: into its rows, or, for a large one, into counts of equal rows."""

from dataclasses import dataclass, field

import numpy as np

from q_learning.errors import InputError, require_memory
from q_learning.problems.log_columns import Found
from q_learning.problems.log_states import list_sql, list_widths, with_tuples
from q_learning.problems.table_columns import Columns, read_arrays
from q_learning.problems.tables import Column, Table

BYTES_A_ROW, BYTES_A_FEATURE = 250, 30
HEAD_ROWS = 100_000
"""A log that is counted shows its order in this many first rows."""
FEW_REWARDS = 64
"""With more distinct rewards than this, each transition keeps only their mean and spread."""

STATE_ROLES = ("state", "next_state")
# Dates as spreadsheets save them.
DATE_ORDERS = {
    "day_first": (
        "%d/%m/%y",
        "%d/%m/%Y",
        "%d.%m.%y",
        "%d.%m.%Y",
        "%d %b %Y",
        "%d-%b-%y",
        "%d-%b-%Y",
    ),
    "month_first": ("%m/%d/%y", "%m/%d/%Y", "%b %d, %Y"),
}
CLOCKS = ("", " %H:%M", " %H:%M:%S", " %I:%M %p", " %I:%M:%S %p")


@dataclass(frozen=True, eq=False)
class Sheet(Columns):
    features: dict[str, np.ndarray] = field(default_factory=dict)  # by role, (N, F)


@dataclass(frozen=True, eq=False)
class CountedSheet(Sheet):
    """An entry is a group of rows. ``numbers`` also has "rows", and perhaps the reward's spread."""

    keys: list[str] = field(default_factory=list)

    def refuse(self, bad: np.ndarray, role: str, expected: str) -> None:
        if not bad.any():
            return
        group = f"FROM groups WHERE rowid = {bad.argmax()}"
        same = [f"{key} IS NOT DISTINCT FROM (SELECT {key} {group})" for key in self.keys]
        column = self.found[role][0]
        if column.sql not in self.keys:
            same.append(f"isfinite({self.table.number(column)}) IS NOT TRUE")
        row = self.table.first_row(" AND ".join(same)) or 0
        raise self.error(row, self.table.unreadable(row, column, expected))


def paid_role(found: Found) -> str | None:
    return next((role for role in ("reward", "cost") if role in found), None)


def read_sheet(table: Table, found: Found, real: bool, head: bool = False) -> Sheet:
    """Every row, or only the first few. With ``real`` the states are read as features."""
    roles = [role for role in STATE_ROLES if real and role in found]
    widths = list_widths(table, found["state"]) if real else []
    size = sum(width or 1 for width in widths)
    if not head:
        table.require_room(
            BYTES_A_ROW + BYTES_A_FEATURE * size * len(roles),
            "" if real else "A log with next states and end flags is counted in little memory.",
        )
    plain = [c for role in roles for c, w in zip(found[role], widths, strict=True) if not w]
    table.settle_mark([*found.get(paid_role(found) or "", []), *plain])
    lists, features = ["*"], []
    for role in roles:
        for column, width in zip(found[role], widths, strict=True):
            lists += [f"{list_sql(table, column)} AS l{column.sql}"] * bool(width)
            features += _feature_sql(table, column, width)
    source = f"(SELECT {', '.join(lists)} FROM rows{f' LIMIT {HEAD_ROWS}' if head else ''})"
    numbers = _number_sql(table, found)
    labelled = {r: found[r] for r in (*STATE_ROLES, "action", "episode") if r in found}
    labelled = {role: columns for role, columns in labelled.items() if role not in roles}
    labels, values = read_arrays(table, labelled, [*features, *numbers.values()], source)
    with np.errstate(over="ignore"):  # what float32 cannot hold is refused later, as infinite
        arrays = {
            role: np.stack(values[k * size : (k + 1) * size], axis=1, dtype=np.float32)
            for k, role in enumerate(roles)
        }
    named = dict(zip(numbers, values[len(features) :], strict=True))
    return Sheet(table, found, with_tuples(labels), named, arrays)


def count_sheet(head: Sheet) -> CountedSheet:
    """The whole log, with equal rows counted by one grouped query."""
    table, paid = head.table, paid_role(head.found)
    found = {
        role: columns for role, columns in head.found.items() if role not in ("episode", "step")
    }
    numbers, totals = _number_sql(table, found) | {"rows": "n"}, ["count(*) AS n"]
    keys = [column.sql for columns in found.values() for column in columns]
    if paid and len(np.unique(head.numbers[paid])) > FEW_REWARDS:
        keys.remove(found[paid][0].sql)
        sums, summaries = _summary_sql(numbers[paid], head.numbers[paid][0])
        totals, numbers = totals + sums, numbers | summaries | {paid: summaries["mean"]}
    grouped = ", ".join([*keys, *["spare"] * bool(table.layout)])
    table.keep(
        "groups",
        f"SELECT {grouped}, {', '.join(totals)} FROM rows GROUP BY {grouped} ORDER BY {grouped}",
    )
    size, overflow = table.query(
        f"SELECT count(*), bool_or({table.overflow}) FROM groups"
    ).fetchall()[0]
    if overflow:
        raise table.overflow_error(table.first_row(table.overflow) or 0)
    require_memory(BYTES_A_ROW * size, f"{table.name}, with {size:,} distinct transitions,")
    labelled = {role: found[role] for role in (*STATE_ROLES, "action")}
    doubles = [f"({sql})::DOUBLE" for sql in numbers.values()]
    labels, values = read_arrays(table, labelled, doubles, "groups")
    named = dict(zip(numbers, values, strict=True))
    return CountedSheet(table, found, with_tuples(labels), named, keys=keys)


def settle_dates(sheet: Sheet, episode: np.ndarray | None) -> None:
    """Read ``3/4/2025`` as a step in the one way that fits every cell, or else the rows' order.

    If that leaves it open and it matters, the cells stay unread.
    """
    readings = [sheet.numbers[name] for name in DATE_ORDERS if name in sheet.numbers]
    most = max((np.isfinite(times).sum() for times in readings), default=0)
    if not most:
        return
    readings = [times for times in readings if np.isfinite(times).sum() == most]
    episode = np.zeros(len(readings[0]), int) if episode is None else episode
    orders = [np.lexsort((times, episode)) for times in readings]
    if not np.array_equal(orders[0], orders[-1]):
        written = np.argsort(episode, kind="stable")
        readings = [t for t, o in zip(readings, orders, strict=True) if (o == written).all()]
    if readings:
        sheet.numbers["step"] = np.fmax(sheet.numbers["step"], readings[0])


def refuse_features(sheet: Sheet, role: str, needed: np.ndarray) -> None:
    """Raise for the first needed row in which a feature is not a finite number."""
    bad = ~np.isfinite(sheet.features[role]) & needed[:, None]
    if bad.any():
        row, feature = np.unravel_index(bad.argmax(), bad.shape)
        widths = list_widths(sheet.table, sheet.found["state"])
        at = int(np.searchsorted(np.cumsum([width or 1 for width in widths]), feature, "right"))
        expected = f"a list of {widths[at]} finite numbers" if widths[at] else "a number"
        reason = sheet.table.unreadable(int(row), sheet.found[role][at], expected)
        raise InputError(f"{sheet.table.place(int(row))}: {reason}")


def _summary_sql(reward: str, typical: float) -> tuple[list[str], dict[str, str]]:
    """Aggregates of a group's rewards, and from them its mean and spread."""
    # Sums are taken about a typical reward, so that squares lose no digits.
    centre = f"({float(np.nan_to_num(typical, posinf=0, neginf=0))!r}::DOUBLE)"
    off = f"({reward} - {centre})"
    sums = [f"count({reward}) AS read", f"min({reward}) AS low", f"max({reward}) AS high"]
    sums += [f"sum({off}) AS s", f"sum({off} * {off}) AS ss"]
    return sums, {
        "mean": f"CASE WHEN read < n THEN NULL WHEN low = high THEN low ELSE {centre} + s / n END",
        "scatter": "if(low = high, 0, greatest(ss - s * s / n, 0))",
        "low": "low",
        "high": "high",
    }


def _feature_sql(table: Table, column: Column, width: int) -> list[str]:
    if width:
        return [
            f"if(len(l{column.sql}) = {width}, l{column.sql}[{k + 1}], NULL)" for k in range(width)
        ]
    if column.kind != "varchar":
        return [table.number(column)]
    return [f"coalesce({table.number(column)}, try_cast({column.sql} AS BOOLEAN)::DOUBLE)"]


def _number_sql(table: Table, found: Found) -> dict[str, str]:
    paid = paid_role(found)
    numbers = {paid: table.number(found[paid][0])} if paid else {}
    for role in ("end", "truncated"):
        for flag in found.get(role, []):
            numbers[role] = table.flag(flag)
    for step in found.get("step", []):
        time = f"epoch(try_cast({step.sql}::VARCHAR AS TIMESTAMP))"
        numbers["step"] = plain = f"coalesce({table.number(step)}, {time})"
        for name, dates in DATE_ORDERS.items() if step.kind == "varchar" else ():
            formats = [date + clock for date in dates for clock in CLOCKS]
            parsed = f"epoch(try_strptime({step.sql}, {formats}))"
            numbers[name] = f"CASE WHEN {plain} IS NULL THEN {parsed} END"
    return numbers
