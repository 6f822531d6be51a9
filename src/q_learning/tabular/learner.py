"""A table being learned: the arrays that the loop works on, and the way to run it for a while."""

from collections.abc import Iterator
from typing import Any, TypeVar

import numpy as np

from q_learning.errors import require_memory
from q_learning.problems.model import TabularModel
from q_learning.tabular.experience import OUTCOMES, empty_experience, estimated_model
from q_learning.tabular.history import MAX_HISTORY, History, block_means
from q_learning.tabular.loop import (
    CLOCK,
    RATES,
    RESET,
    UNCHOSEN,
    Table,
    Variant,
    compiled_loop,
)
from q_learning.tabular.planner import Known, empty_queue
from q_learning.tabular.sampler import NO_SAMPLER, sampler_of
from q_learning.tabular.settings import SCHEDULES, WITH_PLANNING, WITH_TRACES, TabularSettings
from q_learning.tabular.step_sizes import anchor_sizes
from q_learning.tabular.stepping import Stepper
from q_learning.tabular.streams import seeded_streams
from q_learning.tabular.traces import empty_traces
from q_learning.verdict.ties import untied

NEVER = 2**62
MAX_UNROLLED_ACTIONS = 8
FIRST_OFFSET = 50.0

Group = TypeVar("Group", bound=tuple)


