"""Writing a policy, or any table of results, as a CSV file."""

import os
from pathlib import Path
from typing import Any

from q_learning.errors import InputError
from q_learning.problems.csv_text import write_csv
from q_learning.runs.folder import replacing

POLICY_FILE = "policy.csv"


def export_csv(path: str | os.PathLike[str], columns: dict[str, Any]) -> Path:
    path = Path(path)
    if path.suffix.lower() != ".csv":
        raise InputError(f"A table is exported as .csv, not as {path.suffix or path.name!r}.")
    with replacing(path) as scratch:
        write_csv(scratch, columns)
    return path
