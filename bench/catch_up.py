"""Ways to apply a backlog to a PostgreSQL target."""

from collections.abc import Iterator

from bench.backlogs import Backlog
from bench.context import Bench
from bench.loads import memory
from bench.process import Usage, measure, output, summarise
from bench.replicas import PEER, Subscription, clone, columns, fresh_source, require_copies, subscribed, tables
from bench.result import Faster, Peer, Result
from bench.server import Database
from bench.streams import SLOT, decoding


def beside_subscription(bench: Bench, backlog: Backlog, goal: Faster) -> Iterator[Result]:
    rowtide, native, floor = map(summarise, zip(*(_take_turns(bench, backlog) for _ in range(bench.runs))))
    yield Result(backlog.job, rowtide.seconds, "s", goal, Peer(PEER, native.seconds), floor.seconds)
    yield memory(backlog.job, rowtide)


def _take_turns(bench: Bench, backlog: Backlog) -> tuple[Usage, Usage, Usage]:
    source, target = fresh_source(bench)
    backlog.prepare(source)
    source.execute("CREATE TABLE finish(id int PRIMARY KEY)")
    native, bare = clone(source, "native"), clone(source, "bare")
    sync = bench.rowtide("sync", "--once", "--slot", SLOT, source.url, target.url)
    # The later runs move the slot past the log that the first copy wrote, this being one server.
    for _ in range(3):
        output(sync)
        bench.server.settle()
    target.execute(*(f"ALTER TABLE {table} SET (autovacuum_enabled = off)" for table in tables(target)))
    source.execute(f"SELECT pg_copy_logical_replication_slot('{SLOT}', '{Subscription.SLOT}')")
    first_xid = int(source.execute("SELECT pg_current_xact_id()"))
    backlog.write(source)
    source.execute("INSERT INTO finish VALUES (1)")
    end = source.execute("SELECT pg_current_wal_flush_lsn()")

    # rowtide goes first, because it reads to the end of the log, to which each contender adds.
    bench.server.settle()
    rowtide = measure(sync)
    net_effect = [sql for table in tables(source) for sql in _net_effect(bench, source, bare, table, first_xid)]
    bench.server.settle()
    floor = measure(decoding(source, Subscription.SLOT, end), bare.psql(*net_effect))
    with subscribed(source, native, source.execute("SELECT pubname FROM pg_publication"), copy=False) as subscription:
        bench.server.settle()
        peer = measure(subscription.run_until("EXISTS (SELECT FROM finish)"))
    require_copies(source, target, native, bare)
    return rowtide, peer, floor


def _net_effect(bench: Bench, source: Database, target: Database, table: str, first_xid: int) -> list[str]:
    """Saves the changed rows, and returns the SQL that applies them. A backlog fills a table or else updates it."""
    file = f"'{bench.server.folder / table}.copy' (FORMAT binary)"
    source.execute(f"COPY (SELECT * FROM {table} WHERE xmin::text::bigint > {first_xid}) TO {file}")
    if not target.execute(f"SELECT 1 FROM {table} LIMIT 1"):
        return [f"COPY {table} FROM {file}"]
    key, *others = columns(source, table)
    return [f"CREATE TEMP TABLE stage (LIKE {table})", f"COPY stage FROM {file}",
            f"UPDATE {table} t SET {', '.join(f'{name} = s.{name}' for name in others)} FROM stage s "
            f"WHERE t.{key} = s.{key}", "DROP TABLE stage"]