class Learner:
    """``source`` is a model, which the loop samples itself, or a real environment's stepper."""

    def __init__(self, settings: TabularSettings, source: TabularModel | Stepper) -> None:
        self.settings, self._source = settings, source
        self.model = source if isinstance(source, TabularModel) else None
        self.stepper = source if isinstance(source, Stepper) else None
        self.sampler = sampler_of(self.model) if self.model else NO_SAMPLER
        self.n_actions = source.n_actions if isinstance(source, TabularModel) else source.actions.n
        self.sign = self.model.sign if self.model else 1
        self.initial_value = self.sign * (settings.initial_value or 0.0) + 0.0
        self.streams = seeded_streams(settings.seed)
        self._rates, self._clocks = np.zeros(1, RATES), np.zeros(1, CLOCK)
        self.rates, self.clock = self._rates[0], self._clocks[0]
        self._set_rates()
        self.clock["state"], self.clock["action"] = RESET, UNCHOSEN
        self.clock["best_reward"] = self.clock["best_last_reward"] = -np.inf
        self.history = History(np.zeros(0), np.zeros(0, np.int64))
        traced = settings.method in WITH_TRACES
        self.traces = empty_traces(self.rates["gamma"] * self.rates["trace_decay"] * traced)
        self._inbox = np.zeros(3)
        self._allocate(self.n_states, len(self.model.rewards) if self.model else 0)
        self._loop: Iterator[int] | None = None

    @property
    def steps(self) -> int:
        return int(self.clock["steps"])

    @property
    def episodes(self) -> int:
        return int(self.clock["episodes"])

    @property
    def between_episodes(self) -> bool:
        return bool(self.clock["state"] == RESET)

    @property
    def n_states(self) -> int:
        source = self._source
        return len(source.index if isinstance(source, Stepper) else source.states)

    @property
    def updates_a_step(self) -> int:
        """Roughly what a step costs, in steps of plain Q-learning."""
        return 1 + int(self.rates["planning_steps"]) + len(self.traces.pairs) // 10

    def allowed(self) -> np.ndarray:
        """``(S, A)``: a model's actions, or each state's last mask."""
        return self.table.allowed[: self.n_states]

    def entries(self) -> np.ndarray:
        """``(S, A)``: a copy of the table, or the mean of the two, with no regard to masks."""
        tables = self.table.q[:, : self.n_states]
        return tables[0].copy() if len(tables) == 1 else (tables[0] + tables[1]) / 2

    def q(self) -> np.ndarray:
        """``(S, A)``: the entries, with -inf where not allowed and 0 in terminal rows."""
        q = np.where(self.allowed(), self.entries(), -np.inf) if self.stepper else self.entries()
        if self.model:
            q[self.model.terminal] = 0.0
        return q

    def untied(self, q: np.ndarray) -> np.ndarray:
        """A table to act on. At gamma 1 a free step ties with progress, and could loop for ever."""
        if self.rates["gamma"] < 1 or self.clock["best_reward"] < 0:
            return q
        model = self.model or estimated_model(
            self.seen, self.allowed(), self.table.starts[: len(q)]
        )
        return q if model is None else untied(model, q, self.visits() > 0)

    def untried(self) -> np.ndarray:
        """``(S, A)``: the pairs never tried, in the states that have been acted in."""
        tried = self.visits() > 0
        return self.allowed() & ~tried & tried.any(axis=1, keepdims=True)

    def visits(self) -> np.ndarray:
        rows = slice(self.n_states)
        return self.table.visits[:, rows].sum(axis=0) + self.earlier_visits[rows]

    def episode_means(self, last: int = MAX_HISTORY) -> tuple[np.ndarray, np.ndarray]:
        """The return and length of each episode; past ``MAX_HISTORY``, means over equal blocks."""
        return block_means(self.history, self.episodes, int(self.clock["merges"]), last)

    def compile(self) -> None:
        """Have the loop ready. The first time on a machine, this takes seconds."""
        self._loop = self._loop or self._started()

    def run(self, last_step: int, last_episode: int = NEVER, rest_step: int = NEVER) -> None:
        """Learn to ``last_step``, ``last_episode``, or an episode's end from ``rest_step`` on."""
        self._make_room(last_step - self.steps, last_episode - self.episodes)
        clock = self.clock
        clock["last_step"], clock["rest_step"] = last_step, min(rest_step, last_step)
        clock["last_episode"] = min(last_episode, len(self.history.returns) << int(clock["merges"]))
        loop, self._loop = self._loop or self._started(), None  # an error leaves it unusable
        if self.stepper:
            self.stepper.serve(loop, self._inbox, self.table.allowed, clock)
        else:
            next(loop)
        self._loop = loop

    def stored(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        """All that ``restore`` needs to go on exactly from here."""
        if self.stepper:
            self._resize(self.n_states, int(self.seen.tallies[OUTCOMES]))
        kept = [name for name in CLOCK.names or () if not name.startswith(("last_", "rest_"))]
        record = {
            "clock": {name: self.clock[name].item() for name in kept},
            "initial_value": self.initial_value,
            "offset": float(self.rates["offset"]),
        }
        arrays = {"streams": self.streams, "earlier_visits": self.earlier_visits}
        for name in ("table", "traces", "seen", "queue"):
            arrays |= {f"{name}.{k}": v for k, v in getattr(self, name)._asdict().items()}
        used = -(-self.episodes >> int(self.clock["merges"]))
        arrays |= {f"history.{k}": v[:used] for k, v in self.history._asdict().items()}
        if self.stepper:
            record |= {"origin": self.stepper.origin, "masks_vary": self.stepper.masks_vary}
            arrays["trail"] = np.array(self.stepper.trail, np.int32)
        return record, arrays

    def restore(self, record: dict[str, Any], arrays: dict[str, np.ndarray]) -> None:
        for name, value in record["clock"].items():
            self.clock[name] = value
        self.initial_value, self.rates["offset"] = record["initial_value"], record["offset"]
        self.streams, self.earlier_visits = (
            arrays["streams"].copy(),
            arrays["earlier_visits"].copy(),
        )
        for name in ("table", "traces", "seen", "queue", "history"):
            group = getattr(self, name)
            setattr(self, name, group._make(arrays[f"{name}.{k}"].copy() for k in group._fields))
        if self.stepper:
            self.stepper.origin, self.stepper.trail = record["origin"], arrays["trail"].tolist()
            self.stepper.masks_vary = record["masks_vary"]
            if self.stepper.replay() != self.clock["state"] and not self.between_episodes:
                # It draws from more than np_random, so the episode under way cannot be rebuilt.
                self.clock["state"], self.clock["length"], self.clock["earned"] = RESET, 0, 0.0

    def _set_rates(self) -> None:
        settings = self.settings
        rates = {
            "gamma": settings.gamma,
            "alpha": settings.alpha,
            "power": settings.alpha_power,
            "offset": FIRST_OFFSET if settings.alpha_offset is None else settings.alpha_offset,
            "trace_decay": settings.trace_decay,
            "epsilon": settings.epsilon or settings.epsilon_start,
            "epsilon_end": settings.epsilon_end,
            "pace": settings.epsilon_decay or settings.epsilon_episodes,
            "temperature": settings.temperature,
            "bonus": settings.bonus,
            "schedule": SCHEDULES.index(str(settings.epsilon_schedule)),
            "max_steps": settings.max_steps,
            "planning_steps": settings.planning_steps,
        }
        for name, value in rates.items():
            self.rates[name] = value or 0

    def _allocate(self, n_states: int, n_outcomes: int) -> None:
        method, n_pairs = self.settings.method, n_states * self.n_actions
        remembers = self.stepper is not None or method in WITH_PLANNING
        require_memory(
            (64 + 48 * remembers) * n_pairs + 49 * remembers * n_outcomes,
            f"A table of {n_states:,} states and {self.n_actions:,} actions",
            "Use fewer bins, or a network: --method dqn." if self.stepper else "",
        )
        shape = (2 if method == "double-q" else 1, n_states, self.n_actions)
        allowed = self.model.available.copy() if self.model else np.ones(shape[1:], bool)
        q = np.where(allowed, np.full(shape, self.initial_value), -np.inf)
        starts = np.zeros(n_states if self.stepper else 0, np.int64)
        self.table = Table(q, np.zeros(shape, np.int64), allowed, starts)
        self.earlier_visits = np.zeros(shape[1:], np.int64)  # before step sizes last restarted
        self.seen = empty_experience(n_states * remembers, self.n_actions, n_outcomes * remembers)
        self.queue = empty_queue(n_pairs * (method == "prioritized-sweeping"))

    def _make_room(self, steps: int, episodes: int) -> None:
        """Grow whatever the next ``steps`` steps or ``episodes`` episodes could fill."""
        merges, size = int(self.clock["merges"]), len(self.history.returns)
        needed = min(((self.episodes + min(steps, episodes)) >> merges) + 1, MAX_HISTORY)
        if self.episodes >> merges == MAX_HISTORY:
            for sums in self.history:
                sums[: size // 2], sums[size // 2 :] = sums[0::2] + sums[1::2], 0
            self.clock["merges"] += 1
        elif size < needed:
            size = min(max(needed, 2 * size), MAX_HISTORY)
            roomier = History(np.zeros(size), np.zeros(size, np.int64))
            self.history, self._loop = _filled(roomier, self.history), None
        if not self.stepper:
            return
        # A step can bring a new state, and so can the reset after it.
        states = self.n_states + (0 if self.stepper.index.shape else 2 * steps + 1)
        outcomes = int(self.seen.tallies[OUTCOMES]) + steps + 1
        room, outcome_room = len(self.table.starts), len(self.seen.pair) - 1
        if states > room or outcomes > outcome_room:
            self._resize(
                room if states <= room else max(states, 3 * room // 2),
                outcome_room if outcomes <= outcome_room else max(outcomes, 2 * outcome_room),
            )

    def _resize(self, n_states: int, n_outcomes: int) -> None:
        table, seen, queue, earlier = self.table, self.seen, self.queue, self.earlier_visits
        self._allocate(n_states, n_outcomes)
        self.table, self.seen = _filled(self.table, table), _filled(self.seen, seen)
        self.queue, self._loop = _filled(self.queue, queue), None
        _filled((self.earlier_visits,), (earlier,))

    def _started(self) -> Iterator[int]:
        settings, table, n = self.settings, self.table, self.n_actions
        simple = self.model and settings.method not in WITH_TRACES + WITH_PLANNING
        variant = Variant(
            settings.method,
            stepped=self.stepper is not None,
            softmax=settings.exploration == "softmax",
            bonus=bool(settings.bonus),
            n_actions=n if simple and n <= MAX_UNROLLED_ACTIONS else 0,
        )
        # The loop counts no references, so its arrays are kept alive here.
        self._arguments = (
            table,
            self._rates,
            self._clocks,
            anchor_sizes(*(float(self.rates[name]) for name in ("alpha", "power", "offset"))),
            self.streams,
            self.history,
            self.sampler,
            self._inbox,
            self.traces,
            Known(table.q[0].ravel(), table.visits[0].ravel(), table.allowed.ravel(), n),
            self.seen,
            self.queue,
            np.zeros((2, n)),
        )
        return compiled_loop(variant)(*self._arguments)


def _filled(new: Group, old: Group) -> Group:
    """``new``, with as much of ``old`` as fits at the front of each of its arrays."""
    for target, source in zip(new, old, strict=True):
        shared = tuple(map(slice, map(min, target.shape, source.shape)))
        target[shared] = source[shared]
    return new
