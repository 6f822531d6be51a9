"""Solve x = b + gamma P x to rounding, for a sparse chain P that is discounted or that ends.

No one method suits every chain. Each of these is tried where its structure fits, and its answer
is checked before it is believed:

- a banded or sparse LU factorisation, for narrow and for small chains;
- ordered sweeps, for large chains whose moves are local;
- BiCGSTAB, for chains that mix fast;
- elimination with no subtraction, which is slow but right however long the chain takes to end.
"""

import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any

import numpy as np
from scipy import sparse

from q_learning.planning.effort import SMALL_STATES, Effort
from q_learning.planning.graphs import FLAT, LOCAL, depth, sources_of
from q_learning.planning.krylov import bicgstab
from q_learning.planning.process import Process

Inverse = Callable[[np.ndarray], np.ndarray | None]

ANY_FILL_STATES = 500
"""Up to this size a factorisation is cheap even if it fills completely."""
SWEPT_STATES, SUPERLU_STATES = 40_000, 2_500_000
"""Past the first size sweeps may win. Past the second, SuperLU would need too much memory."""
FEW_STEPS, MOST_STEPS = 2e3, 1e13
"""An answer loses a digit for each power of ten in the chain's expected number of steps."""


def _aside(work: Callable[[], Any]) -> Any:
    """Do one long call into C on a thread that can be abandoned, so that Ctrl-C is answered."""
    future: Future[Any] = Future()

    def run() -> None:
        try:
            future.set_result(work())
        except Exception as error:
            future.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return future.result()


