"""The result of a comparison."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np

from q_learning.errors import InputError
from q_learning.problems.stored import Arrays
from q_learning.runs.comparing import statistics
from q_learning.runs.comparing.outcomes import Figures, Ledger, stretches
from q_learning.runs.exporting import export_csv
from q_learning.runs.folder import Parts
from q_learning.runs.run import Run
from q_learning.verdict.intervals import t_interval

COUNTS = ("steps", "episodes", "optimal", "loops")
SHARES = {"optimal_share": "optimal", "loop_share": "loops"}


@dataclass(frozen=True)
class Curves:
    """The return while learning, over seeds. All but ``x`` are ``(C, P)``."""

    unit: str  # of x: "episodes" or "steps"
    x: np.ndarray  # (P,): where each stretch of training ends
    mean: np.ndarray
    low: np.ndarray  # with `high`, the mean's 95% interval
    high: np.ndarray
    lower_quartile: np.ndarray
    upper_quartile: np.ndarray


@dataclass(eq=False, repr=False, kw_only=True)
class Comparison(Run):
    """C configurations, each run with the same N seeds. Costs are given as costs."""

    kind, command = "comparison", "compare"

    configurations: dict[str, dict[str, Any]]  # by label: the keywords of `train`, but the seed
    ledger: Ledger

    @property
    def labels(self) -> list[str]:
        return list(self.configurations)

    @property
    def seeds(self) -> range:
        return range(self.settings["seed"], self.settings["seed"] + self.settings["seeds"])

    @property
    def unit(self) -> str:
        """What the budget counts."""
        return "steps" if "steps" in self.settings else "episodes"

    @property
    def costs(self) -> bool:
        return self.problem.sign < 0

    @property
    def score(self) -> str:
        """The figure by which greedy policies are compared."""
        return "policy_value" if self.problem.model else "greedy_return"

    @property
    def columns(self) -> Arrays:
        """Each of a run's ``Figures``, as ``(C, N)``; NaN for a run that has not finished."""
        return dict(zip(Figures._fields, np.moveaxis(self.ledger.figures, -1, 0), strict=True))

    @property
    def failures(self) -> list[dict[str, Any]]:
        labels = self.labels
        return [
            {"label": labels[configuration], "seed": self.seeds[index], "error": error}
            for (configuration, index), error in sorted(self.ledger.errors.items())
        ]

    @cached_property
    def results(self) -> list[dict[str, Any]]:
        """For each configuration, its statistics over the runs that finished."""
        return [self._result(*numbered) for numbered in enumerate(self.labels)]

    @cached_property
    def beats(self) -> np.ndarray:
        """``(C, C)``: the chance that the row's greedy policy beats the column's; ties are half."""
        return statistics.beating_chances(self.merits(self.score))

    @cached_property
    def curves(self) -> Curves:
        bands = np.full((5, *self.ledger.curves.shape[::2]), np.nan)
        for row, curves in enumerate(self.ledger.curves):
            runs = curves[~np.isnan(curves[:, 0])]
            if len(runs):
                bands[0, row] = runs.mean(axis=0, dtype=float)
                bands[3:, row] = np.quantile(runs, [0.25, 0.75], axis=0)
            if len(runs) > 1:
                bands[1:3, row] = np.transpose([t_interval(at.astype(float)) for at in runs.T])
        return Curves(self.unit, stretches(self.settings[self.unit])[1:], *bands)

    def merits(self, figure: str) -> np.ndarray:
        """``(C, N)``: a figure made ready for ranking, so that higher is better and equals tie."""
        return statistics.with_ties(self.columns[figure] * self.problem.sign)

    def run_columns(self) -> dict[str, Any]:
        """The tidy table, as ``pandas.DataFrame`` takes it: a row for each run that has ended."""
        ended = self.ledger.finished
        for place in self.ledger.errors:
            ended[place] = True
        rows, indices = np.nonzero(ended)
        table: dict[str, Any] = {name: cells[rows] for name, cells in self._described().items()}
        table["seed"] = indices + self.seeds.start
        for name, values in self.columns.items():
            if not np.isnan(values).all():
                table[name] = _whole(values[ended]) if name in COUNTS else values[ended]
        places = zip(rows.tolist(), indices.tolist(), strict=True)
        return table | {"error": list(map(self.ledger.errors.get, places))}

    def summary_columns(self) -> dict[str, Any]:
        """``results`` as a table, a row a configuration."""
        table: dict[str, Any] = self._described()
        for name in self.results[0]:
            cells = [result[name] for result in self.results]
            if name.endswith("_interval"):
                stem = name.removesuffix("interval")
                table[stem + "low"], table[stem + "high"] = np.transpose(cells)
            elif name not in ("label", "method", "settings"):
                table[name] = np.array(cells)
        return table

    def curve_columns(self) -> dict[str, Any]:
        """``curves`` as a table, a row for each point of each configuration."""
        curves, labels = self.curves, np.array(self.labels, object)
        bands = {name: band.ravel() for name, band in vars(curves).items() if np.ndim(band) == 2}
        x = np.tile(curves.x, len(labels))
        return {"configuration": labels.repeat(len(curves.x)), curves.unit: x} | bands

    def act(self, observation: Any, mask: Any = None) -> Any:
        raise InputError(
            "A comparison keeps figures, not policies. Train the configuration that you want: "
            "with the same seed, it is the same run."
        )

    def export(self, path: str | os.PathLike[str]) -> Path:
        """Write the tidy table."""
        return export_csv(path, self.run_columns())

    def write(self, folder: Path) -> Path:
        super().write(folder)
        if self.verdict.kind != "none":
            self.export(folder / "runs.csv")
            export_csv(folder / "summary.csv", self.summary_columns())
            export_csv(folder / "curves.csv", self.curve_columns())
        return folder

    def as_dict(self) -> dict[str, Any]:
        own = {"score": self.score, "results": self.results, "beats": self.beats.tolist()}
        return super().as_dict() | own | {"failures": self.failures}

    def stored(self) -> tuple[dict[str, Any], Parts]:
        errors = [[*place, error] for place, error in sorted(self.ledger.errors.items())]
        arrays = {"figures": self.ledger.figures, "curves": self.ledger.curves}
        return {"configurations": self.configurations, "errors": errors}, {"outcomes": arrays}

    @classmethod
    def restored(cls, record: dict[str, Any], part: Callable[[str], Arrays], **common: Any) -> Self:
        errors = {(row, index): error for row, index, error in record["errors"]}
        ledger = Ledger(**part("outcomes"), errors=errors)
        return cls(configurations=record["configurations"], ledger=ledger, **common)

    def _result(self, row: int, label: str) -> dict[str, Any]:
        samples = {name: runs[row][~np.isnan(runs[row])] for name, runs in self.columns.items()}
        if self.problem.model:
            samples["policy_value"] = samples["limited_value"]
        estimates = {}
        for name in dict.fromkeys([self.score, "policy_value", "learning_return"]):
            estimates[name] = statistics.mean(samples[name])
            estimates[f"{name}_iqm"] = statistics.interquartile_mean(samples[name])
        estimates["overall_return"] = statistics.mean(samples["overall_return"])
        estimates |= {name: statistics.share(samples[flag]) for name, flag in SHARES.items()}
        settings = self.configurations[label]
        result = {"label": label, "method": settings["method"], "settings": settings}
        result["runs"] = len(samples["steps"])
        result["failed"] = sum(failed == row for failed, _ in self.ledger.errors)
        for name, estimate in estimates.items():
            result[name], result[f"{name}_interval"] = estimate
        return result

    def _described(self) -> Arrays:
        """``(C,)`` columns: the label and each setting."""
        chosen = self.configurations.values()
        table = {"configuration": np.array(self.labels, object)}
        for name in dict.fromkeys(name for settings in chosen for name in settings):
            cells = [settings.get(name) for settings in chosen]
            texts = [",".join(map(str, c)) if isinstance(c, list) else c for c in cells]
            table[name] = np.array(texts, object)
        del table[self.unit]
        return table


def _whole(values: np.ndarray) -> np.ndarray:
    """Counts as integers, with None where there is none."""
    missing = np.isnan(values)
    counts = np.where(missing, 0, values).astype(np.int64)
    return np.where(missing, np.array(None), counts) if missing.any() else counts
