"""A map on Matplotlib axes. Marks are sized in cells, so they suit axes of any size."""

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.collections import PathCollection, PolyCollection
from matplotlib.colors import LinearSegmentedColormap, Normalize, to_rgb, to_rgba_array
from matplotlib.font_manager import FontProperties
from matplotlib.path import Path
from matplotlib.textpath import TextPath

from q_learning.problems.grid import MOVES, START, GridWorld
from q_learning.views.drawing import literal
from q_learning.views.scenery import (
    ARROW,
    FLOOR,
    HAZARD,
    INK,
    RED,
    SCENERY_COLOURS,
    VALUE_SHADES,
    scenery,
    value_range,
)
from q_learning.views.words import value_texts

# The longest side on which each is still legible.
NUMBERS_SIDE, ARROWS_SIDE, PIXELS_SIDE = 16, 64, 1600
SHADES = LinearSegmentedColormap.from_list("value", VALUE_SHADES)
CAPITAL_HEIGHT = 0.73  # of the font's size
SQUARE = np.array([(-1, -1), (1, -1), (1, 1), (-1, 1)])


def draw_map(
    axes: Axes,
    world: GridWorld,
    values: np.ndarray | None = None,
    arrows: np.ndarray | None = None,
    *,
    wrong: np.ndarray | None = None,
    route: Sequence[int] = (),
    limits: tuple[float, float] | None = None,
    title: str = "",
) -> ScalarMappable:
    """Draw a map, and return its colour scale for ``figure.colorbar``.

    ``values`` (S,) shade the cells between ``limits``, and NaN leaves one blank. ``arrows`` (S, 4)
    says which actions to draw, ``wrong`` (S,) which cells to ring, and ``route`` is a list of
    states. Numbers, and then arrows, are left out where cells are too small for them.
    """
    kinds, side = scenery(world), max(world.shape)
    floor = kinds[world.state_grid >= 0] == FLOOR
    values = np.where(floor, np.nan if values is None else values, np.nan)
    scale = ScalarMappable(Normalize(*limits or value_range(values)), SHADES)
    _draw_cells(axes, world, kinds, values, scale)
    if side <= ARROWS_SIDE:
        centres = world.positions[:, ::-1].astype(float)
        dark = np.asarray(scale.norm(values)) > 0.78
        inks = np.where(dark[:, None], (1.0, 1.0, 1.0), to_rgb(INK))
        _draw_letters(axes, world, kinds, inks[world.start_state])
        if side <= NUMBERS_SIDE and (known := ~np.isnan(values)).any():
            below = (0, 0.29 if arrows is not None else 0)
            _draw_texts(axes, value_texts(values[known]), centres[known] + below, 0.25, inks[known])
            centres -= (0, 0.13)
        if arrows is not None:
            _draw_arrows(axes, centres, arrows & floor[:, None], inks, side <= NUMBERS_SIDE)
        if wrong is not None:
            _draw_rings(axes, world.positions[wrong, ::-1])
    else:
        _draw_landmarks(axes, world)
    if len(route):
        rows, columns = world.positions[np.asarray(route)].T
        axes.plot(columns, rows, color=RED, linewidth=1.6, solid_joinstyle="round")
    axes.set(xlim=(-0.5, world.shape[1] - 0.5), ylim=(world.shape[0] - 0.5, -0.5))
    axes.set_axis_off()
    axes.set_title(literal(title), loc="left", fontsize=14, fontweight="bold", color=INK)
    return scale


