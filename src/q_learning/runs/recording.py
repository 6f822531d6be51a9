"""Record the episodes of an evaluation as a log that ``fit`` reads."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from q_learning.errors import InputError, require_memory
from q_learning.problems.labels import plain
from q_learning.problems.masks import offered
from q_learning.problems.problem import Problem
from q_learning.problems.spaces import Actions, Coordinates
from q_learning.runs.exporting import export_csv
from q_learning.verdict.rollouts import Policy, evaluation_seed

if TYPE_CHECKING:
    import gymnasium

MAX_FEATURES = 4096
CHECKED_NUMBERS = 2**16  # between looks at the memory that is left


def exploring(policy: Policy, env: "gymnasium.Env", epsilon: float, seed: int) -> Policy:
    """``policy``, but with chance ``epsilon`` any allowed action."""
    actions, rng = Actions(env.action_space), np.random.default_rng(evaluation_seed(seed, 0, 1, 1))

    def act(observation: Any, mask: Any) -> Any:
        if rng.random() >= epsilon:
            return policy(observation, mask)
        choices = range(actions.n) if mask is None else offered(actions.allowed(mask))
        return actions.values[choices[int(rng.random() * len(choices))]]

    return act


class Recorder:
    """A watcher of steps. It copies each one, since an environment may reuse its arrays."""

    def __init__(self, path: str, problem: Problem, env: "gymnasium.Env") -> None:
        self.path, self.model = Path(path), problem.model
        if self.path.suffix.lower() != ".csv":
            raise InputError(f"A log is recorded as .csv, not as {self.path.name!r}.")
        if self.path.exists():
            raise InputError(f"{path} exists, and a recording never overwrites anything.")
        if not self.path.parent.is_dir():
            raise InputError(f"Cannot write {path}: there is no folder {self.path.parent}.")
        # A model's own simulator speaks in numbers, which the log gives as labels.
        self._labels = problem.model if problem.make_env is None else None
        self._coordinates = Coordinates(env.observation_space)
        if (size := self._coordinates.size) > MAX_FEATURES:
            raise InputError(
                f"A recorded state has at most {MAX_FEATURES:,} numbers, not {size:,}."
            )
        self.rows: list[tuple[Any, ...]] = []
        self._state: tuple[Any, ...] = ()

    def watching(self, policy: Policy) -> Policy:
        """``policy``, noting each state before the step can change it in place."""

        def act(observation: Any, mask: Any) -> Any:
            self._state = self._coordinates.read(observation)
            return policy(observation, mask)

        return act

    def __call__(self, _: Any, action: Any, reward: float, following: Any, *flags: bool) -> None:
        after = self._coordinates.read(following)
        self.rows.append((self._state, plain(action), reward, after, *flags))
        if len(self.rows) % (CHECKED_NUMBERS // self._coordinates.size) == 0:
            # Writing takes about this much more memory.
            size = len(self.rows) * (400 + 200 * self._coordinates.size)
            require_memory(size, f"A log of {len(self.rows):,} rows", "Record fewer episodes.")

    def write(self) -> Path:
        state, action, reward, after, ended, cut = map(np.array, zip(*self.rows, strict=True))
        costs = self.model is not None and self.model.costs
        columns = {
            "episode": np.cumsum(ended | cut) - (ended | cut),
            **self._states("state", state),
            "action": (self._labels.actions, action) if self._labels else action,
            "cost" if costs else "reward": 0.0 - reward if costs else reward,
            **self._states("next_state", after),
            "terminated": ended.astype(int),
            "truncated": cut.astype(int),
        }
        return export_csv(self.path, columns)

    def _states(self, name: str, numbers: np.ndarray) -> dict[str, Any]:
        if self._labels:
            return {name: (self._labels.states, numbers[:, 0])}
        numbers = numbers.astype(int) if numbers.dtype == bool else numbers
        if numbers.shape[1] == 1:
            return {name: numbers[:, 0]}
        return {f"{name}_{k}": column for k, column in enumerate(numbers.T)}
