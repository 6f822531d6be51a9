import json

import duckdb
import numpy as np
import pandas as pd
import pytest

import q_learning as ql
from q_learning.problems import log_reader, log_sheets
from q_learning.problems.log_options import LogOptions
from q_learning.problems.log_reader import read_log

CLEAN = """\
state,action,reward,next_state,done
low,wait,-0.5,high,0
high,sell,1250.5,sold,1
low,sell,2,sold,1
"""
TRANSITIONS = [
    ("low", "wait", -0.5, "high", False),
    ("high", "sell", 1250.5, "sold", True),
    ("low", "sell", 2.0, "sold", True),
]


@pytest.fixture
def read(tmp_path):
    def read(text, **options):
        (tmp_path / "log.csv").write_text(text, encoding="utf-8", newline="")
        return read_log(tmp_path / "log.csv", LogOptions(**options))

    return read


def transitions(log):
    steps = log.steps
    state, following = ([log.states[k] for k in codes] for codes in (steps.state, steps.next_state))
    actions = [log.actions[k] for k in steps.action]
    columns = state, actions, steps.reward.tolist(), following, steps.terminated.tolist()
    return list(zip(*columns, strict=True))


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        CLEAN.replace("state,action,reward,next_state,done", "s,a,r,s',d"),
        CLEAN.replace("state,action,reward,next_state,done", "s0,a,r,s1,terminal"),
        CLEAN.replace("state,action,reward,next_state", "Observation,Action,Reward,Next Obs"),
        "\ufeffSales, 2025\r\n\r\n"
        + CLEAN.replace(",", ";").replace(".", ",").replace("\n", "\r\n"),
        CLEAN.replace(",1\n", ",TRUE\n").replace(",0\n", ",FALSE\n") + ",,,,\n,,,,\n",
        CLEAN.replace("1250.5", '"1,250.50"').replace(",high", ", high "),
        "episode,state,action,reward,terminated\n1,low,wait,-0.5,\n2,low,sell,2,\n"
        "1,high,sell,1250.5,\n1,sold,,,1\n2,sold,,,1\n",
        "episode,step,state,action,reward,done\n1,1,high,sell,1250.5,1\n2,0,low,sell,2,1\n"
        "1,,sold,,,\n1,0,low,wait,-0.5,0\n2,,sold,,,\n",
    ],
)
def test_every_form_gives_the_clean_log(read, text):
    log = read(text)
    assert transitions(log) == TRANSITIONS
    assert log.starts[log.states.find("low")] == log.starts.sum() == 2


def test_frames_parquet_and_several_files_share_labels(tmp_path):
    frame = pd.DataFrame(TRANSITIONS, columns=["s", "a", "r", "sp", "done"])
    duckdb.from_df(frame[2:]).write_parquet(str(tmp_path / "b.parquet"))
    assert transitions(read_log([frame[:2], tmp_path / "b.parquet"])) == TRANSITIONS


def test_labels_are_kept(read):
    log = read("s,a,r,sp\n007,0,1,x\nx,2,1,007\n007,3.0,1,x\n")
    assert (list(log.actions), list(log.states)) == ([0, 2, 3], ["007", "x"])


@pytest.mark.parametrize(
    "cell", ["(3, 0)", "[3 0]", "array([3., 0.], dtype=float32)", "(np.int64(3), np.int64(0))"]
)
def test_a_printed_list_is_one_label(read, cell):
    assert list(read(f's,a,r,sp\n"{cell}",x,1,"[3, 0]"\n').states) == [(3, 0)]


def test_a_state_in_several_columns_finds_its_next_columns(read):
    log = read("x,y,a,r,next_x,y'\n1,hot,go,0,2,cold\n", state_column="x,y")
    assert transitions(log) == [((1, "hot"), "go", 0, (2, "cold"), False)]


@pytest.mark.parametrize("printed", [np.array2string, repr, np.ndarray.tolist, tuple, None])
def test_real_valued_states(printed):
    states = (np.random.default_rng(0).normal(size=(41, 12)) * [1e-5, *[1] * 11]).astype("f")
    log = {"action": [0, 1] * 20, "reward": [1] * 40}
    for name, rows in (("obs", states[:-1]), ("next_obs", states[1:])):
        if printed:
            log[name] = [str(printed(row)) for row in rows]
        else:
            log |= {f"{name}[{k}]": column for k, column in enumerate(rows.T)}
    found = read_log(log)
    assert found.states is None
    np.testing.assert_allclose(found.steps.state, states[:-1], rtol=1e-6)
    np.testing.assert_allclose(found.steps.next_state, states[1:], rtol=1e-6)


