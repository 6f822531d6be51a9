"""The one default rule that cuts real-valued observations into bins."""

import gymnasium
import numpy as np

from q_learning.errors import InputError
from q_learning.problems.outcomes import well_formed
from q_learning.problems.spaces import Actions, Coordinates
from q_learning.problems.state_index import Edges
from q_learning.settings import option

# Bins a coordinate are chosen so that the grid has about this many cells, within these limits.
CELLS = 20_000
FEWEST_BINS, MOST_BINS = 4, 32
MOST_BINS_IN_ALL = 200_000
SURVEY_STEPS = 10_000
# A declared range this many times wider than what random play covers is no real bound.
LOOSE = 100


def bin_edges(
    env: gymnasium.Env, bins: tuple[int, ...] | None, max_steps: int, seed: int
) -> Edges | None:
    """Equal bins over each real coordinate's declared range. None if there is no such coordinate.

    Where the declared range is infinite, or absurdly wide, the range that random play covers
    stands in for it. The outermost bins take in everything beyond.
    """
    coordinates = Coordinates(env.observation_space)
    real = np.flatnonzero(~coordinates.whole)
    if not real.size:
        if bins:
            raise InputError(f"{option('bins')} applies only to real-valued observations.")
        return None
    if not bins:
        even = 2 * round(CELLS ** (1 / real.size) / 2)  # so that a symmetric range splits at 0
        bins = (min(max(even, FEWEST_BINS), MOST_BINS),)
    if len(bins) not in (1, real.size):
        raise InputError(
            f"{option('bins')} needs one number, or one for each of the {real.size} real "
            f"coordinates; got {len(bins)}."
        )
    counts = np.resize(bins, real.size)
    if counts.sum() > MOST_BINS_IN_ALL:
        raise InputError(
            f"{option('bins')} may add up to {MOST_BINS_IN_ALL:,}, not {counts.sum():,}."
        )
    surveyed = _survey(env, coordinates, max_steps, seed)
    edges: Edges = [None] * coordinates.size
    for axis, count in zip(real.tolist(), counts.tolist(), strict=True):
        low, high = coordinates.low[axis], coordinates.high[axis]
        seen_low, seen_high = np.quantile(surveyed[:, axis], [0.001, 0.999])
        if seen_low == seen_high and not np.isfinite(high - low):
            seen_low, seen_high = seen_low - 1, seen_high + 1
        if high - low > LOOSE * (seen_high - seen_low) > 0:
            if seen_low < 0 < seen_high:
                seen_low, seen_high = np.array([-1, 1]) * max(-seen_low, seen_high)
            low, high = max(low, seen_low), min(high, seen_high)
        edges[axis] = np.linspace(low, high, count + 1)[1:-1].tolist()
    return edges


def _survey(env: gymnasium.Env, coordinates: Coordinates, max_steps: int, seed: int) -> np.ndarray:
    """``(SURVEY_STEPS, coordinates)``: what random play sees."""
    actions, rng = Actions(env.action_space), np.random.default_rng(seed)
    (observation, info), length = well_formed("reset", env.reset(seed=seed)), 0
    seen = np.empty((SURVEY_STEPS, coordinates.size))
    for step, pick in enumerate(rng.random(SURVEY_STEPS).tolist()):
        try:
            seen[step] = coordinates.checked(observation)
        except InputError as error:
            raise InputError(f"At step {step:,} of the survey for bins: {error}") from None
        offered = np.flatnonzero(actions.allowed(info.get("action_mask")))
        over = not offered.size
        if not over:
            action = actions.values[offered[int(pick * offered.size)]]
            observation, _, ended, cut, info = well_formed("step", env.step(action))
            length += 1
            over = ended or cut or length == max_steps
        if over:
            (observation, info), length = env.reset(), 0
    return seen
