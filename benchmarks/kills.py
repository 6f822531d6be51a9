"""Kill a run with SIGKILL at 20 random moments, resume it each time, and compare it bit for bit."""

import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from harness import print_table

import q_learning as ql

KILLS = 20
RUNS = {"shortcut": {"method": "sarsa"}, "Blackjack-v1": {"eval_episodes": 100}}


def saved_steps(folder):
    manifest = folder / "run.json"
    return (
        json.loads(manifest.read_text())["verdict"]["figures"]["steps"] if manifest.exists() else -1
    )


def killed(problem, named, folder, rng):
    """Checkpoints are written as often as the library allows."""
    options = [f"--{name.replace('_', '-')}={value}" for name, value in named.items()]
    arguments = [problem, *options, "--steps=1e12", f"--out={folder}"]
    for _ in range(KILLS):
        before = saved_steps(folder)
        command = [
            sys.executable,
            "-m",
            "q_learning",
            "train",
            "--checkpoint-seconds=0",
            *arguments,
        ]
        with subprocess.Popen(command) as process:
            while saved_steps(folder) <= before:
                assert process.poll() is None, "the run did not resume"
                time.sleep(0.01)
            time.sleep(rng.uniform(0, 0.3))
            process.kill()
        arguments = [f"--resume={folder}"]
    return ql.train(resume=folder, steps=saved_steps(folder) + 1000)


if __name__ == "__main__":
    rows = []
    for problem, named in RUNS.items():
        with tempfile.TemporaryDirectory() as scratch:
            resumed = killed(problem, named, Path(scratch, "run"), np.random.default_rng(0))
        whole = ql.train(problem, steps=resumed.steps, **named)
        names = ("q", "visits", "returns", "lengths")
        same = all(np.array_equal(getattr(resumed, n), getattr(whole, n)) for n in names)
        rows.append(
            [
                problem,
                KILLS,
                f"{whole.steps:,}",
                same and resumed.verdict.figures == whole.verdict.figures,
            ]
        )
    print_table(["Problem", "Kills", "Steps", "Equal to the unbroken run"], rows)