def test_a_bad_list_is_named_with_its_place():
    states = [[k / 7, 1.0] for k in range(40)]
    log = {"s": states, "a": [0] * 40, "r": [1] * 40}
    assert read_log(log).steps.next_state[0].tolist() == pytest.approx([1 / 7, 1])
    with pytest.raises(ql.InputError, match=r"row 39 .* is not a list of 2 finite numbers"):
        read_log(log | {"s": [*states[:-1], [1.0]]})
    with pytest.raises(ql.InputError, match="was shortened when it was printed"):
        read_log(log | {"s": [str(np.arange(2000.0))] * 40})


def test_a_time_limit_is_never_taken_for_an_end():
    """Reward 1 for ever at gamma 0.9 is worth 10, although every fifth step is flagged."""
    log = {"s": [0] * 40, "a": [0] * 40, "r": [1] * 40, "sp": [0] * 40}
    flags = [0, 0, 0, 0, 1] * 8
    for columns, options in [
        ({}, {}),
        ({"done": flags, "truncated": flags}, {}),
        ({"done": flags, "terminated": [0] * 40}, {}),
        ({"done": flags}, {"time_limit": 5}),
        ({"done": flags}, {"ends": "cut"}),
        ({"episode": np.arange(40) // 5}, {"time_limit": 5}),
    ]:
        assert ql.fit(log | columns, gamma=0.9, **options).values == pytest.approx([10])
    for columns in ({"done": flags}, {"episode": np.arange(40) // 5}):
        with pytest.raises(ql.InputError, match=r"\(--time-limit\) 5"):
            ql.fit(log | columns)
        assert "--time-limit" in ql.inspect(log | columns).verdict.notes[0]
        assert read_log(log | columns, LogOptions(ends="terminal")).steps.terminated.sum() == 8
    with pytest.raises(ql.InputError, match=r"is 4, but .* an episode of 5"):
        ql.fit(log | {"done": flags}, time_limit=4)


def test_a_goal_on_the_last_step_allowed_is_still_an_end(read):
    text = "s,a,r,sp,done\nA,x,1,G,1\nA,x,0,A,0\nA,x,1,G,1\nA,x,0,A,0\nA,x,0,A,1\n"
    with pytest.raises(ql.InputError, match="may mark a time limit"):
        read(text)
    assert read(text, time_limit=2).steps.terminated.tolist() == [1, 0, 1, 0, 0]


def test_a_step_log_uses_no_row_of_another_episode(read):
    text = "episode,t,s,a,r\n1,2025-01-01,A,x,1\n1,2025-01-09,B,x,2\n2,2025-01-03,C,x,3\n"
    assert transitions(read(text, ends="cut")) == [("A", "x", 1, "B", False)]
    assert [row[4] for row in transitions(read(text, ends="terminal"))] == [False, True, True]
    assert [row[0] for row in transitions(read(text, time_limit=2))] == ["A", "C"]


@pytest.mark.parametrize(
    ("dates", "first"),
    [
        (("14/03/2025", "02/03/2025"), "B"),
        (("3/14/25 9:05", "3/2/25 10:00"), "B"),
        (("02.04.2025", "03.03.2025"), "B"),
        (("2 Apr 2025", "3 Mar 2025"), "B"),
        (("02/04/2025", "03/03/2025"), "A"),
    ],
)
def test_dates_as_spreadsheets_save_them_order_an_episode(read, dates, first):
    text = "episode,time,s,a,r\n1,{},A,x,0\n1,{},B,x,0\n".format(*dates)
    assert transitions(read(text, ends="cut"))[0][0] == first


def test_dates_that_could_give_two_orders_are_refused(read):
    rows = "".join(f"1,{date}/2025,A,x,0\n" for date in ("05/05", "02/04", "03/03"))
    with pytest.raises(ql.InputError, match=r"line 2 .*reads one way only"):
        read("episode,time,s,a,r\n" + rows, ends="cut")


def test_missing_steps_are_not_bridged(read):
    rows = "".join(f"1,{t},{t},x,0,{t == 20:d}\n" for t in range(21) if t != 7)
    log = read("episode,step,s,a,r,terminated\n" + rows)
    assert [row[0] for row in transitions(log)] == [t for t in range(21) if t not in (6, 7)]
    assert "missing in 1 places" in log.notes[0]


def test_starts_are_found_in_shuffled_rows():
    rows = [("A", "x", 0, "B", 0), ("C", "x", 0, "B", 0), ("A", "x", 0, "B", 0)]
    rows += [("B", "x", 1, "Z", 1)] * 3
    log = read_log(pd.DataFrame(rows, columns=["s", "a", "r", "sp", "terminated"]))
    assert dict(zip(log.states, log.starts, strict=True)) == {"A": 2, "C": 1, "B": 0, "Z": 0}


def test_a_state_that_never_changes_is_reported():
    log = {"s": [*"AABB"] * 50, "a": [*"xyxy"] * 50, "r": [0, 1] * 100, "sp": [*"AABB"] * 50}
    fitted = ql.fit(log, gamma=0.5).verdict
    assert fitted.outcome != "better"
    for verdict in (fitted, ql.inspect(log).verdict):
        assert "The state never changes" in verdict.notes[0]


@pytest.mark.parametrize("counted", [False, True])
@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("low,wait,,high,0", r"line 5 .*'reward' is empty.*--unlabeled"),
        ("low,wait,n/a,high,0", r"line 5 .*'n/a' under 'reward' is not a number"),
        ("low,wait,inf,high,0", r"line 5 .*'inf' under 'reward'"),
        (",wait,1,high,0", r"line 5 .*'state' is empty"),
        ("low,,1,high,0", r"line 5 .*'action' is empty"),
        ("low,wait,1,,0", r"line 5 .*'next_state' is empty"),
        ("low,wait,1,high,maybe", r"line 5 .*'maybe' under 'done' is not true or false"),
        ("low,wait,1,5,high,0", r"line 5 has more than"),
        ("Low,wait,1,high,0", r"differ only in letter case"),
    ],
)
def test_a_bad_row_is_named(read, monkeypatch, counted, row, message):
    if counted:
        monkeypatch.setattr(log_reader, "COUNTED_ROWS", 0)
        monkeypatch.setattr(log_sheets, "HEAD_ROWS", 3)
        monkeypatch.setattr(log_sheets, "FEW_REWARDS", 1 if "n/a" in row else 64)
    with pytest.raises(ql.InputError, match=message):
        read(f"{CLEAN}{row}\n")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("s,a,sp\n1,2,3\n", "no reward column.*--unlabeled"),
        ("where,a,r\n1,2,3\n", "no state column.*--state-column"),
        ("s,a,r,sp\n", "has no rows"),
        ("episode,s,a,r,done\n1,A,x,0,0\n1,B,,5,1\n", "line 3 .*A reward belongs with its action"),
        ("episode,s,a,r,done\n1,A,,0,0\n1,B,x,5,1\n", "line 2 .*'a' is empty"),
        ("episode,step,s,a,r\n1,1,A,x,0\n1,0,B,x,0\n1,1,C,x,0\n", "line 4 .*two rows with this"),
    ],
)
def test_a_bad_log_is_refused(read, text, message):
    with pytest.raises(ql.InputError, match=message):
        read(text)


