import subprocess
import sys

import duckdb
import pytest

from q_learning import InputError
from q_learning.problems import tables
from q_learning.problems.table_sources import open_table


def test_one_query_reads_clean_typed_columns(tmp_path):
    (tmp_path / "log.csv").write_text("Log\nEpisode;R;Done\n1;1 234,5;WAHR\n;;\n2;x;0\n")
    with open_table(tmp_path / "log.csv") as table:
        (episode,) = table.find("episode", spellings="episode episodeid")
        (reward,), (end,) = table.find("reward"), table.find("end")
        table.settle_mark([reward])
        sql = f"SELECT {episode.sql}, {table.number(reward)}, {table.flag(end)} FROM rows"
        assert table.query(sql).fetchall() == [("1", 1234.5, True), ("2", None, False)]
        assert table.place(table.first_row(f"{table.number(reward)} IS NULL")) == "log.csv, line 5"


def test_a_folder_that_looks_like_a_partition_adds_no_column(tmp_path):
    (path := tmp_path / "state=1" / "log.parquet").parent.mkdir()
    duckdb.sql("SELECT range AS reward FROM range(5)").write_parquet(str(path))
    with open_table(path) as table:
        assert ([column.name for column in table.columns], table.size) == (["reward"], 5)


def test_no_extension_is_fetched_and_nothing_spills_into_the_working_folder():
    with open_table({"a": [1]}) as table:
        settings = dict(table.query("SELECT name, value FROM duckdb_settings()").fetchall())
    assert settings["autoinstall_known_extensions"] == "false"
    assert settings["autoload_known_extensions"] == "false"
    assert "q_learning-" in settings["temp_directory"]


def test_ctrl_c_in_a_query_is_a_keyboard_interrupt():
    code = """
import signal, threading
from q_learning.problems.database import connect, run
signal.signal(signal.SIGINT, signal.default_int_handler)
try:
    with connect() as connection:
        threading.Timer(0.2, signal.raise_signal, [signal.SIGINT]).start()
        run(connection, "CREATE TABLE t AS SELECT sum(hash(range)) FROM range(10000000000000)")
except KeyboardInterrupt:
    raise SystemExit(7)
"""
    assert subprocess.run([sys.executable, "-c", code], timeout=120).returncode == 7


def test_too_many_columns_are_refused(tmp_path):
    (tmp_path / "wide.csv").write_text("state,action" + ",x" * tables.MAX_COLUMNS)
    with pytest.raises(InputError, match="10,000 columns"), open_table(tmp_path / "wide.csv"):
        pass
