"""What every result has in common: a problem, settings, a verdict, and a way onto disk."""

import importlib
import os
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, Self

from q_learning.errors import InputError
from q_learning.problems.problem import Problem
from q_learning.problems.stored import Arrays, restore_problem, store_problem
from q_learning.runs.folder import (
    Parts,
    damage_reported,
    new_folder,
    read_part,
    read_record,
    write_folder,
)
from q_learning.verdict.verdict import Verdict

# The `kind` in run.json picks from this list only, so a file can never name code to run.
KINDS = {
    "training": ("q_learning.runs.training_run", "TrainingRun"),
    "solution": ("q_learning.runs.solving", "SolvedRun"),
    "network": ("q_learning.runs.network", "NetworkRun"),
    "fit": ("q_learning.runs.fitted", "FittedTable"),
    "fit-network": ("q_learning.runs.fitted", "FittedNetwork"),
    "comparison": ("q_learning.runs.comparing.comparison", "Comparison"),
}


@dataclass(eq=False, repr=False, kw_only=True)
class Run(ABC):
    kind: ClassVar[str]
    command: ClassVar[str]  # of `qlearn`, and the function, that makes this kind of run

    problem: Problem
    settings: dict[str, Any]  # every setting that was used
    named: dict[str, Any]  # those that the user named: they repeat the run
    verdict: Verdict
    folder: Path | None = None  # where it was last saved or loaded from

    @abstractmethod
    def act(self, observation: Any, mask: Any = None) -> Any:
        """The greedy action. Observation, mask and action are in the environment's own values."""

    @abstractmethod
    def export(self, path: str | os.PathLike[str]) -> Path:
        """Write the policy as a file that other programs read; the suffix picks the format."""

    @abstractmethod
    def stored(self) -> tuple[dict[str, Any], Parts]:
        """The subclass's own fields: a JSON record, and named groups of arrays."""

    @classmethod
    @abstractmethod
    def restored(cls, record: dict[str, Any], part: Callable[[str], Arrays], **common: Any) -> Self:
        """The inverse of ``stored``. ``part`` reads a group; ``common`` holds ``Run``'s fields."""

    def save(self, folder: str | os.PathLike[str] | None = None) -> Path:
        """Save into a new or empty folder, by default a new one under ``runs/``."""
        return self.write(new_folder(folder, self.problem.name))

    def write(self, folder: Path) -> Path:
        """Save atomically into this run's own folder, in place of its last checkpoint."""
        record, parts = self.stored()
        problem, arrays = store_problem(self.problem)
        common = {"kind": self.kind, "verdict": self.verdict.record(), "problem": problem}
        common |= {"settings": self.settings, "named": self.named, "run": record}
        write_folder(folder, common, parts | ({"problem": arrays} if arrays else {}))
        self.folder = folder
        return folder

    def as_dict(self) -> dict[str, Any]:
        """What ``--json`` prints."""
        return {
            "problem": self.problem.name,
            **self.verdict.as_dict(),
            "settings": self.settings,
            "run": self.folder and str(self.folder),
        }

    def _repr_html_(self) -> str:
        from q_learning.views.notebook import result_html

        return result_html(self)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.problem.name}: {self.verdict.summary})"


def load(folder: str | os.PathLike[str]) -> Any:
    """Open a saved run of any kind. This runs no code and makes no environment."""
    folder = Path(folder)
    record = read_record(folder)
    with damage_reported(folder):
        if record["kind"] not in KINDS:
            raise InputError(f"{folder} holds an unknown kind of run, {record['kind']!r}.")
        module, name = KINDS[record["kind"]]
        arrays = read_part(folder, record, "problem") if "problem" in record["parts"] else {}
        return getattr(importlib.import_module(module), name).restored(
            record["run"],
            lambda part: read_part(folder, record, part),
            problem=restore_problem(record["problem"], arrays),
            settings=record["settings"],
            named=record["named"],
            verdict=Verdict.from_record(record["verdict"]),
            folder=folder,
        )
