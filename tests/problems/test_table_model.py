import gzip
import itertools
import random

import duckdb
import numpy as np
import pandas as pd
import pytest

import q_learning as ql
from q_learning.planning.solver import solve_model
from q_learning.problems import table_model
from q_learning.problems.csv_text import write_csv
from q_learning.problems.options import ProblemOptions

CLEAN = """\
state,action,next_state,probability,reward
low,wait,low,0.25,1.5
low,wait,457,0.75,1250.5
low,go,sold,1,-2
457,wait,457,0.875,3
457,wait,low,0.125,-1
"""
EXPECTED = {
    ("low", "wait"): [(0.25, "low", 1.5, False), (0.75, "457", 1250.5, False)],
    ("low", "go"): [(1, "sold", -2, True)],
    ("457", "wait"): [(0.875, "457", 3, False), (0.125, "low", -1, False)],
}
HEADER, BODY = CLEAN.split("\n", 1)
GERMAN = CLEAN.replace(",", ";").replace(".", ",")
MOVES = "s,a,sp,p\nA,x,A,0.5\nA,x,B,0.5\nA,y,B,1\nB,x,C,1\n"


def outcomes(model):
    return {
        (model.states[state], model.actions[action]): [
            (chance, model.states[to], reward, ends)
            for chance, to, reward, ends in model.outcomes(state, action)
        ]
        for state, action in np.argwhere(model.available)
    }


