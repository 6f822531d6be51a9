"""Hand out runs and take in their outcomes. Who ran what, and when, changes no result."""

import math
import queue
import time
from collections import deque
from collections.abc import Callable, Generator, Hashable
from typing import Any, NamedTuple

import numpy as np

from q_learning.errors import InputError
from q_learning.progress import Status
from q_learning.runs.comparing.crews import Crew
from q_learning.runs.comparing.job import Job, advanced
from q_learning.runs.comparing.outcomes import Ledger, Outcome

SLICE_SECONDS, BATCH_SECONDS = 0.05, 1.0
# While this process works too, a job this short is done before another could have started.
SHORT_SECONDS, FEW_RUNS = 0.5, 200
DIED = "Its worker process died, twice. It may have run out of memory."


class Batch(NamedTuple):
    configuration: int
    indices: list[int]
    suspect: bool = False  # a worker has died with this run in its batch


# A slot's first batch. It shows that the worker can open the job, and holds no run back meanwhile.
GREETING = Batch(0, [])


class Dispatcher:
    """A comparison in progress, as ``supervise`` drives it.

    ``hire`` makes the crew, if there is to be one. With ``works_too`` this process does runs too.
    """

    def __init__(
        self, job: Job, ledger: Ledger, hire: Callable[[], Crew] | None, works_too: bool
    ) -> None:
        self.job, self.ledger, self._hire, self._works_too = job, ledger, hire, works_too
        self._waiting = [deque(np.flatnonzero(~row).tolist()) for row in ledger.finished]
        self._suspects: deque[Batch] = deque()
        self._left, self._left_at_save = sum(map(len, self._waiting)), math.inf
        self._pace = [math.inf] * len(self._waiting)  # seconds a run
        self._crew = hire() if hire and not works_too else None
        self._hire_at = time.monotonic() + SHORT_SECONDS * (self._left <= FEW_RUNS)
        self._busy: dict[Hashable, Batch] = {}
        self._greeted: set[Hashable] = set()
        self._arrivals: queue.SimpleQueue[tuple[Hashable, Any]] = queue.SimpleQueue()
        self._own: tuple[Batch, Generator[None, None, Outcome | str]] | None = None

    @property
    def finished(self) -> bool:
        return not self._left

    @property
    def resumable(self) -> bool:
        """Whether there is anything new to save."""
        return self._left < self._left_at_save

    def saved(self) -> None:
        self._left_at_save = self._left

    def status(self) -> Status:
        total = self.ledger.figures[..., 0].size
        figures = {"workers": len(self._busy) + self._works_too}
        figures |= {"failed": len(self.ledger.errors)} if self.ledger.errors else {}
        return Status("Comparing", total - self._left, total, "runs", figures)

    def advance(self) -> None:
        deadline = time.monotonic() + SLICE_SECONDS
        self._hand_out()
        while self._left and (now := time.monotonic()) < deadline:
            if self._works_too and self._arrivals.empty() and self._work_here():
                continue
            try:
                arrival = self._arrivals.get(timeout=deadline - now)
            except queue.Empty:
                return
            self._take_in(*arrival)
            self._hand_out()

    def close(self) -> None:
        if self._crew:
            self._crew.close()

    def _work_here(self) -> bool:
        """Do a slice of a run, if there is one to do."""
        if self._own is None:
            if not (batch := self._next_batch(None)):
                return False
            self._own = batch, self.job.run(batch.configuration, *batch.indices)
        batch, running = self._own
        if (outcome := advanced(running)) is not None:
            self._own = None
            self._enter(batch, [outcome])
        return True

    def _hand_out(self) -> None:
        if self._crew is None:
            if self._hire is None or time.monotonic() < self._hire_at:
                return
            self._crew = self._hire()
        slots = self._crew.slots()
        for slot in slots:
            if slot not in self._busy and (self._suspects or any(self._waiting)):
                batch = self._next_batch(len(slots)) if slot in self._greeted else GREETING
                self._submit(self._crew, slot, batch or GREETING)

    def _submit(self, crew: Crew, slot: Hashable, batch: Batch) -> None:
        self._busy[slot] = batch
        future = crew.submit(slot, batch.configuration, batch.indices)
        future.add_done_callback(lambda done: self._arrivals.put((slot, done)))

    def _next_batch(self, slots: int | None) -> Batch | None:
        """Runs of the configuration furthest behind; one, for this process.

        Batches shrink towards the end, so that all slots finish together.
        """
        if slots and self._suspects:
            return self._suspects.popleft()
        lengths = list(map(len, self._waiting))
        if not (most := max(lengths)):
            return None
        configuration, size = lengths.index(most), 1
        if slots:
            share = sum(lengths) // (2 * (slots + self._works_too))
            size = max(min(int(BATCH_SECONDS / self._pace[configuration]), share, most), 1)
        return Batch(configuration, [self._waiting[configuration].popleft() for _ in range(size)])

    def _take_in(self, slot: Hashable, future: Any) -> None:
        batch = self._busy.pop(slot)
        try:
            outcomes, seconds = future.result()
        except (Exception, SystemExit) as error:
            self._after_loss(slot, batch, error)
            return
        self._greeted.add(slot)
        if outcomes:
            self._pace[batch.configuration] = max(seconds, 1e-4) / len(outcomes)
        self._enter(batch, outcomes)

    def _after_loss(self, slot: Hashable, batch: Batch, error: BaseException) -> None:
        """Try a dead worker's runs again one by one, so that only the one at fault is lost."""
        died = self._crew is not None and self._crew.recover(slot, error)
        if not died or not batch.indices:
            raise InputError(
                f"A worker could not take the job: {type(error).__name__}: {error}. Workers need "
                "the same packages as this process, and the environment's own module."
            ) from error
        if batch.suspect:
            self._enter(batch, [DIED])
        else:
            self._suspects.extend(Batch(batch.configuration, [i], True) for i in batch.indices)

    def _enter(self, batch: Batch, outcomes: list[Outcome | str]) -> None:
        for index, outcome in zip(batch.indices, outcomes, strict=True):
            self.ledger.enter((batch.configuration, index), outcome)
        self._left -= len(outcomes)
