"""Tables of text, for the terminal and the report."""

import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from q_learning.text import number
from q_learning.views.tables import Table
from q_learning.views.words import first_step, score_name

MOST_RIVALS = 10  # a larger square of chances cannot be read


class Listing(NamedTuple):
    """A table of text."""

    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    align: str  # "<" or ">" for each column


def findings_of(result: Any) -> Iterator[Listing]:
    """The tables that belong with a result's verdict."""
    if result.kind == "check" and result.worst:
        yield _worst_entries(result)
    if result.kind == "comparison":
        yield _scores(result, result.score, f"The greedy policy: {score_name(result)}")
        total = "cost" if result.costs else "return"
        title = f"While learning: {total} in the last half of training, exploration included"
        yield _scores(result, "learning_return", title)
        if 1 < len(result.labels) <= MOST_RIVALS:
            yield _chances(result)


def policy_listing(table: Table, n: int) -> Listing:
    """Up to ``n`` states of a policy, beside the optimum where that is known."""
    rows, total = table.head(n), np.count_nonzero(table.acts)
    columns = {"state": table.state_names(rows), "action": table.choices(rows)}
    columns[table.noun] = list(map(number, table.values(rows).tolist()))
    if exact := table.exact:
        columns["optimal action"] = exact.choices(rows)
        columns[f"optimal {table.noun}"] = list(map(number, exact.values(rows).tolist()))
    align = "<<><>"[: len(columns)]
    if table.visits is not None:
        counts = table.visits[rows] * table.ties(rows) if table.fitted else table.visits[rows]
        name = "rows behind it" if table.fitted else "visits"
        columns[name] = [f"{count:,.0f}" for count in counts.sum(axis=1).tolist()]
        align += ">"
    title = f"{table.name} policy{first_step(table)}"
    if len(rows) < total:
        which = "first" if table.visits is None else "most visited"
        title += f", in the {which} {len(rows):,} of {total:,} states"
    return Listing(title, list(columns), list(zip(*columns.values(), strict=True)), align)


def _worst_entries(checked: Any) -> Listing:
    rows = [
        (str(state), str(action), *(f"{value + 0.0:,.6f}" for value in values))
        for state, action, *values in checked.worst
    ]
    header = ("state", "action", "yours", "Bellman backup", "optimal")
    return Listing("Worst entries", header, rows, "<<>>>")


def _scores(comparison: Any, measure: str, title: str) -> Listing:
    results = comparison.results
    columns = {"configuration": [f"{n} {row['label']}" for n, row in enumerate(results, 1)]}
    for name, key in (("mean", measure), ("interquartile mean", f"{measure}_iqm")):
        columns[f"{name} (95% interval)"] = [
            _estimate(row[key], *row[f"{key}_interval"]) for row in results
        ]
    for name, key in (("optimal", "optimal_share"), ("loops", "loop_share")):
        if measure == comparison.score and not all(math.isnan(row[key]) for row in results):
            columns[name] = [_share(row[key]) for row in results]
    rows = list(zip(*columns.values(), strict=True))
    return Listing(title, list(columns), rows, "<>>>>"[: len(columns)])


def _chances(comparison: Any) -> Listing:
    places = range(len(comparison.labels))
    rows = [
        (f"{n + 1} {label}", *("-" if m == n else _share(comparison.beats[n, m]) for m in places))
        for n, label in enumerate(comparison.labels)
    ]
    header = ["configuration", *(f"beats {n + 1}" for n in places)]
    title = "The chance that one run's greedy policy beats another's (a tie counts half)"
    return Listing(title, header, rows, "<" + ">" * len(places))


def _estimate(middle: float, low: float, high: float) -> str:
    if math.isnan(middle):
        return "-"
    if not math.isfinite(high - low):
        return number(middle)
    # Digits far finer than the interval would claim more than the seeds can show.
    digits = 1 - math.floor(math.log10(high - low)) if high - low > 1e-9 * abs(middle) else 9
    rounded = (round(value, max(digits, 1)) for value in (middle, low, high))
    return "{} ({} to {})".format(*map(number, rounded))


def _share(share: float) -> str:
    return "-" if math.isnan(share) else f"{share:.1%}"
