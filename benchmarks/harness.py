"""What every benchmark shares: peer environments, one-core processes and the printed table.

A benchmark is a driver that starts one worker process a measurement. A worker prints one JSON
object as its last line of output.
"""

import json
import os
import platform
import subprocess
import sys
import time
from pathlib import Path

HERE = Path(__file__).parent
ONE_THREAD = {
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    "MKL_NUM_THREADS": "1",
    "NUMBA_NUM_THREADS": "1",
}


def peer_python(name, *requirements):
    """The interpreter of an environment of the peer's own, which is installed on first use."""
    folder = HERE / f".venv-{name}"
    python, stamp = folder / "bin" / "python", folder / "requirements.txt"
    wanted = "\n".join(requirements)
    if not stamp.exists() or stamp.read_text() != wanted:
        subprocess.run([sys.executable, "-m", "venv", folder], check=True)
        subprocess.run([python, "-m", "pip", "install", "-q", *requirements], check=True)
        stamp.write_text(wanted)
    return python


def run(command, *, one_core=True, env=None, cwd=None, succeeds=(0,)):
    """Run a command. Return its wall seconds, its peak memory in bytes and its output."""
    core = {max(os.sched_getaffinity(0))}
    started = time.perf_counter()
    with subprocess.Popen(
        [str(part) for part in command],
        stdout=subprocess.PIPE,
        text=True,
        cwd=cwd,
        env=os.environ | (ONE_THREAD if one_core else {}) | (env or {}),
        preexec_fn=(lambda: os.sched_setaffinity(0, core)) if one_core else None,
    ) as process:
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if os.waitstatus_to_exitcode(status) not in succeeds:
        raise SystemExit(f"{command} failed:\n{output}")
    return time.perf_counter() - started, usage.ru_maxrss * 1024, output


def measure(script, *arguments, python=sys.executable, **options):
    """Run a worker. Return its JSON object, with ``process_seconds`` and ``peak_bytes`` added."""
    seconds, peak, output = run([python, script, *arguments], **options)
    return json.loads(output.splitlines()[-1]) | {"process_seconds": seconds, "peak_bytes": peak}


def best_seconds(work, repeats=3):
    """The shortest of several timings of ``work()``."""
    timings = []
    for _ in range(repeats):
        started = time.perf_counter()
        work()
        timings.append(time.perf_counter() - started)
    return min(timings)


def print_table(header, rows):
    """Print a Markdown table, ready for docs/benchmarks/, and the machine it came from."""
    for row in [header, ["---"] * len(header), *rows]:
        print("|", " | ".join(map(str, row)), "|")
    print(f"\n{platform.machine()}, {os.cpu_count()} cores, Python {platform.python_version()}\n")
