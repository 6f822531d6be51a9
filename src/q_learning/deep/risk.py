"""Risk attitudes: maps of [0, 1] that say at which quantile levels an action is valued."""

import numpy as np
from scipy.special import ndtr, ndtri


def midpoints(count: int) -> np.ndarray:
    """The middles of ``count`` equal parts of [0, 1]."""
    return (np.arange(count) + 0.5) / count


def distorted(levels: np.ndarray, risk: str | None, eta: float) -> np.ndarray:
    """The levels under an attitude. Lower levels look at worse returns, so they are risk-averse."""
    if risk == "cvar":
        return eta * levels
    if risk == "wang":
        return ndtr(ndtri(levels) + eta)
    if risk == "cpw":
        return levels**eta / (levels**eta + (1 - levels) ** eta) ** (1 / eta)
    if risk == "pow":
        power = 1 / (1 + abs(eta))
        return levels**power if eta >= 0 else 1 - (1 - levels) ** power
    return levels