@pytest.mark.parametrize("noise", [0, 1])
def test_a_log_that_is_counted_as_it_is_read_gives_the_same_table(tmp_path, monkeypatch, noise):
    ql.evaluate("random", "maze", slip=0.2, max_steps=30, episodes=200, record=tmp_path / "log.csv")
    frame = pd.read_csv(tmp_path / "log.csv")
    frame["reward"] += 1e6 * noise + noise * np.random.default_rng(0).normal(size=len(frame))
    whole = ql.fit(frame, holdout=0)
    monkeypatch.setattr(log_reader, "COUNTED_ROWS", 0)
    monkeypatch.setattr(log_sheets, "HEAD_ROWS", 500)
    log, counted = read_log(frame), ql.fit(frame, holdout=0)
    assert len(log.steps) < 200 < log.steps.size == len(frame)
    assert log.starts[log.states.find((3, 0))] == log.starts.sum() == 200
    order = [counted.states.find(state) for state in whole.states]
    np.testing.assert_allclose(counted.values[order], whole.values, rtol=1e-9)
    cells = frame.groupby(["state", "action", "next_state", "truncated"])["reward"]
    assert log.steps.spreads[:, 0].sum() == pytest.approx((cells.var(0) * cells.size()).sum())


@pytest.mark.filterwarnings("ignore")
def test_a_minari_dataset(tmp_path, monkeypatch):
    minari, spaces = pytest.importorskip("minari"), pytest.importorskip("gymnasium.spaces")
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path))
    episodes = [
        minari.data_collector.EpisodeBuffer(
            observations=(np.array([0, 1, 2]), np.array([1, 1, 0])),
            actions=np.array([2, 0]),
            rewards=[0.5, 1.0],
            terminations=[False, ended],
            truncations=[False, not ended],
        )
        for ended in (True, False)
    ]
    dataset = minari.create_dataset_from_buffers(
        "toy-v0",
        episodes,
        observation_space=spaces.Tuple([spaces.Discrete(3), spaces.Discrete(2)]),
        action_space=spaces.Discrete(3),
    )
    step, last = ((0, 1), 2, 0.5, (1, 1), False), ((1, 1), 0, 1.0, (2, 0))
    for source in (dataset, tmp_path / "toy-v0"):
        assert transitions(read_log(source)) == [step, (*last, True), step, (*last, False)]
    path = tmp_path / "toy-v0" / "data" / "metadata.json"
    path.write_text(json.dumps({"env_spec": "names a module to import"}))
    with pytest.raises(ql.InputError, match="does not record its spaces"):
        read_log(tmp_path / "toy-v0")
