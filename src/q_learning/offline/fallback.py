"""Acting where a log says nothing."""

import numpy as np


def fallback_action(visits: np.ndarray, allowed: np.ndarray | bool = True) -> int:
    """What a policy does in a state with no rows: the allowed action that was logged most."""
    return int(np.where(allowed, visits.sum(axis=0), -1).argmax())
