"""PostgreSQL tables of many shapes: the first copy beside pg_dump, and a backlog beside a subscription"""

import statistics
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from bench.context import Bench
from bench.distance import far_socket, reached_by
from bench.floors import change_floor, load_floor
from bench.process import measure, output, pipe
from bench.replicas import PEER, Subscription, fresh_source, require_copies, subscribed
from bench.result import Faster, Peer, Result
from bench.server import Database
from bench.streams import SLOT, decoding


@dataclass(frozen=True)
class Shape:
    job: str
    tables: str
    backlog: str
    net_effect: str  # what the backlog comes to
    indexes: str = "SELECT"  # on the copies only
    is_far: bool = False


def _each(times: int, statement: str) -> str:
    """Each in a transaction of its own. The statement has the number as `i`."""
    return f"""DO $$ BEGIN FOR i IN 1..{times} LOOP {statement}; SET LOCAL synchronous_commit = off; COMMIT;
               END LOOP; END $$"""


def _table(columns: str, rows: int, values: str) -> str:
    return f"CREATE TABLE t({columns}); INSERT INTO t SELECT {values} FROM generate_series(1, {rows}) n"


TEXT_KEY = _table("id text PRIMARY KEY, n int, body text", 500_000, "md5(n::text), n, repeat('x', 60)")
BY_TEXT_KEY = _each(20_000,
                    "UPDATE t SET n = n + 1 WHERE id IN (md5(i::text), md5((i * 7)::text), md5((i * 19)::text))")
TEXT_KEYS_MET = """UPDATE t SET n = n + 1
                   WHERE id IN (SELECT md5((i * k)::text) FROM generate_series(1, 20000) i,
                                  unnest(ARRAY[1, 7, 19]) k)"""
BUMP = "UPDATE t SET n = n + 1 WHERE"
COPY_BLOBS = "INSERT INTO t SELECT -id, n, data FROM t WHERE"
WIDE_COLUMNS = ", ".join(f"a{i} int, b{i} text" for i in range(99))
WIDE_VALUES = ", ".join(f"n * {i}, 'v' || n + {i}" for i in range(99))
BLOB = "(SELECT string_agg(sha512(int4send(n * 1000 + k)), '') FROM generate_series(1, 780) k)"
DOCUMENT = "jsonb_build_object('user', md5(n::text), 'tags', ARRAY[n, 1], 'x', n / 8.0)"
SHAPES = (
    Shape("Text key", TEXT_KEY, BY_TEXT_KEY, TEXT_KEYS_MET),
    Shape("Composite key",
          _table("a int, b uuid, n numeric, PRIMARY KEY (a, b)", 500_000, "n % 9973, md5(n::text)::uuid, n"),
          _each(2000, f"{BUMP} a = i"), f"{BUMP} a BETWEEN 1 AND 2000"),
    Shape("200 columns", _table(f"id int PRIMARY KEY, n int, {WIDE_COLUMNS}", 30_000, f"n, n, {WIDE_VALUES}"),
          _each(20_000, f"{BUMP} id = i"), f"{BUMP} id <= 20000"),
    Shape("Blobs", _table("id int PRIMARY KEY, n int, data bytea", 3000, f"n, n, {BLOB}"),
          _each(2000, f"{BUMP} id = i; {COPY_BLOBS} id = i"), f"{BUMP} id <= 2000; {COPY_BLOBS} id <= 2000"),
    Shape("JSON", _table("id int PRIMARY KEY, n int, doc jsonb", 200_000, f"n, n, {DOCUMENT}"),
          _each(50_000, f"{BUMP} id = i"), f"{BUMP} id <= 50000"),
    Shape("No key, full identity",
          _table("n int, body text", 20_000, "n, md5(n::text)")
          + "; ALTER TABLE t REPLICA IDENTITY FULL; CREATE INDEX ON t(n)",
          _each(3000, f"{BUMP} n = i * 6"), f"{BUMP} n % 6 = 0 AND n <= 18000"),
    Shape("1,000 tables",
          _each(1000, """EXECUTE format('CREATE TABLE t%s(id int PRIMARY KEY, n int);
                                         INSERT INTO t%1$s SELECT n, n FROM generate_series(1, 20) n', i)"""),
          _each(30_000, "EXECUTE format('UPDATE t%s SET n = n + 1 WHERE id = %s', 1 + i % 1000, 1 + i % 19)"),
          "".join(f"UPDATE t{i} SET n = n + 1 WHERE id < 20;" for i in range(1, 1001))),
    Shape("Target with 2 indexes", TEXT_KEY, BY_TEXT_KEY, TEXT_KEYS_MET,
          "CREATE INDEX ON t(n); CREATE INDEX ON t(body, n)"),
    Shape("Text key, 5 ms away", TEXT_KEY, BY_TEXT_KEY, TEXT_KEYS_MET, is_far=True))


def run(bench: Bench) -> Iterator[Result]:
    with far_socket(bench.server.folder) as far:
        for shape in SHAPES:
            if not bench.wants(shape.job):
                continue
            turns = [_take_turns(bench, shape, far if shape.is_far else None) for _ in range(bench.runs)]
            seconds = {name: statistics.median(turn[name] for turn in turns) for name in turns[0]}
            for step, peer, goal in (("first copy", "pg_dump", Faster(1.5)), ("catch-up", PEER, Faster(1.5)),
                                     ("verify", "pg_dump", None)):
                yield Result(f"{shape.job}: {step}", seconds[step], "s", goal, Peer(peer, seconds[peer]),
                             seconds.get(f"{step} floor"))


def _take_turns(bench: Bench, shape: Shape, far: Path | None) -> dict[str, float]:
    source, target = fresh_source(bench)
    source.execute(shape.tables, "CREATE TABLE finish(id int PRIMARY KEY)", "VACUUM ANALYZE")
    native = bench.server.fresh_database("native")
    seconds = {"pg_dump": measure(pipe(["pg_dump", source.url], [*reached_by(native, far).psql(), "-1f-"])).seconds}
    bench.server.settle()
    sync = bench.rowtide("sync", "--once", "--slot", SLOT, source.url, reached_by(target, far).url)
    seconds["first copy"] = measure(sync).seconds
    seconds["first copy floor"] = load_floor(bench, target, indexes_first=False, source=source)
    for copy in target, native, Database(bench.server.folder, "floor"):
        copy.execute(shape.indexes, "ANALYZE")
    # The later runs move the slot past the log that the copies wrote, this being one server.
    for _ in range(2):
        bench.server.settle()
        output(sync)
    source.execute(f"SELECT pg_copy_logical_replication_slot('{SLOT}', '{Subscription.SLOT}')")
    source.execute(shape.backlog, "INSERT INTO finish VALUES (1)")
    end = source.execute("SELECT pg_current_wal_flush_lsn()")
    bench.server.settle()
    seconds["catch-up"] = measure(sync).seconds
    seconds["catch-up floor"] = change_floor(bench, shape.net_effect, decoding(source, Subscription.SLOT, end))
    publication = source.execute("SELECT pubname FROM pg_publication")
    with subscribed(reached_by(source, far), native, publication, copy=False) as subscription:
        bench.server.settle()
        seconds[PEER] = measure(subscription.run_until("EXISTS (SELECT FROM finish)")).seconds
    seconds["verify"] = measure(bench.rowtide("verify", source.url, reached_by(target, far).url)).seconds
    require_copies(source, target, native)
    return seconds
