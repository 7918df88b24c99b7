"""What a group of benchmarks is given to work with."""

import re
import shutil
import sys
from dataclasses import dataclass
from pathlib import Path

from bench.process import Command
from bench.server import Database, Server


@dataclass(frozen=True)
class Bench:
    program: Path
    server: Server
    folder: Path  # removed after the group
    runs: int
    only: str  # a pattern

    @property
    def state(self) -> Path:
        return self.folder / "state"

    def wants(self, job: str) -> bool:
        return re.search(self.only, job) is not None

    def rowtide(self, *arguments: str | Path) -> Command:
        return [self.program, *arguments, "--state-dir", self.state]

    def fresh_target(self) -> Database:
        """An empty database of which rowtide remembers nothing."""
        shutil.rmtree(self.state, ignore_errors=True)
        return self.server.fresh_database("target")

    def require_disk(self, gigabytes: int) -> None:
        free = shutil.disk_usage(self.folder).free / 1e9
        if free < gigabytes:
            sys.exit(f"this group needs {gigabytes} GB in {self.folder}, which has {free:.0f}. Set TMPDIR elsewhere")
