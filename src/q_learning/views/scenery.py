"""The colours that every picture shares, and what stands on each cell of a map.

Lines take Okabe and Ito's colours, which colour-blind readers can tell apart. Shades run from
light to dark, so they survive in grey too.
"""

import numpy as np

from q_learning.problems.grid import CLIFF, GridWorld

BLUE, ORANGE, GREEN, RED, PINK, SKY = (
    "#0072b2",
    "#e69f00",
    "#009e73",
    "#d55e00",
    "#cc79a7",
    "#56b4e9",
)
INK, GREY, FAINT = "#1c2330", "#5b6472", "#e3e6eb"
LINE_COLOURS = (BLUE, ORANGE, GREEN, RED, PINK, SKY, INK)

VALUE_SHADES = ("#fbfde9", "#d3eec2", "#84cfbb", "#3aa6c4", "#2467ab")
ERROR_SHADES = ("#fffaf3", "#fdd9b0", "#fb9d52", "#d9550f", "#862b04")
VISIT_SHADES = ("#fbfaff", "#d9d8ec", "#a39fcb", "#7262ac", "#43107f")

FLOOR, WALL, HAZARD, GOAL = range(4)
SCENERY_COLOURS = ("#f1f2f4", "#454b57", "#e7a9c8", "#f5b731")

# The outline of an arrow one unit long: (along, across).
ARROW = np.array(
    [(0, 0.07), (0.55, 0.07), (0.55, 0.3), (1, 0), (0.55, -0.3), (0.55, -0.07), (0, -0.07)]
)


def scenery(world: GridWorld) -> np.ndarray:
    """``(rows, columns)``: the best-paying exits are goals; other exits and cliffs are hazards."""
    kinds = np.where(world.state_grid >= 0, FLOOR, WALL).astype(np.uint8)
    letters = world.cells.astype("U1", copy=False).view(np.uint32)
    kinds[letters == ord(CLIFF)] = HAZARD
    for letter, reward in world.exits.items():
        kinds[letters == ord(letter)] = GOAL if reward == max(world.exits.values()) else HAZARD
    return kinds


def value_range(*values: np.ndarray) -> tuple[float, float]:
    """One scale for several sets of values. It is never empty.

    On a large map a few cells between traps would take most of it, so the lowest 1% are left out.
    """
    finite = np.concatenate([each[np.isfinite(each)] for each in values])
    if not finite.size:
        return -0.5, 0.5
    low, high = float(np.quantile(finite, 0.01 if finite.size > 500 else 0)), float(finite.max())
    size = max(abs(low), abs(high)) or 1.0
    return (low, high) if high - low > 1e-9 * size else (low - size / 2, high + size / 2)
