"""Logs as they are really exported: unfinished, repeated, reordered and split between files."""

import numpy as np
import pandas as pd
import pytest

import q_learning as ql


def ward(patients, visits, seed=0):
    """Safe pays 1.5 and ends. Risky pays 10 and ends with chance 0.3, or else pays -4."""
    rng, rows = np.random.default_rng(seed), []
    for patient in range(patients):
        for step in range(visits):
            risky, cured = rng.random() < 0.5, rng.random() < 0.3
            reward, ends = (10 if cured else -4, cured) if risky else (1.5, True)
            rows.append((patient, step, "ill", "risky" if risky else "safe", reward, ends))
            if ends:
                break
    return pd.DataFrame(rows, columns=["episode", "step", "state", "action", "reward", "terminal"])


def test_unfinished_episodes_do_not_make_ending_look_likelier():
    run = ql.fit(ward(20_000, visits=2))
    # One risky step and then the safe one: 3 + 0.7 * (-4 + 0.99 * 1.5).
    assert run.q[0, run.actions.find("risky")] == pytest.approx(1.2395, abs=0.2)
    low, high = run.verdict.logged_value_interval
    assert low < 0.85 / (1 - 0.35 * 0.99) < high
    assert "Each borrows the next state" in str(run.verdict)


def test_a_pair_whose_next_states_are_all_missing_is_left_out_whole():
    run = ql.fit(ward(2000, visits=1))
    assert run.act("ill") == "safe"
    assert run.visits[0, run.actions.find("risky")] == 0
    assert "left out for want of a next state" in str(run.verdict)


def switches():
    """The best action is the stock, whatever the backlog."""
    stock, backlog, action = np.random.default_rng(0).integers(2, size=(3, 800))
    states = {"state_stock": stock, "state_backlog": backlog}
    return pd.DataFrame(states | {"action": action, "reward": 1 * (action == stock), "terminal": 1})


def test_columns_go_by_name_between_files_and_in_act():
    log = switches()
    run = ql.fit([log[:100], log[100:][log.columns[::-1]]])
    for stock, backlog in np.ndindex(2, 2):
        named = {"state_backlog": backlog, "state_stock": stock}
        assert run.act((stock, backlog)) == run.act(named) == run.act(pd.Series(named)) == stock
    listed = ql.fit(log, state_column=["state_backlog", "state_stock"])
    assert listed.act((0, 1)) == 1


def test_copies_are_refused(tmp_path):
    (log := ward(200, visits=9)).to_csv(path := tmp_path / "ward.csv", index=False)
    with pytest.raises(ql.InputError, match="named 2 times"):
        ql.fit([path, tmp_path / "." / "ward.csv"])
    for copied in (log.loc[log.index.repeat(2)], pd.concat([log, log])):
        with pytest.raises(ql.InputError, match=r"repeats another|two rows with this"):
            ql.fit(copied)


def test_an_episode_split_between_files_is_refused_but_an_id_may_be_used_again():
    log = ward(200, visits=9)
    with pytest.raises(ql.InputError, match="earlier steps in another file"):
        ql.fit([log[log.step >= 2], log[log.step < 2]])
    assert ql.fit([log, ward(200, visits=9, seed=1)]).verdict.episodes == 400


def test_rows_after_an_end_are_pointed_out_and_a_date_puts_them_in_order():
    log = ward(200, visits=30)
    backwards = log[::-1].drop(columns="step")
    assert "goes on past its end" in str(ql.inspect(backwards))
    dated = backwards.assign(date=[f"{step + 1}-Jan-2024" for step in log.step[::-1]])
    assert ql.fit(dated).verdict.logged_value == pytest.approx(ql.fit(log).verdict.logged_value)


def test_a_start_that_no_row_leaves_is_refused():
    log = {"s": ["a"], "a": ["x"], "r": [1], "sp": ["b"], "terminal": [1]}
    with pytest.raises(ql.InputError, match="No row leaves state 'b'"):
        ql.fit(log, start="b")
