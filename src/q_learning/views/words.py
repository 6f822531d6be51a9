"""Words and numbers that the terminal, the figures and the report share."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from q_learning.verdict.verdict import Verdict, number
from q_learning.views.tables import Table

LONGEST_LABEL = 48


class Listing(NamedTuple):
    """A table of text."""

    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    align: str  # "<" or ">" for each column


def printable(text: object) -> str:
    """``text`` with each control character spelled out, so that none steers or reorders output."""
    text = str(text)
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)


def shortened(text: object, length: int = LONGEST_LABEL) -> str:
    text = printable(text)
    return text if len(text) <= length else f"{text[: length - 3]}..."


def heading(verdict: Verdict) -> str:
    if verdict.kind == "none":
        return f"No verdict: {verdict.outcome}"
    outcome = "" if verdict.outcome == verdict.kind else f": {verdict.outcome}"
    return f"{verdict.kind.capitalize()} verdict{outcome}"


def settings_of(result: Any) -> dict[str, str]:
    """The settings that were used, by their options' names, the discount first."""
    gamma = {"gamma": result.verdict.figures.get("gamma")}
    settings: Mapping[str, Any] = gamma | getattr(result, "settings", {})
    return {
        name.replace("_", "-"): setting_text(value)
        for name, value in settings.items()
        if value is not None and value is not False
    }


def setting_text(value: Any) -> str:
    if isinstance(value, list | tuple):
        return ",".join(map(setting_text, value))
    if isinstance(value, bool):
        return "on" if value else "off"
    return f"{value:.12g}" if isinstance(value, float) else str(value)


def value_texts(values: np.ndarray, digits: int = 3) -> list[str]:
    """Values to one precision, with ``digits`` digits in the largest, for the cells of a map."""
    finite = values[np.isfinite(values)]
    largest = float(abs(finite).max(initial=0.0))
    if largest and not 1e-3 <= largest < 1e6:
        return [f"{value:.2g}" for value in values.tolist()]
    whole = np.allclose(finite, finite.round(), rtol=0, atol=1e-6 * largest)
    decimals = 0 if whole else max(digits - 1 - math.floor(math.log10(largest)), 0)
    return [f"{value:z.{decimals}f}" for value in values.tolist()]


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
        columns["visits"] = [f"{visits:,}" for visits in table.visits[rows].sum(axis=1).tolist()]
        align += ">"
    title = f"{table.name} policy{first_step(table)}"
    if len(rows) < total:
        which = "first" if table.visits is None else "most visited"
        title += f", in the {which} {len(rows):,} of {total:,} states"
    return Listing(title, list(columns), list(zip(*columns.values(), strict=True)), align)


def first_step(table: Table) -> str:
    """Under a finite horizon the best action changes with time, and views show the first."""
    return " at the first step" if table.solution and table.solution.horizon else ""


def worst_listing(checked: Any) -> Listing:
    rows = [
        (str(state), str(action), *(f"{value + 0.0:,.6f}" for value in values))
        for state, action, *values in checked.worst
    ]
    header = ("state", "action", "yours", "Bellman backup", "optimal")
    return Listing("Worst entries", header, rows, "<<>>>")
