"""Generated SQLite tables, the same in every run."""

import random
import sqlite3
import string
from contextlib import closing
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from bench.checksum import Checksum
from bench.server import Database

PROSE_BYTES = 4_000_000
POSTGRES_TYPES = {"INTEGER": "bigint", "REAL": "double precision", "TEXT": "text", "BOOLEAN": "boolean",
                  "DATETIME": "timestamptz"}
# What makes PostgreSQL print a value as SQLite does.
PRINTING_CASTS = {"BOOLEAN": "::int", "DATETIME": "::timestamp"}


@dataclass(frozen=True)
class Column:
    name: str
    declared: str
    value: str  # SQL in terms of the row's number, n


@dataclass(frozen=True)
class Table:
    """Has the key `id`, which counts from 1, before its columns."""
    name: str
    columns: tuple[Column, ...]
    indexed: tuple[str, ...] = ()

    def generate(self, path: Path, rows: int) -> None:
        with closing(sqlite3.connect(path, isolation_level=None)) as file:
            columns = ", ".join(f"{column.name} {column.declared}" for column in self.columns)
            file.executescript(f"""PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF;
                                   CREATE TABLE {self.name}(id INTEGER PRIMARY KEY, {columns})""")
            self.append(file, rows)
            for name in self.indexed:
                file.execute(f"CREATE INDEX {self.name}_{name} ON {self.name}({name})")
            file.execute("PRAGMA journal_mode = WAL")

    def append(self, file: sqlite3.Connection, rows: int) -> None:
        (last,) = file.execute(f"SELECT coalesce(max(id), 0) FROM {self.name}").fetchone()
        file.execute(f"""
            INSERT INTO {self.name}
            WITH RECURSIVE numbers(n) AS (SELECT :last + 1 UNION ALL SELECT n + 1 FROM numbers LIMIT :rows)
            SELECT n, {", ".join(column.value for column in self.columns)} FROM numbers""",
                     {"last": last, "rows": rows, "prose": _prose()})

    def create_in_postgres(self, compression: str, *, keyed: bool) -> str:
        columns = ", ".join(f"{column.name} {POSTGRES_TYPES[column.declared]}"
                            + (f" COMPRESSION {compression}" if column.declared == "TEXT" else "")
                            for column in self.columns)
        return f"CREATE TABLE {self.name}(id bigint{' PRIMARY KEY' if keyed else ''}, {columns})"

    def checksum_in_sqlite(self, path: Path) -> Checksum:
        return Checksum.of_lines(["sqlite3", "-tabs", path, f"SELECT * FROM {self.name}"])

    def checksum_in_postgres(self, database: Database) -> Checksum:
        columns = ", ".join(column.name + PRINTING_CASTS.get(column.declared, "") for column in self.columns)
        return Checksum.of_lines(database.psql(f"COPY (SELECT id, {columns} FROM {self.name}) TO STDOUT"))


@cache
def _prose() -> bytes:
    """Made-up words with the frequencies of a natural language, so that it compresses about as text does."""
    chance = random.Random(1)
    words = ["".join(chance.choices(string.ascii_lowercase, k=chance.randint(2, 10))) for _ in range(2000)]
    weights = [1 / rank for rank in range(1, len(words) + 1)]
    return " ".join(chance.choices(words, weights, k=PROSE_BYTES // 3)).encode()[:PROSE_BYTES]


def prose(length: int) -> str:
    """SQL for text that differs from row to row. It has no space at either end, which pgloader would trim."""
    return f"trim(CAST(substr(:prose, 1 + n * 104729 % {PROSE_BYTES - length}, {length}) AS TEXT))"


CREATED_AT = Column("created_at", "DATETIME", "datetime(1600000000 + n * 10, 'unixepoch')")

NARROW = Table("orders", (
    Column("customer_id", "INTEGER", "n * 7919 % 100000"),
    Column("status", "TEXT", "CASE n % 3 WHEN 0 THEN 'placed' WHEN 1 THEN 'shipped' ELSE 'delivered' END"),
    Column("email", "TEXT", "'customer' || (n * 7919 % 100000) || '@example.com'"),
    Column("total", "REAL", "(n * 31 % 50000 * 2 + 1) / 100.0"),
    Column("paid", "BOOLEAN", "n % 7 > 0"),
    CREATED_AT,
    Column("note", "TEXT", prose(110))))

WIDE = Table("documents", (Column("title", "TEXT", prose(40)), CREATED_AT, Column("body", "TEXT", prose(10_000))))
