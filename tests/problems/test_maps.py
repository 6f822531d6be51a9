import gymnasium as gym
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import q_learning as ql
from q_learning.planning.solver import solve_model
from q_learning.problems import maps

CLEAN = "...G\n.#.T\nS...\n\nG 1\nT -1\nstep -0.04\nslip 0.2\ngamma 1\n"
MOVINGAI = "type octile\nheight 3\nwidth 4\nmap\n.G@.\n.TW.\nS...\n"


def rules(world):
    own = (world.exits, world.step_reward, world.fall_reward, world.slip, world.gamma)
    return world.cells.tolist(), own


def start_value(world):
    return solve_model(world.model, gamma=world.default_gamma).values[world.start_state]


@pytest.mark.parametrize(
    ("world", "value"),
    [
        (ql.maze(), 4.7610),
        (ql.maze(slip=0.2), 2.5292),
        (ql.cliff_walk(), -13),
        (ql.shortcut(), 9.4227),
        (ql.shortcut(slip=0), 19.8160),
        (ql.parse_map(CLEAN), 0.745308),  # Russell and Norvig's 4x3 world
    ],
    ids=repr,
)
def test_known_start_values(world, value):
    assert start_value(world) == pytest.approx(value, abs=5e-5)


@pytest.mark.parametrize(
    "text",
    [
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        "\ufeff" + CLEAN,
        CLEAN.replace("\n", " \t\n"),
        "\n\n" + CLEAN.replace("\n\n", "\n \n\n") + "\n\n",
        CLEAN.replace("...G\n.#.T\nS...", ". . . G\n.\t#\t.\tT\n S\u00a0. . ."),
        CLEAN.replace("G 1", "g = 1").replace("step ", "Step: ").replace("T -", "T=\u2212"),
        CLEAN.replace("0.2", "1/5").replace("0.04", "0,04"),
        CLEAN + "X 5",
    ],
)
def test_a_map_as_people_save_it_is_the_clean_map(text, tmp_path):
    (tmp_path / "map.txt").write_bytes(text.encode())
    assert rules(ql.parse_map(text)) == rules(ql.parse_map(CLEAN))
    assert rules(ql.open_problem(tmp_path / "map.txt").world) == rules(ql.parse_map(CLEAN))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no rows"),
        ("..G\nS...\n....\n\nG 1", "line 1: this row has 3 cells, and the row on line 2 has 4"),
        ("\n..G\n...\n\nG 1", "lines 2 to 3: there is no start"),
        ("S.G\n..S\n\nG 1", "line 2, cell 3: a second start. The first is on line 1, cell 1"),
        ("S.G\n.E.\n\nG 1", "line 2, cell 2: exit E has no reward"),
        ("S.G\n.*.\n\nG 1", r"line 2, cell 2: '\*' is not a cell"),
        ("S.G\n..\0\n\nG 1", "line 2, cell 3"),
        ("S.G\nG 1", "line 2: 'G 1' looks like a setting"),
        ("S.G\n\n...\n\nG 1", "line 3: expected a setting"),
        ("S.G\n\nG 1\ngama 1", "line 4: 'gama' is not a setting.*Did you mean 'gamma'"),
        ("S.G\n\nG 1\nC -5", "line 4: C is not an exit"),
        ("S.G\n\nG 1\nG 2", "line 4: G is set a second time"),
        ("S.G\n\nG nan", "line 3: G must be a finite number"),
        ("S.G\n\nG 1e999", "line 3: G must be a finite number"),
        ("S.G\n\nG 1/0", "line 3: G must be a finite number"),
        ("S.G\n\nG 1,000", "line 3: '1,000' could be thousands or decimals"),
        ("S.G\n\nG 1\nslip 1.5", "line 4: slip must be from 0 to 1"),
        ("S.G\n\nG 1\ngamma -0.1", "line 4: gamma must be from 0 to 1"),
        (MOVINGAI, "marks no start and no goal"),
        (MOVINGAI.replace("height 3", "height 9"), "line 2: the header gives height 9"),
        (MOVINGAI.replace("W", "x"), "line 6, cell 3: 'x' is not one of MovingAI's cells"),
        ("type octile\nmap\n..", "line 1: a MovingAI map goes on"),
    ],
)
def test_a_bad_map_is_refused_with_its_line(text, message):
    with pytest.raises(ql.InputError, match=message):
        ql.parse_map(text)


