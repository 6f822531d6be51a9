"""The three maps that come with the package."""

from q_learning.problems.grid import GridWorld
from q_learning.problems.maps import parse_map

BUILT_IN = {
    "maze": """
        ...G
        .#..
        ..#.
        S.E.

        G 12
        E 3
        gamma 0.95
    """,
    "cliff": """
        ............
        ............
        ............
        SCCCCCCCCCCG

        G -1
        gamma 1
    """,
    "shortcut": """
        ...........
        .#########.
        .#.......#.
        S..TTTTT..G
        .#.......#.
        .#########.
        ...........

        G 50
        T -50
        slip 0.1
        gamma 0.95
    """,
}


def maze(slip: float = 0.0) -> GridWorld:
    """A 4x4 maze with a near exit worth 3 and a far one worth 12."""
    return parse_map(BUILT_IN["maze"], slip=slip, name="maze")


def cliff_walk(slip: float = 0.0) -> GridWorld:
    """The cliff walk, whose shortest route runs along the edge."""
    return parse_map(BUILT_IN["cliff"], slip=slip, name="cliff")


def shortcut(slip: float = 0.1) -> GridWorld:
    """A short corridor between traps, inside a long and safe ring."""
    return parse_map(BUILT_IN["shortcut"], slip=slip, name="shortcut")
