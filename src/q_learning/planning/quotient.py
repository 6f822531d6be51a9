"""Collapse each loop that is free to tour into one state, which then has to leave or stay."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from q_learning.planning.process import Process
from q_learning.planning.structure import Loops, leaves, toward


@dataclass(frozen=True, eq=False)
class Quotient:
    """The collapsed process. Its last two states have ended: by an end, and by staying for ever."""

    original: Process
    loops: Loops
    process: Process
    classes: np.ndarray  # (original n,) the state that each original state became
    sources: np.ndarray  # (pairs,) each pair's original pair; -1 for staying, and for the ends

    @classmethod
    def of(cls, original: Process, loops: Loops, staying: np.ndarray) -> "Quotient":
        """``staying`` is what each loop pays, once, for staying in it; -inf forbids that."""
        alone = (loops.labels < 0) & ~original.ended
        n = loops.count + int(alone.sum()) + 2
        classes = np.where(alone, loops.count + np.cumsum(alone) - 1, loops.labels)
        classes = np.where(original.ended, n - 2, classes).astype(np.int32)
        kept = np.flatnonzero(original.offered & leaves(original, classes))
        rows = original.matrix[kept]
        added = loops.count + 2
        offsets = np.append(
            rows.indptr, rows.nnz + np.arange(1, added + 1, dtype=rows.indptr.dtype)
        )
        targets = np.append(classes[rows.indices], np.full(added, n - 1, np.int32))
        matrix = sparse.csr_array(
            (np.append(rows.data, np.ones(added)), targets, offsets), (len(offsets) - 1, n)
        )
        owners = np.concatenate(
            [classes[original.owners[kept]], range(loops.count), [n - 2, n - 1]]
        )
        order = np.argsort(owners, kind="stable")
        process = Process(
            firsts=np.searchsorted(owners[order], np.arange(n + 1)),
            matrix=matrix[order],
            rewards=np.concatenate([original.rewards[kept], staying, [-np.inf, -np.inf]])[order],
            ended=np.arange(n) >= n - 2,
            gamma=1.0,
            width=original.width,
            slack=np.append(original.pair_slack[kept], np.zeros(added))[order],
        )
        return cls(original, loops, process, classes, np.append(kept, np.full(added, -1))[order])

    def lifted(self, policy: np.ndarray) -> np.ndarray:
        """The original policy: a loop's states make for the one that leaves, or tour for ever."""
        original, inside = self.original, self.loops.inside
        exits = self.sources[policy]
        exits = exits[exits >= 0]
        leaving = np.zeros(original.n, bool)
        leaving[original.owners[exits]] = True
        routes = toward(original, inside, leaving)
        lifted = np.where(routes >= 0, routes, original.first_best(inside.astype(float)))
        lifted[original.owners[exits]] = exits
        return lifted
