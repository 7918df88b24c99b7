"""what each SQLite source and each worker of a stream costs"""

import sqlite3
import statistics
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing

from bench.brokers import jetstream, stored_bytes
from bench.context import Bench
from bench.data import NARROW
from bench.follower import following
from bench.process import measure, output
from bench.result import Peer, Result
from bench.server import Database

ROWS = 500_000
IDLE_SECONDS = 10
COMMITS_A_SECOND = 50


def run(bench: Bench) -> Iterator[Result]:
    yield from _first_copy(bench)
    for sources in 10, 100:
        yield from _many_sources(bench, sources)


def _require_rows(target: Database, rows: int) -> None:
    if (found := int(target.execute("SELECT count(*) FROM orders"))) != rows:
        sys.exit(f"the worker has written {found} rows of {rows}")


def _first_copy(bench: Bench) -> Iterator[Result]:
    source = bench.folder / "large.db"
    NARROW.generate(source, ROWS)
    direct = Peer("a direct run", measure(bench.rowtide("backfill", source, bench.fresh_target().url)).seconds)
    for form in "event", "none":
        with jetstream(bench.folder) as stream:
            target = bench.fresh_target()
            published = measure(bench.rowtide("backfill", source, stream, "--format", form))
            yield Result(f"Publishing 500k rows, `--format {form}`", published.seconds, "s")
            yield Result("Their size in the stream", stored_bytes(bench.folder) / ROWS, "bytes a row")
            applied = measure(bench.rowtide("sync", "--once", stream, target.url))
            NARROW.checksum_in_sqlite(source).require(NARROW.checksum_in_postgres(target), "the worker")
    yield Result("A worker applies them", applied.seconds, "s", peer=direct)
    yield Result("Its peak memory", applied.megabytes, "MB")


def _many_sources(bench: Bench, count: int) -> Iterator[Result]:
    target = bench.fresh_target()
    with jetstream(bench.folder) as stream, ExitStack() as stack:
        files, publishers = [], []
        for index in range(count):
            path = bench.folder / f"{count}-{index}.db"
            NARROW.generate(path, 100)
            files.append(stack.enter_context(closing(sqlite3.connect(path, isolation_level=None))))
            files[-1].execute("SELECT count(*) FROM orders").fetchall()
            publishers.append(stack.enter_context(following(bench, str(path), stream, "--instance", f"s{index}")))
        worker = bench.rowtide("sync", "--once", stream, target.url)
        output(worker)

        def cpu_seconds() -> float:
            return sum(publisher.cpu_seconds() for publisher in publishers)

        before = cpu_seconds()
        time.sleep(IDLE_SECONDS)
        idle = (cpu_seconds() - before) / IDLE_SECONDS
        commits = IDLE_SECONDS * COMMITS_A_SECOND
        before = cpu_seconds()
        for commit in range(commits):
            NARROW.append(files[commit % count], 1)
            time.sleep(1 / COMMITS_A_SECOND)
        time.sleep(1)
        if count == 10:
            yield Result("A publisher's private memory", statistics.mean(each.megabytes() for each in publishers), "MB")
            yield Result("An idle publisher", 100 * idle / count, "% of a core")
            busy = cpu_seconds() - before - idle * IDLE_SECONDS
            yield Result("A publisher's commit of one row", 1000 * busy / commits, "ms of CPU")
        stack.close()
        backlog = measure(worker)
        _require_rows(target, count * 100 + commits)
        start = measure(worker)
        yield Result(f"A worker's start, {count} sources", start.seconds, "s")
        yield Result(f"A worker's commit of one row, {count} sources",
                     1000 * (backlog.seconds - start.seconds) / commits, "ms")
        yield Result(f"Its peak memory, {count} sources", backlog.megabytes, "MB")
