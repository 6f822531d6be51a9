"""What a notebook shows of a result: its verdict, and its map or the head of its policy."""

from typing import Any

from q_learning.problems.grid import GridWorld
from q_learning.verdict.verdict import Verdict
from q_learning.views.listings import findings_of, policy_listing
from q_learning.views.pages import data_uri, page
from q_learning.views.tables import table_of
from q_learning.views.words import settings_of

HEAD = 8
DPI = 110


def result_html(result: Any) -> str:
    """HTML with no script, since notebooks strip scripts from a file that they do not trust."""
    if isinstance(result, Verdict):
        return page("notebook.html", verdict=result, listings=[], picture=None, settings={})
    table, world = table_of(result), result.problem.world
    listings, picture = list(findings_of(result)), None
    if table and world:
        from q_learning.views.drawing import rendered
        from q_learning.views.figures import map_figure

        picture = data_uri(rendered(map_figure(world, table, result.verdict), dpi=DPI))
    elif table:
        listings.append(policy_listing(table, HEAD))
    values = {"listings": listings, "picture": picture, "settings": settings_of(result)}
    return page("notebook.html", verdict=result.verdict, **values)


def world_png(world: GridWorld) -> bytes:
    from q_learning.views.drawing import rendered
    from q_learning.views.figures import map_panels
    from q_learning.views.map_drawing import draw_map

    figure, (axes,) = map_panels(world, 1)
    draw_map(axes, world, title=world.name)
    return rendered(figure, dpi=0.7 * DPI)
