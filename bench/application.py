"""An application that writes to the narrow table, in WAL mode with SQLite's default checkpoints."""

import random
import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

UPDATE = "UPDATE orders SET customer_id = customer_id + 1 WHERE id = ? RETURNING id, customer_id"
DELETE = "DELETE FROM orders WHERE id = ? RETURNING id, customer_id"


@dataclass(frozen=True)
class Burst:
    microseconds: float  # for each commit
    wal_megabytes: float


class Application:
    """Each write is one commit to one random row. It returns SQL that is true once a copy has that write."""

    def __init__(self, file: sqlite3.Connection, path: Path) -> None:
        self._file = file
        self._wal = Path(f"{path}-wal")
        self._chance = random.Random(1)
        (self._last_id,) = file.execute("SELECT max(id) FROM orders").fetchone()

    def update(self) -> str:
        key, customer = self._write(UPDATE)
        return f"EXISTS (SELECT FROM orders WHERE id = {key} AND customer_id = {customer})"

    def delete(self) -> str:
        key, _ = self._write(DELETE)
        return f"NOT EXISTS (SELECT FROM orders WHERE id = {key})"

    def burst(self, seconds: float) -> Burst:
        """Updates without rest. The WAL starts empty and never shrinks, so its last size is its peak."""
        self._file.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchall()
        commits = 0
        started = time.perf_counter()
        while (elapsed := time.perf_counter() - started) < seconds:
            self._write(UPDATE)
            commits += 1
        return Burst(elapsed * 1e6 / commits, self._wal.stat().st_size / 1e6)

    def _write(self, statement: str) -> tuple[int, int]:
        while True:
            for key, customer in self._file.execute(statement, (self._chance.randint(1, self._last_id),)).fetchall():
                return key, customer


@contextmanager
def running(path: Path) -> Iterator[Application]:
    with closing(sqlite3.connect(path, isolation_level=None, timeout=60)) as file:
        file.execute("PRAGMA synchronous = NORMAL")
        yield Application(file, path)
