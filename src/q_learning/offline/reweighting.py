"""Conservative weights for unlabeled rows."""

import numpy as np

PERCENTILE = 0.5
FLOOR = 0.01
"""No row is dropped altogether: it may be the only one that its state has."""


def unlabeled_weights(values: np.ndarray, labelled: np.ndarray) -> np.ndarray:
    """``sigmoid((Q(s, a) - median) / deviation)``, both of the labelled rows' values.

    ``values`` holds each entry's conservative Q, and ``labelled`` its number of labelled rows.
    """
    middle = np.quantile(values, PERCENTILE, weights=labelled, method="inverted_cdf")
    deviation = np.sqrt(np.average((values - middle) ** 2, weights=labelled)) or 1.0
    return np.maximum(0.5 + 0.5 * np.tanh((values - middle) / (2 * deviation)), FLOOR)