def _draw_cells(
    axes: Axes, world: GridWorld, kinds: np.ndarray, values: np.ndarray, scale: ScalarMappable
) -> None:
    (rows, columns), side = world.shape, max(world.shape)
    # An odd stride, so that a maze whose walls fill every other row shows both kinds of row.
    stride = -(-side // PIXELS_SIDE) | 1
    grid = world.on_grid(values)[::stride, ::stride]
    pixels = (255 * to_rgba_array(SCENERY_COLOURS)).astype(np.uint8)[kinds[::stride, ::stride]]
    shaded = np.isfinite(grid)
    pixels[shaded] = SHADES(np.asarray(scale.norm(grid[shaded])), bytes=True)
    extent = (-0.5, columns - 0.5, rows - 0.5, -0.5)
    smoothing = "nearest" if side <= 300 else "antialiased"
    aspect = "equal" if side <= max(ARROWS_SIDE, 20 * min(world.shape)) else "auto"
    axes.imshow(pixels, extent=extent, interpolation=smoothing, aspect=aspect)  # type: ignore[arg-type]
    if side <= ARROWS_SIDE:
        lines: dict[str, Any] = {"color": "white", "linewidth": min(1.2, 14 / side), "zorder": 1}
        axes.hlines(np.arange(rows + 1) - 0.5, -0.5, columns - 0.5, **lines)
        axes.vlines(np.arange(columns + 1) - 0.5, -0.5, rows - 0.5, **lines)


def _draw_letters(axes: Axes, world: GridWorld, kinds: np.ndarray, start_ink: np.ndarray) -> None:
    lettered = kinds >= HAZARD
    _draw_texts(
        axes, world.cells[lettered].tolist(), np.argwhere(lettered)[:, ::-1], 0.5, INK, True
    )
    corner = world.positions[[world.start_state], ::-1] - (0.34, 0.32)
    _draw_texts(axes, [START], corner, 0.3, [start_ink], True)


def _draw_landmarks(axes: Axes, world: GridWorld) -> None:
    """On a map too large for letters: a disc on the start, and a star on each of a few goals."""
    style: dict[str, Any] = {"markeredgecolor": INK, "linestyle": "", "clip_on": False, "zorder": 5}
    axes.plot(*world.positions[world.start_state, ::-1], "o", color="white", ms=9, **style)
    goals = np.argwhere(scenery(world) > HAZARD)[:, ::-1]
    if len(goals) <= 20:
        axes.plot(*goals.T, "*", color=SCENERY_COLOURS[-1], ms=16, **style)


def _draw_arrows(
    axes: Axes, centres: np.ndarray, arrows: np.ndarray, inks: np.ndarray, small: bool
) -> None:
    """A lone arrow is centred on its cell. Arrows that tie are shorter, and leave its centre."""
    states, actions = np.nonzero(arrows)
    tied = (arrows.sum(axis=1) > 1)[states, None, None]
    outlines = np.where(tied, ARROW * 0.62, ARROW - (0.5, 0)) * (0.44 if small else 0.66)
    along = np.array(MOVES)[actions, ::-1]
    frames = np.stack([along, along[:, ::-1]], axis=1)
    shapes = centres[states, None] + outlines @ frames
    axes.add_collection(PolyCollection(shapes, facecolors=inks[states], linewidths=0, zorder=3))


def _draw_rings(axes: Axes, centres: np.ndarray) -> None:
    outline = np.vstack([0.5 * SQUARE, [(-0.5, -0.5)], 0.42 * SQUARE[[0, 3, 2, 1, 0]]])
    shapes = centres[:, None] + outline
    axes.add_collection(PolyCollection(shapes, facecolors=RED, linewidths=0, zorder=2))


def _draw_texts(
    axes: Axes, texts: list[str], centres: np.ndarray, size: float, inks: object, bold: bool = False
) -> None:
    outlines = [_outline(text, bold) for text in texts]
    widest = max((np.ptp(np.asarray(o.vertices)[:, 0]) for o in outlines), default=1.0)
    size = min(size, 0.8 / widest)
    paths = [
        Path(outline.vertices * np.array([size, -size]) + centre, outline.codes)
        for outline, centre in zip(outlines, centres, strict=True)
    ]
    axes.add_collection(PathCollection(paths, facecolors=inks, linewidths=0, zorder=3))


@functools.lru_cache(maxsize=1024)
def _outline(text: str, bold: bool) -> Path:
    """``text`` one unit high, centred on the origin."""
    font = FontProperties(family="DejaVu Sans", weight="bold" if bold else "normal")
    path = TextPath((0, 0), text, size=1, prop=font)
    points, inked = np.array(path.vertices), path.codes != Path.CLOSEPOLY
    middle = (points[inked, 0].min() + points[inked, 0].max()) / 2
    points[inked] -= (middle, CAPITAL_HEIGHT / 2)
    return Path(points, path.codes)
