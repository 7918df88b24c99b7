"""PostgreSQL to PostgreSQL, beside a subscription: lag under 500 pgbench transactions a second."""

import statistics
from collections.abc import Iterator

from bench.backlogs import PGBENCH, PGBENCH_CLIENTS
from bench.context import Bench
from bench.follower import following
from bench.process import output
from bench.replicas import PEER, clone, fresh_source, publish, require_copies, subscribed, until
from bench.result import Peer, Result, Within
from bench.server import Database

RATE = 500
SECONDS = 10
STAMP = "ALTER TABLE pgbench_history ADD {} timestamptz DEFAULT clock_timestamp()"


def run(bench: Bench) -> Iterator[Result]:
    rowtide: list[float] = []
    native: list[float] = []
    for _ in range(bench.runs):
        rowtide += _rowtide(bench)
        native += _subscription(bench)
    for percent in 50, 99:
        ours, theirs = (statistics.quantiles(lags, n=100)[percent - 1] for lags in (rowtide, native))
        yield Result(f"Lag at {RATE} transactions a second, p{percent}", ours, "ms", Within(2), Peer(PEER, theirs))


def _prepare(bench: Bench) -> tuple[Database, Database]:
    source, target = fresh_source(bench)
    PGBENCH.prepare(source)
    source.execute(STAMP.format("written"))
    return source, target


def _rowtide(bench: Bench) -> list[float]:
    source, target = _prepare(bench)
    output(bench.rowtide("sync", "--once", source.url, target.url))
    target.execute(STAMP.format("arrived"))
    with following(bench, source.url, target.url):
        return _lags_in_milliseconds(bench, source, target)


def _subscription(bench: Bench) -> list[float]:
    source, _ = _prepare(bench)
    target = clone(source, "native")
    target.execute(STAMP.format("arrived"))
    with subscribed(source, target, publish(source), copy=False) as subscription:
        output(subscription.run_until("EXISTS (SELECT FROM pg_replication_slots WHERE active)"))
        return _lags_in_milliseconds(bench, source, target)


def _lags_in_milliseconds(bench: Bench, source: Database, target: Database) -> list[float]:
    """A history row is the last that each transaction writes."""
    bench.server.settle()
    output(["pgbench", "--no-vacuum", "--protocol=prepared", "--random-seed=1", f"--client={PGBENCH_CLIENTS}",
            f"--rate={RATE}", f"--transactions={RATE * SECONDS // PGBENCH_CLIENTS}", source.url])
    target.execute(*until(f"SELECT count(*) >= {RATE * SECONDS} FROM pgbench_history"))
    require_copies(source, target)
    return [float(lag) for lag in
            target.execute("SELECT extract(epoch FROM arrived - written) * 1000 FROM pgbench_history").split()]
