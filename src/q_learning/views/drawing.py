"""Figures and curves in the project's style. Nothing here touches pyplot or its settings."""

import io
import warnings
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullFormatter
from numpy.typing import ArrayLike

from q_learning.views.scenery import BLUE, FAINT, GREY, INK
from q_learning.views.words import shortened

MOST_POINTS = 600  # a longer series is drawn as blocks
BLOCKS = 60


class Chart(NamedTuple):
    name: str  # of its file
    caption: str  # what it shows, also for those who cannot see it
    draw: Callable[[Axes], None]
    height: float = 4.2  # in inches


def new_figure(width: float = 7.2, height: float = 4.2) -> Figure:
    """An empty figure of this size in inches. Add axes with ``figure.subplots()``."""
    layout = ConstrainedLayoutEngine(w_pad=0.12, h_pad=0.08)
    return Figure(figsize=(width, height), layout=layout, facecolor="white")


def rendered(figure: Figure, format: str = "png", dpi: float = 160) -> bytes:
    """The figure as a file's bytes."""
    buffer = io.BytesIO()
    with warnings.catch_warnings():
        # A label in a script that the font lacks is drawn as boxes, which says as much.
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        figure.savefig(buffer, format=format, dpi=dpi)
    return buffer.getvalue()


def literal(text: object, length: int = 90) -> str:
    """A user's text, which Matplotlib must not read as mathematics."""
    return shortened(text, length).replace("$", r"\$")


def finish(axes: Axes, title: str = "", x: str = "", y: str = "") -> None:
    """Title and style axes once their curves are drawn and their scales are set."""
    axes.set_title(literal(title), loc="left", fontsize=13, fontweight="bold", color=INK, pad=10)
    axes.set_xlabel(literal(x), fontsize=11, color=GREY)
    axes.set_ylabel(literal(y), fontsize=11, color=GREY)
    axes.spines[["top", "right", "left"]].set_visible(False)
    axes.spines["bottom"].set_color(GREY)
    axes.tick_params(which="both", colors=GREY, labelsize=10.5, left=False)
    axes.grid(axis="y", color=FAINT)
    axes.set_axisbelow(True)
    for axis in (axes.xaxis, axes.yaxis):
        _plain_ticks(axis)
    if axes.get_legend_handles_labels()[0]:
        axes.legend(fontsize=10.5, labelcolor=INK, edgecolor="none", framealpha=0.85)


def draw_curve(
    axes: Axes, x: ArrayLike, y: ArrayLike, label: str = "", colour: str = BLUE, **style: Any
) -> None:
    """A line. Of a long one, each block's lowest and highest points are drawn, so peaks stay."""
    x, y = np.asarray(x), np.asarray(y, float)
    kept = np.flatnonzero(np.isfinite(y))
    if len(kept) > 4 * MOST_POINTS:
        blocks = _blocks(kept, MOST_POINTS)
        ends = [pick(y[blocks], axis=1)[:, None] for pick in (np.argmin, np.argmax)]
        kept = np.union1d(np.take_along_axis(blocks, np.hstack(ends), axis=1), kept[[0, -1]])
    style = {"linewidth": 2, "marker": "o" if len(kept) < 30 else "", "markersize": 4} | style
    axes.plot(x[kept], y[kept], color=colour, label=literal(label), **style)


def draw_band(
    axes: Axes,
    x: ArrayLike,
    mean: ArrayLike,
    band: Sequence[ArrayLike],
    label: str = "",
    colour: str = BLUE,
    **style: Any,
) -> None:
    """A line in a ``(low, high)`` band."""
    axes.fill_between(x, band[0], band[1], color=colour, alpha=0.18, linewidth=0)
    draw_curve(axes, x, mean, label, colour, **style)


def draw_returns(
    axes: Axes, returns: ArrayLike, label: str = "", colour: str = BLUE, episodes_each: int = 1
) -> None:
    """Returns by episode: the mean of each block, give or take two standard errors."""
    returns = np.asarray(returns, float)
    episodes = episodes_each * np.arange(1, len(returns) + 1)
    if len(returns) < 60:
        draw_curve(axes, episodes, returns, label, colour)
        return
    blocks = _blocks(np.arange(len(returns)), min(BLOCKS, len(returns) // 10))
    size = episodes_each * blocks.shape[1]
    label = f"{label}{': ' if label else ''}mean of {size:,} episodes"
    margin = 2 * returns[blocks].std(axis=1, ddof=1) / np.sqrt(blocks.shape[1])
    middles, means = episodes[blocks].mean(axis=1), returns[blocks].mean(axis=1)
    draw_band(axes, middles, means, (means - margin, means + margin), label, colour, marker="")


def draw_level(axes: Axes, level: float, label: str, colour: str = INK) -> None:
    """A dashed line across the axes, such as the optimum."""
    if np.isfinite(level):
        axes.axhline(
            level, color=colour, linestyle=(0, (4, 3)), linewidth=1.3, label=literal(label)
        )


def crop_outliers(axes: Axes) -> bool:
    """Crop the y axis where a few early points would flatten all the rest; say whether it did."""
    lines = [np.asarray(line.get_ydata(), float) for line in axes.lines]
    later = np.concatenate([[], *(y[len(y) // 12 :] for y in lines)])
    if not later.size or not (span := np.ptp(later)):
        return False
    low, high = axes.get_ylim()
    if high - low < 6 * span:
        return False
    axes.set_ylim(max(low, later.min() - 2 * span), min(high, later.max() + span))
    return True


def name_ticks(
    axis: Axis, name: Callable[[int], str], n: int, most: int = 10, length: int = 14
) -> None:
    """Label an axis that counts from 0 to ``n - 1`` with the user's own names."""

    def text(place: float, _: object) -> str:
        return literal(name(int(place)), length) if 0 <= place < n and place % 1 == 0 else ""

    axis.set_major_locator(MaxNLocator(most, integer=True, min_n_ticks=1))
    axis.set_major_formatter(FuncFormatter(text))


def _blocks(indices: np.ndarray, n: int) -> np.ndarray:
    """About ``n`` rows of neighbours. The last row ends on the last index, so none is left out."""
    size = -(-len(indices) // n)
    starts = np.minimum(np.arange(0, len(indices), size), len(indices) - size)
    return indices[starts[:, None] + np.arange(size)]


def _plain_ticks(axis: Axis) -> None:
    low, high = sorted(axis.get_view_interval())
    if axis.get_scale() == "log":
        if high < 10 * low:
            axis.set_major_locator(MaxNLocator(5))
        elif high < 300 * low:
            axis.set_major_locator(LogLocator(subs=(1, 2, 5)))
        axis.set_minor_formatter(NullFormatter())
    if not isinstance(axis.get_major_formatter(), FuncFormatter):  # those are the caller's names
        large = max(-low, high) >= 1e5
        axis.set_major_formatter(FuncFormatter(lambda value, _: _tick(value, large)))


def _tick(value: float, large: bool) -> str:
    for size, suffix in ((1e9, "G"), (1e6, "M"), (1e3, "k")):
        if large and size <= abs(value) < 1e12:
            return f"{value / size:.6g}{suffix}"
    return f"{value + 0.0:,.6g}"
