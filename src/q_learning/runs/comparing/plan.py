"""From what the user named to what is run: configurations, seeds and one budget."""

import itertools
import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from q_learning.deep import settings as deep
from q_learning.errors import InputError
from q_learning.problems.problem import Problem
from q_learning.runs.comparing.settings import (
    FOR_ONE_RUN,
    LEARNERS,
    LISTS_ALREADY,
    MAX_CONFIGURATIONS,
    MAX_RUNS,
    SHARED,
)
from q_learning.runs.folder import is_list, recorded
from q_learning.runs.training import wants_network
from q_learning.settings import RunSettings, given, option
from q_learning.tabular import settings as tabular

Named = dict[str, Any]

# Tables on a model take microseconds a step, so their defaults can be generous.
QUICK_SEEDS, SEEDS = 100, 10
STEPS_A_PAIR, FEWEST_QUICK_STEPS, MOST_QUICK_STEPS, STEPS = 2_000, 10**6, 5 * 10**7, 10**5

# Setting: another setting, and those of its values under which the first one means something.
NEEDS = {
    "trace_decay": ("method", tabular.WITH_TRACES),
    "planning_steps": ("method", tabular.WITH_PLANNING),
    "temperature": ("exploration", (None, "softmax")),
    "epsilon_decay": ("epsilon_schedule", (None, "exponential")),
    "epsilon_episodes": ("epsilon_schedule", (None, "linear", "1/k")),
    "epsilon_end": ("epsilon_schedule", (None, "exponential", "linear", "1/k")),
    "atoms": ("head", ("categorical", "quantile", "implicit")),
    "value_min": ("head", ("categorical",)),
    "value_max": ("head", ("categorical",)),
    "risk": ("head", ("implicit",)),
    "risk_level": ("head", ("implicit",)),
}


@dataclass(frozen=True)
class Plan:
    configurations: dict[str, Named]  # by label: the keywords of ``train``, all but the seed
    seeds: range
    unit: str  # of the budget: "steps" or "episodes"
    budget: int
    settings: Named  # what makes this plan again, whatever the defaults are by then


def make_plan(problem: Problem, named: Named) -> Plan:
    """``named`` holds learners' settings or lists of them, ``seeds`` and ``configurations``."""
    varied = {k: v for k, v in named.items() if k not in (*SHARED, "seeds", "configurations")}
    for name in SHARED:
        refuse_list(name, named.get(name), "every configuration gets the same budget and seeds")
    shared = RunSettings(**{name: named[name] for name in SHARED if name in named})
    configurations = _crossed(problem, varied, named.get("configurations"))
    chosen = list(configurations.values())
    quick = problem.model is not None and not any(map(is_network, chosen))
    count = named.get("seeds") or (QUICK_SEEDS if quick else SEEDS)
    if count * len(chosen) > MAX_RUNS:
        raise InputError(
            f"That is {count * len(chosen):,} runs, and a comparison holds at most {MAX_RUNS:,}."
        )
    RunSettings(seed=shared.seed + count - 1)
    unit, budget = _budget(problem, shared, chosen, quick)
    return Plan(
        {label: settings | {unit: budget} for label, settings in configurations.items()},
        range(shared.seed, shared.seed + count),
        unit,
        budget,
        named | {"seed": shared.seed, "seeds": count, unit: budget},
    )


def is_network(settings: Mapping[str, Any]) -> bool:
    return settings["method"] in deep.METHODS


def refuse_list(name: str, value: Any, why: str) -> None:
    if is_list(value) or (isinstance(value, str) and "," in value):
        raise InputError(f"{option(name)} takes one value, because {why}; got {value!r}.")


def _crossed(problem: Problem, varied: Named, listed: Any) -> dict[str, Named]:
    """Each listed configuration with each combination of the values that it leaves open."""
    grids = {label: _grid(varied | own) for label, own in _listed(listed).items()}
    total = sum(math.prod(map(len, grid.values())) for grid in grids.values())
    if total > MAX_CONFIGURATIONS:
        raise InputError(
            "These lists make too many configurations: a comparison holds at most "
            f"{MAX_CONFIGURATIONS:,}."
        )
    groups = {label: _combinations(problem, grid) for label, grid in grids.items()}
    every = [settings for group in groups.values() for settings in group]
    # A setting that applies nowhere is left in, so that it gets the refusal that `train` gives.
    used = {name for settings in every for name in settings if _applies(name, settings)}
    configurations: dict[str, Named] = {}
    for label, group in groups.items():
        kept: list[Named] = []
        for settings in group:
            own = {k: v for k, v in settings.items() if k not in used or _applies(k, settings)}
            if (own := _checked(problem, own)) not in kept:
                kept.append(own)
        differing = [name for name, values in grids[label].items() if len(values) > 1]
        for settings in kept:
            text = _label(label, settings, differing)
            twins = (f"{text} ({copy})" if copy > 1 else text for copy in itertools.count(1))
            configurations[next(t for t in twins if t not in configurations)] = settings
    return configurations


