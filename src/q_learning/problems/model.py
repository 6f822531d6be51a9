"""The one model of a decision problem: sparse rows of transitions, one row a state-action pair."""

from collections.abc import Sequence
from copy import copy as shallow_copy
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from q_learning.errors import InputError, require_memory
from q_learning.problems.labels import Labels

ROW_SUM_TOLERANCE = 0.0101
"""How far from 1 a pair's probabilities may add up, so that thirds typed as 0.33 load."""


@dataclass(frozen=True, eq=False, repr=False)
class TabularModel:
    """A finite Markov decision process with S states, A actions and T transitions.

    Pair ``(s, a)`` is row ``s * A + a`` and owns transitions ``offsets[row]:offsets[row + 1]``.
    An empty row is an action that the state does not offer. A state that offers none is terminal
    and worth 0, and every transition into it is flagged ``terminated``.

    Build one with ``from_transitions`` or ``from_sparse``, which check their input.
    """

    offsets: np.ndarray  # (S * A + 1,) integers
    next_states: np.ndarray  # (T,) int32
    probabilities: np.ndarray  # (T,) positive; each row adds up to 1
    rewards: np.ndarray  # (T,)
    terminated: np.ndarray  # (T,) bool: the episode ends with this transition
    start: np.ndarray  # (S,) the start distribution
    states: Labels
    actions: Labels
    costs: bool = False  # the user gave costs: `rewards` are their negatives, and reports flip back

    @classmethod
    def from_transitions(
        cls,
        state: ArrayLike,
        action: ArrayLike,
        next_state: ArrayLike,
        probability: ArrayLike,
        reward: ArrayLike,
        terminated: ArrayLike = False,
        *,
        states: Sequence[Any] | np.ndarray | None = None,
        actions: Sequence[Any] | np.ndarray | None = None,
        start: ArrayLike | None = None,
        costs: bool = False,
    ) -> "TabularModel":
        """Build a model from parallel arrays with one entry a transition, in any order.

        States and actions are numbers from 0, which ``states`` and ``actions`` may label.
        Transitions of probability 0 are dropped, and a reward of -inf makes its pair unavailable.
        ``start`` is a state's number or a distribution; by default, uniform over the
        non-terminal states.
        """
        state, action, next_state, probability, reward, terminated = np.broadcast_arrays(
            state, action, next_state, probability, reward, terminated
        )
        if not state.size:
            raise InputError("The model has no transitions.")
        n_states = int(max(state.max(), next_state.max())) + 1
        state_labels = Labels(range(n_states) if states is None else states)
        action_labels = Labels(range(int(action.max()) + 1) if actions is None else actions)
        for name, numbers, labels in (
            ("state", state, state_labels),
            ("action", action, action_labels),
            ("next state", next_state, state_labels),
        ):
            if numbers.dtype.kind not in "iu" or numbers.min() < 0 or numbers.max() >= len(labels):
                raise InputError(f"Each {name} must be a whole number from 0 to {len(labels) - 1}.")
        n_pairs = len(state_labels) * len(action_labels)
        require_model_memory(len(state_labels), len(action_labels), state.size)
        rows = state.astype(np.int64) * len(action_labels) + action
        order = slice(None) if (rows[1:] >= rows[:-1]).all() else np.argsort(rows, kind="stable")
        return cls(
            offsets=_offsets(np.bincount(rows, minlength=n_pairs)),
            next_states=next_state[order].astype(np.int32),
            probabilities=probability[order].astype(float),
            rewards=reward[order].astype(float),
            terminated=terminated[order].astype(bool),
            start=np.empty(0),
            states=state_labels,
            actions=action_labels,
            costs=costs,
        ).tidied(start)

    @classmethod
    def from_sparse(
        cls,
        transitions: Any,
        rewards: ArrayLike,
        *,
        states: Sequence[Any] | np.ndarray | None = None,
        actions: Sequence[Any] | np.ndarray | None = None,
        start: ArrayLike | None = None,
        costs: bool = False,
        copy: bool = True,
    ) -> "TabularModel":
        """Build from a SciPy ``(S * A, S)`` matrix, row ``s * A + a``, and ``(S, A)`` rewards.

        An all-zero row or a reward of -inf makes the action unavailable. With ``copy=False`` a
        large model shares the arrays where it can, and the caller must leave them as they are.
        """
        from q_learning.problems.matrix import model_from_matrix

        return model_from_matrix(transitions, rewards, states, actions, start, costs, copy)

    @property
    def n_states(self) -> int:
        return len(self.states)

    @property
    def n_actions(self) -> int:
        return len(self.actions)

    @property
    def sign(self) -> int:
        """What turns rewards into the user's own terms, and back: -1 for costs, else 1."""
        return -1 if self.costs else 1

    @property
    def paid(self) -> str:
        """What the user calls the amount that a step pays."""
        return "cost" if self.costs else "reward"

    @cached_property
    def available(self) -> np.ndarray:
        """``(S, A)``: whether the state offers the action."""
        return (self.offsets[1:] > self.offsets[:-1]).reshape(self.n_states, self.n_actions)

    @cached_property
    def terminal(self) -> np.ndarray:
        """``(S,)``: whether the state offers no action."""
        return np.diff(self.offsets[:: self.n_actions]) == 0

    @cached_property
    def expected_rewards(self) -> np.ndarray:
        """``(S, A)``: the mean reward of each pair; 0 where it is unavailable."""
        means = self.pair_sums(self.probabilities * self.rewards)
        if self.rewards.min() < 0 < self.rewards.max():
            drop_residue(means, self.reward_sizes, self.widest_row)
        return means

    @property
    def reward_sizes(self) -> np.ndarray:
        """``(S, A)``: the mean magnitude of each pair's rewards."""
        return self.pair_sums(self.probabilities * abs(self.rewards))

    @cached_property
    def end_chances(self) -> np.ndarray:
        """``(S, A)``: the chance that each pair ends the episode."""
        return self.pair_sums(self.probabilities * self.terminated)

    @cached_property
    def continuation(self) -> sparse.csr_array:
        """``(S * A, S)``: the chance of going on from each next state. Ends count for 0."""
        chances = self.probabilities
        if self.terminated.any():
            chances = np.where(self.terminated, 0.0, chances)
        shape = (self.n_states * self.n_actions, self.n_states)
        return sparse.csr_array((chances, self.next_states, self.offsets), shape=shape)

    @cached_property
    def reachable(self) -> np.ndarray:
        """``(S,)``: the non-terminal states that an episode can be in."""
        return self.reachable_by(~self.terminated)

    @cached_property
    def graded(self) -> np.ndarray:
        """``(S, A)``: the pairs that errors and coverage count, available in reachable states."""
        return self.available & self.reachable[:, None]

    @cached_property
    def masked(self) -> bool:
        """Whether some state offers only part of the actions."""
        return not (self.available | self.terminal[:, None]).all()

    @cached_property
    def widest_row(self) -> int:
        """The most transitions that one pair has."""
        return int(np.diff(self.offsets).max())

    @cached_property
    def largest_averaged_reward(self) -> float:
        """The largest magnitude of a reward that ``expected_rewards`` had to round a mean of."""
        return float(max(self.rewards.max(), -self.rewards.min()))

    @property
    def deterministic(self) -> bool:
        return self.widest_row == 1

    def reachable_by(self, followed: np.ndarray) -> np.ndarray:
        """``(S,)``: the non-terminal states that the ``(T,)`` followed transitions lead to."""
        starts = np.flatnonzero(self.start)
        if len(starts) == np.count_nonzero(~self.terminal):
            return ~self.terminal
        from scipy.sparse.csgraph import breadth_first_order

        # One extra node leads to every start; transitions that are not followed lead back to it.
        root = self.n_states
        targets = np.concatenate([np.where(followed, self.next_states, root), starts])
        edges = np.append(self.offsets[:: self.n_actions], len(targets))
        graph = sparse.csr_array((np.ones(len(targets)), targets, edges), (root + 1, root + 1))
        found = np.zeros(root + 1, bool)
        found[breadth_first_order(graph, root, return_predecessors=False)] = True
        return found[:root] & ~self.terminal

    def pair_sums(self, per_transition: np.ndarray) -> np.ndarray:
        """``(S, A)``: the sum of a ``(T,)`` array over each pair's transitions."""
        sums = np.zeros(self.available.shape)
        firsts = self.offsets[:-1][self.available.ravel()]
        sums[self.available] = np.add.reduceat(per_transition, firsts, dtype=float)
        return sums

    def per_transition(self, per_pair: np.ndarray) -> np.ndarray:
        """``(T,)``: each transition's entry of an ``(S, A)`` array."""
        return np.repeat(per_pair.ravel(), np.diff(self.offsets))

    def outcomes(self, state: int, action: int) -> list[tuple[float, int, float, bool]]:
        """A pair's ``(probability, next state, reward, terminated)``, as in Gymnasium's ``P``."""
        if not (0 <= state < self.n_states and 0 <= action < self.n_actions):
            raise InputError(
                f"State {state}, action {action} is outside a model of {self.n_states} states "
                f"and {self.n_actions} actions."
            )
        row = state * self.n_actions + action
        span = slice(self.offsets[row], self.offsets[row + 1])
        columns = (self.probabilities, self.next_states, self.rewards, self.terminated)
        return list(zip(*(column[span].tolist() for column in columns), strict=True))

    def pair_name(self, row: int) -> str:
        state, action = divmod(int(row), self.n_actions)
        return f"state {self.states.text(state)}, action {self.actions.text(action)}"

    def with_start(self, start: ArrayLike | None) -> "TabularModel":
        """The same model, starting at a state's number, from a distribution, or uniformly."""
        weights = np.array(~self.terminal if start is None else start, dtype=float)
        if weights.ndim == 0:
            weights = (np.arange(self.n_states) == weights).astype(float)
        if weights.shape != (self.n_states,) or not (weights.min() >= 0 < weights.sum() < np.inf):
            raise InputError(
                f"The start must be a state's number or {self.n_states:,} probabilities."
            )
        if (ended := np.flatnonzero(weights * self.terminal)).size:
            raise InputError(f"The start {self.states.text(ended[0])} is a terminal state.")
        # A copy keeps what has been worked out from the transitions.
        model = shallow_copy(self)
        for name in ("reachable", "graded", "_start_levels"):
            vars(model).pop(name, None)
        vars(model)["start"] = weights / weights.sum()
        return model

    def restricted(self, allowed: np.ndarray) -> "TabularModel":
        """The same model with only the ``(S, A)`` allowed pairs."""
        return self._keeping(self.per_transition(allowed))._closed().with_start(self.start)

    def reset(self, rng: np.random.Generator) -> int:
        return int(np.searchsorted(self._start_levels, rng.random(), side="right"))

    def step(self, state: int, action: int, rng: np.random.Generator) -> tuple[int, float, bool]:
        """Draw one transition: its next state, its own reward, and whether it ends the episode."""
        outcomes, draw = self.outcomes(state, action), rng.random()
        if not outcomes:
            raise InputError(f"{self.pair_name(state * self.n_actions + action)} is unavailable.")
        for outcome in outcomes:
            if (draw := draw - outcome[0]) < 0:
                break
        return outcome[1:]

    def __repr__(self) -> str:
        return (
            f"TabularModel({self.n_states:,} states, {self.n_actions:,} actions, "
            f"{len(self.next_states):,} transitions)"
        )

    @cached_property
    def _start_levels(self) -> np.ndarray:
        levels = np.cumsum(self.start)
        return levels / levels[-1]

    def tidied(self, start: ArrayLike | None) -> "TabularModel":
        """Check freshly built arrays, and bring them to the form that the class promises."""
        chances, rewards = self.probabilities, self.rewards
        self._refuse(~((chances >= 0) & (chances < np.inf)), "probability", chances)
        self._refuse((chances > 0) & ~(rewards < np.inf), "reward", rewards)
        keep = chances > 0
        if (barred := keep & (rewards == -np.inf)).any():
            keep &= self.per_transition(self.pair_sums(barred) == 0)
        model = self._keeping(keep)
        sums = model.pair_sums(model.probabilities)
        if (off := np.flatnonzero(model.available & (abs(sums - 1) > ROW_SUM_TOLERANCE))).size:
            raise InputError(
                f"The probabilities of {model.pair_name(off[0])} add up to "
                f"{sums.flat[off[0]]:.6g}, not 1."
            )
        model = replace(model, probabilities=model.probabilities / model.per_transition(sums))
        return model._closed().with_start(start)

    def _refuse(self, bad: np.ndarray, what: str, values: np.ndarray) -> None:
        if bad.any():
            first = int(bad.argmax())
            row = int(np.searchsorted(self.offsets, first, side="right")) - 1
            raise InputError(f"The {what} {values[first]} of {self.pair_name(row)} is not valid.")

    def _keeping(self, keep: np.ndarray) -> "TabularModel":
        if not keep.any():
            raise InputError("The model has no available action.")
        if keep.all():
            return self
        return replace(
            self,
            offsets=_offsets(self.pair_sums(keep).ravel().astype(np.int64)),
            next_states=self.next_states[keep],
            probabilities=self.probabilities[keep],
            rewards=self.rewards[keep],
            terminated=self.terminated[keep],
        )

    def _closed(self) -> "TabularModel":
        """Flag every transition into a terminal state as an end."""
        if not self.terminal.any():
            return self
        return replace(self, terminated=self.terminated | self.terminal[self.next_states])


def drop_residue(means: np.ndarray, sizes: np.ndarray, width: int) -> None:
    """Zero each mean that is only rounding. At gamma 1 it would make a fair bet unbounded."""
    means[abs(means) <= (width + 1) * 2.0**-53 * sizes] = 0.0


def require_model_memory(n_states: int, n_actions: int, n_transitions: int) -> None:
    """Refuse a model that could not be built and solved in the memory available."""
    require_memory(
        32.0 * n_states * n_actions + 45.0 * n_transitions,
        f"A model of {n_states:,} states, {n_actions:,} actions and {n_transitions:,} transitions",
    )


def _offsets(counts: np.ndarray) -> np.ndarray:
    offsets = np.zeros(len(counts) + 1, np.int32 if counts.sum() < 2**31 else np.int64)
    np.cumsum(counts, out=offsets[1:])
    return offsets
