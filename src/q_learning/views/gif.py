"""One greedy episode as an animated GIF."""

import contextlib
import io
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np
from matplotlib.figure import Figure
from matplotlib.font_manager import findfont
from PIL import Image, ImageDraw, ImageFont

from q_learning.errors import InputError
from q_learning.problems.grid import GridWorld
from q_learning.problems.options import ProblemOptions
from q_learning.problems.problem import Problem
from q_learning.problems.simulators import make_by_id
from q_learning.problems.stored import named_again
from q_learning.runs.evaluating import Trial
from q_learning.runs.run import Run, load
from q_learning.settings import given, refuse_unknown
from q_learning.text import number
from q_learning.verdict.settings import EvaluateSettings
from q_learning.views.drawing import rendered
from q_learning.views.map_drawing import draw_map
from q_learning.views.scenery import INK, RED
from q_learning.views.tables import Table, table_of
from q_learning.views.writing import file_named, write_file

MOST_FRAMES = 300
MOST_STEPS = 100_000  # unless max_steps is named: a policy that loops has shown that by then
SMALLEST_SIDE, LARGEST_SIDE = 320, 720  # in pixels
CAPTION_HEIGHT = 30
LAST_FRAME_MS = 1500

Camera = Callable[[Any, int, float], Image.Image]
"""A frame, from the observation, the steps taken and the return so far."""


def record_gif(
    run: Run | str | os.PathLike[str],
    path: str | os.PathLike[str],
    problem: Any = None,
    **settings: Any,
) -> Path:
    """Record the first episode that ``evaluate`` would play with the same arguments.

    ``settings`` are ``seed``, ``max_steps``, and those that open a problem.
    """
    file = file_named(path, "A recording", ".gif")
    refuse_unknown(settings, ["seed", "max_steps", *ProblemOptions.names()])
    named = given(settings, EvaluateSettings, ProblemOptions)
    options = ProblemOptions.take(named)
    chosen, saved = EvaluateSettings(**named), run if isinstance(run, Run) else load(run)
    trial = Trial(saved, named_again(saved.problem, problem, options), chosen.max_steps)
    if chosen.max_steps is None:
        trial.max_steps = min(trial.max_steps, MOST_STEPS)
    with contextlib.ExitStack() as stack:
        if world := trial.problem.world:
            own = saved.problem.world and np.array_equal(saved.problem.world.cells, world.cells)
            camera = _map_camera(world, table_of(saved) if own else None)
            film, rate = _Film(trial.problem.simulator(), camera), 4
        else:
            env = _rendering(trial.problem, stack)
            film, rate = _Film(env, _env_camera(env)), env.metadata.get("render_fps") or 30
        trial.play(1, chosen.seed, env=film)
        frames = film.finished()
    # Browsers slow down any frame shorter than 20 ms.
    durations = [min(max(1000 * film.stride / rate, 20), 250)] * (len(frames) - 1) + [LAST_FRAME_MS]
    buffer = io.BytesIO()
    frames[0].save(
        buffer, "GIF", save_all=True, append_images=frames[1:], duration=durations, loop=0
    )
    return write_file(file, buffer.getvalue())


class _Film(gymnasium.Wrapper):
    """Keeps every ``stride``-th frame of an episode, and doubles the stride when it is full."""

    def __init__(self, env: gymnasium.Env, camera: Camera) -> None:
        super().__init__(env)
        self.camera, self.stride = camera, 1
        self._frames: list[Image.Image] = []
        self._now: tuple[Any, int, float] = (None, 0, 0.0)

    def reset(self, **arguments: Any) -> Any:
        observation, info = self.env.reset(**arguments)
        self._see(observation, 0, 0.0)
        return observation, info

    def step(self, action: Any) -> Any:
        outcome = self.env.step(action)
        self._see(outcome[0], self._now[1] + 1, self._now[2] + float(outcome[1]))
        return outcome

    def finished(self) -> list[Image.Image]:
        """The frames, the episode's last among them."""
        return self._frames + ([self.camera(*self._now)] if self._now[1] % self.stride else [])

    def _see(self, observation: Any, steps: int, total: float) -> None:
        self._now = (observation, steps, total)
        if steps % self.stride == 0:
            self._frames.append(self.camera(*self._now))
        if len(self._frames) == MOST_FRAMES:
            del self._frames[1::2]
            self.stride *= 2


def _rendering(problem: Problem, stack: contextlib.ExitStack) -> gymnasium.Env:
    """The problem's environment, set to return its pictures."""
    env = problem.simulator()
    if not isinstance(env, gymnasium.Env) or "rgb_array" not in env.metadata.get(
        "render_modes", ()
    ):
        raise InputError(
            f"{problem.name} has no picture to record. That takes a map, or a single Gymnasium "
            "environment with the render mode rgb_array."
        )
    if env.render_mode == "rgb_array":
        return env
    if not problem.source:
        raise InputError(f'To record {problem.name}, make it with render_mode="rgb_array".')
    arguments = problem.source["options"].get("env_args", {}) | {"render_mode": "rgb_array"}
    return stack.enter_context(make_by_id(problem.source["name"], arguments))


def _env_camera(env: gymnasium.Env) -> Camera:
    def camera(*_: object) -> Image.Image:
        try:
            pixels = np.asarray(env.render())
        except (gymnasium.error.DependencyNotInstalled, ImportError) as error:
            raise InputError(f"Drawing this environment needs another package: {error}") from error
        if pixels.ndim != 3:
            raise InputError(f"render() must return an RGB image, got the shape {pixels.shape}.")
        if pixels.dtype.kind == "f" and pixels.max() <= 1:
            pixels = 255 * pixels
        image = Image.fromarray(pixels.astype(np.uint8)).convert("RGB")
        image.thumbnail((LARGEST_SIDE, LARGEST_SIDE))
        zoom = -(-SMALLEST_SIDE // max(image.size))
        image = image.resize((zoom * image.width, zoom * image.height), Image.Resampling.NEAREST)
        return image.quantize(method=Image.Quantize.FASTOCTREE)

    return camera


def _map_camera(world: GridWorld, table: Table | None) -> Camera:
    rows, columns = world.shape
    cell = min(64.0, LARGEST_SIDE / max(world.shape))
    width, height = max(round(cell * columns), 8), max(round(cell * rows), 8)
    figure = Figure(figsize=(width / 100, height / 100))
    axes = figure.add_axes((0, 0, 1, 1))
    if table:
        values = np.where(table.acts, table.values(), np.nan)
        draw_map(axes, world, values, table.ties() & table.acts[:, None])
    else:
        draw_map(axes, world)
    board = Image.new("RGB", (max(width, 260), height + CAPTION_HEIGHT), "white")
    board.paste(Image.open(io.BytesIO(rendered(figure, dpi=100))))
    # One palette for all frames, so that each stores only what moved.
    board = board.quantize(250, dither=Image.Dither.NONE)
    font, radius = ImageFont.truetype(findfont("DejaVu Sans"), 15), max(0.3 * cell, 5)

    def camera(state: int, steps: int, total: float) -> Image.Image:
        frame, (row, column) = board.copy(), world.positions[state] + 0.5
        pen = ImageDraw.Draw(frame)
        x, y = column * width / columns, row * height / rows
        pen.ellipse((x - radius, y - radius, x + radius, y + radius), RED, "white", 2)
        pen.text((6, height + 6), f"step {steps:,}    return {number(total)}", INK, font)
        return frame

    return camera
