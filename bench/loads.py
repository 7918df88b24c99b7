"""The ways to load one SQLite table into PostgreSQL: rowtide, its peers, and the server's floor."""

import sys
from collections.abc import Callable
from functools import partial

from bench.context import Bench
from bench.data import Table
from bench.process import Usage, measure, pipe, summarise
from bench.result import Result, Under
from bench.server import Database

Loader = Callable[[Database], Usage]


class Load:
    def __init__(self, bench: Bench, table: Table, rows: int) -> None:
        self._bench = bench
        self._table = table
        self._source = bench.folder / f"{table.name}.db"
        table.generate(self._source, rows)
        self._checksum = table.checksum_in_sqlite(self._source)

    def compare(self, **loaders: Loader) -> dict[str, Usage]:
        """The loaders take turns, so that a change in the machine's speed reaches them all."""
        usages: dict[str, list[Usage]] = {name: [] for name in loaders}
        for run in range(self._bench.runs):
            for name, loader in loaders.items():
                target = self._bench.fresh_target()
                usages[name].append(loader(target))
                print(f"{self._table.name}, {name}: {usages[name][-1].seconds:.2f} s", file=sys.stderr)
                if run == 0:
                    self._checksum.require(self._table.checksum_in_postgres(target), name)
                elif int(target.execute(f"SELECT count(*) FROM {self._table.name}")) != self._checksum.rows:
                    sys.exit(f"the copy that {name} made has the wrong number of rows")
        return {name: summarise(runs) for name, runs in usages.items()}

    def rowtide(self, target: Database) -> Usage:
        return measure(self._bench.rowtide("backfill", self._source, target.url))

    def verify(self, target: Database) -> Usage:
        """Times only the verification of a fresh load."""
        self.rowtide(target)
        self._bench.server.settle()
        return measure(self._bench.rowtide("verify", self._source, target.url))

    def csv_pipe(self, target: Database, compression: str = "default") -> Usage:
        target.execute(self._table.create_in_postgres(compression, keyed=True))
        return measure(pipe(["sqlite3", "-csv", self._source, f"SELECT * FROM {self._table.name}"],
                            target.psql(rf"\copy {self._table.name} FROM pstdin CSV")))

    def pgloader(self, target: Database, *options: str) -> Usage:
        return measure(["pgloader", "--root-dir", self._bench.folder / "pgloader", "--on-error-stop",
                        *(word for option in options for word in ("--with", option)),
                        self._source, f"postgresql://postgres@unix:{target.socket_folder}:/{target.name}"])

    def floor(self, streams: int) -> Loader:
        """The server reads binary COPY files that were made beforehand, and then builds the key."""
        return partial(self._floor, streams=streams)

    def remove_source(self) -> None:
        self._source.unlink()

    def _floor(self, target: Database, streams: int) -> Usage:
        name = self._table.name
        files = [self._bench.server.folder / f"{name}-{stream}.copy" for stream in range(streams)]
        self.rowtide(target)
        target.execute(*(f"COPY (SELECT * FROM {name} WHERE id % {streams} = {stream}) TO '{file}' (FORMAT binary)"
                         for stream, file in enumerate(files)),
                       f"DROP TABLE {name}", self._table.create_in_postgres("lz4", keyed=False))
        self._bench.server.settle()
        rows = measure(*(target.psql(f"COPY {name} FROM '{file}' (FORMAT binary)") for file in files))
        key = measure(target.psql(f"ALTER TABLE {name} ADD PRIMARY KEY (id)"))
        for file in files:
            file.unlink()
        return Usage(rows.seconds + key.seconds, rows.megabytes)


def memory(job: str, usage: Usage) -> Result:
    return Result(f"{job}, peak memory", usage.megabytes, "MB", Under(200))
