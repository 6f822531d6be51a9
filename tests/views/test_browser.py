"""The report, as a reader uses it, in headless Chromium."""

import io

import pytest
from numpy.testing import assert_allclose
from PIL import Image, ImageColor

import q_learning as ql
from q_learning.views.scenery import ERROR_SHADES, VALUE_SHADES, VISIT_SHADES


def click_cell(page, world, row, column):
    size = page.locator("#grid").bounding_box()["width"] / world.shape[1]
    page.click("#grid", position={"x": (column + 0.5) * size, "y": (row + 0.5) * size})


def colour_of(page, world, row, column):
    image = Image.open(io.BytesIO(page.locator("#grid").screenshot())).convert("RGB")
    size = image.width / world.shape[1]
    return image.getpixel((int((column + 0.85) * size), int((row + 0.15) * size)))


def q_rows(page):
    """The picked cell's own Q row, and the exact one."""
    texts = page.locator("#cell-row td.number").all_text_contents()
    numbers = [float(text.replace(",", "")) for text in texts]
    return numbers[0::2], numbers[1::2]


@pytest.mark.parametrize("width", [1200, 360])
def test_a_cell_shows_its_row_beside_the_exact_one_at_any_moment(visit, trained, width):
    page, world = visit(trained, width), trained.problem.world
    assert page.locator("section").first.get_attribute("id") == "verdict"
    click_cell(page, world, 0, 4)
    state = world.state_at(0, 4)
    assert page.text_content("#cell-name") == "Cell (0, 4)"
    assert_allclose(q_rows(page), [trained.q[state], trained.optimum.q[state]], atol=1e-4)
    assert f"Visits: {trained.visits[state].sum():,}." in page.text_content("#cell-note")

    page.fill("#slider", "20")
    assert f"After {trained.snapshots['steps'][20]:,} steps" in page.text_content("#moment")
    assert_allclose(q_rows(page)[0], trained.snapshots["q"][20, state], atol=1e-4)
    click_cell(page, world, 3, 10)
    assert page.text_content("#cell-note") == "Exit G: it pays 50 and ends the episode."


def test_the_switch_changes_what_shades_the_cells(visit, trained):
    page, world = visit(trained), trained.problem.world
    page.check("[value=visits]")
    busiest = world.positions[trained.visits.sum(axis=1).argmax()]
    assert colour_of(page, world, *busiest) == ImageColor.getrgb(VISIT_SHADES[-1])
    seen = {colour_of(page, world, 0, 9)}
    for name in ("error", "value"):
        page.check(f"[value={name}]")
        seen.add(colour_of(page, world, 0, 9))
    assert len(seen) == 3


def test_sweeps_spread_from_the_exit_and_all_works_by_keyboard(visit):
    page, world = visit(ql.solve("maze")), ql.maze()
    assert colour_of(page, world, 0, 2) == ImageColor.getrgb(VALUE_SHADES[-1])
    # The switch, the button, the slider and the map are the page's stops, in that order.
    for key in ("Tab", "ArrowRight", "Tab", "Tab", "Home", "ArrowRight", "ArrowRight", "Tab"):
        page.keyboard.press(key)
    for key in ("ArrowUp",) * 4 + ("ArrowRight",):
        page.keyboard.press(key)
    assert page.is_checked("[value=error]")
    assert page.text_content("#moment") == "Sweep 2 of value iteration"
    assert page.text_content("#cell-name") == "Cell (0, 1)"
    # Two sweeps have carried G's 12 two cells; every other move has only paid for two steps.
    assert_allclose(q_rows(page)[0], [-1.95, 10.4, -1.95, -1.95])
    assert colour_of(page, world, 0, 2) != ImageColor.getrgb(ERROR_SHADES[0])

    page.click("#play")
    page.wait_for_selector("#moment:text-is('The exact solution')")
    assert page.text_content("#play") == "Play"
    assert colour_of(page, world, 0, 2) == ImageColor.getrgb(ERROR_SHADES[0])


def test_labels_stay_text_and_can_be_searched(visit, labelled, labels):
    page = visit(ql.solve(labelled, gamma=1), 360)
    states = page.locator("#policy tbody td:first-child")
    assert states.all_text_contents() == [*labels[:-1], r"\x1b[2Jbell\x07\nline"]
    assert page.title() == "model: Exact verdict: solved"
    page.fill("#search", "[RED")
    assert page.locator("#policy tbody td").all_text_contents() == ["[red]", "<b>$a^{$</b>", "7"]
    assert page.text_content("#found") == "1 of 9 states"


def test_a_name_stays_text(visit):
    name = "<img src=x onerror=alert(1)>"
    page = visit(ql.solve(ql.parse_map("S.G\n\nG 1", name=name)))
    assert page.text_content("h1") == name


def test_a_large_map_stays_small_and_its_cells_stay_true(visit, open_map, tmp_path):
    page = visit(ql.solve(open_map(150, 301)))
    assert (tmp_path / "report.html").stat().st_size < 4e6
    page.locator("#grid").press("ArrowDown")
    page.locator("#grid").press("ArrowRight")
    assert page.text_content("#cell-name") == "Cell (2, 2)"
    assert max(q_rows(page)[1]) == -(147 + 298)
