"""A private DuckDB database that downloads nothing and prints nothing."""

import tempfile
import uuid
from pathlib import Path

import duckdb


def connect() -> duckdb.DuckDBPyConnection:
    # DuckDB makes this folder only if it must spill, and removes it. Its default is ./.tmp.
    spill = Path(tempfile.gettempdir()) / f"q_learning-{uuid.uuid4().hex}"
    connection = duckdb.connect(
        config={
            "autoinstall_known_extensions": False,
            "autoload_known_extensions": False,
            "enable_external_file_cache": False,
            "temp_directory": str(spill),
        }
    )
    connection.execute("SET enable_progress_bar = false; SET python_enable_replacements = false")
    return connection


def literal(text: str) -> str:
    """``text`` as an SQL string."""
    return "'{}'".format(text.replace("'", "''"))
