"""Questions about where transitions can lead. A graph is a square CSR matrix."""

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph


def search(graph: sparse.csr_array, sources: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The nodes that the ``(n,)`` bool sources lead to, nearest first, and each node's parent."""
    root = graph.shape[0]
    firsts = np.flatnonzero(sources).astype(graph.indices.dtype)
    targets = np.concatenate([graph.indices, firsts])
    offsets = np.append(graph.indptr, graph.indptr.dtype.type(len(targets)))
    rooted = sparse.csr_array((np.ones(len(targets)), targets, offsets), (root + 1, root + 1))
    order, parents = csgraph.breadth_first_order(rooted, root)
    return order[1:], parents[:root]


def leading_to(graph: sparse.csr_array, targets: np.ndarray) -> np.ndarray:
    """``(n,)``: the nodes from which a path leads to one of the ``(n,)`` bool targets."""
    found = targets.copy()
    if targets.any() and not targets.all():
        found[search(graph.T.tocsr(), targets)[0]] = True
    return found


def components(graph: sparse.csr_array) -> tuple[int, np.ndarray]:
    """The number of strongly connected components, and each node's."""
    if not graph.has_canonical_format:
        # SciPy's search assumes that no edge is listed twice.
        graph = graph.copy()
        graph.sum_duplicates()
    return csgraph.connected_components(graph, connection="strong")


def sources_of(graph: sparse.csr_array) -> np.ndarray:
    """The row of each stored entry."""
    return np.repeat(np.arange(graph.shape[0], dtype=graph.indices.dtype), np.diff(graph.indptr))
