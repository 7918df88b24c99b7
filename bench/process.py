"""Running and timing programs."""

import shlex
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

Command = Sequence[str | Path]


@dataclass(frozen=True)
class Usage:
    seconds: float
    megabytes: float  # the peak resident memory of the largest process


def shell_words(command: Command) -> str:
    return shlex.join(map(str, command))


def pipe(*commands: Command) -> Command:
    return ["bash", "-o", "pipefail", "-c", " | ".join(map(shell_words, commands))]


def output(command: Command) -> str:
    """Ends the benchmarks, with what the command said, if it fails."""
    done = subprocess.run(command, capture_output=True, text=True, stdin=subprocess.DEVNULL, check=False)
    if done.returncode != 0:
        sys.exit(f"{shell_words(command)} failed:\n{done.stdout}{done.stderr}")
    return done.stdout


def measure(*commands: Command) -> Usage:
    """Runs the commands side by side, until the last has ended."""
    started = time.perf_counter()
    with ThreadPoolExecutor(len(commands)) as threads:
        megabytes = max(threads.map(_peak_megabytes, commands))
    return Usage(time.perf_counter() - started, megabytes)


def summarise(runs: Sequence[Usage]) -> Usage:
    """The median time and the highest peak."""
    return Usage(statistics.median(run.seconds for run in runs), max(run.megabytes for run in runs))


def _peak_megabytes(command: Command) -> float:
    # The peak of a direct child would start at the size of this interpreter.
    with tempfile.NamedTemporaryFile("r") as report:
        output(["/usr/bin/time", "--format", "%M", "--output", report.name, *command])
        return int(report.read()) * 1024 / 1e6
