"""Ordered sweeps, for large models whose moves are local, such as maps.

Value flows outward from the best states, so a sweep in order of falling value carries it across
the whole model at once. Only a slip against the flow reads a stale value, and the harm fades
within a few moves. So the sweeps cover just a window that slides along the order: a state is
settled after a dozen or so backups, however long the routes are.
"""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from q_learning.planning import marching, sliding
from q_learning.planning.effort import Effort
from q_learning.planning.process import Process
from q_learning.planning.threads import one_ahead

RANKS_A_CALL = 1 << 15
BACKUPS_A_CALL = 1 << 21
SETTLING_SWEEPS, WINDOW_SWEEPS = 22, 48


@dataclass(frozen=True, eq=False)
class Slab:
    arrays: tuple[np.ndarray, ...]
    inward: tuple[np.ndarray, ...]
    span: tuple[int, int]


class OrderedSweeps:
    """An order of one process's states. It also serves that process with other rewards."""

    def __init__(self, process: Process, effort: Effort) -> None:
        self.effort = effort
        self.inward = _predecessors(process)
        self.order, self.widths = _march(process, self.inward, effort)
        # Every ended state shares the one rank after the last.
        self.ranks = np.full(process.n, len(self.order), np.uint32)
        self.ranks[self.order] = np.arange(len(self.order), dtype=np.uint32)
        self.width = float(self.widths.mean())
        # The most pairs, transitions and predecessors that a state has.
        owned = process.firsts, process.matrix.indptr[process.firsts], self.inward[0]
        self._most = [int(np.diff(offsets).max()) for offsets in owned]

    def settle(
        self, process: Process, threshold: float, patience: int, guess: np.ndarray | None = None
    ) -> tuple[np.ndarray, bool]:
        """Values, and whether no backup moves one by more than ``threshold`` and rounding.

        It gives up after ``patience`` backups a state, or sooner on a narrow model, for which
        linear solves are cheap.
        """
        count = len(self.order)
        values, stale = np.zeros(count + 1), np.ones(count, bool)
        values[:count] = np.nan if guess is None else guess[self.order]
        patience = min(patience, int(4 + 2 * self.width))
        # One pass usually settles everything, and then needs only a slab or two at a time.
        slabs: Iterable[Slab] = one_ahead(lambda span: self._slab(process, span), self._spans())
        spent, first, base = 0, 0, count
        while not self.effort.stopped:
            backups = self._pass(process.gamma, slabs, first, threshold, values, stale, patience)
            # Even a pass that finds little to do has to read every flag.
            spent += backups + count // 8
            self.effort.iterations += -(-backups // count)
            if not stale.any() or spent > patience * count:
                break
            first = int(stale.argmax())
            if first < base:
                base = max(2 * first - count - 1000, 0)
                slabs = [self._slab(process, (base, count))]
            first = max(first - 4 * int(self.widths[first]), base)
        known = np.isfinite(values)
        values[~known] = values.min(where=known, initial=0.0)
        return values[self.ranks], bool(known.all() and not stale.any())

    def against(self, process: Process, values: np.ndarray) -> np.ndarray:
        """One sweep in the opposite order, for news that the order did not foresee."""
        values = values.copy()
        marching.sweep_back(process.arrays, process.gamma, self.order, values)
        return values

    def _pass(
        self,
        gamma: float,
        slabs: Iterable[Slab],
        first: int,
        threshold: float,
        values: np.ndarray,
        stale: np.ndarray,
        patience: int,
    ) -> int:
        fronts = np.zeros(min(patience, WINDOW_SWEEPS), np.int64)
        place, total = (0, first, first), 0
        shared = gamma, self.widths, threshold, values, stale, fronts
        for slab in slabs:
            backups = BACKUPS_A_CALL
            while backups >= BACKUPS_A_CALL:
                place, backups = sliding.slide(
                    slab.arrays, slab.inward, slab.span, *shared, place, BACKUPS_A_CALL
                )
                total += backups
                if self.effort.should_stop(swept=place[1] / len(stale)):
                    return total
            del slab
        return total

    def _spans(self) -> list[tuple[int, int]]:
        """Runs of ranks, each reaching back far enough to hold the window as it enters."""
        count, reach = len(self.order), SETTLING_SWEEPS * sliding.LEVELS_A_STEP
        spans, first = [], 0
        while first < count:
            overlap = reach * int(self.widths[first])
            last = min(first + max(RANKS_A_CALL, 3 * overlap), count)
            spans.append((max(first - overlap, 0), last))
            first = last
        return spans

    def _slab(self, process: Process, span: tuple[int, int]) -> Slab:
        states = self.order[slice(*span)]
        firsts, offsets, targets, chances, rewards = process.arrays
        starts, predecessors = self.inward
        pairs, entries, links = (len(states) * most for most in self._most)
        own = (
            np.empty(len(states) + 1, firsts.dtype),
            np.empty_like(offsets[: pairs + 1]),
            np.empty_like(targets[:entries]),
            np.empty_like(chances[:entries]),
            np.empty_like(rewards[:pairs]),
        )
        inward = np.empty(len(states) + 1, starts.dtype), np.empty_like(predecessors[:links])
        sliding.pack(process.arrays, self.inward, states, self.ranks, own, inward)
        return Slab(own, inward, span)


def _march(
    process: Process, inward: tuple[np.ndarray, np.ndarray], effort: Effort
) -> tuple[np.ndarray, np.ndarray]:
    """The states that have not ended by falling value, and the frontier's width at each."""
    values, keys = np.where(process.ended, 0.0, np.nan), np.empty(process.n)
    marching.first_keys(process.arrays, process.gamma, values, keys)
    seeds = np.argsort(-keys, kind="stable").astype(np.int32)
    keys = keys[seeds]
    slots = np.where(process.ended, np.int32(marching.MARCHED), np.int32(marching.WAITING))
    count = int(np.count_nonzero(~process.ended))
    heap = np.empty(count), np.empty(count, np.int32), slots
    ranking = np.zeros(count, np.uint32), np.ones(count, np.int32)
    scratch = np.zeros(process.n, bool), np.empty(process.n + 1, np.uint32)
    shared = process.arrays, process.gamma, inward, (seeds, keys), heap, values, ranking
    place = (0, 0, 0)
    while place[0] < count and not effort.should_stop(ordered=place[0] / count):
        place = marching.march(*shared, scratch, place, min(place[0] + RANKS_A_CALL, count))
    return ranking


def _predecessors(process: Process) -> tuple[np.ndarray, np.ndarray]:
    starts = np.zeros(process.n + 1, process.arrays[1].dtype)
    seen = np.full(process.n, -1, np.int32)
    marching.list_predecessors(process.arrays, seen, starts[1:], np.empty(0, np.uint32))
    np.cumsum(starts, out=starts)
    entries = np.empty(starts[-1], np.uint32)
    seen[:] = -1
    marching.list_predecessors(process.arrays, seen, starts[:-1].copy(), entries)
    return starts, entries
