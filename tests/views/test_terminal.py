import io
import subprocess
import sys

import numpy as np
import pytest

import q_learning as ql
from q_learning.views.terminal import as_text
from q_learning.views.words import value_texts


def block(text, title):
    """The words of each line under a title."""
    (found,) = (part for part in text.split("\n\n") if part.startswith(title))
    return [line.split() for line in found.splitlines()[1:]]


def test_the_maze_is_drawn_with_its_ties_and_values():
    text = as_text(ql.solve("maze"))
    assert block(text, "Optimal policy") == [
        ["→", "→", "→", "G"],
        ["↑", "#", "↑→", "↑"],
        ["↑", "←", "#", "↑"],
        ["S↑", "↑←", "E", "↑"],
    ]
    # Each step away from G takes v to 0.95 v - 1.
    assert block(text, "Optimal values")[0] == ["8.9", "10.4", "12.0", "G"]


def test_the_verdict_comes_first_and_the_discount_and_folder_last():
    lines = as_text(ql.solve("cliff", out="saved")).splitlines()
    assert lines[0] == "Exact verdict: solved"
    assert lines[-2].startswith("Settings: gamma=1,")
    assert lines[-1] == "Saved in: saved"


def test_as_many_cells_are_marked_as_the_verdict_counts_wrong(trained):
    wrong = trained.verdict.states - trained.verdict.optimal_states
    assert wrong > 0
    assert str(block(as_text(trained), "Learned policy")).count("!") == wrong


def test_a_checked_table_lists_its_worst_entry_beside_the_backup(spoiled):
    text = as_text(spoiled)
    truth = 0.95 * ql.route_value(4, 12, 0.95) - 1
    assert block(text, "Worst entries")[1:] == [
        ["(1,", "0)", "right", "11.000000", f"{0.95 * 11 - 1:.6f}", f"{truth:.6f}"]
    ]
    assert block(text, "Your policy")[1][0] == "→!"
    assert "gamma=0.95" in text


@pytest.mark.parametrize("width", [56, 80, 200])
def test_no_line_is_wider_than_the_terminal(trained, width):
    text = as_text(trained, width)
    assert "Optimal policy" in text
    assert all(len(line) <= width for line in text.splitlines())


def test_a_large_map_gets_a_summary(open_map):
    text = as_text(ql.solve(open_map(70, 70)))
    assert "70 rows by 70 columns, is too large" in text
    assert len(text.splitlines()) < 30


def test_labels_stay_text_and_costs_stay_costs(labelled, labels):
    text = as_text(ql.solve(labelled, gamma=1))
    assert all(label in text for label in labels[:-1])
    assert r"\x1b[2Jbell\x07\nline" in text
    assert text.replace("\n", "").isprintable()
    header, first, *_ = block(text, "Optimal policy")
    assert (header[-1], first[-1]) == ("cost", str(len(labels)))


@pytest.mark.parametrize("encoding", ["ascii", "cp1252"])
def test_any_encoding_gets_readable_output(encoding, labelled):
    stream = io.TextIOWrapper(io.BytesIO(), encoding)
    ql.show(ql.solve("maze"), stream)
    ql.show(ql.solve(labelled), stream)
    stream.seek(0)
    text = stream.read()
    assert "S^ ^< E  ^" in text
    assert r"\u5317" in text
    assert "\x1b" not in text


def test_a_simulator_shows_its_own_states_and_a_bare_verdict_prints():
    run = ql.train("Blackjack-v1", steps=2000, eval_episodes=20)
    _, *rows = block(as_text(run), "Learned policy, in the most visited 10 of")
    assert max(int(row[-1]) for row in rows) == run.visits.sum(axis=1).max()
    assert all(row[0].startswith("(") for row in rows)
    assert as_text(run.verdict).startswith("Measured verdict\nOver 20 fresh episodes")


@pytest.mark.parametrize(
    ("values", "texts"),
    [
        ([-14, -1], ["-14", "-1"]),
        ([0.5, -0.00001], ["0.500", "0.000"]),
        ([0, -np.inf], ["0", "-inf"]),
        ([2.5e9, 1], ["2.5e+09", "1"]),
    ],
)
def test_values_share_one_precision(values, texts):
    assert value_texts(np.array(values, float)) == texts


def test_showing_imports_nothing_heavy():
    code = (
        "import sys, q_learning.views.terminal;"
        "sys.exit(str({'matplotlib', 'numba', 'jax', 'rich', 'jinja2'} & sys.modules.keys()))"
    )
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert done.stderr.strip() == "set()"
