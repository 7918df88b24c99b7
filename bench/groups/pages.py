"""page tracking on 10M rows (2 GB): lag, a pass, a tireless writer, idling and a restart; needs 10 GB of disk"""

import re
import statistics
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from bench.application import Application, Burst, running
from bench.context import Bench
from bench.data import NARROW
from bench.follower import Follower, following
from bench.observer import observing
from bench.process import Usage, measure, output, summarise
from bench.result import Faster, Peer, Result, Under, Within
from bench.server import Database

COMMITS_PER_RUN = 200
QUIET_SECONDS = 0.02
BURST_SECONDS = 5
IDLE_SECONDS = 10


@dataclass(frozen=True)
class Mirror:
    """The narrow table and its copy."""
    bench: Bench
    source: Path
    target: Database

    @staticmethod
    def make(bench: Bench, rows: int) -> "Mirror":
        mirror = Mirror(bench, bench.folder / f"{rows}.db", bench.fresh_target())
        NARROW.generate(mirror.source, rows)
        mirror.sync_once()
        # Autovacuum would otherwise visit the new table during some measurement.
        mirror.target.execute("VACUUM orders")
        return mirror

    def sync_once(self) -> Usage:
        return measure(self.bench.rowtide("sync", "--once", self.source, self.target.url))

    @contextmanager
    def followed(self) -> Iterator[Follower]:
        with following(self.bench, str(self.source), self.target.url) as follower:
            self.bench.server.settle()
            yield follower

    def check(self) -> None:
        NARROW.checksum_in_sqlite(self.source).require(NARROW.checksum_in_postgres(self.target), "rowtide")


@dataclass(frozen=True)
class Lag:
    """In milliseconds."""
    p50: float
    p99: float
    one_pass: float


def passes(log: str) -> list[float]:
    return [float(figure) for figure in re.findall(r"pass: ([\d.]+) ms", log)]


def lag(mirror: Mirror, application: Application, follower: Follower) -> Lag:
    lags = []
    with observing(mirror.target) as observer:
        observer.seconds_until(application.update())
        time.sleep(QUIET_SECONDS)
        follower.read_log()
        for write in (application.update, application.delete) * (COMMITS_PER_RUN * mirror.bench.runs // 2):
            lags.append(observer.seconds_until(write()) * 1000)
            time.sleep(QUIET_SECONDS)
    # A commit may set off more than one pass, and all of them count.
    return Lag(statistics.median(lags), statistics.quantiles(lags, n=100)[98],
               sum(passes(follower.read_log())) / len(lags))


def idle_percent(follower: Follower) -> float:
    before = follower.cpu_seconds()
    time.sleep(IDLE_SECONDS)
    return (follower.cpu_seconds() - before) / IDLE_SECONDS * 100


def burst_beside_busy_process(application: Application, seconds: float) -> Burst:
    with subprocess.Popen(["sh", "-c", "while :; do :; done"]) as busy:
        try:
            return application.burst(seconds)
        finally:
            busy.terminate()


def tireless_writer(mirror: Mirror, application: Application) -> Iterator[Result]:
    seconds = BURST_SECONDS * mirror.bench.runs
    with mirror.followed(), observing(mirror.target) as observer:
        followed = application.burst(seconds)
        behind = observer.seconds_until(application.update())
    mirror.bench.server.settle()
    peer = burst_beside_busy_process(application, seconds)
    yield Result("A tireless writer's commit", followed.microseconds, "µs", Within(1.1),
                 Peer("busy process", peer.microseconds))
    yield Result("Its last commit, to visible", behind, "s")
    yield Result("Its WAL at the peak", followed.wal_megabytes, "MB", Within(4),
                 Peer("busy process", peer.wal_megabytes))


def whole_comparison_milliseconds(mirror: Mirror) -> float:
    """Renaming a table and back changes the text of its definition, so every row is compared with the ledger."""
    output(["sqlite3", mirror.source, "ALTER TABLE orders RENAME TO o; ALTER TABLE o RENAME TO orders"])
    with mirror.followed() as follower:
        return max(passes(follower.first_log))


def restart_seconds(mirror: Mirror) -> float:
    return summarise([mirror.sync_once() for _ in range(mirror.bench.runs)]).seconds


def run(bench: Bench) -> Iterator[Result]:
    bench.require_disk(gigabytes=10)
    mirror = Mirror.make(bench, 100_000)
    with running(mirror.source) as application, mirror.followed() as follower:
        small = lag(mirror, application, follower)
    mirror.check()

    mirror = Mirror.make(bench, 10_000_000)
    restart = restart_seconds(mirror)
    with running(mirror.source) as application:
        with mirror.followed() as follower:
            large = lag(mirror, application, follower)
            yield Result("Idle, 10M rows", idle_percent(follower), "% of a core", Under(1))
        for rows, figures in ("100k", small), ("10M", large):
            yield Result(f"Lag at {rows} rows, p50", figures.p50, "ms", Under(10))
            yield Result(f"Lag at {rows} rows, p99", figures.p99, "ms", Under(50))
        yield Result("Lag at 10M rows, p50", large.p50, "ms", Within(1.5), Peer("100k rows", small.p50))
        yield from tireless_writer(mirror, application)
    mirror.sync_once()
    mirror.check()
    whole = whole_comparison_milliseconds(mirror)
    yield Result("A pass at 10M rows", large.one_pass, "ms", Faster(100), Peer("every row", whole))
    yield Result("`sync --once`, unchanged 2 GB", restart, "s", Faster(5), Peer("every row", whole / 1000))
