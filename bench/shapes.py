"""SQLite files of many shapes, and the CSV pipe for any of them."""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from bench.process import Command, output, pipe
from bench.server import Database


@dataclass(frozen=True)
class Shape:
    job: str
    script: str  # makes the file
    change: str  # touches about a tenth of it
    indexes: str = ""  # the target has its tables beforehand, with these

    def generate(self, path: Path) -> None:
        path.unlink(missing_ok=True)
        run_script(path, f"BEGIN; {self.script}; COMMIT; PRAGMA journal_mode = WAL")


def run_script(path: Path, script: str) -> None:
    with closing(sqlite3.connect(path, isolation_level=None)) as file:
        file.executescript(script)


def _table(name: str, columns: str, rows: int, values: str, options: str = "") -> str:
    return f"""CREATE TABLE {name}({columns}) {options};
               WITH RECURSIVE numbers(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers LIMIT {rows})
               INSERT INTO {name} SELECT {values} FROM numbers;"""


SCATTERED = "printf('%08x-%04x', n * 2654435761 % 4294967296, n % 65536)"
BUMP = "UPDATE t SET n = n + 1 WHERE n % 10 = 0"
SMALL_TABLES = Shape(
    "1,000 tables of 20 rows",
    "".join(_table(f"t{index}", "id INTEGER PRIMARY KEY, n INTEGER, body TEXT", 20, "n, n, 'row ' || n")
            for index in range(1000)),
    "".join(f"UPDATE t{index} SET n = n + 1;" for index in range(0, 1000, 10)))
TEXT_KEY = Shape("500k rows, text key", _table("t", "id TEXT PRIMARY KEY, n INTEGER, body TEXT", 500_000,
                                               f"{SCATTERED}, n, printf('%.60c', 'x')"), BUMP)
SHAPES = (
    TEXT_KEY,
    Shape("500k rows, composite key",
          _table("t", "a INTEGER, b TEXT, n INTEGER, at DATETIME, PRIMARY KEY (a, b)", 500_000,
                 "n % 997, 'k' || n, n, datetime(1600000000 + n, 'unixepoch')"), BUMP),
    Shape("500k rows, WITHOUT ROWID", _table("t", "id TEXT PRIMARY KEY, n INTEGER, price DECIMAL", 500_000,
                                             f"{SCATTERED}, n, n / 100.0", "WITHOUT ROWID"), BUMP),
    Shape("500k rows, no key", _table("t", "n INTEGER, x REAL, body TEXT", 500_000, "n, n / 8.0, 'row ' || n"), BUMP),
    Shape("30k rows, 200 columns",
          _table("t", "id INTEGER PRIMARY KEY, n INTEGER, " + ", ".join(f"a{i} INTEGER, b{i} TEXT" for i in range(99)),
                 30_000, "n, n, " + ", ".join(f"n * {i}, 'v' || (n + {i})" for i in range(99))), BUMP),
    Shape("3k blobs of 50 KB", _table("t", "id INTEGER PRIMARY KEY, n INTEGER, data BLOB", 3000,
                                      "n, n, randomblob(50000)"), BUMP),
    Shape("200k JSON documents",
          _table("t", "id INTEGER PRIMARY KEY, n INTEGER, doc JSON", 200_000,
                 f"n, n, json_object('user', {SCATTERED}, 'tags', json_array('a', 'b', n), "
                 "'geo', json_object('x', n / 8.0))"),
          BUMP),
    SMALL_TABLES,
    Shape("300k rows, target with 3 indexes",
          _table("t", "id INTEGER PRIMARY KEY, n INTEGER, a TEXT, b INTEGER", 300_000,
                 f"n, n, {SCATTERED}, n * 7919 % 1000"),
          BUMP, "CREATE INDEX ON t(n); CREATE INDEX ON t(a); CREATE INDEX ON t(b, n)"))


def users_files() -> Iterator[Path]:
    """Those in the folder that ROWTIDE_BENCH_FILES names."""
    if folder := os.environ.get("ROWTIDE_BENCH_FILES"):
        yield from sorted(Path(folder).glob("*.db"))


def quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


class CsvPipe:
    """One sqlite3 feeds one psql every table, in one transaction. Types and keys are those of rowtide's copy."""

    def __init__(self, source: Path, copy: Database, folder: Path) -> None:
        self._source = source
        self._script = folder / "pipe.sql"
        self.schema = folder / "schema.sql"
        self.schema.write_text(output(["pg_dump", "--schema-only", "--no-owner", "--table=public.*", copy.url]))
        tables: dict[str, list[str]] = {}
        for line in copy.execute("""SELECT table_name, column_name, data_type FROM information_schema.columns
                                    WHERE table_schema = 'public' ORDER BY 1, ordinal_position""").splitlines():
            table, column, kind = line.split("|")
            value = "rowid" if column == "_rowid" else quoted(column)
            if kind == "bytea":
                value = f"iif({value} IS NULL, NULL, '\\x' || hex({value}))"
            elif kind != "text" and source.parent != folder:
                # A file that was not generated may have empty text in any column.
                value = f"nullif({value}, '')"
            tables.setdefault(table, []).append(value)
        self.tables = list(tables)
        self._script.write_text("".join(
            f".mode list\nSELECT 'COPY public.{quoted(table)} FROM stdin CSV;';\n.mode csv\n.separator , \\n\n"
            f"SELECT {', '.join(values)} FROM {quoted(table)};\n.print '\\.'\n" for table, values in tables.items()))

    def load(self, target: Database, before: Path | None) -> Command:
        return pipe(["sqlite3", "-readonly", self._source, f".read {self._script}"],
                    [*target.psql(), "--single-transaction", *([f"--file={before}"] if before else []), "--file=-"])

    def count_rows(self, copy: Database) -> int:
        counts = (f"(SELECT count(*) FROM {quoted(name)})" for name in self.tables)
        return int(copy.execute("SELECT " + " + ".join(counts)))
