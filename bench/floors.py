"""The server's own share of a load."""

from pathlib import Path

from bench.context import Bench
from bench.process import Command, measure, output
from bench.server import Database


def _script(path: Path, text: str, database: Database) -> Command:
    path.write_text(text)
    return [*database.psql(), "--single-transaction", f"--file={path}"]


def load_floor(bench: Bench, copy: Database, *, indexes_first: bool, source: Database | None = None) -> float:
    """Fills the database `floor` with the tables of `copy`, from binary COPY files made beforehand.

    A `source` is read at the same time, as it has to be.
    """
    tables = copy.execute("SELECT quote_ident(tablename) FROM pg_tables WHERE schemaname = 'public'").splitlines()
    files = [bench.server.folder / f"floor-{index}.copy" for index in range(len(tables))]

    def copies(direction: str, paths: list[Path]) -> str:
        return "".join(f"COPY public.{table} {direction} '{path}' (FORMAT binary);\n"
                       for table, path in zip(tables, paths))

    output(_script(bench.folder / "save.sql", copies("TO", files), copy))
    create, index = (output(["pg_dump", "--no-owner", "--table=public.*", f"--section={section}", copy.url])
                     for section in ("pre-data", "post-data"))
    bare = bench.server.fresh_database("floor")
    if indexes_first:
        output(_script(bench.folder / "schema.sql", create + index, bare))
        create = index = ""
    discard = copies("TO", [Path("/dev/null")] * len(tables))
    reads = [_script(bench.folder / "read.sql", discard, source)] if source else []
    seconds = measure(_script(bench.folder / "floor.sql", create + copies("FROM", files) + index, bare), *reads).seconds
    for file in files:
        file.unlink()
    return seconds


def change_floor(bench: Bench, statements: str, *beside: Command) -> float:
    """Makes a change by SQL alone, in the database that load_floor() has filled."""
    bench.server.settle()
    bare = Database(bench.server.folder, "floor")
    return measure(_script(bench.folder / "floor.sql", statements, bare), *beside).seconds