@dataclass(frozen=True, eq=False)
class System:
    """The equations (leak + sum of moves) x = b + moves @ x.

    That is x = b + gamma P x with the diagonal as a sum, so that a tiny leak is not lost in 1 - p.
    """

    moves: sparse.csr_array  # gamma P, less its diagonal
    leaks: np.ndarray  # 1 less each row's sum in gamma P
    effort: Effort = field(default_factory=Effort)
    try_sweeps: bool = True

    @classmethod
    def of(
        cls,
        matrix: sparse.csr_array,
        gamma: float,
        ends: np.ndarray,
        effort: Effort | None = None,
        try_sweeps: bool = True,
    ) -> "System":
        moves = matrix * gamma
        moves.data[moves.indices == sources_of(moves)] = 0.0
        moves.eliminate_zeros()
        moves.sum_duplicates()
        return cls(moves, 1 - gamma + gamma * ends, effort or Effort(), try_sweeps)

    def solve(self, b: np.ndarray) -> np.ndarray:
        if not b.any():
            return np.zeros(len(b))
        for method in self._methods():
            if (x := method(b)) is not None:
                return x
            self.effort.check()
        return self.eliminated(b)[0]

    def eliminated(self, b: np.ndarray) -> tuple[np.ndarray, float]:
        """x and, if b has one sign, a proven bound on the relative error of each entry."""
        from q_learning.planning.elimination import eliminate

        return eliminate(self.moves, self.leaks, b, self.effort)

    @cached_property
    def diagonal(self) -> np.ndarray:
        return self.leaks + self.moves @ np.ones(len(self.leaks))

    @cached_property
    def inverse(self) -> Inverse:
        """An unchecked solver that is quick to call again. It is good to about 8 digits."""
        if self._narrow or self._depth >= self._flat_enough:
            return self._factors
        return lambda b: x if (x := self._krylov(b)) is not None else self._factors(b)

    def _methods(self) -> Iterator[Inverse]:
        n = len(self.leaks)
        if not self._narrow and "_factors" not in vars(self):  # once factored, nothing is quicker
            if self.try_sweeps and n > SWEPT_STATES and self._depth >= LOCAL:
                yield self._sweep
            if self._depth < self._flat_enough:
                yield lambda b: self._refined(self._krylov, b, exact=False)
        if self._narrow or n <= SUPERLU_STATES:
            yield lambda b: self._refined(self._factors, b, exact=True)

    @cached_property
    def _rows(self) -> np.ndarray:
        return sources_of(self.moves)

    @cached_property
    def _band(self) -> tuple[int, int]:
        """How far below and above the diagonal the moves reach."""
        jumps = self.moves.indices - self._rows
        return -int(jumps.min(initial=0)), int(jumps.max(initial=0))

    @property
    def _narrow(self) -> bool:
        return sum(self._band) <= 16 + 4 * self.moves.nnz / len(self.leaks) and (
            self._band[0] * sum(self._band) <= 20_000
        )

    @cached_property
    def _depth(self) -> int:
        if len(self.leaks) <= ANY_FILL_STATES:
            return FLAT
        return depth(self.moves.indptr, self.moves.indices)

    @property
    def _flat_enough(self) -> int:
        return LOCAL if len(self.leaks) <= SMALL_STATES else FLAT

    @cached_property
    def _factors(self) -> Inverse:
        return self._band_factors() if self._narrow else self._sparse_factors()

    def _band_factors(self) -> Inverse:
        from scipy.linalg import lapack

        (below, above), columns = self._band, self.moves.indices
        band = np.zeros((2 * below + above + 1, len(self.leaks)), order="F")
        band[below + above] = self.diagonal
        band[below + above + self._rows - columns, columns] = -self.moves.data
        factors, pivots, singular = lapack.dgbtrf(band, below, above, overwrite_ab=True)
        return lambda b: None if singular else lapack.dgbtrs(factors, below, above, b, pivots)[0]

    def _sparse_factors(self) -> Inverse:
        from scipy.sparse.linalg import splu

        # The diagonal dominates, so no pivoting is needed.
        system = sparse.diags_array(self.diagonal, format="csr") - self.moves
        options = {"diag_pivot_thresh": 0, "relax": 1, "panel_size": 2}
        try:
            factor = partial(
                splu, system.T, "MMD_AT_PLUS_A", **options, options={"SymmetricMode": True}
            )
            factors = _aside(factor) if len(self.leaks) > SWEPT_STATES else factor()
        except RuntimeError:
            return lambda b: None
        return lambda b: factors.solve(b, "T")

    def _krylov(self, b: np.ndarray) -> np.ndarray | None:
        # The larger the chain, the worse a factorisation would be, so the longer this may try.
        patience = int(np.clip(len(b) / 10, 100, 5000))
        diagonal = self.diagonal
        return bicgstab(
            lambda x: x - self.moves @ x / diagonal, b / diagonal, patience, self.effort
        )

    def _refined(self, inverse: Inverse, b: np.ndarray, exact: bool) -> np.ndarray | None:
        """Apply a solver to its own residual until that changes nothing; None if it is unsound."""
        steps = self._most_steps(lambda: inverse(self.diagonal))
        if steps > MOST_STEPS or (x := inverse(b)) is None:
            return None
        if exact and steps <= FEW_STEPS:
            return x
        for _ in range(12):
            if (correction := inverse(self._residual(b, x))) is None:
                return None
            x = x + correction
            if abs(correction).max() <= 1e-14 * abs(x).max():
                return x
        return None

    def _residual(self, b: np.ndarray, x: np.ndarray) -> np.ndarray:
        """Summed over differences of x, so that it is accurate even where x is large."""
        rises = self.moves.data * (x[self.moves.indices] - x[self._rows])
        return b - self.leaks * x + np.bincount(self._rows, rises, len(x))

    def _most_steps(self, estimate: Callable[[], np.ndarray | None]) -> float:
        """A bound on the expected number of moves before the end, or inf if none is proven."""
        if (self.leaks * 1e6 >= self.diagonal).all():
            return float((self.diagonal / self.leaks).max())
        steps = estimate()
        if steps is None or not ((steps > 0) & (steps < np.inf)).all():
            return np.inf
        falls = self.diagonal - self._residual(self.diagonal, steps)
        return 2 * float(steps.max()) if (falls >= self.diagonal / 2).all() else np.inf

    def _sweep(self, b: np.ndarray) -> np.ndarray | None:
        from q_learning.planning.ordered import OrderedSweeps

        n = len(b)
        rows = sparse.hstack([self.moves, sparse.csr_array(self.leaks[:, None])], format="csr")
        rows.data /= np.repeat(self.diagonal, np.diff(rows.indptr))
        rows.resize(n + 1, n + 1)
        width, ended = int(np.diff(rows.indptr).max()), np.arange(n + 1) == n
        timed = Process(np.arange(n + 2), rows, np.where(ended, -np.inf, -1.0), ended, 1.0, width)
        # A factorisation's cost for each state grows with the chain, and so may the sweeps'.
        sweeps, patience = OrderedSweeps(timed, self.effort), min(max(n // 2500, 30), 500)
        # The answer needs over four times the digits of this trial, and so of its sweeps.
        trial = max(patience // 4, 30)
        if self._most_steps(lambda: -sweeps.settle(timed, 0.05, trial)[0][:n]) > 1e6:
            return None
        paid = timed.with_rewards(np.append(b / self.diagonal, -np.inf))
        x, settled = sweeps.settle(paid, 1e-16 * abs(b).max(), patience)
        return x[:n] if settled else None
