"""Greedy evaluation during training: the curve, the best weights, and when to stop."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from q_learning.deep.network import Weights

QUICK_EPISODES, RACE_EPISODES, FINALISTS = 10, 40, 4
# A run with no set length stops after this share of its budget brings no clear gain.
PATIENCE = 1 / 3


class Score(NamedTuple):
    """How a greedy policy did. ``predicted`` and ``realised`` are discounted, from the start."""

    # The undiscounted return; with a model, the exact discounted value; under a risk attitude, the
    # discounted returns as that attitude weighs them.
    mean: float
    error: float  # its standard error
    predicted: float
    realised: float
    cost: int  # environment steps that it took
    unbeatable: bool


Scorer = Callable[[Weights, int, int], Score]
"""Scores weights on a number of episodes. The last argument numbers the set of episodes."""

QUICK, RACE, VERDICT = range(3)
CURVE = ("steps", "score", "error", "predicted", "realised")
STORED = ("due", "mark", "gained_at", "unbeatable", "stalled")


class Finalist(NamedTuple):
    score: float
    step: int
    weights: Weights


@dataclass
class Evaluations:
    """A few episodes pick finalists as training goes; more episodes pick the best at the end."""

    scorer: Scorer
    period: int
    patience: float  # steps without a clear gain, after which the run has stalled
    due: float
    curve: list[tuple[float, ...]] = field(default_factory=list)  # rows of CURVE
    finalists: list[Finalist] = field(default_factory=list)  # best first
    mark: float = -math.inf  # a score above this is a clear gain
    gained_at: int = 0
    unbeatable: bool = False
    stalled: bool = False

    def evaluate(self, step: int, weights: Weights, may_stop: bool) -> None:
        score = self.scorer(weights, QUICK_EPISODES, QUICK)
        self.curve.append((step, *score[:4]))
        self.finalists = _leading([*self.finalists, Finalist(score.mean, step, weights)])
        if score.mean > self.mark:
            self.mark, self.gained_at = score.mean + score.error, step
        # Long episodes space evaluations out, so that they take at most half of all steps.
        self.due = step + max(self.period, score.cost)
        if may_stop and score.unbeatable and self.scorer(weights, RACE_EPISODES, RACE).unbeatable:
            self.unbeatable = True
        # While the score has never moved, the agent is still looking for a first reward.
        moved = len({row[1] for row in self.curve}) > 1
        self.stalled = moved and step - self.gained_at >= max(self.patience, self.gained_at / 2)

    def best(self, step: int, weights: Weights) -> Finalist:
        """The winner among the finalists and these latest weights. It changes nothing here."""
        latest = Finalist(math.nan, step, weights)
        runners = [*(finalist for finalist in self.finalists if finalist.step != step), latest]
        if len(runners) == 1 or (self.unbeatable and self.curve[-1][0] == step):
            return latest
        raced = []
        for finalist in sorted(runners, key=lambda finalist: -finalist.step):
            score = self.scorer(finalist.weights, RACE_EPISODES, RACE)
            raced.append(finalist._replace(score=score.mean))
            if score.unbeatable:
                return raced[-1]
        return _leading(raced)[0]

    def columns(self) -> dict[str, np.ndarray]:
        table = np.array(self.curve, float).reshape(-1, len(CURVE))
        return dict(zip(CURVE, table.T, strict=True)) | {"steps": table[:, 0].astype(np.int64)}

    def stored(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        record = {name: getattr(self, name) for name in STORED}
        record["finalists"] = [[finalist.score, finalist.step] for finalist in self.finalists]
        arrays = {f"{f.step}/{name}": a for f in self.finalists for name, a in f.weights.items()}
        return record, arrays

    def restore(
        self, record: dict[str, Any], arrays: dict[str, np.ndarray], curve: dict[str, np.ndarray]
    ) -> None:
        vars(self).update({name: record[name] for name in STORED})
        self.curve = list(zip(*(curve[name].tolist() for name in CURVE), strict=True))
        self.finalists = [
            Finalist(s, step, under(arrays, str(step))) for s, step in record["finalists"]
        ]


def under(arrays: dict[str, np.ndarray], prefix: str) -> dict[str, np.ndarray]:
    """The arrays named ``prefix/...``, without the prefix."""
    start = f"{prefix}/"
    return {name.removeprefix(start): a for name, a in arrays.items() if name.startswith(start)}


def _leading(finalists: list[Finalist]) -> list[Finalist]:
    """The best few. Of equal scores the later wins, as its values have had longer to settle."""
    return sorted(finalists, key=lambda f: (f.score, f.step), reverse=True)[:FINALISTS]
