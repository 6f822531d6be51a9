"""Who does the runs: local processes, or the workers of a Dask cluster.

A crew has slots, and a slot works on one batch at a time. A new local process imports this module
before it reads its job, while the parent waits, so nothing heavy is imported here.
"""

import functools
import gc
import os
import pickle
import signal
import threading
import time
import warnings
from collections.abc import Hashable, Sequence
from typing import Any, Protocol

from q_learning.errors import InputError, require_extra

THREAD_COUNTS = (
    *("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "NUMBA_NUM_THREADS"),
    "PJRT_NPROC",  # the size of JAX's thread pools on a CPU
)
WORKER_ENVIRONMENT = {
    # JAX would claim most of a GPU's memory for the first process to start.
    "XLA_PYTHON_CLIENT_PREALLOCATE": "false",
    # loky would take the loading of JAX for a leak, and restart a worker that has just compiled.
    "LOKY_MAX_MEMORY_LEAK_SIZE": "1e18",
}
CONNECT_SECONDS, CENSUS_SECONDS = 10, 1.0
# A job of up to this many bytes goes with every batch; a larger one is kept on the cluster.
SMALL_JOB = 200_000

_own_job = b""  # in a local worker


class Crew(Protocol):
    def slots(self) -> Sequence[Hashable]: ...

    def submit(self, slot: Any, configuration: int, indices: list[int]) -> Any:
        """A future of ``Job.run_all``'s result."""

    def recover(self, slot: Any, error: BaseException) -> bool:
        """Whether the error was the death of a worker. If so, the slot can be used again."""

    def close(self) -> None: ...


def local_cores() -> int:
    """The cores that this process may use, under any affinity mask or container quota."""
    import loky

    return loky.cpu_count()


class LocalCrew:
    """One single-process pool a slot, so that a crash takes no other slot's batch with it."""

    def __init__(self, job: bytes, processes: int, threads: int) -> None:
        self._job, self._processes = job, processes
        usual = dict.fromkeys(THREAD_COUNTS, str(threads)) | WORKER_ENVIRONMENT
        self._env = {name: os.environ.get(name, value) for name, value in usual.items()}
        self._pools: dict[int, Any] = {}

    def slots(self) -> range:
        return range(self._processes)

    def submit(self, slot: int, configuration: int, indices: list[int]) -> Any:
        import loky

        if slot not in self._pools:
            self._pools[slot] = loky.ProcessPoolExecutor(
                1, initializer=_settle_in, initargs=(self._job, os.getpid()), env=self._env
            )
        try:
            return self._pools[slot].submit(_work, None, configuration, indices)
        except loky.BrokenProcessPool as error:  # it died between two batches
            self.recover(slot, error)
            return self.submit(slot, configuration, indices)

    def recover(self, slot: int, error: BaseException) -> bool:
        import loky

        self._pools.pop(slot).shutdown(kill_workers=True)
        return isinstance(error, loky.BrokenProcessPool | SystemExit)

    def close(self) -> None:
        for pool in self._pools.values():
            pool.shutdown(kill_workers=True)


class ClusterCrew:
    """``cluster`` is a scheduler's address, or a Dask client, which is left open."""

    def __init__(self, job: bytes, cluster: Any, one_slot_each: bool) -> None:
        self._own = isinstance(cluster, str)
        self._client = _connected(cluster) if self._own else cluster
        self._one_slot_each, self._futures = one_slot_each, dict[Hashable, Any]()
        self._slots: list[tuple[str | None, int]] = []
        self._census_due = 0.0
        self._job: Any = job
        if len(job) > SMALL_JOB:
            # Unlike scattered data, a task's result is made again if its holders all die.
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", "Sending large graph")
                self._job = self._client.submit(bytes, job, pure=False)

    def slots(self) -> list[tuple[str | None, int]]:
        if time.monotonic() >= self._census_due:
            self._require_scheduler()
            self._slots = [
                (address, thread)
                for address, threads in self._client.nthreads().items()
                for thread in range(1 if self._one_slot_each else threads)
            ]
            self._census_due = time.monotonic() + CENSUS_SECONDS
        # A waiting task is what makes an adaptive cluster start its first worker.
        return self._slots or [(None, 0)]

    def submit(self, slot: tuple[str | None, int], configuration: int, indices: list[int]) -> Any:
        self._require_scheduler()
        place = {"workers": [slot[0]], "allow_other_workers": True} if slot[0] else {}
        self._futures[slot] = self._client.submit(
            _work, self._job, configuration, indices, pure=False, **place
        )
        return self._futures[slot]

    def recover(self, slot: Any, error: BaseException) -> bool:
        from distributed import KilledWorker

        self._require_scheduler()
        return isinstance(error, KilledWorker)

    def close(self) -> None:
        if self._own:
            self._client.close()
        elif self._client.status == "running":
            self._client.cancel(list(self._futures.values()))

    def _require_scheduler(self) -> None:
        if self._client.status != "running":
            raise InputError("The connection to the Dask scheduler is closed.")


def _connected(address: str) -> Any:
    require_extra("cluster", "A Dask cluster", "distributed")
    from distributed import Client

    try:
        return Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot reach a Dask scheduler at {address}: {error}") from error


def _settle_in(job: bytes, parent: int) -> None:
    global _own_job
    _own_job = job
    gc.set_threshold(200_000)  # importing Numba or JAX makes a million objects that all last
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent saves, and then ends its workers
    os.dup2(2, 1)  # what an environment prints must not mix with the parent's result
    threading.Thread(target=_outlive_no_parent, args=(parent,), daemon=True).start()


def _outlive_no_parent(parent: int) -> None:
    import psutil

    try:
        psutil.Process(parent).wait()
    finally:
        os._exit(1)


def _work(job: bytes | None, configuration: int, indices: list[int]) -> Any:
    return _unpacked(job or _own_job).run_all(configuration, indices)


@functools.lru_cache(maxsize=2)
def _unpacked(job: bytes) -> Any:
    return pickle.loads(job)
