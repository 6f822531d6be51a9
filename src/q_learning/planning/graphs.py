"""Questions about where transitions can lead. A graph is a square CSR matrix."""

import numpy as np
from scipy import sparse

LOCAL, FLAT = 8, 16


def search(graph: sparse.csr_array, sources: np.ndarray) -> np.ndarray:
    """The nodes that the ``(n,)`` bool sources lead to, nearest first."""
    from scipy.sparse import csgraph

    root = graph.shape[0]
    firsts = np.flatnonzero(sources).astype(graph.indices.dtype)
    targets = np.concatenate([graph.indices, firsts])
    offsets = np.append(graph.indptr, graph.indptr.dtype.type(len(targets)))
    weights = np.broadcast_to(1.0, targets.shape)
    rooted = sparse.csr_array((weights, targets, offsets), (root + 1, root + 1))
    return csgraph.breadth_first_order(rooted, root, return_predecessors=False)[1:]


def leading_to(graph: sparse.csr_array, targets: np.ndarray) -> np.ndarray:
    """``(n,)``: the nodes from which a path leads to one of the ``(n,)`` bool targets."""
    found = targets.copy()
    if targets.any() and not targets.all():
        found[search(graph.T.tocsr(), targets)] = True
    return found


def components(graph: sparse.csr_array) -> tuple[int, np.ndarray]:
    """The number of strongly connected components, and each node's."""
    from scipy.sparse import csgraph

    if not graph.has_canonical_format:
        # SciPy's search assumes that no edge is listed twice.
        graph = graph.copy()
        graph.sum_duplicates()
    return csgraph.connected_components(graph, connection="strong")


def sources_of(graph: sparse.csr_array) -> np.ndarray:
    """The row of each stored entry."""
    return np.repeat(np.arange(graph.shape[0], dtype=graph.indices.dtype), np.diff(graph.indptr))


def depth(indptr: np.ndarray, indices: np.ndarray) -> int:
    """How many steps a search takes to find 2,000 nodes, or half of all, counting up to ``FLAT``.

    A map or a queue is ``FLAT``, a cube is ``LOCAL``, and a random graph is neither.
    """
    n = len(indptr) - 1
    goal, least = min(2000, n // 2), FLAT
    # The golden ratio spreads the probes whatever the layout.
    for probe in (int(n * (0.618034 * count % 1)) for count in (1, 2)):
        found, frontier = {probe}, {probe}
        for level in range(1, least):
            reached = set()
            for node in frontier:
                reached.update(indices[indptr[node] : indptr[node + 1]].tolist())
                if len(reached) > 2 * goal:
                    break
            frontier = reached - found
            found |= frontier
            if len(found) > goal:
                least = level
                break
    return least