def _listed(listed: Any) -> dict[str, Named]:
    if listed is None:
        return {"": {}}
    if not isinstance(listed, Mapping) or not listed:
        raise InputError(f"configurations maps each label to its settings; got {listed!r}.")
    for label, own in listed.items():
        if not isinstance(label, str) or not label or not isinstance(own, Mapping):
            raise InputError(
                f"configurations maps each label, as text, to its settings; got {label!r}: {own!r}."
            )
        for name in given(own, *LEARNERS).keys() & SHARED:
            raise InputError(f"{option(name)} is shared, so {label!r} cannot have its own.")
    return {label: dict(own) for label, own in listed.items()}


def _grid(named: Named) -> dict[str, list[Any]]:
    """Each setting's alternatives, the method's first."""
    grid: dict[str, list[Any]] = {"method": [None]}
    for name, value in named.items():
        if name in FOR_ONE_RUN and value:
            raise InputError(f"{option(name)} applies to one run, not to a comparison.")
        values = value.tolist() if isinstance(value, np.ndarray) else value
        several = is_list(values)
        if several and name in LISTS_ALREADY:
            several = any(is_list(item) or isinstance(item, str | None) for item in values)
        grid[name] = list(values[: MAX_RUNS + 1]) if several else [values]
        if not grid[name]:
            raise InputError(f"{option(name)} is an empty list.")
    return grid


def _combinations(problem: Problem, grid: dict[str, list[Any]]) -> list[Named]:
    methods = grid["method"]
    if None in methods:
        hints = {name: values for name, values in grid.items() if values != [None]}
        hints.pop("method", None)
        usual = deep.DEFAULT_METHOD if wants_network(problem, hints)[0] else "q-learning"
        methods = [usual if method is None else method for method in methods]
    for method in methods:
        wants_network(problem, {"method": str(method)})
    return [
        {name: value for name, value in zip(grid, values, strict=True) if value is not None}
        for values in itertools.product(*(grid | {"method": methods}).values())
    ]


def _applies(name: str, settings: Named) -> bool:
    network = is_network(settings)
    if name not in LEARNERS[network].names():
        return False
    if name not in NEEDS:
        return True
    other, values = NEEDS[name]
    if other == "epsilon_schedule" and network:
        return True
    known = deep.DEFAULTS | deep.PRESETS[settings["method"]] | settings if network else settings
    return known.get(other) in values


def _checked(problem: Problem, settings: Named) -> Named:
    """The settings as plain values, or the error that ``train`` would give."""
    network, _ = wants_network(problem, settings)
    checked = LEARNERS[network].of(settings)
    return {name: getattr(checked, name) for name in settings}


def _label(label: str, settings: Named, differing: list[str]) -> str:
    words = [label] if label else []
    if not label or "method" in differing:
        words.append(settings["method"])
    for name in differing:
        if name != "method" and name in settings:
            value = recorded(settings[name], name)
            if isinstance(value, list):
                value = ",".join(map(str, value)) or ("auto" if name == "bins" else "none")
            words.append(f"{name}={value:.12g}" if isinstance(value, float) else f"{name}={value}")
    return " ".join(words)


def _budget(
    problem: Problem, shared: RunSettings, chosen: list[Named], quick: bool
) -> tuple[str, int]:
    if shared.steps:
        return "steps", shared.steps
    if shared.episodes or all(settings.get("preset") == "textbook" for settings in chosen):
        return "episodes", shared.episodes or tabular.TEXTBOOK_EPISODES
    if quick and problem.model:
        steps = STEPS_A_PAIR * int(problem.model.graded.sum())
        return "steps", min(max(steps, FEWEST_QUICK_STEPS), MOST_QUICK_STEPS)
    return "steps", STEPS