@pytest.fixture
def opened(tmp_path):
    def open_text(text, rewards=None, name="model.csv", **named):
        (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        if rewards is not None:
            named["rewards"] = tmp_path / "rewards.csv"
            named["rewards"].write_text(rewards)
        return ql.open_problem(tmp_path / name, ProblemOptions(**named))

    return open_text


SAVED = {
    "clean": CLEAN,
    "windows": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "two line ends": CLEAN.replace("\n", "\r\n", 3),
    "semicolons, decimal commas": "sep=;\n" + GERMAN,
    "thousands points": GERMAN.replace("1250", "1.250").replace("\n457;", "\n457,0;"),
    "thousands commas": CLEAN.replace("1250.5", '"1,250.5"'),
    "tabs": CLEAN.replace(",", "\t"),
    "title": 'Action plan, by state\n\n"Saved\non Monday",,,,\n' + CLEAN,
    "header case": "From State,ACTION,To State,Prob.,Reward (EUR)\n" + BODY,
    "short header": "s,a,s',p,r\n" + BODY,
    "label case": CLEAN.replace("low,go", "Low,go").replace("low,wait,457", "low,Wait,457"),
    "empty rows": CLEAN.replace("\nlow,go", "\n\n,,,,\n  \nlow,go") + ",,,,\n\n",
    "457.0": CLEAN.replace(",457,", ",457.0,"),
    "blanks": CLEAN.replace(",", " , "),
    "empty column": CLEAN.replace("\n", ",\n"),
    "typed numbers": CLEAN.replace("0.25", "25%").replace("0.125", "1/8").replace("-", "\u2212"),
    "remarks": HEADER + ",remark\n" + BODY.replace("-2", '-2,"two\nlines"'),
}


@pytest.mark.parametrize("form", SAVED)
def test_a_table_as_people_save_it_is_the_clean_model(opened, form):
    assert outcomes(opened(SAVED[form]).model) == EXPECTED


@pytest.mark.parametrize("name", ["it's [1]*.CSV", "model.txt", "model.csv.gz"])
def test_a_files_name_is_only_a_name(opened, tmp_path, name):
    (tmp_path / "it's 1.CSV").write_text("another file")
    data = gzip.compress(CLEAN.encode()) if name.endswith("gz") else CLEAN
    assert outcomes(opened(data, name=name).model) == EXPECTED


def test_parquet_and_frames_give_the_same_model(tmp_path):
    (tmp_path / "model.csv").write_text(CLEAN)
    frame = pd.read_csv(tmp_path / "model.csv")
    duckdb.from_df(frame).write_parquet(str(tmp_path / "model.parquet"))
    for source in [
        tmp_path / "model.parquet",
        frame.set_index(["state", "action"]),
        frame.astype({"state": "category"}).reindex([0, 1, 9, 2, 3, 4]),
        frame.to_dict("list"),
    ]:
        assert outcomes(ql.open_problem(source).model) == EXPECTED


def test_notes_list_terminal_states_unused_columns_and_rounding(opened):
    text = "s,a,sp,p,r,over\n" + "".join(f"A,x,{to},0.333,1,0\n" for to in ("A", "B", "Bb"))
    problem = opened(text)
    assert problem.model.probabilities == pytest.approx([1 / 3] * 3)
    for expected in ("terminal: 'B', 'Bb'", "not used: 'over'", "0.999"):
        assert expected in " ".join(problem.notes)


@pytest.mark.parametrize(
    ("cells", "labels"),
    [
        (["3", "0", "2"], [0, 2, 3]),
        (["2.0", "1e0", "-5"], [-5, 1, 2]),
        (["0.5", "0.25", "1"], [0.25, 0.5, 1]),
        (["007", "7", "NA"], ["007", "7", "NA"]),
        (["9007199254740993", "9007199254740992.0"], [2**53, 2**53 + 1]),
        (["a", "A"], ["a", "A"]),
    ],
)
def test_labels_are_kept(opened, cells, labels):
    model = opened("s,a,sp,r\n" + "".join(f"{cell},{cell},{cell},1\n" for cell in cells)).model
    assert list(model.states) == list(model.actions) == labels


def test_labels_that_we_write_come_back_exactly(tmp_path):
    labels = ["=1+1", "'=1+1", "-x", " x", "x ", "x", "", "'", 'a,"b"', "c\nd", "@", "#", "-1"]
    write_csv(tmp_path / "a.csv", {"s": labels, "a": labels, "sp": labels, "r": range(13)})
    assert list(ql.model_from_table(tmp_path / "a.csv").states) == labels


def test_letter_case_can_be_settled(opened):
    text = "s,a,sp,r\nA,x,a,1\n"
    assert "letter case" in opened(text).notes[0]
    assert list(opened(text, letter_case="keep").model.states) == ["A", "a"]
    assert list(opened("s,a,sp,r\nA,x,a,1\na,y,A,1\n").model.states) == ["A", "a"]


def test_states_of_several_columns_or_in_one_cell_are_tuples():
    columns = {"x": [0, 1], "y": ["b", "a"], "x2": [1, 1], "y2": ["a", "c"], "a": [0, 0]}
    model = ql.model_from_table(
        columns | {"r": [1, 2]}, state_column="x,y", next_state_column="x2,y2", start="0,b"
    )
    assert outcomes(model) == {
        ((0, "b"), 0): [(1, (1, "a"), 1, False)],
        ((1, "a"), 0): [(1, (1, "c"), 2, True)],
    }
    frame = pd.DataFrame({"s": [(0, 1)], "a": [True], "sp": [(2, 3)], "r": [1]})
    assert outcomes(ql.model_from_table(frame)) == {((0, 1), True): [(1, (2, 3), 1, True)]}


def test_options_name_columns_with_or_without_a_header(opened):
    roles = [
        f"{role}_column" for role in ("state", "action", "next_state", "probability", "reward")
    ]
    for header, names in [
        ('Plan\nvon,"x"");--",nach,W,Ertrag\n', 'von x");-- NACH W Ertrag'),
        ("", "1 2 3 4 5"),
    ]:
        named = dict(zip(roles, names.split(), strict=True))
        assert outcomes(opened(header + BODY, **named).model) == EXPECTED


def test_an_end_flag_stops_the_bootstrap(opened):
    model = opened("s,a,sp,r,done\nA,x,A,1,Yes\nA,y,A,0,\nB,x,,5,1.0\nB,y,A,0,FALSE\n").model
    assert solve_model(model, gamma=0.5).values == pytest.approx([1, 5])


def test_costs_are_minimised(opened):
    model = opened("s,a,sp,cost\nA,dear,B,5\nA,cheap,B,2\nA,barred,B,inf\n").model
    assert model.costs
    assert model.expected_rewards[model.available].tolist() == [-5, -2]


def test_repeated_triples_add_up_and_zero_rows_are_unavailable(opened):
    model = opened("s,a,sp,p,r\nA,x,A,0.5,0\nA,x,A,0.5,2\nA,y,A,0,\n").model
    assert model.available.tolist() == [[True, False]]
    assert solve_model(model, gamma=0.9).values == pytest.approx([10])


def test_start_and_goal_are_labels(opened):
    model = opened(CLEAN, start="457.0", goal="low").model
    assert model.start.tolist() == [0, 1, 0]
    assert model.terminal.tolist() == [True, False, True]


def test_a_number_that_reads_two_ways_is_asked_about(opened):
    text = "s;a;sp;r\nA;x;B;1,250\n"
    for ambiguous in (text, text.replace(",", ".")):
        with pytest.raises(ql.InputError, match=r"line 2.*1.250.*--decimal"):
            opened(ambiguous)
    assert opened(text, decimal="comma").model.rewards.tolist() == [1.25]
    assert opened(text, decimal="point").model.rewards.tolist() == [1250]
    late = text.replace(",", ".") + "".join(f"{n};x;B;1\n" for n in range(3000)) + "B;x;B;0,5\n"
    assert opened(late).model.rewards[[0, -1]].tolist() == [1250, 0.5]


@pytest.mark.parametrize(
    ("rewards", "named", "expected"),
    [
        ("state,reward\nB,2\nA,1\nC,0\n", {}, [1, 1, 1, 2]),
        ("next_state,reward\nA,1\nB,2\nC,3\n", {}, [1, 2, 2, 3]),
        ("State;Action;Cost\nA;x;1,5\nA;y;2\nB;x;3\nB;y;9\n", {}, [-1.5, -1.5, -2, -3]),
        (
            "s,a,sp,gain\nA,x,B,7\n",
            {"missing_reward": -1, "reward_column": "gain"},
            [-1, 7, -1, -1],
        ),
    ],
)
def test_rewards_in_their_own_file(opened, rewards, named, expected):
    assert opened(MOVES, rewards, **named).model.rewards.tolist() == expected


@pytest.mark.parametrize(
    ("rewards", "message"),
    [
        ("s,a,r\nA,x,1\nB,x,1\n", r"model.csv, line 4 \(state 'A', action 'y'\).*--missing-reward"),
        ("s,r\nA,1\nB,1\nA,2\n", r"rewards.csv, line 4.*contradicts rewards.csv, line 2"),
        ("s,r\nA,1\nB,1\nD,1\n", r"rewards.csv, line 4.*'D'.*not among the states"),
        ("s,r\nA,1\nB,1\nC,5\n", r"rewards.csv, line 4.*nothing leaves this one"),
        ("s,r\nA,1\nB,\n", r"rewards.csv, line 3.*empty"),
        ("s,a\nA,x\n", "rewards.csv has no reward column"),
    ],
)
def test_a_bad_rewards_file_is_refused(opened, rewards, message):
    with pytest.raises(ql.InputError, match=message):
        opened(MOVES, rewards)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            "T\n\ns,a,sp,p,r\nB,y,A,1,0\n\n,,\nA,x,A,0.45,0\nA,x,B,0.9,0\nA,x,C,0.45,0\n",
            r"line 7 \(state 'A', action 'x'\).*add up to 1.8,",
        ),
        (CLEAN.replace("0.125", "-0.125"), r"line 6 \(state '457', action 'wait'\): '-0.125'"),
        (
            CLEAN.replace("0.75", ""),
            r"line 3 \(state 'low', action 'wait'\).*'probability' is empty",
        ),
        (CLEAN.replace("-2", "NaN"), "line 4.*'NaN' under 'reward' is not a number"),
        (CLEAN.replace("-2", "inf"), "line 4.*not finite"),
        (CLEAN.replace("sold", " "), "line 4.*'next_state' is empty"),
        (CLEAN.replace("1.5", "1,5"), "line 2 has more than the table's 5 cells"),
        (CLEAN.replace("low,go", '"low,go'), "line 4: a quote is opened"),
        (GERMAN.replace("0,875", "0.875"), "line 5.*with a decimal comma"),
        ("s,a,sp,r,done\nA,x,A,1,2\n", "line 2.*not true or false"),
        ("s,a,sp,r\nA,x,A,1\nA,x,B,1\n", "2 rows, and there is no probability column"),
        ("s,a,sp,r\n1.1,x,1.10,1\n", "'1.1' and '1.10' could be one number or two names"),
        ("s,a,sp,reward,cost\nA,x,A,1,2\n", "both rewards and costs"),
        ("s,a,sp,reward,Reward\nA,x,A,1,2\n", "both 'reward' and 'Reward'"),
        ("s,a,then,r\nA,x,A,1\n", "no next state column.*'then'.*--next-state-column"),
        (MOVES, "no reward or cost column"),
        (BODY, "no header"),
        (HEADER, "no rows"),
        ("\n\n", "no table"),
        (CLEAN.encode("utf-16"), "not UTF-8"),
    ],
)
def test_a_bad_table_is_refused_with_its_place(opened, text, message):
    with pytest.raises(ql.InputError, match=message):
        opened(text)


