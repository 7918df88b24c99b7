"""A reader of the target that waits for a change to show."""

import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager

from bench.follower import PATIENCE_SECONDS
from bench.server import Database

SHORTEST_POLL_SECONDS = 0.0003


class Observer:
    def __init__(self, psql: subprocess.Popen[str]) -> None:
        self._psql = psql

    def seconds_until(self, condition: str) -> float:
        started = time.perf_counter()
        while not self._holds(condition):
            waited = time.perf_counter() - started
            if waited > PATIENCE_SECONDS:
                sys.exit(f"the target never met {condition}")
            # Asking takes a core from what is being timed.
            time.sleep(max(SHORTEST_POLL_SECONDS, waited / 50))
        return time.perf_counter() - started

    def _holds(self, condition: str) -> bool:
        assert self._psql.stdin and self._psql.stdout
        print(f"SELECT {condition};", file=self._psql.stdin, flush=True)
        return self._psql.stdout.readline() == "t\n"


@contextmanager
def observing(target: Database) -> Iterator[Observer]:
    with subprocess.Popen(target.psql(), stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as psql:
        yield Observer(psql)
