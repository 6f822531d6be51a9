"""The average criterion: the best mean reward a step in the long run. After an end it is 0."""

from dataclasses import dataclass, replace

import numpy as np

from q_learning.errors import InputError
from q_learning.planning.certificate import MARGIN
from q_learning.planning.effort import Effort
from q_learning.planning.ending import solve_collapsed
from q_learning.planning.gains import LongRun, far_sighted, improve_gains, keeps_gain
from q_learning.planning.process import UNIT, Process, largest
from q_learning.planning.structure import end_components
from q_learning.problems.model import TabularModel


@dataclass(frozen=True, eq=False)
class Gains:
    """The policy's gain is at least ``lows``, and no policy's is above ``highs``."""

    lows: np.ndarray  # (n,)
    highs: np.ndarray  # (n,)
    gains: np.ndarray  # (n,) the estimate
    policy: np.ndarray  # (n,) pairs
    q: np.ndarray  # (pairs,) r - g + P h; -inf for a pair that leads to a lower gain

    @property
    def width(self) -> float:
        return float((self.highs - self.lows).max()) * MARGIN + 2 * UNIT * largest(self.highs)


def solve_average(model: TabularModel, process: Process, tolerance: float, effort: Effort) -> Gains:
    gamma = 1 - np.clip(0.1 / process.n, 1e-7, 1e-3)
    run = far_sighted(process, gamma, tolerance / 4, effort)
    aim = 0.0 if process.small else tolerance

    def enough(run: LongRun) -> bool:
        low, high = _span(process, run)
        return high - low < aim

    run = improve_gains(process, run, enough, effort)
    found = _bounded(process, run, tolerance, effort)
    if found.width > tolerance and not effort.stopped:
        # Relative values can be too large to round finely enough. Shaping leaves gains as they are.
        effort.use("refinement")
        shaped = process.shaped(run.bias)
        finer = _bounded(shaped, improve_gains(shaped, run, enough, effort), tolerance, effort)
        finer = replace(finer, q=finer.q + run.bias[process.owners])
        found = min(found, finer, key=lambda gains: gains.width)
    _refuse_unequal(model, found, tolerance)
    return found


def _span(process: Process, run: LongRun) -> tuple[float, float]:
    """Bounds that hold for every state at once, after Odoni."""
    lows = np.where(process.ended, 0.0, run.lows[run.policy])
    return float(lows.min()), float(process.best(run.highs).max())


def _bounded(process: Process, run: LongRun, tolerance: float, effort: Effort) -> Gains:
    low, high = _span(process, run)
    lows, highs = np.full(process.n, low), np.full(process.n, high)
    q = process.backup(run.bias).q - run.gains[process.owners]
    if high - low > tolerance and not effort.stopped:
        # A state's gain is the mean of those of the loops that it ends up in: a total reward.
        taken = process.restricted(process.pairs_of(run.policy))
        lows = np.maximum(lows, -_ceilings(taken, -run.lows, tolerance, effort))
        highs = np.minimum(highs, _ceilings(process, run.highs, tolerance, effort))
        q[~keeps_gain(process, run.gains)] = -np.inf
    return Gains(lows, highs, run.gains, run.policy, q)


def _ceilings(process: Process, highs: np.ndarray, tolerance: float, effort: Effort) -> np.ndarray:
    """``(n,)``: the most that a state can gain, if no loop gains more than its pairs' ``highs``."""
    loops = end_components(process, process.offered)
    if not loops.count:
        return np.zeros(process.n)
    staying = loops.maxima(process.best(np.where(loops.inside, highs, -np.inf)))
    free = process.with_rewards(np.where(process.offered, 0.0, -np.inf))
    answer = solve_collapsed(free, loops, staying, tolerance / 4, effort)
    return answer.values + answer.error + 2 * UNIT * largest(answer.values)


def _refuse_unequal(model: TabularModel, found: Gains, tolerance: float) -> None:
    starts = np.flatnonzero(model.start)
    best, worst = starts[found.lows[starts].argmax()], starts[found.highs[starts].argmin()]
    if found.lows[best] - found.highs[worst] > tolerance:
        noun, sign = model.paid, model.sign
        first, second = (
            f"{round(sign * (found.lows[s] + found.highs[s]) / 2, 9) + 0.0:.8g} from state "
            f"{model.states.text(s)}"
            for s in (best, worst)
        )
        raise InputError(
            f"The best average {noun} differs between start states: {first}, but {second}. "
            "Name one start (--start), or a discount (--gamma)."
        )