def test_rewards_may_be_a_series_and_nothing_else_in_memory():
    moves = {"s": ["A"], "a": ["x"], "sp": ["B"]}
    rewards = pd.Series({"A": 4}, name="reward").rename_axis("state")
    assert ql.model_from_table(moves, rewards=rewards).rewards.tolist() == [4]
    with pytest.raises(ql.InputError, match="Expected the path of a file"):
        ql.model_from_table(moves, rewards=np.ones(2))


def test_a_frames_bad_row_is_named_by_position():
    frame = pd.DataFrame({"s": [0, None, 1], "a": [0, None, 0], "sp": [1, None, 0]})
    with pytest.raises(ql.InputError, match=r"row 2 \(counting from 0\).*'r' is empty or NaN"):
        ql.model_from_table(frame.assign(r=[1, None, None]))


def test_a_model_too_large_for_memory_is_refused_before_it_is_built(opened, monkeypatch):
    labels = np.arange(300_000)
    with pytest.raises(ql.InputError, match=r"300,000 states, 300,000 actions.*GB"):
        ql.model_from_table({"s": labels, "a": labels, "sp": labels, "r": labels})
    monkeypatch.setattr(table_model, "BYTES_A_ROW", 10**13)
    with pytest.raises(ql.InputError, match=r"about 6 rows, would need"):
        opened(CLEAN)


def test_a_damaged_table_gives_a_sound_model_or_an_input_error(opened):
    rng, loaded = random.Random(0), 0
    pieces = [*",;\t\n\r\"'.-%/ 0\0é", "1e999", "nan", "state", ",done", "", "", ""]
    for text in itertools.islice(itertools.cycle([CLEAN, GERMAN, SAVED["title"]]), 60):
        for _ in range(rng.randint(1, 2)):
            at = rng.randrange(len(text))
            text = text[:at] + rng.choice(pieces) + text[at + rng.randint(0, 2) :]
        try:
            model = opened(text).model
        except ql.InputError:
            continue
        loaded += 1
        assert np.isfinite(model.rewards).all()
        np.testing.assert_allclose(model.pair_sums(model.probabilities), model.available)
    assert loaded


def test_a_damaged_parquet_file_is_bad_input(opened):
    with pytest.raises(ql.InputError, match=r"model\.parquet cannot be read"):
        opened(CLEAN, name="model.parquet")
