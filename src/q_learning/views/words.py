"""Words and numbers that the terminal, the figures and the report share."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from q_learning.text import printable
from q_learning.verdict.verdict import Verdict
from q_learning.views.tables import Table


def shortened(text: object, length: int) -> str:
    text = printable(text)
    return text if len(text) <= length else f"{text[: length - 3]}..."


def heading(verdict: Verdict) -> str:
    if verdict.kind == "none":
        return verdict.outcome.capitalize()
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
    """A setting as the command line takes it."""
    if isinstance(value, list | tuple):
        nested = any(isinstance(item, list | tuple) for item in value)
        return ("/" if nested else ",").join(map(setting_text, value)) or "auto"
    if value is None:
        return "default"
    if isinstance(value, bool):
        return "on" if value else "off"
    return str(value).removesuffix(".0") if isinstance(value, float) else str(value)


def value_texts(values: np.ndarray, digits: int = 3) -> list[str]:
    """Values to one precision, with ``digits`` digits in the largest, for the cells of a map."""
    finite = values[np.isfinite(values)]
    largest = float(abs(finite).max(initial=0.0))
    if largest and not 1e-3 <= largest < 1e6:
        return [f"{value:.2g}" for value in values.tolist()]
    whole = np.allclose(finite, finite.round(), rtol=0, atol=1e-6 * largest)
    decimals = 0 if whole else max(digits - 1 - math.floor(math.log10(largest)), 0)
    return [f"{value:z.{decimals}f}" for value in values.tolist()]


def first_step(table: Table) -> str:
    """Under a finite horizon the best action changes with time, and views show the first."""
    return " at the first step" if table.solution and table.solution.horizon else ""


def score_name(comparison: Any) -> str:
    if comparison.score == "policy_value":
        return f"exact {'cost' if comparison.costs else 'value'} from the start"
    return f"mean {'cost' if comparison.costs else 'return'} on fresh episodes"
