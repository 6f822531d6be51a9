"""A private DuckDB database that downloads nothing and prints nothing."""

import glob
import tempfile
import uuid
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import duckdb


@contextmanager
def connect(beside: duckdb.DuckDBPyConnection | None = None) -> Iterator[duckdb.DuckDBPyConnection]:
    """A connection to a new database, or to that of ``beside``. Temporary tables are its own."""
    # DuckDB makes this folder only if it must spill, and removes it. Its default is ./.tmp.
    spill = Path(tempfile.gettempdir()) / f"q_learning-{uuid.uuid4().hex}"
    config: dict[str, Any] = {
        "autoinstall_known_extensions": False,
        "autoload_known_extensions": False,
        "enable_external_file_cache": False,
        "temp_directory": str(spill),
    }
    connection = beside.cursor() if beside else duckdb.connect(config=config)
    connection.execute("SET enable_progress_bar = false; SET python_enable_replacements = false")
    try:
        yield connection
    except RuntimeError as error:
        if str(error) == "Query interrupted":  # DuckDB's answer to Ctrl-C
            raise KeyboardInterrupt from None
        raise
    finally:
        connection.close()


def run(connection: duckdb.DuckDBPyConnection, sql: str, *parameters: object) -> None:
    """Run a statement on another thread, since DuckDB can overlook Ctrl-C for a whole scan."""
    with ThreadPoolExecutor(1) as pool:
        job = pool.submit(connection.execute, sql, parameters)
        try:
            while not wait([job], 0.1).done:
                pass
        finally:
            while not job.done():
                connection.interrupt()
                wait([job], 0.1)
    job.result()


def literal(text: str) -> str:
    """``text`` as an SQL string."""
    return "'{}'".format(text.replace("'", "''"))


def file_literal(path: Path) -> str:
    """A file's path as an SQL string. DuckDB would take ``*`` and ``[`` in it for a pattern."""
    return literal(glob.escape(str(path)))
