"""Solve x = b + gamma P x for a sparse chain P that is discounted or that ends."""

import numpy as np
from scipy import sparse
from scipy.sparse import linalg


def solve_chain(matrix: sparse.csr_array, gamma: float, b: np.ndarray) -> np.ndarray:
    if not len(b):
        return b.copy()
    system = sparse.eye_array(len(b), format="csr") - gamma * matrix
    return linalg.splu(system.tocsc()).solve(b)
