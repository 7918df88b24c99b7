"""A `rowtide sync` in the background, and its log."""

import os
import subprocess
import sys
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

from bench.context import Bench

PATIENCE_SECONDS = 600
POLL_SECONDS = 0.05


class Follower:
    def __init__(self, process: subprocess.Popen[bytes], log: TextIO) -> None:
        self._process = process
        self._log = log
        self.first_log = self.read_log("caught up")

    def cpu_seconds(self) -> float:
        user, system = Path(f"/proc/{self._process.pid}/stat").read_text().rpartition(")")[2].split()[11:13]
        return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")

    def megabytes(self) -> float:
        """Leaves out the program and its libraries, which processes share."""
        status = dict(line.split(":") for line in Path(f"/proc/{self._process.pid}/status").read_text().splitlines()
                      if line.startswith("Rss"))
        return int(status["RssAnon"].split()[0]) * 1024 / 1e6

    def read_log(self, awaited: str = "") -> str:
        """What has been logged since the last call, as soon as that includes `awaited`."""
        deadline = time.monotonic() + PATIENCE_SECONDS
        text = self._log.read()
        while awaited not in text:
            if self._process.poll() is not None or time.monotonic() > deadline:
                sys.exit(f"rowtide never logged {awaited!r}:\n{text}{self._log.read()}")
            time.sleep(POLL_SECONDS)
            text += self._log.read()
        return text


@contextmanager
def following(bench: Bench, *arguments: str) -> Iterator[Follower]:
    """Enters once rowtide has caught up."""
    path = bench.folder / f"follower-{uuid.uuid4()}.log"
    with (path.open("w") as written, path.open() as log,
          subprocess.Popen(bench.rowtide("sync", "-v", *arguments), stdout=written, stderr=written) as process):
        try:
            yield Follower(process, log)
        finally:
            process.terminate()
