"""Shows each table's number of rows and of values in SQLite and in its copy. Exits with 1 if they differ."""

import sqlite3
import subprocess
import sys
from pathlib import Path


def quote(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def main(path: str, url: str, schema: str, *only: str) -> int:
    # With no -wal file nobody has it open, and an ordinary read would leave side files behind.
    mode = "mode=ro" if Path(path + "-wal").exists() else "immutable=1"
    source = sqlite3.connect(f"{Path(path).as_uri()}?{mode}", uri=True)
    tables = only or [name for (name,) in source.execute(
        "SELECT name FROM pragma_table_list WHERE type = 'table' AND name NOT GLOB 'sqlite_*' ORDER BY name")]
    print(f"\n{'rows|values':32}{'SQLite':>20}{'PostgreSQL':>20}")
    differing = 0
    for table in tables:
        columns = [quote(name) for (name,) in source.execute("SELECT name FROM pragma_table_xinfo(?)", (table,))]
        # Empty text and NULL count alike, as empty text in a column of another type becomes NULL.
        values = " + ".join(f"count(nullif(nullif(CAST({column} AS TEXT), ''), '\\x'))" for column in columns)
        here = "|".join(map(str, source.execute(f"SELECT count(*), {values} FROM {quote(table)}").fetchone()))
        there = subprocess.run(["psql", "-XAt", url, "-c", f"SELECT count(*), {values} FROM {schema}.{quote(table)}"],
                               stdout=subprocess.PIPE, text=True, check=False).stdout.strip()
        print(f"{table:32}{here:>20}{there:>20}  {'agree' if here == there else 'DIFFER'}")
        differing += here != there
    return 1 if differing else 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
