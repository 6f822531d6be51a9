"""A problem as every job sees it, whatever form the user brought it in."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from q_learning.errors import InputError
from q_learning.problems.grid import GridWorld
from q_learning.problems.model import TabularModel
from q_learning.settings import DEFAULT_GAMMA

if TYPE_CHECKING:
    import gymnasium


@dataclass(frozen=True, eq=False)
class Problem:
    """A model, a simulator, or both. ``problems.opening.open_problem`` makes one."""

    name: str
    model: TabularModel | None = None  # present only if it really is the problem
    world: GridWorld | None = None
    # Makes the Gymnasium environment. For a user's own object it returns that object each time.
    make_env: "Callable[[], gymnasium.Env] | None" = None
    env_seed: int | None = None  # seeds the environment in place of the run's seed
    time_limit: int | None = None  # the environment's own limit on an episode
    notes: tuple[str, ...] = ()  # what the user should know of how the input was read
    # The name and options that open it again, as JSON; empty for a Python object.
    source: dict[str, Any] = field(default_factory=dict)

    @property
    def default_gamma(self) -> float:
        return self.world.default_gamma if self.world else DEFAULT_GAMMA

    @property
    def sign(self) -> int:
        """-1 if the problem has costs, else 1."""
        return self.model.sign if self.model else 1

    def step_limit(self, n_states: int = 0) -> int:
        """The default ``max_steps``. ``n_states`` stands in for a missing model's count."""
        if self.time_limit is not None:
            return self.time_limit
        return max(1000, 20 * (int(self.model.reachable.sum()) if self.model else n_states))

    def require_model(self, purpose: str) -> TabularModel:
        if self.model is None:
            why = " ".join(self.notes) or "It exposes no transition table."
            raise InputError(f"{purpose} needs a model, and {self.name} has none. {why}")
        return self.model

    def simulator(self) -> "gymnasium.Env":
        """The real environment if there is one, else the model behind Gymnasium's interface."""
        if self.make_env is not None:
            return self.make_env()
        from q_learning.problems.environment import ProtocolEnv

        return ProtocolEnv(self.require_model("Simulating"))
