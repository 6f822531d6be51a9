import io
from pathlib import Path

import matplotlib
import numpy as np
import pytest
from numpy.testing import assert_allclose
from PIL import Image

import q_learning as ql
from q_learning.problems.grid import MOVES
from q_learning.views.charts import charts_of
from q_learning.views.drawing import draw_curve, draw_returns, new_figure
from q_learning.views.figures import chart_figure
from q_learning.views.map_drawing import draw_map
from q_learning.views.scenery import ERROR_SHADES, VALUE_SHADES, VISIT_SHADES
from q_learning.views.tables import table_of

pytestmark = pytest.mark.filterwarnings("error")


def drawn(result, name):
    (chart,) = (c for c in charts_of(result, table_of(result)) if c.name == name)
    return chart_figure(chart).axes[0]


def test_a_run_on_a_map_gets_maps_and_curves_and_leaves_matplotlib_alone(trained):
    before = dict(matplotlib.rcParams)
    paths = ql.save_figures(trained, "new/figures")
    assert [path.name for path in paths] == ["maps.png", "returns.png", "errors.png"]
    assert all(Image.open(io.BytesIO(path.read_bytes())).width > 1000 for path in paths)
    assert dict(matplotlib.rcParams) == before


def test_the_error_curve_ends_on_the_verdict(trained):
    largest, mean = (line.get_ydata()[-1] for line in drawn(trained, "errors").lines)
    assert_allclose([largest, mean], [trained.verdict.max_error, trained.verdict.mean_error])


@pytest.mark.parametrize("action", range(4))
def test_an_arrow_points_the_way_that_its_action_moves(action):
    world, axes = ql.maze(), new_figure().subplots()
    arrows = np.zeros((world.n_states, 4), bool)
    arrows[world.state_at(2, 1), action] = True
    draw_map(axes, world, arrows=arrows)
    (outline,) = axes.collections[-1].get_paths()
    tail, tip = outline.vertices[[0, 6]].mean(axis=0), outline.vertices[3]
    assert np.sign((tip - tail).round(9))[::-1].tolist() == list(MOVES[action])
    assert ((tip + tail) / 2).round().tolist() == [1, 2]


def test_four_million_episodes_become_a_few_true_means():
    axes = new_figure().subplots()
    draw_returns(axes, 2.0 * np.arange(1, 4_000_002))
    x, y = axes.lines[0].get_data()
    assert len(x) < 200
    assert_allclose(y, 2 * x)


def test_a_thinned_curve_keeps_its_peaks_and_ends():
    y, axes = np.zeros(1_000_003), new_figure().subplots()
    y[[5, 123_457, 777_777]] = np.nan, 9, -4
    draw_curve(axes, np.arange(len(y)), y)
    x, kept = axes.lines[0].get_data()
    assert len(x) < 2000
    assert (x[0], x[-1], kept.max(), kept.min()) == (0, len(y) - 1, 9, -4)


def test_labels_are_not_read_as_mathematics(labelled):
    solved = ql.solve(labelled, gamma=1)
    assert [p.name for p in ql.save_figures(solved, ".")] == ["values.png", "actions.png"]
    assert drawn(solved, "values").lines[0].get_ydata().tolist() == list(range(9, 0, -1))


@pytest.mark.parametrize(
    "make",
    [
        lambda: ql.train("cliff", steps=1),
        lambda: ql.train(ql.parse_map("SG\n\nG 0\nstep 0"), episodes=3, track=True),
        lambda: ql.solve(ql.parse_map("S.G#.\n\nG 1")),
        lambda: ql.solve("maze", horizon=3),
    ],
    ids=["no episode ended", "every value is 0", "a cell that cannot end", "a horizon"],
)
def test_odd_results_can_still_be_reported(make):
    result = make()
    assert ql.save_figures(result, ".")[0].name == "maps.png"
    assert "map-data" in ql.report(result, "odd.html").read_text()


@pytest.mark.parametrize("shades", [VALUE_SHADES, ERROR_SHADES, VISIT_SHADES])
def test_shades_can_be_told_apart_by_lightness_alone(shades):
    greys = [Image.new("RGB", (1, 1), shade).convert("L").getpixel((0, 0)) for shade in shades]
    assert (np.diff(greys) < -20).all()


def test_bad_places_and_things_get_a_message(spoiled):
    Path("file").touch()
    with pytest.raises(ql.InputError, match="file is not a folder"):
        ql.save_figures(spoiled, "file")
    with pytest.raises(ql.InputError, match="Expected a run"):
        ql.save_figures(spoiled.q, ".")