def test_start_and_goal_move_the_letters():
    world = ql.parse_map(CLEAN, start="0,0", goal=(2, 0))
    assert ["".join(row) for row in world.cells] == ["S...", ".#.T", "G..."]
    assert world.exits == {"G": 1, "T": -1}


@pytest.mark.parametrize(
    ("named", "message"),
    [
        ({"start": "1,1"}, r"\(1, 1\) is a wall"),
        ({"start": "0,3"}, "is an exit"),
        ({"goal": "2,0"}, "is the start"),
        ({"goal": "-1,0"}, "outside the map"),
        ({"start": 5}, "ROW,COLUMN"),
        ({"slip": float("nan")}, "--slip"),
    ],
)
def test_a_bad_keyword_is_refused(named, message):
    with pytest.raises(ql.InputError, match=message):
        ql.parse_map(CLEAN, **named)


def test_a_movingai_map_costs_one_a_move_and_its_letters_are_ground():
    world = ql.parse_map(MOVINGAI, start="0,1", goal="(0, 3)")
    assert world.n_states == 9
    assert start_value(world) == pytest.approx(-8)


@pytest.mark.parametrize(("size", "slippery"), [("4x4", True), ("8x8", True), ("4x4", False)])
def test_a_letter_grid_is_gymnasiums_frozen_lake(size, slippery):
    lake = gym.make("FrozenLake-v1", map_name=size, is_slippery=slippery).unwrapped
    rows = [b"".join(row).decode() for row in lake.desc]
    model = ql.parse_map(rows, slip=None if slippery else 0).model
    for state, action in np.argwhere(model.available):
        ours, theirs = model.outcomes(state, action), lake.P[state][3 - action]
        np.testing.assert_allclose(
            sorted(o[1:] + o[:1] for o in ours), sorted(o[1:] + o[:1] for o in theirs)
        )
    assert model.terminal.tolist() == [letter in "HG" for letter in "".join(rows)]


def test_rewards_of_their_own_keep_f_and_h_ordinary_exits():
    assert ql.parse_map("SFHG\n\nF 1\nH 2\nG 3").exits == {"F": 1, "H": 2, "G": 3}
    assert ql.parse_map("HSG\n\nH 2\nG 3").step_reward == -1
    assert ql.parse_map("SFHG\n\nG 3").exits == {"G": 3, "H": 0}


def test_size_limits(monkeypatch):
    assert ql.parse_map(["S" + "." * 999] + ["." * 1000] * 999).n_states == 10**6
    with pytest.raises(ql.InputError, match="1,000,000 lines"):
        ql.parse_map("S\n" + ".\n" * maps.MAX_LINES)
    monkeypatch.setattr(maps, "MAX_CELLS", 11)
    with pytest.raises(ql.InputError, match="12 cells; a map may have 11"):
        ql.parse_map(CLEAN)


PIECES = [*"S.#CGFHT\n\r =:,/-01\0é\u2028\ud800", "\n\n", "slip ", "1e308", "type octile\n", "nan"]


@settings(max_examples=400)
@given(
    st.sampled_from([CLEAN, MOVINGAI, "SFH\nFFG", ""]),
    st.lists(st.tuples(st.integers(0, 60), st.integers(0, 3), st.sampled_from(PIECES)), max_size=5),
    st.sampled_from([{}, {"start": "0,0", "goal": "0,1"}, {"goal": "1,0"}]),
)
def test_any_text_gives_a_sound_model_or_an_input_error(text, edits, named):
    for at, length, piece in edits:
        text = text[:at] + piece + text[at + length :]
    try:
        model = ql.parse_map(text, **named).model
    except ql.InputError:
        return
    assert model.start.sum() == 1
    assert np.isfinite(model.rewards).all()
    np.testing.assert_allclose(model.pair_sums(model.probabilities), model.available)
