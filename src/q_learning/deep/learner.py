"""The training loop: act, replay, update, evaluate.

Everything that happens is due at a step number, and no schedule depends on the run's length. So a
run that is stopped and resumed, or made longer, goes exactly as an unbroken one.
"""

import math
import time
from typing import Any

import numpy as np

from q_learning.deep.actors import Actors
from q_learning.deep.agent import Agent, Report
from q_learning.deep.calibration import ReturnRange, calibrated, with_range
from q_learning.deep.evaluation import Evaluations, under
from q_learning.deep.network import Weights
from q_learning.deep.noise import draw_noise
from q_learning.deep.replay import PrioritizedReplay
from q_learning.deep.state import on_host, state_arrays, state_from_arrays
from q_learning.errors import DivergenceError
from q_learning.problems.stored import Arrays
from q_learning.progress import Status
from q_learning.settings import option

SLICE_SECONDS, SLICE_STEPS = 0.1, 64
CALIBRATION_ROWS = 2048
FIRST_BETA = 0.4
# Training has diverged when a value is this many times what the rewards seen could add up to.
DIVERGENCE = 100
# Updates between the copies that a diverged run falls back on.
SNAPSHOT_UPDATES = 2048


class Learner:
    """One run in progress. ``settings`` are resolved ``DeepSettings``."""

    resumable = True  # at any step

    def __init__(
        self, agent: Agent, actors: Actors, evaluations: Evaluations, settings: Any
    ) -> None:
        self.agent, self.actors, self.evaluations = agent, actors, evaluations
        self.settings, self.replay = settings, actors.replay
        self.rng = np.random.default_rng(np.random.SeedSequence(settings.seed, spawn_key=(0,)))
        self.state = agent.start(self.rng)
        self.updates = 0
        self.noise = draw_noise(self.rng, agent.noise_size)  # of the network that acts
        self.range = ReturnRange(settings.gamma)
        self.support = (0.0, 0.0)  # of a categorical head, in the problem's terms
        if settings.head == "categorical":
            actors.on_episode = self._observe
        self._good = (0, state_arrays(self.state), self.support)
        self._bound, self._pace = 0.0, (time.monotonic(), 0, 0.0)
        self._act_on_new_weights()

    @property
    def open_ended(self) -> bool:
        return self.settings.steps is None and self.settings.episodes is None

    @property
    def finished(self) -> bool:
        return self.reason is not None

    @property
    def reason(self) -> str | None:
        """Why the run is over: "length", "budget", "unbeatable" or "stalled"; None if it is not."""
        if self.settings.episodes is not None:
            return "length" if len(self.actors.returns) >= self.settings.episodes else None
        if self.actors.steps >= self._total:
            return "budget" if self.open_ended else "length"
        if self.open_ended and self.evaluations.unbeatable:
            return "unbeatable"
        return "stalled" if self.open_ended and self.evaluations.stalled else None

    def advance(self) -> None:
        deadline = time.monotonic() + SLICE_SECONDS
        while not self.finished and time.monotonic() < deadline:
            self._collect()
            while self.actors.steps >= self._update_step(self.updates):
                self._learn()
            if self.actors.steps >= self.evaluations.due and self.actors.idle:
                self._evaluate()

    def status(self) -> Status:
        actors, now = self.actors, time.monotonic()
        then, steps, rate = self._pace
        if now - then > 1 or not rate:
            self._pace = (now, actors.steps, (actors.steps - steps) / max(now - then, 1e-9))
        figures = {"steps/s": self._pace[2], "epsilon": actors.epsilon}
        if recent := actors.returns[-20:]:
            figures["return"] = sum(recent) / len(recent)
        if curve := self.evaluations.curve:
            figures["greedy"] = curve[-1][1]
        if self.settings.episodes is not None:
            return Status(
                "Training", len(actors.returns), self.settings.episodes, "episodes", figures
            )
        return Status("Training", actors.steps, int(self._total), "steps", figures)

    def weights(self) -> Weights:
        """A copy of the latest weights, without noise."""
        names = [*self.agent.network.weights(), *self.state.fixed]
        return on_host({name: self.state.weights[name] for name in names})

    def stored(self) -> tuple[dict[str, Any], Arrays]:
        """All that ``restore`` needs, apart from replay and what the run itself keeps."""
        (actors, lanes), (evaluations, best) = self.actors.stored(), self.evaluations.stored()
        record = {"updates": self.updates, "rng": self.rng.bit_generator.state}
        record |= {"actors": actors, "evaluations": evaluations, "support": self.support}
        record |= {"seen": self.range.seen, "possible": self.range.possible}
        groups = {"state": state_arrays(self.state), "actors": lanes, "finalists": best}
        arrays = {f"{g}/{name}": a for g, group in groups.items() for name, a in group.items()}
        return record, arrays | {"noise": self.noise}

    def restore(self, record: dict[str, Any], arrays: Arrays, curve: Arrays) -> None:
        self.updates, self.rng.bit_generator.state = record["updates"], record["rng"]
        self.support, self.noise = tuple(record["support"]), arrays["noise"]
        self.range.seen, self.range.possible = tuple(record["seen"]), tuple(record["possible"])
        self.state = state_from_arrays(self.state, under(arrays, "state"))
        self.actors.restore(record["actors"], under(arrays, "actors"))
        self.evaluations.restore(record["evaluations"], under(arrays, "finalists"), curve)
        self._good = (self.actors.steps, state_arrays(self.state), self.support)
        self._pace = (time.monotonic(), self.actors.steps, 0.0)
        self._act_on_new_weights()

    @property
    def _total(self) -> float:
        return self.settings.budget if self.open_ended else self.settings.steps or math.inf

    def _update_step(self, updates: int) -> int:
        """The step at which the block that follows so many updates is due."""
        chosen = self.settings
        return chosen.warmup_steps + math.ceil((updates + chosen.block) / chosen.updates_per_step)

    def _collect(self) -> None:
        """Step until something else is due."""
        actors, total, due = self.actors, self._total, self.evaluations.due
        until = min(self._update_step(self.updates), total, actors.steps + SLICE_STEPS)
        episodes = self.settings.episodes or math.inf
        while actors.steps < until and len(actors.returns) < episodes:
            actors.step(self._valuer, total - actors.steps)
            if actors.steps >= due and actors.idle:
                break

    def _learn(self) -> None:
        chosen, replay = self.settings, self.replay
        if not self.updates:
            self._calibrate()
        slots = replay.sample(self.rng, chosen.block, chosen.batch_size)
        batch = replay.batch(slots, chosen.gamma, chosen.n_step)
        if isinstance(replay, PrioritizedReplay):
            beta = FIRST_BETA + (1 - FIRST_BETA) * min(1, self.actors.steps / chosen.budget)
            batch = batch._replace(weights=replay.importance(slots, beta))
        self.state, report = self.agent.update(self.state, batch, self.rng, self._target_rate())
        self._check(report)
        self.updates += chosen.block
        if isinstance(replay, PrioritizedReplay):
            replay.prioritize(slots, report.errors, self.agent.head.priority_exponent)
        if chosen.head == "categorical" and chosen.value_min is None:
            self._widen((report.lowest, report.highest))
        if chosen.noisy:
            self.noise = draw_noise(self.rng, self.agent.noise_size)
        self._act_on_new_weights()

    def _target_rate(self) -> float:
        """How far the target network moves after this block: all the way if a period ends in it."""
        chosen = self.settings
        if chosen.target_rate is not None:
            return 1 - (1 - chosen.target_rate) ** chosen.block
        before, now = (self._update_step(self.updates - back) for back in (chosen.block, 0))
        return float(now // chosen.target_period > before // chosen.target_period)

    def _calibrate(self) -> None:
        chosen, replay = self.settings, self.replay
        slots = replay.transitions
        stride = -(-len(slots) // self.agent.inputs.sample_size(CALIBRATION_ROWS))
        rows = replay.observations(slots[::stride])
        self.state = calibrated(self.agent, self.state, rows, replay.rewards[slots])
        if chosen.head == "categorical":
            self._set_range()

    def _set_range(self) -> None:
        chosen = self.settings
        for episode in self.actors.episodes:
            self._observe(episode.rewards if episode else [], terminated=False)
        self.support = (chosen.value_min, chosen.value_max)
        if chosen.value_min is None:
            # Munchausen's bonus takes up to one unit off a value; and a range must not be empty.
            unit = float(self.state.fixed["unit"])
            self.range.include(-unit * chosen.munchausen, unit * (self.range.seen == (0, 0)))
            self.support = self.range.covering((0.0, 0.0))
        self.state = with_range(self.state, *self.support)

    def _observe(self, rewards: list[float], terminated: bool) -> None:
        self.range.observe(list(map(self.actors.learned, rewards)), terminated)

    def _widen(self, values: tuple[float, float]) -> None:
        if (wider := self.range.covering(self.support, values)) != self.support:
            self.support, self.state = wider, with_range(self.state, *wider, keep_values=True)

    def _check(self, report: Report) -> None:
        """Stop if values have run away, and now and then keep a copy of a sound state."""
        chosen, size = self.settings, max(-report.lowest, report.highest)
        snapshot = (self.updates + chosen.block) % SNAPSHOT_UPDATES < chosen.block
        if snapshot or not size <= DIVERGENCE * self._bound:
            self._bound = self._largest_return()
        if size <= DIVERGENCE * self._bound and math.isfinite(report.errors.sum()):
            if snapshot and size <= 2 * self._bound:
                self._keep_if_finite()
            return
        step, arrays, self.support = self._good
        self.state = state_from_arrays(self.state, arrays)
        raise DivergenceError(
            f"Training diverged at step {self.actors.steps:,}: a value reached {size:.3g}, where "
            f"the rewards seen allow {self._bound:.3g}. The run keeps the last good "
            f"weights, from step {step:,} or before. Start again with a lower "
            f"{option('learning_rate')}, a longer {option('target_period')} or "
            f"{option('layer_norm')}."
        )

    def _largest_return(self) -> float:
        gamma, unit = self.settings.gamma, float(self.state.fixed["unit"])
        reward = float(np.abs(self.replay.rewards[: self.replay.used]).max())
        horizon = 1 / (1 - gamma) if gamma < 1 else self.settings.max_steps
        # Replay forgets, and the network may rightly remember.
        return max(self._bound, max(reward, unit) * horizon, *map(abs, self.support))

    def _keep_if_finite(self) -> None:
        arrays = state_arrays(self.state)
        if all(np.isfinite(array).all() for array in arrays.values()):
            self._good = (self.actors.steps, arrays, self.support)

    def _evaluate(self) -> None:
        self.actors.interrupt()
        self.evaluations.evaluate(self.actors.steps, self.weights(), self.open_ended)

    def _act_on_new_weights(self) -> None:
        noise = self.noise if self.settings.noisy else None
        self._valuer = self.agent.valuer(self.state.weights, noise)
